"""Runs a lab's frames in one worker, which always reads the latest parameters."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from threading import Event, Lock, Thread
from time import perf_counter, sleep
from typing import Any

from bsslab.widgets.pacer import Pacer

HURRIED_FRAME = 0.06  # seconds of solving between pictures after a slider has moved
QUICK_RUN = 0.15  # seconds: a picture on the way would only delay the answer of such a run
PAINT = 0.02
SUSPENDING = 1.0  # seconds to wait for the worker to finish its step
WATCHED_FRAME = 0.08  # seconds that a picture stays while playing


class Mode(Enum):
    PAUSED = auto()
    STEPPING = auto()
    PLAYING = auto()  # every frame, slowly enough to follow
    HURRYING = auto()  # to the end, drawing only now and then


class Player:
    """`start` returns the frames for the current parameters; `draw` shows one."""

    def __init__(
        self,
        start: Callable[[], Iterator[Any]],
        draw: Callable[[Any], None],
        report: Callable[[Exception | None], None],
        signal_busy: Callable[[bool], None] = lambda _: None,
    ) -> None:
        self._start, self._draw, self._report, self._signal_busy = start, draw, report, signal_busy
        self._allowed = Event()
        self._allowed.set()
        self._pacer, self._lock = Pacer(), Lock()
        self._worker: Thread | None = None
        self._frames: Iterator[Any] | None = None
        self._mode, self._stale, self._steps = Mode.PAUSED, True, 0
        self._error: Exception | None = None
        self._drawing = 0.0  # seconds that the last picture took
        self._solving = 0.0  # seconds that the latest run has taken
        self._quick = True  # whether runs have been ending within QUICK_RUN
        self.frame: Any = None

    def refresh(self) -> None:
        """The parameters have changed: start again, and go to the answer."""
        self._ask(Mode.HURRYING, restart=True)

    def play(self) -> None:
        self._ask(Mode.PLAYING, restart=self._frames is None)

    def replay(self) -> None:
        self._ask(Mode.PLAYING, restart=True)

    def pause(self) -> None:
        self._ask(Mode.PAUSED)

    def step(self) -> None:
        self._ask(Mode.STEPPING, restart=self._frames is None and self._worker is None)

    def reset(self) -> None:
        self._ask(Mode.STEPPING, restart=True)

    def suspend(self, patience: float | None = SUSPENDING) -> None:
        """End the worker, and keep its place for `resume`."""
        self._allowed.clear()
        if worker := self._worker:
            worker.join(patience)

    def resume(self) -> None:
        with self._lock:
            self._allowed.set()
            if self._stale or self._frames is not None:
                self._wake()

    def wait(self, timeout: float | None = None) -> None:
        """Block until the worker rests, and raise what it raised."""
        late = TimeoutError(f"The lab is still running after {timeout} s.")
        while True:
            if not self._allowed.wait(timeout):
                raise late
            with self._lock:
                if (worker := self._worker) is None and self._allowed.is_set():
                    break
            if worker:
                worker.join(timeout)
                if worker.is_alive():
                    raise late
        if self._error:
            raise self._error

    def close(self) -> None:
        self.pause()
        if worker := self._worker:
            worker.join()
        self._pacer.close()

    def _ask(self, mode: Mode, restart: bool = False) -> None:
        with self._lock:
            self._steps = (0 if restart else self._steps) + 1 if mode is Mode.STEPPING else 0
            self._mode, self._stale = mode, self._stale or restart
            self._wake()

    def _wake(self) -> None:
        if self._worker is None and self._mode is not Mode.PAUSED and self._allowed.is_set():
            self._signal_busy(True)  # here, so that no later message finds the lab at rest
            self._worker = Thread(target=self._work, name="bsslab-player", daemon=True)
            self._worker.start()

    def _work(self) -> None:
        while True:
            self._pacer.wait()  # before reading the parameters, so that they are the latest
            with self._lock:
                mode, restart = self._mode, self._stale
                resting = mode is Mode.PAUSED or (self._frames is None and not restart)
                if resting or not self._allowed.is_set():
                    self._signal_busy(not resting)
                    self._worker = None
                    return
                self._stale = False
                if mode is Mode.STEPPING:
                    self._steps -= 1
                    self._mode = Mode.STEPPING if self._steps else Mode.PAUSED
            began = perf_counter()
            # A long run with costly pictures should still spend most of its time solving.
            patience = max(HURRIED_FRAME, 4 * self._drawing)
            if restart:
                patience = QUICK_RUN if self._quick else 0
            try:
                self._advance(restart, began + patience * (mode is Mode.HURRYING))
                self._error = None
            except Exception as error:  # shown in the lab, and raised again by wait()
                self._frames, self._error = None, error
            self._report(self._error)
            sleep(PAINT)  # the reply to a ping would compete with the painting of this frame
            self._pacer.sent()
            if mode is Mode.PLAYING:
                sleep(max(0, began + WATCHED_FRAME - perf_counter()))

    def _advance(self, restart: bool, deadline: float) -> None:
        began, latest = perf_counter(), None
        if restart:
            self._frames, self._solving = self._start(), 0.0
        for latest in self._frames or ():  # noqa: B007 (the last one is drawn)
            halted = self._mode is Mode.PAUSED or not self._allowed.is_set()
            if perf_counter() >= deadline or self._stale or halted:
                break
        else:
            self._frames = None
        self._solving += perf_counter() - began
        if self._frames is None or self._solving > QUICK_RUN:
            self._quick = self._solving <= QUICK_RUN
        if latest is not None:
            self.frame, began = latest, perf_counter()
            self._draw(latest)
            self._drawing = perf_counter() - began
