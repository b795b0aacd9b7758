"""Run a student's function, and say what is wrong with it."""

import inspect
import os
import traceback
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.exercises.exercise import Answer, Exercise, find_exercise

Results = list[list[Array]]  # case, then returned value
BLANK = "Not written yet. Replace the line `raise NotImplementedError()`, and run both cells."
SHOWN = 16  # the most entries of an array that a message prints
_hints_given: Counter[str] = Counter()


class Verdict(NamedTuple):
    solved: bool
    message: str


class Unusable(Exception):
    """An answer whose results cannot be compared with ours."""


def check(name: str, answer: Answer) -> None:
    """Print whether `answer` solves the exercise and, if it does not, why.

    It raises only under nbgrader, so an unsolved lesson runs from top to bottom.
    """
    solved, message = judge(name, answer)
    if not solved and os.environ.get("NBGRADER_EXECUTION"):
        raise AssertionError(message)
    print(f"{'✓' if solved else '○' if message == BLANK else '✗'} {name}: {message}")
    if not solved:
        print(f'For a hint, run hint("{name}") in a new cell.')


def hint(name: str) -> None:
    """Print the hints so far, and one more at each call."""
    hints = find_exercise(name).hints
    _hints_given[name] += 1
    for number, text in enumerate(hints[: _hints_given[name]], 1):
        print(f"Hint {number} of {len(hints)}: {text}")
    if _hints_given[name] < len(hints):
        print("Run this cell again for the next one.")


def judge(name: str, answer: Answer) -> Verdict:
    """What `check` prints."""
    exercise = find_exercise(name)
    try:
        found = _results(exercise, answer)
    except Unusable as fault:
        return Verdict(False, str(fault))
    expected = _results(exercise, exercise.reference)
    if _agree(exercise, found, expected):
        return Verdict(True, "Correct.")
    for message, mistake in exercise.mistakes.items():
        if _agree(exercise, found, _results(exercise, mistake)):
            return Verdict(False, message)
    if _agree(exercise, [parts[::-1] for parts in found], expected):
        return Verdict(False, f"Right values, wrong order. Return {', '.join(exercise.returns)}.")
    return Verdict(False, _first_difference(exercise, found, expected))


def describe_error(error: Exception, answer: Answer) -> str:
    """The error, and the last line of the student's own cell that led to it."""
    file = getattr(getattr(answer, "__code__", None), "co_filename", None)
    lines = [f.line for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    place = f"\n  at: {lines[-1]}" if lines and lines[-1] else ""
    return f"It raised {type(error).__name__}: {error}{place}"


def _results(exercise: Exercise, answer: Answer) -> Results:
    if not callable(answer):
        raise Unusable("Give check the function itself, without calling it.")
    results = []
    for arguments, originals in zip(exercise.cases(), exercise.cases(), strict=True):
        try:
            # nbgrader gives no marks to a cell that warns, even if the answer is right.
            with warnings.catch_warnings(action="ignore"):
                returned = answer(*arguments)
        except NotImplementedError:
            raise Unusable(BLANK) from None
        except Exception as error:
            given = _describe_inputs(exercise, originals)
            raise Unusable(f"{describe_error(error, answer)}\n{given}") from None
        results.append(_as_arrays(returned, exercise.returns))
        for name, now, before in zip(_parameters(exercise), arguments, originals, strict=True):
            if isinstance(now, np.ndarray) and not np.array_equal(now, before):
                raise Unusable(
                    f"It overwrites the caller's {name}, as `{name} -= ...` or `{name}[...] = ...` "
                    "would. Make a new array instead."
                )
    return results


def _as_arrays(returned: Any, names: Sequence[str]) -> list[Array]:
    if returned is None:
        raise Unusable("It returns nothing. End it with a `return` line.")
    parts = [returned] if len(names) == 1 else returned
    if not isinstance(parts, tuple | list) or len(parts) != len(names):
        raise Unusable(f"It should return {len(names)} values: {', '.join(names)}.")
    try:
        return [np.real_if_close(np.array(part, complex)).squeeze() for part in parts]
    except (TypeError, ValueError):
        raise Unusable("It should return numbers, or arrays of numbers.") from None


def _agree(exercise: Exercise, first: Results, second: Results) -> bool:
    return all(
        _close(exercise, *pair)
        for case in zip(first, second, strict=True)
        for pair in zip(*case, strict=True)
    )


def _close(exercise: Exercise, found: Array, expected: Array) -> bool:
    if found.shape != expected.shape:
        return False
    with np.errstate(all="ignore"):
        found, expected = exercise.invariant(found), exercise.invariant(expected)
        allowed = exercise.tolerance * np.abs(np.nan_to_num(expected)).max() + 1e-12
        return bool(np.allclose(found, expected, rtol=0, atol=allowed, equal_nan=True))


def _first_difference(exercise: Exercise, found: Results, expected: Results) -> str:
    wrong = [
        (case, part)
        for case in range(len(found))
        for part in range(len(exercise.returns))
        if not _close(exercise, found[case][part], expected[case][part])
    ]
    case, part = wrong[0]
    name, yours, ours = exercise.returns[part], found[case][part], expected[case][part]
    faulty = {exercise.returns[part] for _, part in wrong}
    praise = "".join(
        f"Your {other} is right. " for other in exercise.returns if other not in faulty
    )
    if yours.shape != ours.shape:
        fault = f"has shape {yours.shape}, and should have {ours.shape}"
    elif not np.isfinite(yours).all():
        fault = "holds NaN or infinity. Look for a division by 0, or the log of 0 or less"
    elif factor := _common_factor(exercise, found, expected, part):
        fault = "has the wrong sign" if np.isclose(factor, -1) else f"is {factor:.3g} times ours"
    else:
        fault = "differs from ours"
    return (
        f"{praise}Your {name} {fault}.\n{_describe_inputs(exercise, exercise.cases()[case])}\n"
        f"  yours: {_show(yours)}\n  ours:  {_show(ours)}"
    )


def _common_factor(exercise: Exercise, found: Results, expected: Results, part: int) -> float:
    """The one number that turns our result into theirs in every case, or 0."""
    yours, ours = ([parts[part] for parts in results] for results in (found, expected))
    if yours[0].shape != ours[0].shape:
        return 0
    factor = np.vdot(ours[0], yours[0]).real / (np.vdot(ours[0], ours[0]).real + TINY)
    scaled = all(_close(exercise, y, factor * o) for y, o in zip(yours, ours, strict=True))
    return float(factor) if scaled else 0


def _parameters(exercise: Exercise) -> list[str]:
    return list(inspect.signature(exercise.reference).parameters)


def _describe_inputs(exercise: Exercise, arguments: Sequence[Any]) -> str:
    pairs = zip(_parameters(exercise), arguments, strict=True)
    return "  given: " + ", ".join(f"{name} = {_show(value)}" for name, value in pairs)


def _show(value: Any) -> str:
    if callable(value):
        return "a function"
    array = np.asarray(value)
    if array.size > SHOWN:
        return f"{' × '.join(map(str, array.shape))} values from {_show(array.ravel()[:3])}"
    return str(array.round(4).tolist())
