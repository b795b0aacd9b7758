"""Any blind method, with its mixing corrected by example spectra. See `bsslab.spectra`."""

from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.denoise import predict_noise
from bsslab.noise import channel_noise
from bsslab.problem import Problem
from bsslab.spectra import EXACT, corrected, light_up_together


class State(NamedTuple):
    blind: Any
    mixing: Array

    @property
    def change(self) -> float:
        return float(self.blind.change)

    @property
    def exhausted(self) -> bool:
        return getattr(self.blind, "exhausted", False)


def guide(problem: Problem, blind: Any) -> State:
    prior = problem.prior
    assert prior is not None
    # On independent sources, the blind mixing beats examples that only nearly fit.
    loose = prior.trusted and prior.distrust > EXACT
    if loose and not light_up_together(np.linalg.pinv(blind.mixing) @ problem.excerpt):
        prior = prior._replace(distrust=np.array(np.inf))
    return State(blind, corrected(blind.mixing, prior))


def removed(problem: Problem, state: State) -> Array:
    unmixing = np.linalg.pinv(state.mixing)
    return predict_noise(problem, unmixing, channel_noise(problem, unmixing))
