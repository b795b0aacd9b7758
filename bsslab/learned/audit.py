"""A network stops after its last layer, right or wrong. Check its answer without its weights.

Untrained GMCA layers start from the network's mixing. If sparsity and the example spectra agree
with it, they stay there, and the sources that they give are the network's, up to the noise.
That proves nothing where sparsity and the examples both fail, which is checked apart.
"""

from collections import deque

import numpy as np
import torch

from bsslab.learned.batch import Batch
from bsslab.learned.lgmca import LGMCA
from bsslab.learned.network import Estimate, nmse
from bsslab.spectra import EXACT, Family, light_up_together

LAYERS = 4
SAMPLES = 2048
DOUBTFUL = 0.01  # NMSE
BLOWN_UP = 4.0  # sources that are all zero score 1


def blew_up(batch: Batch, estimate: Estimate) -> bool:
    misfit = nmse(estimate.mixing @ estimate.sources, batch.data).item()
    return not misfit < BLOWN_UP or not estimate.mixing.norm(dim=1).all()


def unanchored(batch: Batch, estimate: Estimate) -> bool:
    """Whether the examples fit only loosely, and the sources light up together."""
    if batch.distrust.item() < EXACT:
        return False
    data = batch.data[0, :, :: batch.data.shape[-1] // SAMPLES | 1]
    return light_up_together(torch.linalg.solve_ex(estimate.mixing[0], data)[0].cpu().numpy())


def disagreement(batch: Batch, estimate: Estimate, family: Family, noise: float) -> float:
    """The NMSE between the two answers, beyond what noise of this variance explains."""
    stride = batch.data.shape[-1] // SAMPLES | 1
    few, lengths = batch._replace(data=batch.data[..., ::stride]), estimate.mixing.norm(dim=1)
    layers = LGMCA(family, LAYERS).to(few.data.device).unroll(few, estimate.mixing / lengths)
    mixing, sources = deque(layers, maxlen=1)[0]
    gap = nmse(estimate.sources[..., ::stride] * lengths[..., None], sources)
    amplified = noise * torch.linalg.inv_ex(mixing)[0].square().sum()
    # Thresholding moves a source by about the size of its noise.
    excess = (gap - 2 * amplified / sources.square().mean(dim=-1).sum()).item()
    return max(excess, 0) if np.isfinite(excess) else np.inf
