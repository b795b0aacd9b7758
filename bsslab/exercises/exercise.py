"""What an exercise is: our answer, inputs to try, the usual mistakes, and hints."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bsslab.arrays import Array

Answer = Callable[..., Any]
Reference = TypeVar("Reference", bound=Answer)
CASES = 4


@dataclass(frozen=True)
class Exercise:
    reference: Answer
    inputs: Callable[[np.random.Generator], tuple[Any, ...]]
    hints: Sequence[str]  # from the idea to nearly the code
    mistakes: Mapping[str, Answer]  # what to tell a student whose answer behaves like this one
    returns: Sequence[str] = ("result",)
    tolerance: float = 1e-6  # relative to the largest entry
    invariant: Callable[[Array], Array] = np.asarray  # what all the right answers have in common

    def cases(self) -> list[tuple[Any, ...]]:
        """Fresh arguments, the same at every call."""
        return [self.inputs(np.random.default_rng(seed)) for seed in range(CASES)]


EXERCISES: dict[str, Exercise] = {}


def exercise(**details: Any) -> Callable[[Reference], Reference]:
    """Register a function as the reference answer of the exercise that bears its name."""

    def register(reference: Reference) -> Reference:
        EXERCISES[reference.__name__] = Exercise(reference, **details)
        return reference

    return register


def find_exercise(name: str) -> Exercise:
    if name not in EXERCISES:
        raise ValueError(f"There is no exercise {name!r}. Choose from: {', '.join(EXERCISES)}.")
    return EXERCISES[name]


def numbers(rng: np.random.Generator, *shape: int) -> Array:
    """Random values, short enough to read in a message."""
    return rng.normal(size=shape).round(2)


def between(rng: np.random.Generator, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 2)
