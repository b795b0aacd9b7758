"""The defaults on awkward simulated data, beside ICA.

A run is "wrong" when its sources hold on average over a tenth of each other, which for sources of
equal power is a C_A below 10 dB. It is "silently" so when it also says that it has converged.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

import bsslab
from benchmarks.common import arguments, header, row
from benchmarks.peers import fastica, picard
from bsslab import datasets, metrics
from bsslab.arrays import Array, unit_columns
from bsslab.datasets.mixtures import unit_power
from bsslab.subspace import RankError

Case = tuple[Array, Array, Array | None]  # X, the true mixing, and a mask


def sources(kind: str, rng: np.random.Generator) -> Array:
    if kind == "photos":
        chosen = datasets.photos(*rng.choice(datasets.PHOTOS[:6], 3, replace=False))
        turned = np.stack([np.rot90(photo, rng.integers(4)) for photo in chosen])
        return unit_power(turned - turned.mean(axis=(1, 2), keepdims=True))
    if kind == "voices":
        return unit_power(
            np.stack([np.roll(v, rng.integers(9999))[:16384] for v in datasets.voices()])
        )
    if kind == "spikes":
        return unit_power(datasets.spike_sources((3, 8192), 10 ** rng.uniform(-1.7, -0.7), rng))
    return datasets.ge_sources((3, 8192), rng.uniform(0.4, 1), rng)


def plain(
    S: Array, rng: np.random.Generator, m: int = 8, condition: float = 3, snr: float = 30
) -> Case:
    mixing = datasets.random_mixing(m, 3, condition, rng)
    return datasets.mix(S, mixing, snr, rng).X, mixing, None


def unequal_noise(S: Array, rng: np.random.Generator, m: int = 8, most: float = 0.3) -> Case:
    X, mixing, _ = plain(S, rng, m, snr=np.inf)
    levels = X.std() * np.geomspace(0.01, most, len(X))
    return X + (rng.standard_normal(X.shape).T * levels).T, mixing, None


def counts(S: Array, rng: np.random.Generator) -> Case:
    mixing = unit_columns(rng.random((12, 3)) ** 3)
    positive = (S.T - S.reshape(3, -1).min(axis=1)).T if S.ndim > 2 else np.abs(S)
    return datasets.mix(positive, mixing, 25, rng, noise="poisson").X, mixing, None


def hot_values(S: Array, rng: np.random.Generator, m: int = 8, rate: float = 5e-4) -> Case:
    X, mixing, _ = plain(S, rng, m)
    hot = rng.random(X.shape) < rate
    return X + hot * X.std() * rng.uniform(20, 200, X.shape), mixing, None


def hot_pixels(S: Array, rng: np.random.Generator, m: int = 8) -> Case:
    X, mixing, _ = plain(S, rng, m)
    hot = rng.random(X.shape[1:]) < 1e-3
    return X + hot * X.std() * rng.uniform(20, 200, X.shape), mixing, None


def stuck_pixels(S: Array, rng: np.random.Generator) -> Case:
    X, mixing, _ = plain(S, rng)
    return np.where(rng.random(X.shape[1:]) < 1e-3, 5 * X.max(), X), mixing, None


def eight_bits(S: Array, rng: np.random.Generator) -> Case:
    X, mixing, _ = plain(S, rng, snr=35)
    return np.rint(255 * (X - X.min()) / np.ptp(X)).astype(np.uint8), mixing, None


def saturated(S: Array, rng: np.random.Generator, m: int = 8) -> Case:
    X, mixing, _ = plain(S, rng, m)
    return np.minimum(X, np.quantile(X, 0.98)), mixing, None


def masked(S: Array, rng: np.random.Generator) -> Case:
    X, mixing, _ = plain(S, rng)
    mask = rng.random(X.shape[1:]) < 0.1
    mask[: len(mask) // 4] = True
    return np.where(mask, np.nan, X), mixing, mask


FAMILIES: dict[str, Callable[[Array, np.random.Generator], Case]] = {
    "Plain": plain,
    "No noise": lambda S, rng: plain(S, rng, snr=np.inf),
    "Condition 100, 60 dB": lambda S, rng: plain(S, rng, condition=100, snr=60),
    "Condition 100, 30 dB": lambda S, rng: plain(S, rng, condition=100),
    "Imbalance 1:1000, 80 dB": lambda S, rng: plain((S.T * [1, 0.03, 0.001]).T, rng, snr=80),
    "Unequal noise, 1:30": unequal_noise,
    "Unequal noise, m = n + 1": lambda S, rng: unequal_noise(S, rng, 4),
    "Unequal noise, 1:15, m = n": lambda S, rng: unequal_noise(S, rng, 3, 0.15),
    "Poisson counts": counts,
    "8 bits, unsigned": eight_bits,
    "Hot values": hot_values,
    "1% hot values": lambda S, rng: hot_values(S, rng, rate=0.01),
    "Hot values, m = n": lambda S, rng: hot_values(S, rng, 3),
    "Stuck pixels": stuck_pixels,
    "Hot pixels": hot_pixels,
    "Hot pixels, m = n": lambda S, rng: hot_pixels(S, rng, 3),
    "2% saturated": saturated,
    "2% saturated, m = n": lambda S, rng: saturated(S, rng, 3),
    "A third masked": masked,
    "m = n, 20 dB": lambda S, rng: plain(S, rng, 3, snr=20),
    "m = n, condition 30, 50 dB": lambda S, rng: plain(S, rng, 3, 30, 50),
    "m = n, condition 30, 30 dB": lambda S, rng: plain(S, rng, 3, 30),
}


def is_wrong(found: Array, X: Array, mixing: Array) -> bool:
    strengths = np.nanstd(np.linalg.pinv(mixing) @ X.reshape(len(X), -1), axis=1)
    unequal = strengths.max() > 100 * strengths.min()  # else noise or defects would set them
    gains = np.linalg.pinv(found) @ mixing * (strengths if unequal else 1)
    gains /= np.abs(gains).max(axis=1, keepdims=True)
    return metrics.mixing_criterion(np.linalg.inv(gains), np.eye(3)) < 10


def objects_to(X: Array, n_sources: int, mask: Array | None) -> bool:
    try:
        return not bsslab.separate(X, n_sources, mask=mask).converged
    except RankError:
        return True


def trial(family: str, kind: str, seed: int) -> tuple[Any, ...]:
    rng = np.random.default_rng(seed)
    X, mixing, mask = FAMILIES[family](sources(kind, rng), rng)
    result = bsslab.separate(X, 3, mask=mask)
    counted = len(bsslab.separate(X, mask=mask).sources) == 3
    flagged = sum(objects_to(X, n, mask) for n in (2, 4) if n <= len(X))
    data, scales = (X, (0, 1, 2) if X.ndim > 2 else (0,)) if mask is None else (X[:, ~mask], (0,))
    peers = [
        peer(data.astype(float), 3, scale) for peer, scale in product((fastica, picard), scales)
    ]
    scores = [metrics.mixing_criterion(found, mixing) for found in (result.mixing, *peers)]
    wrong = is_wrong(result.mixing, X, mixing)
    return scores[0], result.converged, counted, wrong, flagged / (1 + (len(X) > 3)), scores[1:]


def main() -> None:
    options, kinds = arguments(__doc__, seeds=8, data=False), ("GE", "spikes", "photos", "voices")
    header(
        "Family",
        *kinds,
        "Wrong",
        "Silently",
        "Count right",
        "Wrong count flagged",
    )
    for family in FAMILIES:
        medians, runs = [], []
        for kind in kinds:
            trials = [trial(family, kind, seed) for seed in options.seeds]
            own, *_, peers = (np.median(column, axis=0) for column in zip(*trials, strict=True))
            medians.append(f"{own:.1f} / {peers.max():.1f}")
            runs += trials
        wrong = [converged for _, converged, _, missed, *_ in runs if missed]
        row(
            family,
            *medians,
            len(wrong),
            sum(wrong),
            f"{sum(run[2] for run in runs)} of {len(runs)}",
            f"{np.mean([run[4] for run in runs]):.0%}",
        )


if __name__ == "__main__":
    main()
