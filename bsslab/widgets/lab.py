"""What every lab has: controls made from its traits, a player, errors in place, code and export."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import ipywidgets as widgets
import numpy as np
import traitlets

from bsslab.arrays import Array
from bsslab.widgets.controls import control_for, parameters_of
from bsslab.widgets.lifetime import Screen, close_widgets, watch
from bsslab.widgets.player import Player

if TYPE_CHECKING:
    from bsslab.plotting import Plot

STYLE = f"<style>{(Path(__file__).parent / 'lab.css').read_text()}</style>"
COPY = "navigator.clipboard.writeText(this.nextElementSibling.textContent)"


class Lab(traitlets.HasTraits):
    """A subclass declares its parameters with the helpers in `controls`, and fills in the rest."""

    hint = ""  # what to try

    def build(self) -> Sequence[widgets.Widget]:
        """Make the views."""
        raise NotImplementedError

    def frames(self) -> Iterator[Any]:
        """The run for the current parameters."""
        raise NotImplementedError

    def draw(self, frame: Any) -> str:
        """Show a frame, and return a line of text that describes it."""
        raise NotImplementedError

    def code(self) -> str:
        """Python that reproduces the view."""
        raise NotImplementedError

    def arrays(self) -> dict[str, Array]:
        """The numbers behind the view."""
        raise NotImplementedError

    def figure(self) -> "Plot":
        """A static picture of the view."""
        raise NotImplementedError

    def unused(self) -> set[str]:
        """The parameters that have no effect at the moment. Their controls are greyed out."""
        return set()

    def __init__(self, **parameters: Any) -> None:
        traits = parameters_of(type(self))
        if unknown := parameters.keys() - traits.keys():
            raise TypeError(
                f"{type(self).__name__} has no parameter {', '.join(sorted(unknown))}. "
                f"It has: {', '.join(traits)}."
            )
        super().__init__(**parameters)
        names = sorted(self.traits(label=bool), key=lambda name: traits[name].metadata["order"])
        self.controls = {name: control_for(self, name) for name in names}
        self.player = Player(self.frames, self._show, self._report, self._signal_busy)
        self._status, self._error, self._drawer = widgets.HTML(), widgets.HTML(), widgets.HTML()
        buttons = {
            "Play": self.player.play,
            "Pause": self.player.pause,
            "Step": self.player.step,
            "Reset": self.player.reset,
            "Copy as Python": self._offer_code,
            "Export": self._offer_files,
        }
        self.widget = Screen(
            [
                widgets.HTML(f"{STYLE}<b>Try:</b> {escape(self.hint)}").add_class("bsslab-hint"),
                row(*self.controls.values()).add_class("bsslab-controls"),
                row(
                    *(button(label, action) for label, action in buttons.items()), self._status
                ).add_class("bsslab-buttons"),
                self._error.add_class("bsslab-error"),
                self._drawer.add_class("bsslab-drawer"),
                *self.build(),
            ]
        ).add_class("bsslab")
        self._status.add_class("bsslab-status")
        self.observe(self._on_change, list(traits))
        watch(self)
        self._on_change(None)

    def wait(self, timeout: float | None = 120) -> Self:
        """Block until the run rests, and raise any error that it met."""
        self.player.wait(timeout)
        return self

    def close(self) -> None:
        self.player.close()
        close_widgets(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: an interactive lab. Run this cell in JupyterLab to see it."

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**self.widget._repr_mimebundle_(**options), "text/plain": repr(self)}

    def _on_change(self, _: object) -> None:
        self.player.refresh()
        unused = self.unused()
        for name, control in self.controls.items():
            control.disabled = name in unused
        self._drawer.value = ""

    def _show(self, frame: Any) -> None:
        self._status.value = escape(self.draw(frame))

    def _signal_busy(self, busy: bool) -> None:
        (self._status.add_class if busy else self._status.remove_class)("bsslab-busy")

    def _report(self, error: Exception | None) -> None:
        self._error.value = f'<p role="alert">{escape(str(error))}</p>' if error else ""

    def _offer_code(self) -> None:
        self._drawer.value = (
            f'<button onclick="{COPY}">Copy</button><pre>{escape(self.code())}</pre>'
        )

    def _offer_files(self) -> None:
        if self.player.frame is None:
            return
        archive, name = BytesIO(), type(self).__name__
        np.savez_compressed(archive, allow_pickle=False, **self.arrays())
        files = {f"{name}.png": self.figure().png(dpi=150), f"{name}.npz": archive.getvalue()}
        self._drawer.value = "Download: " + " ".join(
            f'<a download="{file}" href="data:application/octet-stream;base64,'
            f'{b64encode(content).decode()}">{file}</a>'
            for file, content in files.items()
        )


def row(*children: widgets.Widget) -> widgets.Widget:
    """Side by side, wrapping where the window is narrow."""
    return widgets.Box(children).add_class("bsslab-row")


def call(function: str, *arguments: str, **keywords: Any) -> str:
    """The source text of a call."""
    named = (f"{name}={value!r}" for name, value in keywords.items())
    return f"{function}({', '.join([*arguments, *named])})"


def button(label: str, action: Any) -> widgets.Widget:
    button = widgets.Button(description=label, layout={"width": "auto"})
    button.on_click(lambda _: action())
    return button
