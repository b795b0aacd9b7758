"""How often the default is wrong without saying so, and how often it warns though it is right.

Each run draws its size, its channels, an SNR from 10 to 60 dB and a condition number up to 10.
"""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import bsslab
from benchmarks.common import arguments, header, row
from bsslab import datasets
from bsslab.arrays import Array
from bsslab.datasets.fields import random_field
from bsslab.datasets.mixtures import unit_power
from bsslab.metrics import mixing_criterion

WRONG, RIGHT = 10, 15  # dB of C_A
Rng = np.random.Generator


def white(count: int, rng: Rng) -> Array:
    return rng.normal(size=(count, rng.choice([2000, 8000, 30000])))


def hums(count: int, rng: Rng) -> Array:
    pitch = rng.uniform(0.1, 1.5)
    return np.asarray(lfilter([1], [1, -1.9 * np.cos(pitch), 0.9], white(count, rng)))


def fields(slopes: Array, rng: Rng) -> Array:
    """Cut from larger ones, so that their opposite edges do not meet."""
    return np.array([random_field(256, 1, rng, slope)[:128, :128] for slope in slopes])


def photos(count: int, rng: Rng) -> Array:
    chosen = datasets.photos(*rng.choice(datasets.PHOTOS, count, replace=False))
    return np.array([np.rot90(photo, rng.integers(4)) for photo in chosen])


def spotlit(count: int, rng: Rng) -> Array:
    """Dark but for one shared patch, so that they are strongly correlated."""
    rows, columns = np.linspace(-1, 1, 128) - rng.uniform(-0.5, 0.5, (2, 1))
    light = np.exp(-(((rows[:, None] ** 2 + columns**2) / rng.uniform(0.04, 0.1)) ** 2))
    return np.array([(photo - photo.min()) * light for photo in photos(count, rng)])


def memories(count: int, rng: Rng) -> Array:
    rows = zip((0.98, 0.8, 0.3), white(count, rng), strict=False)
    return np.array([lfilter([1], [1, -memory], noise) for memory, noise in rows])


def staircases(count: int, rng: Rng) -> Array:
    jumps = white(count, rng)
    return (jumps * (rng.random(jumps.shape) < 10 ** rng.uniform(-2.3, -1))).cumsum(axis=1)


def tones(count: int, rng: Rng) -> Array:
    pitches, phases = rng.uniform(0.01, 1, (count, 1)), rng.uniform(0, 6, (count, 1))
    return np.sin(pitches * np.arange(rng.choice([2000, 8000, 30000])) + phases)


def voices(count: int, rng: Rng) -> Array:
    start = rng.integers(40_000)
    return datasets.voices()[:count, start : start + 8000]


KINDS: dict[str, Callable[[int, Rng], Array]] = {
    "Random walks*": lambda count, rng: white(count, rng).cumsum(axis=1),
    "Gaussian hums of one pitch*": hums,
    "Gaussian fields of one spectrum*": lambda count, rng: fields(
        np.full(count, rng.uniform(1.5, 3.7)), rng
    ),
    "Two such fields and a photo*": lambda count, rng: np.vstack(
        [fields(np.full(2, rng.uniform(1.5, 3.7)), rng), photos(1, rng)]
    ),
    "Gaussian fields of unlike spectra": lambda count, rng: fields(
        np.array([1.5, 3.3, 2.4])[:count], rng
    ),
    "Gaussian signals of unlike spectra": memories,
    "Staircases": staircases,
    "Tones": tones,
    "Uniform noise": lambda count, rng: rng.random(white(count, rng).shape),
    "Voices": voices,
    "Photos": photos,
    "Photos under one spotlight": spotlit,
}


def trial(kind: str, seed: int) -> tuple[float, bool]:
    rng = np.random.default_rng(seed)
    sources = KINDS[kind](int(rng.integers(2, 4)), rng)
    count = len(sources)
    sources = unit_power((sources.T - sources.reshape(count, -1).mean(axis=1)).T)
    channels, condition = count + rng.choice([0, 0, 1, 3, 8]), rng.choice([2, 3, 3, 10])
    mixing = datasets.random_mixing(channels, count, condition, rng)
    X = datasets.mix(sources, mixing, rng.choice([10, 15, 20, 30, 40, 60]), rng).X
    result = bsslab.separate(X, count)
    return mixing_criterion(result.mixing, mixing), result.converged


def main() -> None:
    seeds = arguments(__doc__, seeds=100, data=False).seeds
    header("Sources", "Median C_A", "Wrong", "Silently", "Right", "Yet warned")
    for kind in KINDS:
        scores, converged = map(np.array, zip(*(trial(kind, seed) for seed in seeds), strict=True))
        wrong, right = scores < WRONG, scores >= RIGHT
        counts = (wrong, wrong & converged, right, right & ~converged)
        row(kind, float(np.median(scores)), *map(np.sum, counts))


if __name__ == "__main__":
    main()
