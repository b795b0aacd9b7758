"""Deep unfolded NMF (Nasser, Eldar and Sharan, 2021), trained on reconstruction error alone.

    S ← S ⊙ (W₁ᵀ·X) / (W₂·S + λ)

Lee and Seung's multiplicative update has W₁ = A and W₂ = AᵀA. Sparse coefficients have signs, so
S = P − Q here, and both parts take the update's semi-NMF form (Ding, Li and Jordan, 2010). A is
fitted to S. Any invertible mix of the sources then reconstructs X as well as they do.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bsslab.arrays import unit_columns
from bsslab.learned.batch import Batch
from bsslab.learned.network import (
    Estimate,
    SourceNetwork,
    in_subspace,
    log_ramp,
    nmse,
    per_layer,
)
from bsslab.spectra import Family

FLOOR = 1e-6  # a part that reached 0 could never leave it


class DNMF(SourceNetwork):
    label = "DNMF"
    default_layers = 10

    def __init__(self, family: Family, layers: int) -> None:
        super().__init__(family, layers)
        typical = unit_columns(family.mean)
        self.filters = per_layer(typical, layers)
        self.log_overlap = per_layer(np.log(np.abs(typical.T @ typical) + FLOOR), layers)
        self.log_threshold = log_ramp(0.1, 0.01, layers, typical.shape[1], 1)

    def unroll_sources(self, batch: Batch) -> Iterator[Tensor]:
        parts = batch.data.abs().mean(dim=1, keepdim=True).expand(2, *batch.data.shape)
        weights = (in_subspace(self.filters, batch), self.log_overlap.exp(), self.log_threshold)
        for gain, overlap, log_threshold in zip(*weights, strict=True):
            match = gain @ batch.data
            wanted, made = torch.stack([match, -match]).relu(), overlap @ parts
            ratio = (wanted + made.flip(0) + FLOOR) / (wanted.flip(0) + made + log_threshold.exp())
            parts = parts * ratio.sqrt()
            yield parts[0] - parts[1]

    def loss(self, batch: Batch, estimate: Estimate) -> Tensor:
        return nmse(estimate.mixing @ estimate.sources, batch.data)

    def steps(self) -> Tensor:
        return self.filters.norm(dim=1)
