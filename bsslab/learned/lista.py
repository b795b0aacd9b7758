"""Learned ISTA (Gregor and LeCun, 2010).

    S ← soft(W₁·S + W₂·X, γ)

ISTA has W₁ = I − AᵀA/L and W₂ = Aᵀ/L. Once learned they are the same for every mixture, so the
network can hold only one A.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bsslab.arrays import unit_columns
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


class LISTA(SourceNetwork):
    label = "LISTA"

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__(family, layers)
        typical, filters = unit_columns(family.mean), 0.8 * starting_filters(family)
        self.feedback = per_layer(np.eye(typical.shape[1]) - filters.T @ typical, layers)
        self.filters = per_layer(filters, layers)
        self.log_threshold = log_ramp(0.5, 0.003, layers, typical.shape[1], 1)

    def unroll_sources(self, batch: Batch) -> Iterator[Tensor]:
        scaled, thresholds = torch.zeros_like(batch.data), self.log_threshold.exp()
        gains = in_subspace(self.filters / thresholds.mT, batch)
        feedbacks = (self.feedback * carry_over(thresholds))[:, None].expand_as(gains)
        for feedback, gain, threshold in zip(feedbacks, gains, thresholds, strict=True):
            scaled = shrink(feedback, scaled, gain, batch.data)
            yield scaled * threshold

    def steps(self) -> Tensor:
        return self.filters.norm(dim=1)
