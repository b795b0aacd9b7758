"""A class on one dashboard server: how long each student waits, and the memory that each takes.

The students' browsers would be on their own computers, so each is played here by a websocket that
sends what a browser sends. The times end when a picture arrives, before it is painted.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from uuid import uuid4

import numpy as np
import psutil
from jupyter_server.services.kernels.connection.base import (
    deserialize_msg_from_ws_v1,
    serialize_msg_to_ws_v1,
)
from tornado.httpclient import AsyncHTTPClient
from tornado.websocket import websocket_connect

from benchmarks.common import header, row
from benchmarks.sliders import MOVED
from bsslab import widgets
from tests.browser import dashboard

THINKING = (1, 3)  # seconds between a student's moves
PROTOCOL = "v1.kernel.websocket.jupyter.org"
MEGABYTE = 10**6


class Student:
    async def open(self, link: str, lab: str) -> float:
        """Load the page, and return the seconds to its first picture."""
        began, self.pictures, self._changed = perf_counter(), 0, asyncio.Event()
        self.models: dict[str, dict] = {}
        self.holdups: list[float] = []
        page = await AsyncHTTPClient(max_clients=100).fetch(
            f"{link}&lab={lab}", request_timeout=300
        )
        kernel = re.search(r'"kernelId": "([^"]+)"', page.body.decode())[1]
        origin, token = link.split("?")
        self._kernel = f"{origin}api/kernels/{kernel}?{token}"
        channels = f"ws{origin[4:]}api/kernels/{kernel}/channels?{token}"
        self._socket = await websocket_connect(
            channels, on_message_callback=self._receive, subprotocols=[PROTOCOL]
        )
        control = uuid4().hex
        self._send("comm_open", control, {}, target_name="jupyter.widget.control")
        self._send("comm_msg", control, {"method": "request_states"})
        await self.until(lambda: bool(self.models))
        link_model = self.find(_model_name="DirectionalLinkModel")
        ends = (self.models[link_model][end][0] for end in ("source", "target"))
        self._ping, self._pong = (end.removeprefix("IPY_MODEL_") for end in ends)
        self._status = self.styled("bsslab-status")
        self.update(self.styled("bsslab"), _view_count=1)
        await self.until(lambda: self.pictures > 0 or not self.busy)
        return perf_counter() - began

    @property
    def busy(self) -> bool:
        return "bsslab-busy" in self.models[self._status]["_dom_classes"]

    async def pause(self) -> None:
        if self.busy:
            click = {"method": "custom", "content": {"event": "click"}}
            self._send("comm_msg", self.find(description="Pause"), click)
            await self.until(lambda: not self.busy)

    async def move(self, name: str, rng: random.Random) -> float:
        """Seconds to the first picture of a new value. Nothing older is on its way by then."""
        asked = perf_counter()
        await self.pause()
        self.holdups.append(perf_counter() - asked)  # by the step that was in progress
        control = self.styled(f"bsslab-{name}")
        state, seen, began = self.models[control], self.pictures, perf_counter()
        value = state["min"] + (state["max"] - state["min"]) * rng.uniform(0.3, 0.8)
        self.update(control, value=round(value) if name == "seed" else value)
        await self.until(lambda: self.pictures > seen)
        return perf_counter() - began

    async def close(self) -> None:
        await AsyncHTTPClient().fetch(self._kernel, method="DELETE", request_timeout=60)
        self._socket.close()

    async def until(self, condition: Callable[[], bool]) -> None:
        async with asyncio.timeout(180):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    def find(self, **state: str) -> str:
        return next(key for key, model in self.models.items() if state.items() <= model.items())

    def styled(self, name: str) -> str:
        return next(k for k, model in self.models.items() if name in model.get("_dom_classes", ()))

    def update(self, model: str, **state: object) -> None:
        self._send("comm_msg", model, {"method": "update", "state": state, "buffer_paths": []})

    def _send(self, kind: str, comm: str, data: dict, **content: str) -> None:
        head = {"msg_id": uuid4().hex, "msg_type": kind, "session": "student", "version": "5.3"}
        parts = (head, {}, {"version": "1.0.0"}, {"comm_id": comm, "data": data, **content})
        packed = [json.dumps(part).encode() for part in parts]
        self._socket.write_message(serialize_msg_to_ws_v1(packed, "shell"), binary=True)

    def _receive(self, raw: bytes | None) -> None:
        if raw is None:
            return
        content = json.loads(deserialize_msg_from_ws_v1(raw)[1][3])
        data = content.get("data", {})
        if data.get("method") == "update_states":
            self.models = {key: model["state"] for key, model in data["states"].items()}
        elif data.get("method") == "update" and content["comm_id"] in self.models:
            self.models[content["comm_id"]] |= data["state"]
            if content["comm_id"] == getattr(self, "_ping", None):  # it follows every picture
                self.pictures += 1
                self.update(self._pong, **data["state"])
        self._changed.set()


def processes() -> tuple[psutil.Process, list[psutil.Process]]:
    (server,) = (child for child in psutil.Process().children() if "dashboard" in child.cmdline())
    return server, server.children()


async def lesson(link: str, lab: str, count: int, seconds: float) -> None:
    async def work(student: Student, rng: random.Random) -> list[float]:
        waits, end = [], perf_counter() + seconds
        while not waits or perf_counter() < end:
            await asyncio.sleep(rng.uniform(*THINKING))
            waits.append(await student.move(MOVED.get(lab, "snr"), rng))
        return waits

    students = [Student() for _ in range(count)]
    opening = await asyncio.gather(*(student.open(link, lab) for student in students))
    tasks = (work(student, random.Random(1000 + k)) for k, student in enumerate(students))
    waits = 1000 * np.concatenate(await asyncio.gather(*tasks))
    memory = [kernel.memory_full_info() for kernel in processes()[1]]
    sizes = (
        round(np.mean([getattr(m, kind) for m in memory]) / MEGABYTE) for kind in ("uss", "rss")
    )
    holdup = round(1000 * np.mean([time for student in students for time in student.holdups]))
    row(
        lab,
        count,
        max(opening),
        len(waits),
        *map(round, np.quantile(waits, [0.5, 0.95])),
        *sizes,
        holdup,
    )
    await asyncio.gather(*(student.close() for student in students))


async def endurance(link: str, lab: str) -> None:
    """Moves come 25 ms apart, as in a drag."""
    student, rng = Student(), random.Random(1000)
    await student.open(link, lab)
    name = MOVED.get(lab, "snr")
    control, (kernel,), readings = student.styled(f"bsslab-{name}"), processes()[1], []
    low, high = (student.models[control][end] for end in ("min", "max"))
    for moves in (200, 1000):
        for _ in range(moves):
            value = low + (high - low) * rng.uniform(0.3, 0.8)
            student.update(control, value=round(value) if name == "seed" else value)
            await asyncio.sleep(0.025)
        await student.move(name, rng)
        await student.pause()
        await asyncio.sleep(0.5)
        readings.append((round(kernel.memory_info().rss / MEGABYTE), kernel.num_threads()))
    row(lab, student.pictures, *(f"{a} → {b}" for a, b in zip(*readings, strict=True)))
    await student.close()


async def run(link: str, options: argparse.Namespace) -> None:
    if options.endurance:
        header("Lab", "Pictures", "RSS (MB), over 1,000 moves", "Threads")
        for lab in options.labs:
            await endurance(link, lab)
        return
    header(
        "Lab", "Students", "All open (s)", "Moves", "Median wait (ms)", "95% (ms)",
        "Own memory (MB)", "RSS (MB)", "Mean hold-up (ms)",
    )  # fmt: skip
    for lab in options.labs:
        for count in options.students:
            await lesson(link, lab, count, options.seconds)
    print(f"\nThe server itself: {processes()[0].memory_info().rss / MEGABYTE:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labs", nargs="+", default=widgets.__all__)
    parser.add_argument("--students", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--seconds", type=float, default=15, help="of moves, for each row")
    parser.add_argument("--endurance", action="store_true", help="one student, and 1,000 moves")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, dashboard(Path(folder)) as link:
        asyncio.run(run(link, options))


if __name__ == "__main__":
    main()
