"""What the unrolled networks share."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bsslab.arrays import Array, unit_columns
from bsslab.learned.batch import Batch, tensor
from bsslab.learned.simulation import Simulation
from bsslab.spectra import Family

RIDGE = 0.05  # keeps the first filters from amplifying what few examples have
LEAST_ERROR = 1e-9  # about what float32 resolves


class Estimate(NamedTuple):
    mixing: Tensor  # B
    sources: Tensor


class Network(nn.Module):
    """A subclass makes its weights from (family, layers), and yields an Estimate per layer.

    Weights that must stay positive are stored as logarithms, under names that start with `log_`.
    """

    label: ClassVar[str]
    default_layers: ClassVar[int] = 25
    simulation: ClassVar[Simulation] = Simulation()
    uses_prior: ClassVar[bool] = False
    denoises: ClassVar[bool] = True  # if not, the kit's own denoiser finishes its sources
    log_threshold: Tensor  # layers × sources × 1

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__()

    def unroll(self, batch: Batch) -> Iterator[Estimate]:
        raise NotImplementedError

    def steps(self) -> Tensor:
        """The step size of each layer and source."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Estimate:
        return deque(self.unroll(batch), maxlen=1)[0]

    def loss(self, batch: Batch, estimate: Estimate) -> Tensor:
        """Per mixture."""
        return nmse(estimate.mixing, batch.mixing) + nmse(estimate.sources, batch.sources)


class SourceNetwork(Network):
    """One that estimates S alone. A is then fitted to S by least squares."""

    def unroll_sources(self, batch: Batch) -> Iterator[Tensor]:
        raise NotImplementedError

    def unroll(self, batch: Batch) -> Iterator[Estimate]:
        return (_with_mixing(batch, sources) for sources in self.unroll_sources(batch))

    def forward(self, batch: Batch) -> Estimate:
        return _with_mixing(batch, deque(self.unroll_sources(batch), maxlen=1)[0])

    def loss(self, batch: Batch, estimate: Estimate) -> Tensor:
        return nmse(estimate.sources, batch.sources)


def nmse(estimate: Tensor, truth: Tensor) -> Tensor:
    """‖estimate − truth‖² / ‖truth‖² per mixture, with no matching of order, sign or scale."""
    return (estimate - truth).square().sum((1, 2)) / truth.square().sum((1, 2))


def shrink(feedback: Tensor, sources: Tensor, gain: Tensor, data: Tensor) -> Tensor:
    """soft(feedback·sources + gain·data, 1).

    Callers hold S in multiples of its threshold. That moves the thresholds into the two small
    matrices, and spares the long rows half of their work.
    """
    return nn.functional.softshrink(torch.bmm(gain, data).baddbmm_(feedback, sources), 1.0)


def carry_over(thresholds: Tensor) -> Tensor:
    """Per layer, the factors that take S from multiples of the last threshold to this one's."""
    return thresholds.roll(1, dims=0).mT / thresholds  # S starts at 0, so the first is not used


def in_subspace(filters: Tensor, batch: Batch) -> Tensor:
    """Wᵀ·U for every layer in one product: layers × mixtures × sources × sources."""
    return torch.einsum("lmi,bmj->lbij", filters, batch.basis).contiguous()


def starting_filters(family: Family) -> Array:
    """W such that Wᵀ·A is near the identity for all examples: their ridge pseudo-inverse."""
    spread = (family.shapes * np.sqrt(family.power)[..., None]).reshape(-1, len(family.mean))
    filters = np.linalg.solve(spread.T @ spread + RIDGE * np.eye(len(family.mean)), family.mean)
    return filters / np.vecdot(filters.T, unit_columns(family.mean).T)


def per_layer(matrix: Array, layers: int) -> nn.Parameter:
    return nn.Parameter(tensor(matrix).repeat(layers, 1, 1))


def log_ramp(first: float, last: float, layers: int, *shape: int) -> nn.Parameter:
    """Logarithms of values that go geometrically from the first layer to the last."""
    ramp = torch.linspace(np.log(last), np.log(first), layers).flip(0)
    return nn.Parameter(ramp[:, None, None].repeat(1, *shape))


@contextmanager
def one_thread() -> Iterator[None]:
    """On matrices this small, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _with_mixing(batch: Batch, sources: Tensor) -> Estimate:
    moments = sources @ sources.mT
    ridge = torch.diag_embed(1e-6 * moments.diagonal(dim1=1, dim2=2) + LEAST_ERROR)
    return Estimate(torch.linalg.solve_ex(moments + ridge, sources @ batch.data.mT)[0].mT, sources)
