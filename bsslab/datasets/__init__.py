"""Sources to play with, and mixtures whose truth is known."""

from bsslab.datasets.bundled import PHOTOS, SAMPLE_RATE, VOICES, photos, voices
from bsslab.datasets.examples import EXAMPLES, example
from bsslab.datasets.mixtures import (
    Mixture,
    ge_sources,
    mix,
    mixing_from_angles,
    random_mixing,
    spike_sources,
)

__all__ = [
    "EXAMPLES",
    "PHOTOS",
    "SAMPLE_RATE",
    "VOICES",
    "Mixture",
    "example",
    "ge_sources",
    "mix",
    "mixing_from_angles",
    "photos",
    "random_mixing",
    "spike_sources",
    "voices",
]
