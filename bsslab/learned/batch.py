"""What a network sees: mixtures in their signal subspace, at unit power.

With U the subspace's basis, X ≈ U·Z and A = U·B. So Wᵀ·(A·S − X) = (Wᵀ·U)·(B·S − Z), and a layer
works on n rows whatever the number of channels.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bsslab.arrays import TINY, Array
from bsslab.observations import Observations
from bsslab.options import Options
from bsslab.problem import Problem, build_problem
from bsslab.spectra import USELESS, Prior
from bsslab.subspace import find_subspace
from bsslab.transforms import Transform


class Batch(NamedTuple):
    """The first axis of each field is the mixture. What is not known or not needed is empty."""

    data: Tensor  # Z: sources × samples
    basis: Tensor  # U: channels × sources
    mixing: Tensor  # the true B
    sources: Tensor  # the true S, in the units of `data`
    axes: Tensor  # those of a spectral Prior
    doubt: Tensor
    distrust: Tensor

    @property
    def trusted(self) -> Tensor:
        return self.distrust < USELESS

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(field.to(device) for field in self))


def make_batch(
    data: Array,
    basis: Array,
    mixing: Array | None = None,
    sources: Array | None = None,
    prior: Prior | None = None,
) -> Batch:
    unit, empty = root_power(data), np.empty((len(data), 0))
    truth = (empty if mixing is None else mixing, empty if sources is None else sources / unit)
    belief = [empty] * 3
    if prior is not None:
        axes = prior.axes.reshape(len(data), *prior.axes.shape[-3:])
        doubt = prior.doubt.reshape(*axes.shape[:2], -1)
        belief = [axes, doubt, np.ravel(prior.distrust).clip(max=1)]
    return Batch(*map(tensor, (data / unit, basis, *truth, *belief)))


def sparse_problem(
    observations: Observations, n_sources: int, transform: str | Transform
) -> Problem:
    return build_problem(observations, find_subspace(observations, n_sources), transform, Options())


def root_power(data: Array) -> Array:
    return np.sqrt(np.vecdot(data, data).mean(axis=-1) / data.shape[-1] + TINY)[..., None, None]


def tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32, order="C"))
