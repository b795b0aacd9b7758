"""Memory, threads and open widgets of a real kernel, as each lab's cell is run 20 more times."""

import argparse

import psutil
from jupyter_client.manager import run_kernel

from benchmarks.common import header, row
from bsslab import widgets

SETUP = """
import os
from ipywidgets.widgets.widget import _instances
from bsslab.widgets import *
"""
# MCMCLab's run takes many seconds, so each lab is replaced after at most one.
CELL = """
lab = {}()
try:
    lab.wait(1)
except TimeoutError:
    pass
lab
"""
READING = {"process": "lab.player.suspend(None) or os.getpid()", "widgets": "len(_instances)"}


def measure(lab: str) -> None:
    with run_kernel() as kernel:

        def run(source: str, **expressions: str) -> list[int]:
            reply = kernel.execute_interactive(
                source, user_expressions=expressions, output_hook=lambda _: None, timeout=120
            )["content"]
            assert reply["status"] == "ok", reply
            return [
                int(value["data"]["text/plain"]) for value in reply["user_expressions"].values()
            ]

        run(SETUP)
        readings = []
        for times in (3, 20):
            for _ in range(times):
                run(CELL.format(lab))
            identifier, count = run("pass", **READING)
            process = psutil.Process(identifier)
            readings.append((round(process.memory_info().rss / 1e6), process.num_threads(), count))
        row(lab, *(f"{a} → {b}" for a, b in zip(*readings, strict=True)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labs", nargs="+", default=widgets.__all__)
    labs = parser.parse_args().labs
    header("Lab", "RSS (MB)", "Threads", "Widgets")
    for name in labs:
        measure(name)
