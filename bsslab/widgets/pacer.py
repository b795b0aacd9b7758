"""Hold a frame back until the browser has taken the last one, so that lag cannot build up."""

from threading import Event

import ipywidgets as widgets

PATIENCE = 1.0  # seconds; a closed tab or a busy kernel never answers


class Pacer:
    """The browser copies `ping` to `pong` once it has handled every message sent before."""

    def __init__(self) -> None:
        self._ping, self._pong = widgets.IntText(), widgets.IntText()
        self._link = widgets.jsdlink((self._ping, "value"), (self._pong, "value"))
        self._answered, self._browser_seen = Event(), False
        self._pong.observe(self._on_pong, "value")

    def sent(self) -> None:
        self._answered.clear()
        self._ping.value += 1

    def wait(self) -> None:
        if self._browser_seen and not self._answered.wait(PATIENCE):
            self._browser_seen = False

    def close(self) -> None:
        for widget in (self._link, self._ping, self._pong):
            widget.close()

    def _on_pong(self, _: object) -> None:
        self._browser_seen = True
        if self._pong.value == self._ping.value:
            self._answered.set()
