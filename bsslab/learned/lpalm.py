"""Learned PALM (Fahes, Kervazo, Bobin and Tupin, 2022).

    S ← soft(S − Wᵀ·(A·S − X), γ)
    A ← columns of A + (X − A·S)·Sᵀ/L_A, projected on the unit ball

Each layer has its own W, and its own γ and L_A per source. S starts at 0, and A at a learned
matrix, projected on the signal subspace. The loss is NMSE(A) + NMSE(S).
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from bsslab.arrays import unit_columns
from bsslab.learned.batch import Batch, tensor
from bsslab.learned.lista_cp import coupled_layers, source_step
from bsslab.learned.network import (
    Estimate,
    Network,
    log_ramp,
    per_layer,
    starting_filters,
)
from bsslab.spectra import Family


class LPALM(Network):
    label = "LPALM"

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__(family, layers)
        n_sources = family.mean.shape[1]
        self.start = nn.Parameter(tensor(unit_columns(family.mean)))
        self.filters = per_layer(0.8 * starting_filters(family), layers)
        self.log_threshold = log_ramp(0.5, 0.003, layers, n_sources, 1)
        self.log_step = log_ramp(0.5, 0.5, layers, 1, n_sources)  # samples/L_A

    def unroll(self, batch: Batch) -> Iterator[Estimate]:
        data, scaled = batch.data, torch.zeros_like(batch.data)
        mixing = weighted = nn.functional.normalize(batch.basis.mT @ self.start, dim=1)
        rows = self.log_threshold.exp().mT
        steps = self.log_step.exp() * rows / data.shape[-1]
        layers = coupled_layers(self.filters, self.log_threshold, batch)
        for (keep, gain, threshold), row, step in zip(layers, rows, steps, strict=True):
            scaled = source_step(data, weighted, scaled, keep, gain)
            # (X − A·S)·Sᵀ needs only X·Sᵀ and S·Sᵀ.
            match, moments = _Moments.apply(data, scaled)
            mixing = mixing.addcmul(match.baddbmm(mixing * row, moments, alpha=-1), step)
            mixing = mixing / torch.linalg.vector_norm(mixing, dim=1, keepdim=True).clamp(min=1)
            weighted = mixing * row
            yield Estimate(mixing, scaled * threshold)

    def steps(self) -> Tensor:
        return self.log_step.exp()[:, 0]


class _Moments(torch.autograd.Function):
    """X·Sᵀ and S·Sᵀ. Autograd would build their gradient from three terms, two transposed."""

    @staticmethod
    def forward(context: Any, data: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
        context.save_for_backward(data, sources)
        return torch.bmm(data, sources.mT), torch.bmm(sources, sources.mT)

    @staticmethod
    def backward(context: Any, of_match: Tensor, of_moments: Tensor) -> tuple[None, Tensor]:
        data, sources = context.saved_tensors
        return None, torch.bmm(of_match.mT, data).baddbmm_(of_moments + of_moments.mT, sources)
