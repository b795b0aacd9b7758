"""LISTA with coupled weights (Chen, Liu, Wang and Yin, 2018).

    S ← soft(S − Wᵀ·(A·S − X), γ)

A appears in the layer, so it may change from one mixture to the next, but it must be given.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from bsslab.learned.batch import Batch
from bsslab.learned.network import (
    SourceNetwork,
    carry_over,
    in_subspace,
    log_ramp,
    per_layer,
    shrink,
    starting_filters,
)
from bsslab.spectra import Family


class LISTACP(SourceNetwork):
    label = "LISTA-CP"

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__(family, layers)
        self.filters = per_layer(0.8 * starting_filters(family), layers)
        self.log_threshold = log_ramp(0.5, 0.003, layers, family.mean.shape[1], 1)

    def unroll_sources(self, batch: Batch) -> Iterator[Tensor]:
        scaled, weighted = torch.zeros_like(batch.data), batch.mixing
        for keep, gain, threshold in coupled_layers(self.filters, self.log_threshold, batch):
            scaled = source_step(batch.data, weighted, scaled, keep, gain)
            weighted = batch.mixing * threshold.mT
            yield scaled * threshold

    def steps(self) -> Tensor:
        return self.filters.norm(dim=1)


def coupled_layers(
    filters: Tensor, log_threshold: Tensor, batch: Batch
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Per layer: the identity and Wᵀ·U, both in multiples of the threshold, and that threshold."""
    thresholds = log_threshold.exp()
    keeps = carry_over(thresholds) * torch.eye(filters.shape[-1], device=filters.device)
    return zip(keeps, in_subspace(filters / thresholds.mT, batch), thresholds, strict=True)


def source_step(
    data: Tensor, weighted: Tensor, scaled: Tensor, keep: Tensor, gain: Tensor
) -> Tensor:
    """soft((I − Wᵀ·A)·S + Wᵀ·X, γ)/γ, where A·S = weighted·scaled."""
    return shrink(torch.baddbmm(keep, gain, weighted, alpha=-1), scaled, gain, data)
