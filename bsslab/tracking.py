"""Follow a run on a mixture whose truth is known, as the labs and lessons do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bsslab.api import iterate
from bsslab.arrays import TINY, Array
from bsslab.datasets import Mixture
from bsslab.metrics import align, mixing_criterion, nmse
from bsslab.solver import Iterate

EVERY_STEP_UNTIL = 25
GROWTH = 1.15  # afterwards a thousand iterations make some 25 more snapshots


@dataclass(frozen=True)
class Snapshot:
    """A run so far. Sources and columns are in the order, sign and scale of the truth."""

    truth: Mixture
    current: Iterate
    iterations: Array
    criterion: Array  # C_A at each of those iterations
    thresholds: Array  # iterations × sources, at the finest scale; NaN if the method has none

    @cached_property
    def mixing(self) -> Array:
        return align(self.current.mixing, self.truth.mixing).columns(self.current.mixing)

    @cached_property
    def sources(self) -> Array:
        result = self.current.result
        sources = align(result.mixing, self.truth.mixing).rows(result.sources)
        return (sources.T / (np.linalg.norm(self.truth.mixing, axis=0) + TINY)).T

    @property
    def nmse(self) -> Array:
        return nmse(self.sources, self.truth.sources)

    @property
    def errors(self) -> Array:
        return self.sources - self.truth.sources


def track(truth: Mixture, **settings: Any) -> Iterator[Snapshot]:
    """Snapshots of `iterate(truth.X, n, **settings)`, thinned as the run grows, and its last."""
    return follow(truth, iterate(truth.X, len(truth.sources), **settings))


def follow(truth: Mixture, run: Iterator[Iterate]) -> Iterator[Snapshot]:
    """The same for any run on `truth.X`."""
    iterations: list[int] = []
    criterion, thresholds, due = [], [], 1.0
    for current in run:
        if current.iteration < due and not current.stop_reason:
            continue
        due = current.iteration * (1 if current.iteration < EVERY_STEP_UNTIL else GROWTH)
        order = align(current.mixing, truth.mixing).order
        iterations.append(current.iteration)
        criterion.append(mixing_criterion(current.mixing, truth.mixing))
        levels = current.thresholds
        thresholds.append(np.full(len(order), np.nan) if levels is None else levels[order, 0])
        yield Snapshot(truth, current, *map(np.array, (iterations, criterion, thresholds)))
