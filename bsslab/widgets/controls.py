"""A lab's parameters are traits. Each one says how its control looks."""

from collections.abc import Callable, Mapping
from itertools import count
from math import floor, log10
from typing import Any

import ipywidgets as widgets
import traitlets

LOG_STEP = 0.01  # decades
_declared = count()


def slider(label: str, default: float, low: float, high: float, step: float) -> Any:
    return _tagged(traitlets.Float(default, min=low, max=high), label, step=step)


def log_slider(label: str, default: float, low: float, high: float) -> Any:
    return _tagged(traitlets.Float(default, min=low, max=high), label, log=True)


def choice(label: str, default: Any, choices: Mapping[str, Any]) -> Any:
    """`choices` maps what the user reads to the trait's value. A menu reads None as no choice."""
    return _tagged(traitlets.Enum(list(choices.values()), default), label, choices=choices)


def switch(label: str, default: bool) -> Any:
    return _tagged(traitlets.Bool(default), label)


def seed_box() -> Any:
    return _tagged(traitlets.Int(0, min=0, max=9999), "Seed")


def parameters_of(kind: type[traitlets.HasTraits]) -> dict[str, Any]:
    """The traits that have a control, and those tagged `linked`, which a view's tools set."""
    traits = kind.class_traits()
    return {
        name: traits[name] for name in traits if traits[name].metadata.keys() & {"label", "linked"}
    }


def control_for(owner: traitlets.HasTraits, name: str) -> widgets.Widget:
    """A control that stays equal to the trait."""
    trait: Any = owner.traits()[name]
    tags = trait.metadata
    if "choices" in tags:
        control = widgets.Dropdown(options=list(tags["choices"].items()))
    elif isinstance(trait, traitlets.Bool):
        control = widgets.Checkbox()
    elif isinstance(trait, traitlets.Int):
        control = widgets.BoundedIntText(min=trait.min, max=trait.max)
    elif "log" in tags:
        limits = {"min": log10(trait.min), "max": log10(trait.max)}
        control = widgets.FloatLogSlider(step=LOG_STEP, readout_format=".2g", **limits)
    else:
        limits = {"min": trait.min, "max": trait.max}
        decimals = max(0, -floor(log10(tags["step"])))
        control = widgets.FloatSlider(step=tags["step"], readout_format=f".{decimals}f", **limits)
    control.description = tags["label"]
    to_browser = _without_echo(control) if tags.keys() & {"log", "step"} else lambda value: value

    def from_browser(value: Any) -> Any:
        if "log" in tags:  # a second view sends a rounded value, which would restart the run
            current = getattr(owner, name)
            return current if abs(log10(value / current)) <= 0.501 * LOG_STEP else value
        return round(value, 10) if "step" in tags else value  # it sends 10.000000000000002 for 10

    traitlets.link((owner, name), (control, "value"), (to_browser, from_browser))
    return control.add_class(f"bsslab-{name}")


def _without_echo(control: widgets.Widget) -> Callable[[float], float]:
    """A function that moves the slider, and gives the value back.

    A continuous slider sends its rounded place whenever it is drawn or moved, even by the kernel.
    That can arrive after a newer value, and undo it. So it is not continuous at those moments.
    """

    def listen(_: object = None) -> None:
        control.continuous_update = bool(control._view_count)

    def move(value: float) -> float:
        with control.hold_sync():
            control.continuous_update, control.value = False, value
        listen()
        return value

    control._view_count = 0  # which asks the browser to count
    control.observe(listen, "_view_count")
    return move


def _tagged(trait: Any, label: str, **tags: Any) -> Any:
    return trait.tag(label=label, order=next(_declared), **tags)
