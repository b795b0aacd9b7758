"""Learned GMCA with a spectral prior.

    Y = A⁺·X,   S = Y·(1 − w),   w = τ²/(τ² + Y²)       a smooth threshold, τ set by the MAD
    E[i, j] = Σ w_i·Y_i·S_j / Σ w_i·S_j²                how much of source j is left in row i
    A ← A·(I + step·E), pulled towards the prior

The prior is that of `spectra=` (see `bsslab.spectra`). The pull is a Kalman update, which weighs
the variance of each E[i, j] against the prior's doubt. A layer learns its thresholds, its steps
and how to scale those variances. No weight depends on the channel, so little is lost when the
spectra are not those of the training set.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bsslab.learned.batch import Batch
from bsslab.learned.network import LEAST_ERROR, Estimate, Network, log_ramp
from bsslab.learned.simulation import Simulation
from bsslab.problem import MAD_SAMPLES
from bsslab.prox import MAD_TO_STD
from bsslab.spectra import Family

INDEPENDENT = 500  # more samples do not average away the bias of correlated sources
SURE = 0.02  # a level of distrust, below which the prior is the better start


class LGMCA(Network):
    label = "LGMCA"
    default_layers = 12
    simulation = Simulation(correlated=0.3, shifted=0.3)
    uses_prior = True
    denoises = False

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__(family, layers)
        n_sources = family.mean.shape[1]
        self.log_threshold = log_ramp(1, 0.3, layers, n_sources, 1)  # in MADs
        self.log_floor = log_ramp(0.3, 0.003, layers, 1, 1)  # of τ, for sources of unit power
        self.log_step = log_ramp(1, 1, layers, n_sources, 1)
        self.log_variance = log_ramp(1, 1, layers, 1, 1)
        self.log_surprise = log_ramp(1, 1, layers, 1, 1)
        self.log_caution = log_ramp(1, 1, layers, 1, 1)

    def unroll(self, batch: Batch, start: Tensor | None = None) -> Iterator[Estimate]:
        data, count = batch.data, batch.data.shape[-1]
        mixing = _start(batch) if start is None else start
        unmixed, eye = _unmix(mixing, data), torch.eye(data.shape[1], device=data.device)
        logs = (self.log_threshold, self.log_floor, self.log_step)
        trust = (self.log_variance, self.log_surprise, self.log_caution)
        weights = (log.exp() for log in (*logs, *trust))
        unease = (batch.distrust[:, None, None] / SURE).square()
        for kappa, floor, step, scale, surprise, caution in zip(*weights, strict=True):
            sample = unmixed.detach()[..., :: count // MAD_SAMPLES | 1]
            mad = MAD_TO_STD * sample.abs().median(dim=-1, keepdim=True).values
            level = (kappa * mad).square() + floor.square() * sample.square().mean(-1, True)
            quiet = (level + LEAST_ERROR) / (unmixed.square() + (level + LEAST_ERROR))
            removed = unmixed * quiet
            sources = unmixed - removed

            evidence = quiet @ sources.square().mT + LEAST_ERROR
            leak = (removed @ sources.mT) / evidence * (1 - eye)
            variance = scale * level / evidence * max(1, count / INDEPENDENT)
            variance = (variance + surprise * leak.square()) * (1 - eye)
            change = _pulled(batch, mixing, eye + step * leak, variance / (1 + caution * unease))
            mixing = nn.functional.normalize(mixing @ change, dim=1)
            unmixed = _unmix(mixing, data)
            yield Estimate(mixing, unmixed)

    def forward(self, batch: Batch) -> Estimate:
        """For training: without a prior the layers may find the sources in any order."""
        mixing, sources = super().forward(batch)
        gains = _unmix(mixing.detach(), batch.mixing)
        order = gains.sign() * (gains.abs() == gains.abs().amax(dim=1, keepdim=True))
        return Estimate(mixing @ order, order.mT @ sources)

    def steps(self) -> Tensor:
        return self.log_step.exp()[..., 0]


def _start(batch: Batch) -> Tensor:
    """The prior's mixing if it fits well; if not, the nearest that gives uncorrelated sources."""
    guess = batch.axes[..., 0].mT
    values, vectors = torch.linalg.eigh((batch.data @ batch.data.mT).double())
    root = values.clamp(min=LEAST_ERROR).sqrt()[..., None]
    white = nn.functional.normalize(vectors.mT @ guess.double() / root, dim=1)
    left, _, right = torch.linalg.svd(white)
    blind = nn.functional.normalize(vectors @ (root * (left @ right)), dim=1).to(guess.dtype)
    return torch.where(batch.distrust[:, None, None] < SURE, guess, blind)


def _pulled(batch: Batch, mixing: Tensor, change: Tensor, variance: Tensor) -> Tensor:
    """Each column of A·change should be 0 across the prior's best axis, give or take its doubt."""
    across = batch.axes[..., 1:].mT @ mixing[:, None]  # per column j
    spread = across * variance.mT[:, :, None]
    moments = spread @ across.mT
    doubt = batch.doubt + 1e-5 * moments.diagonal(dim1=-2, dim2=-1) + LEAST_ERROR
    miss = across @ change.mT[..., None]
    pull = spread.mT @ torch.linalg.solve_ex(moments + torch.diag_embed(doubt), miss)[0]
    return change - batch.trusted[:, None, None] * pull[..., 0].mT


def _unmix(mixing: Tensor, data: Tensor) -> Tensor:
    return torch.linalg.inv_ex(mixing)[0] @ data
