"""Ready-made mixtures for the labs and lessons."""

from collections.abc import Sequence

import numpy as np

from bsslab.datasets.bundled import PHOTOS, VOICES, photos, voices
from bsslab.datasets.mixtures import (
    Mixture,
    ge_sources,
    mix,
    mixing_from_angles,
    random_mixing,
    scene_noise,
    spike_sources,
    unit_power,
)

EXAMPLES = ("photos", "voices", "spikes", "ge")


def example(
    name: str,
    *,
    angles: Sequence[float] | None = None,
    snr: float = 30,
    beta: float = 0.5,
    seed: int = 0,
) -> Mixture:
    """A simulated mixture of sources of unit power.

    With two `angles` in degrees it has two sources and two channels; without, three sources in
    six channels. `beta` is the shape of the "ge" sources.
    """
    count = 3 if angles is None else len(angles)
    if name == "photos":
        sources = photos(*PHOTOS[:count])
    elif name == "voices":
        sources = voices(*VOICES[:count])
    elif name == "spikes":
        sources = spike_sources((count, 2048), seed=seed)
    elif name == "ge":
        sources = ge_sources((count, 4096), beta, seed)
    else:
        raise ValueError(f"There is no example {name!r}. Choose from: {', '.join(EXAMPLES)}.")
    mixing = random_mixing(6, count, 2, seed) if angles is None else mixing_from_angles(*angles)
    return mix(unit_power(sources), mixing, snr, scene_noise(seed))


def spike_pair(
    *, snr: float = 60, density: float = 0.1, angle: float = 60, seed: int = 0
) -> Mixture:
    """The sensitivity study's case: two trains of 500 spikes or zeros, at most 0.3 high.

    Their two columns are `angle` degrees apart.
    """
    sources = spike_sources((2, 500), density, seed)
    mixing = mixing_from_angles(45 - angle / 2, 45 + angle / 2)
    return mix(0.3 * sources / np.abs(sources).max(), mixing, snr, scene_noise(seed))
