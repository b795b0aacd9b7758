"""Any blind method, with its mixing corrected by example spectra. See `bsslab.spectra`."""

from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.denoise import predict_noise
from bsslab.noise import channel_noise
from bsslab.problem import Problem
from bsslab.spectra import corrected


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
    assert problem.prior is not None
    return State(blind, corrected(blind.mixing, problem.prior))


def removed(problem: Problem, state: State) -> Array:
    unmixing = np.linalg.pinv(state.mixing)
    return predict_noise(problem, unmixing, channel_noise(problem, unmixing))
