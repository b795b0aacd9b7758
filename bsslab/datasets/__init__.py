"""Sources to play with, and mixtures whose truth is known."""

from bsslab.datasets.abundances import landscape, reaction, tumours
from bsslab.datasets.bundled import PHOTOS, SAMPLE_RATE, VOICES, photos, voices
from bsslab.datasets.examples import EXAMPLES, example, spike_pair
from bsslab.datasets.fetch import REAL, fetch
from bsslab.datasets.mixtures import (
    Mixture,
    ge_sources,
    mix,
    mixing_from_angles,
    random_mixing,
    spike_sources,
)
from bsslab.datasets.paper import photo_pair
from bsslab.datasets.supernova import remnant, remnant_maps, remnant_spectra

__all__ = [
    "EXAMPLES",
    "PHOTOS",
    "REAL",
    "SAMPLE_RATE",
    "VOICES",
    "Mixture",
    "example",
    "fetch",
    "ge_sources",
    "landscape",
    "mix",
    "mixing_from_angles",
    "photo_pair",
    "photos",
    "random_mixing",
    "reaction",
    "remnant",
    "remnant_maps",
    "remnant_spectra",
    "spike_pair",
    "spike_sources",
    "tumours",
    "voices",
]
