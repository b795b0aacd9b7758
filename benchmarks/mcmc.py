"""The default sampler on pairs of real 64² photos at 30 dB, mixed with the paper's matrices."""

from itertools import combinations
from time import process_time

import numpy as np

import bsslab
from benchmarks.common import arguments, header, row
from benchmarks.peers import ica_variants
from bsslab import datasets, metrics
from bsslab.arrays import Array, unit_columns

TEXTURES = {"brick", "grass", "gravel"}


def errors(sources: Array, mixture: datasets.Mixture) -> Array:
    return np.sqrt(metrics.nmse(sources, mixture.sources))


def best_ica(mixture: datasets.Mixture) -> Array:
    """The variant with the least mean error on this very mixture."""
    unmixings = (np.linalg.pinv(peer(mixture.X, 2)) for _, peer in ica_variants((0, 1, 2)))
    return min((errors(np.tensordot(B, mixture.X, 1), mixture) for B in unmixings), key=np.mean)


def covered(posterior: bsslab.Posterior, mixture: datasets.Mixture, name: str) -> Array:
    """For each entry of A, whether its 90% interval holds the truth."""
    alignment = metrics.align(posterior.mixing, mixture.mixing)
    ends = [
        alignment.columns(end) - unit_columns(mixture.mixing) for end in posterior.interval(name)
    ]
    return ends[0] * ends[1] <= 0


def measure(names: tuple[str, ...], channels: int, seed: int) -> dict:
    mixture, began = datasets.photo_pair(*names, channels=channels, seed=seed), process_time()
    posterior = bsslab.sample(mixture.X, 2, seed=seed, progress=False)
    seconds, own, peer = (
        process_time() - began,
        errors(posterior.sources, mixture),
        best_ica(mixture),
    )
    noise = posterior.noise_std / mixture.noise_std
    hits = [covered(posterior, mixture, name) for name in ("uncalibrated_mixing", "mixing")]
    row(
        " + ".join(names), f"{channels}×2", seconds, f"{posterior.rhat:.3f}",
        *(" / ".join(f"{x:.3f}" for x in pair) for pair in (own, peer)),
        f"{noise.min():.2f}–{noise.max():.2f}", f"{hits[1].sum()} of {hits[1].size}",
    )  # fmt: skip
    return {
        "seconds": seconds,
        "converged": posterior.converged,
        "gain": 1 - own.mean() / peer.mean(),
        "noise": np.abs(noise - 1).max(),
        "raw": hits[0].mean(),
        "calibrated": hits[1].mean(),
        "textures": len(TEXTURES & set(names)),
    }


def main() -> None:
    options = arguments(__doc__, seeds=24, data=False)
    header("Photos", "Mixture", "CPU s", "R-hat", "Errors", "Best ICA", "Noise ÷ true", "Covered")
    for channels in (3, 2):
        measure(("astronaut", "camera"), channels, options.seeds[0])
    pairs = np.random.default_rng(options.seeds[0]).permutation(
        list(combinations(datasets.PHOTOS, 2))
    )
    cases = zip(pairs, options.seeds, strict=False)
    runs = [measure(tuple(pair), 2 + seed % 2, seed) for pair, seed in cases]

    header(
        "Textures in the pair", "Pairs", "Converged", "Median CPU s", "Below best ICA (median)",
        "(least)", "Worst noise error", "Coverage", "(uncalibrated)",
    )  # fmt: skip
    for label, counts in (("Any", (0, 1, 2)), ("None", (0,)), ("One or two", (1, 2))):
        group = {key: [run[key] for run in runs if run["textures"] in counts] for key in runs[0]}
        if gains := group["gain"]:
            shares = (np.median(gains), min(gains), max(group["noise"]))
            shares += (np.mean(group["calibrated"]), np.mean(group["raw"]))
            totals = (len(gains), sum(group["converged"]), np.median(group["seconds"]))
            row(label, *totals, *(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main()
