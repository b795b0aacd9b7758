"""The CPU time and peak memory of each lesson's kernel, on one core and without the network.

python -m benchmarks.lessons [--unsolved] [NUMBER ...]      (Linux)
"""

import argparse
import json
import os
import tempfile

import nbformat
from nbclient import NotebookClient

from benchmarks.common import header, row
from bsslab.lessons import originals, student_copy

LIMITS = {"09": (150, 800)}  # CPU seconds and MB
USUAL_LIMITS = (60, 400)

BEFORE = """
def _offline(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise OSError(f"The lesson tried the network: {arguments}")

__import__("sys").addaudithook(_offline)
"""
AFTER = """
import os as _os, re as _re
_peak = _re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print([sum(_os.times()[:4]), int(_peak) * 1024 / 1e6])
"""


def run(notebook: nbformat.NotebookNode) -> tuple[float, float]:
    """Execute it in place. Returns CPU seconds, the kernel's start included, and peak MB."""
    before, after = map(nbformat.v4.new_code_cell, (BEFORE, AFTER))
    notebook.cells = [before, *notebook.cells, after]
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, record_timing=False, store_widget_state=False)
        client.execute(cwd=folder)
    notebook.cells = notebook.cells[1:-1]
    return tuple(json.loads(after.outputs[0].text))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="which lessons (default: all)")
    parser.add_argument("--unsolved", action="store_true", help="run the student copies")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # the kernels inherit it
    header("Lesson", "CPU s", "MB", "Within its limits")
    verdicts = []
    for path in originals():
        if options.numbers and int(path.name[:2]) not in options.numbers:
            continue
        text = student_copy(path) if options.unsolved else path.read_text("utf-8")
        seconds, megabytes = run(nbformat.reads(text, 4))
        most_seconds, most_megabytes = LIMITS.get(path.name[:2], USUAL_LIMITS)
        verdicts.append(seconds <= most_seconds and megabytes <= most_megabytes)
        row(path.stem, seconds, round(megabytes), "yes" if verdicts[-1] else "NO")
    return int(not all(verdicts))


if __name__ == "__main__":
    raise SystemExit(main())
