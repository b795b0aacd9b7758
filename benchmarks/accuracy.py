"""Median C_A of the default, beside the best variant of FastICA and Picard on each suite."""

from functools import partial

import numpy as np

from benchmarks import cases
from benchmarks.common import arguments, header, row
from benchmarks.peers import ica_variants
from bsslab import separate
from bsslab.metrics import mixing_criterion


def main() -> None:
    options = arguments(__doc__, seeds=20)
    turned = partial(cases.casa_mixture, options.data)
    suites = {
        **{f"Turned Cas A, {snr} dB": partial(turned, snr) for snr in (10, 15, 20, 30, 60)},
        "Synthetic, 30 dB": partial(cases.synthetic, 30),
        **{f"Photos, {snr} dB": partial(cases.photo_mixture, snr) for snr in (20, 30, 40)},
        "Photos, m = n, 30 dB": partial(cases.photo_mixture, 30, channels=3),
    }
    header("Suite", "Default", "Best ICA", "Gain", "Which ICA")
    gains = []
    for name, make in suites.items():
        truths = [make(seed) for seed in options.seeds]

        def median(method, truths=truths):
            return np.median(
                [mixing_criterion(method(t.X, len(t.sources)), t.mixing) for t in truths]
            )

        ours = median(lambda X, n: separate(X, n).mixing)
        variants = ica_variants((0, 1, 2) if truths[0].X.ndim > 2 else (0,))
        best, label = max((median(peer), label) for label, peer in variants)
        gains.append(ours - best)
        row(name, ours, best, ours - best, label)
    row("Mean", "", "", np.mean(gains), "")

    header("200 seeds at 30 dB", "Lowest C_A", "Not converged", "Wrong source count")
    for name in ("Turned Cas A, 30 dB", "Synthetic, 30 dB", "Photos, 30 dB"):
        scores, failed, miscounted = [], 0, 0
        for truth in map(suites[name], range(options.first_seed, options.first_seed + 200)):
            result = separate(truth.X)
            if len(result.sources) != len(truth.sources):
                miscounted, result = miscounted + 1, separate(truth.X, len(truth.sources))
            scores.append(mixing_criterion(result.mixing, truth.mixing))
            failed += not result.converged
        row(name, min(scores), failed, miscounted)


if __name__ == "__main__":
    main()
