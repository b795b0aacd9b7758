"""The simulated mixtures that the benchmarks share. Sources have equal power."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from bsslab import datasets
from bsslab.arrays import Array, unit_columns
from bsslab.datasets import Mixture
from bsslab.datasets.mixtures import unit_power


@cache
def casa(data: Path) -> tuple[Array, Array]:
    """The four real Cas A maps, area-averaged to 128², and the 900 simulated mixing matrices."""
    with np.load(data / "casa.npz") as file:
        maps = [
            Image.fromarray(m).resize((128, 128), Image.Resampling.BOX) for m in file["sources"]
        ]
        return unit_power(np.array(maps, float)), file["mixing"].astype(float)


def casa_mixture(data: Path, snr: float, seed: int, turned: bool = True) -> Mixture:
    """Three maps in 12 bands. Turning map i by i·90° removes their physical correlation."""
    maps, matrices = casa(data)
    matrix = matrices[np.random.default_rng(seed).integers(len(matrices)), :, :3]
    bands = np.array([part.sum(axis=0) for part in np.array_split(matrix, 12)])
    sources = [np.rot90(maps[i], i * turned) for i in range(3)]
    return datasets.mix(sources, unit_columns(bands), snr, seed)


def synthetic(snr: float, seed: int, shape: tuple[int, ...] = (10_000,)) -> Mixture:
    """Five GE sources of shape 0.3 to 0.5 in 20 channels, with condition number 10."""
    beta = np.random.default_rng(seed).uniform(0.3, 0.5)
    sources = datasets.ge_sources((5, *shape), beta, seed)
    return datasets.mix(sources, datasets.random_mixing(20, 5, 10, seed), snr, seed)


def photo_mixture(snr: float, seed: int, channels: int = 5, size: int = 128) -> Mixture:
    """Three of the bundled photographs, with condition number 3."""
    names = np.random.default_rng(seed).choice(datasets.PHOTOS, 3, replace=False)
    sources = unit_power(datasets.photos(*names, size=size))
    return datasets.mix(sources, datasets.random_mixing(channels, 3, 3, seed), snr, seed)
