"""The one driver: it steps a method, keeps the history, and decides when and why to stop."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.methods import Method
from bsslab.metrics import Alignment
from bsslab.result import Separation


@dataclass(frozen=True)
class Run:
    problem: Any  # a Problem, or a Cone for the non-negative method
    method: Method
    max_iter: int
    seed: int | None
    params: dict[str, Any]


@dataclass(frozen=True)
class Iterate:
    """A run after some steps. Nothing is computed until it is asked for.

    Columns keep the solver's order and sign, so that they can be followed from step to step.
    """

    run: Run = field(repr=False)
    state: Any = field(repr=False)
    iteration: int
    stop_reason: str | None  # None while the run goes on
    _changes: list[float] = field(repr=False)

    @cached_property
    def mixing(self) -> Array:
        return self.run.method.lift(self.run.problem, self.state.mixing)

    @property
    def thresholds(self) -> Array | None:
        """Sources × scales, finest first, in the data's units; None if the method has none."""
        thresholds = getattr(self.state, "thresholds", None)
        return None if thresholds is None else thresholds * self.run.problem.observations.scale

    @cached_property
    def result(self) -> Separation:
        """The separation as it stands, in canonical order and sign."""
        history = {"change": np.array(self._changes[: self.iteration])}
        run, reason = self.run, self.stop_reason or "running"
        return run.method.assemble(run.problem, self.state, reason, run.params, history)

    @property
    def sources(self) -> Array:
        """The sources that go with `mixing`."""
        match = self.mixing.T @ self.result.mixing
        order = np.abs(match).argmax(axis=1)
        signs = np.sign(match[range(len(order)), order])
        return Alignment(order, signs).rows(self.result.sources)


def drive(run: Run) -> Iterator[Iterate]:
    rng, changes = np.random.default_rng(run.seed), []
    state = run.method.init(run.problem, rng)
    for iteration in range(1, run.max_iter + 1):
        state = run.method.step(run.problem, state, rng)
        changes.append(float(state.change))
        reason = None
        if getattr(state, "exhausted", False):
            reason = "max_iter"
        elif state.change <= run.problem.options.tol:
            reason = "converged"
        elif iteration == run.max_iter:
            reason = "max_iter"
        yield Iterate(run, state, iteration, reason, changes)
        if reason:
            return


def finish(steps: Iterator[Iterate]) -> Iterate:
    return deque(steps, maxlen=1)[0]
