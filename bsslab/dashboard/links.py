"""A lab's settings as the query of a link, and back. Nothing in a link is ever evaluated."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import traitlets

from bsslab.widgets.controls import parameters_of
from bsslab.widgets.lab import Lab

LONGEST_QUOTE, MOST_PROBLEMS = 40, 5


def query_of(lab: Lab) -> dict[str, str]:
    """The settings that differ from the lab's defaults."""
    return {
        name: _text(value)
        for name, trait in parameters_of(type(lab)).items()
        if (value := getattr(lab, name)) != trait.default()
    }


def settings_from(kind: type[Lab], query: Mapping[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The settings that the lab's traits accept, and a sentence on each of the first that fail."""
    traits, settings, problems = parameters_of(kind), {}, []
    judge = kind.__new__(kind)  # it has the traits and their checks, but no widgets and no run
    for name, text in query.items():
        if name not in traits:
            problems.append(f"There is no setting {quoted(name)}. There are: {', '.join(traits)}.")
            continue
        try:
            setattr(judge, name, _value(traits[name], text))
            settings[name] = getattr(judge, name)
        except (ValueError, KeyError, traitlets.TraitError):
            problems.append(f"{name} takes {_allowed(traits[name])}, not {quoted(text)}.")
    return settings, problems[:MOST_PROBLEMS]


def quoted(text: str) -> str:
    return f"“{text[:LONGEST_QUOTE]}{'…' * (len(text) > LONGEST_QUOTE)}”"


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0")


def _choices(trait: Any) -> dict[str, Any]:
    values = (True, False) if isinstance(trait, traitlets.Bool) else getattr(trait, "values", ())
    return {_text(value): value for value in values}


def _value(trait: Any, text: str) -> Any:
    if choices := _choices(trait):
        return choices[text]
    if isinstance(trait, traitlets.Tuple):
        return tuple(map(_number, text.split(",")))
    return int(text) if isinstance(trait, traitlets.Int) else _number(text)


def _number(text: str) -> float:
    if not isfinite(number := float(text)):  # NaN would pass any trait's bounds
        raise ValueError(text)
    return number


def _allowed(trait: Any) -> str:
    if choices := _choices(trait):
        return f"one of {', '.join(choices)}"
    if isinstance(trait, traitlets.Tuple):
        return trait.help
    return f"a {'whole ' * isinstance(trait, traitlets.Int)}number from {trait.min} to {trait.max}"
