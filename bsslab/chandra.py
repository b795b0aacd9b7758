"""The Chandra experiment of Kervazo's seminar (2023, slide 14), rerun on a simulated remnant."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from bsslab.datasets import remnant
from bsslab.sweeps import plan_cases, score_case

SNRS = [10, 15, 20, 30, 60]
PUBLISHED = {  # C_A in dB, on the authors' data, which is not public
    "Two-step": [15.0, 16.3, 17.4, 19.7, 20.9],
    "PALM": [11.9, 13.3, 13.5, 14.2, 14.5],
    "GMCA": [13.2, 14.8, 15.1, 17.1, 18.6],
    "EFICA": [8.8, 10.3, 14.0, 18.9, 19.4],
    "RNA": [9.8, 12.6, 15.6, 18.3, 18.4],
}
CONTENDERS: dict[str, dict[str, Any]] = {
    "Two-step": {"method": "two_step", "transform": "starlet", "tol": 1e-4},
    "PALM": {
        "method": "palm",
        "transform": "starlet",
        "inertia": 0.8,
        "tol": 1e-4,
        "max_iter": 300,
    },
    "GMCA": {"method": "gmca", "transform": "starlet"},
    "EFICA": {"method": "efica", "transform": "starlet"},
    "RNA": {"method": "rna", "transform": "starlet", "tol": 1e-3},
    "Default": {"method": "auto"},
}

Scores = dict[tuple[str, int], list[float]]


def filling_table(seeds: Iterable[int], **scene: Any) -> Iterator[Scores]:
    """C_A by (method, SNR), after each run. `scene` holds arguments of `datasets.remnant`."""
    scores: Scores = {}
    for case in plan_cases(CONTENDERS, {"snr": SNRS}, seeds):
        cell = (case.label, case.data["snr"])
        score = score_case(partial(remnant, **scene), case)["C_A"]
        scores = {**scores, cell: [*scores.get(cell, []), score]}
        yield scores
