"""The lessons' coding exercises: `check` an answer, ask for a `hint`, or `race` your step."""

from types import SimpleNamespace

from bsslab.exercises import bank as bank  # importing it registers the exercises
from bsslab.exercises.exercise import EXERCISES
from bsslab.exercises.feedback import check, hint, judge
from bsslab.exercises.own_step import race

# The lessons call these, so that they neither show a solution nor wait for one.
ours = SimpleNamespace(**{name: exercise.reference for name, exercise in EXERCISES.items()})

__all__ = ["EXERCISES", "check", "hint", "judge", "ours", "race"]
