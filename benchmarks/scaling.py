"""The default's time across sizes, beside FastICA at its best setting for accuracy."""

import numpy as np
from sklearn.decomposition import FastICA

import bsslab
from benchmarks.common import arguments, header, race, row
from bsslab import datasets, metrics
from bsslab.arrays import Array

SIZES = [
    (2, 2, (2000,)),
    (8, 3, (50_000,)),
    (8, 3, (500_000,)),
    (24, 10, (50_000,)),
    (40, 20, (50_000,)),
    (100, 5, (128, 128)),
    (500, 5, (128, 128)),
    (500, 20, (128, 128)),
    (6, 3, (48, 48, 48)),
]


def fastica(X: Array, n_sources: int) -> Array:
    ica = FastICA(n_sources, tol=1e-8, max_iter=500, whiten_solver="eigh", random_state=0)
    ica.fit_transform(X.reshape(len(X), -1).T)
    return ica.mixing_


def compare(X: Array, mixing: Array) -> list[float]:
    count = mixing.shape[1]
    contenders = {
        "given": lambda: bsslab.separate(X, count).mixing,
        "counted": lambda: bsslab.separate(X).mixing,
        "fastica": lambda: fastica(X, count),
    }
    given, counted, peer = race(contenders, 2).values()
    scores = (metrics.mixing_criterion(contenders[name](), mixing) for name in ("given", "fastica"))
    return [1000 * given, peer / given, peer / counted, *scores]


def main() -> None:
    options = arguments(__doc__, seeds=1, data=False)
    header(
        "Channels × samples",
        "Sources",
        "Type",
        "ms",
        "FastICA ÷ default",
        "(n not given)",
        "C_A",
        "FastICA",
    )
    for channels, count, shape in SIZES:
        for dtype in ("float64", "float32") if channels == 8 else ("float64",):
            runs = []
            for seed in options.seeds:
                sources = datasets.ge_sources((count, *shape), 0.5, seed)
                truth = datasets.mix(
                    sources, datasets.random_mixing(channels, count, 5, seed), 30, seed
                )
                runs.append(compare(truth.X.astype(dtype), truth.mixing))
            row(" × ".join(map(str, (channels, *shape))), count, dtype, *np.median(runs, axis=0))


if __name__ == "__main__":
    main()
