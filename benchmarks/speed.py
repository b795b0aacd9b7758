"""Time from X to sources: the default and GMCA, beside starlet + FastICA and starlet + Picard."""

from functools import partial

import numpy as np

from benchmarks import cases, peers
from benchmarks.common import arguments, header, race, row
from bsslab import separate


def unmix(peer, X, n_sources, **settings):
    return np.tensordot(np.linalg.pinv(peer(X, n_sources, **settings)), X, 1)


def main() -> None:
    options = arguments(__doc__, seeds=10)
    turned = partial(cases.casa_mixture, options.data)
    # Each suite gives the peers the number of starlet scales at which they are most accurate.
    suites = {
        "Turned Cas A, 12×128², 10 dB": (partial(turned, 10), 2),
        "Turned Cas A, 12×128², 20 dB": (partial(turned, 20), 2),
        "Turned Cas A, 12×128², 30 dB": (partial(turned, 30), 1),
        "Turned Cas A, 12×128², 60 dB": (partial(turned, 60), 1),
        "Photos, 5×64²": (partial(cases.photo_mixture, 30, size=64), 1),
        "Photos, 12×512²": (partial(cases.photo_mixture, 30, channels=12, size=512), 1),
        "Synthetic, 20×10,000": (partial(cases.synthetic, 30), 0),
        "Synthetic, 20×300,000": (partial(cases.synthetic, 30, shape=(300_000,)), 0),
    }
    header("Input", "Default (ms)", "FastICA ÷ default", "Picard ÷ default", "FastICA ÷ `gmca`")
    for name, (make, scales) in suites.items():
        times = []
        for truth in map(make, options.seeds):
            X, n = truth.X, len(truth.sources)
            contenders = {
                "default": partial(separate, X, n),
                "gmca": partial(separate, X, n, method="gmca"),
                "fastica": partial(unmix, peers.fastica, X, n, scales=scales),
                "picard": partial(unmix, peers.picard, X, n, scales=scales),
            }
            times.append(list(race(contenders, rounds=3 if X.size < 1e6 else 1).values()))
        default, gmca, fastica, picard = np.array(times).T
        ratios = (1000 * default, fastica / default, picard / default, fastica / gmca)
        row(name, *map(np.median, ratios))


if __name__ == "__main__":
    main()
