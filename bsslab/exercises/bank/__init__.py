"""The exercises, by subject. Their statements and worked solutions are in the lessons."""

from bsslab.exercises.bank import (
    bayes,
    laws,
    mixtures,
    physics,
    practice,
    radar,
    solvers,
    unrolling,
)

__all__ = ["bayes", "laws", "mixtures", "physics", "practice", "radar", "solvers", "unrolling"]
