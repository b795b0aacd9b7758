"""Semi-blind separation of the real Cas A maps, and the simulator's difficulty beside theirs."""

from functools import partial

import numpy as np

from benchmarks import cases
from benchmarks.common import arguments, header, row
from benchmarks.peers import ica_variants
from bsslab import chandra, datasets, separate
from bsslab.metrics import mixing_criterion


def median_score(truths, method):
    return np.median([mixing_criterion(method(t.X, len(t.sources)), t.mixing) for t in truths])


def ours(X, n_sources, **settings):
    return separate(X, n_sources, **settings).mixing


def semi_blind(options) -> None:
    maps, matrices = cases.casa(options.data)
    # As in Fahes et al. (2022): the 150 matrices least like the first are held out.
    order = np.argsort(np.linalg.norm(matrices - matrices[0], axis=(1, 2)))
    examples, held_out = matrices[order[:750]], matrices[order[750:]]
    truths = [
        datasets.mix(maps, np.random.default_rng(seed).choice(held_out), 30, seed)
        for seed in options.seeds
    ]
    blind = {
        **dict(ica_variants((0, 1, 2))),
        **{name: partial(ours, **settings) for name, settings in chandra.CONTENDERS.items()},
        "AMCA": partial(ours, method="gmca", amca=True),
    }
    scores = {name: median_score(truths, method) for name, method in blind.items()}
    default = scores.pop("Default")
    best = max(scores, key=scores.get)
    header("Four native maps, 65 channels, 30 dB", "Median C_A")
    row(f"Best blind peer ({best})", scores[best])
    row("Blind default", default)
    for name, spectra in {
        "750 examples": examples,
        "20 examples": examples[::38],
        "750 examples, shifted 3 bins up": np.roll(examples, 3, axis=1),
        "750 examples, shifted 3 bins down": np.roll(examples, -3, axis=1),
    }.items():
        row(name, median_score(truths, partial(ours, spectra=spectra)))


def difficulty(options) -> None:
    real = partial(cases.casa_mixture, options.data, 30)
    scenes = {
        "Real maps": partial(real, turned=False),
        "Simulated, correlation 0.5": lambda seed: datasets.remnant(seed=seed),
        "Real maps, turned": real,
        "Simulated, correlation 0": lambda seed: datasets.remnant(correlation=0, seed=seed),
    }
    header(
        "3 maps, 12 bands, 30 dB",
        "Highest correlation",
        "Zeros (%)",
        *chandra.CONTENDERS,
        "Flagged",
    )
    for name, make in scenes.items():
        truths = [make(seed) for seed in options.seeds]
        maps = np.array([truth.sources.reshape(3, -1) for truth in truths])
        correlation = np.median([np.triu(np.corrcoef(rows), 1).max() for rows in maps])
        zeros = " / ".join(f"{share:.0f}" for share in 100 * (maps == 0).mean(axis=(0, 2)))
        scores = [median_score(truths, partial(ours, **s)) for s in chandra.CONTENDERS.values()]
        flagged = sum(not separate(truth.X, 3).converged for truth in truths)
        row(name, f"{correlation:.2f}", zeros, *scores, f"{flagged} of {len(truths)}")


if __name__ == "__main__":
    chosen = arguments(__doc__, seeds=30)
    semi_blind(chosen)
    difficulty(chosen)
