"""Samson, simulated landscapes and simulated tumours, beside scikit-learn's NMF and VCA."""

from functools import partial
from itertools import product
from time import perf_counter

import numpy as np
from scipy.io import loadmat
from sklearn.decomposition import NMF

from benchmarks.common import arguments, header, row
from bsslab import datasets, separate
from bsslab.metrics import nmse, spectral_angles


def nmf(X, n_sources, **settings):
    model = NMF(n_sources, max_iter=1000, tol=1e-5, random_state=0, **settings)
    sources = model.fit_transform(X.reshape(len(X), -1).clip(0).T).T
    return model.components_.T, sources.reshape(-1, *X.shape[1:])


def vca(X, n_sources, seed):
    """Vertex component analysis (Nascimento and Bioucas-Dias, 2005), in its high-SNR form."""
    rows, rng = X.reshape(len(X), -1), np.random.default_rng(seed)
    basis = np.linalg.eigh(rows @ rows.T)[1][:, -n_sources:]
    reduced = basis.T @ rows
    projected, chosen = reduced / (reduced.mean(axis=1) @ reduced), []
    for _ in range(n_sources):
        found, direction = projected[:, chosen], rng.standard_normal(n_sources)
        direction -= found @ np.linalg.pinv(found) @ direction
        chosen.append(np.abs(direction @ projected).argmax())
    return basis @ reduced[:, chosen], None


def ours(X, n_sources, **settings):
    result = separate(X, n_sources, **settings)
    return result.mixing, result.sources


NMF_VARIANTS = [
    *(partial(nmf, init=init) for init in ("nndsvd", "nndsvda", "random")),
    *(
        partial(nmf, solver="mu", beta_loss="kullback-leibler", init=i)
        for i in ("nndsvda", "random")
    ),
    *(
        partial(nmf, alpha_W=a, alpha_H=h, l1_ratio=1)
        for a, h in product((1e-3, 1e-1), (0, "same"))
    ),
]


def compare(name, truths, error, vca_too=True):
    """A row of median errors, each with its median time. NMF gets its best variant on this row."""

    def score(method):
        errors, seconds = [], []
        for X, mixing, sources in (truth[:3] for truth in truths):
            began = perf_counter()
            found = method(X, mixing.shape[1])
            seconds.append(perf_counter() - began)
            errors.append(error(*found, mixing, sources))
        return np.median(errors), np.median(seconds)

    scores = [score(partial(ours, nonnegative=True)), score(ours), min(map(score, NMF_VARIANTS))]
    if vca_too:
        scores.append(np.median([score(partial(vca, seed=seed)) for seed in range(9)], axis=0))
    row(name, *(f"{value:.3g} ({1000 * seconds:.0f} ms)" for value, seconds in scores))


def main() -> None:
    options = arguments(__doc__, seeds=5)
    cube = loadmat(options.data / "Samson.mat")["V"].reshape(156, 95, 95)
    reference = loadmat(options.data / "Samson_GT.mat")["M"]

    def angle(mixing, sources, true_mixing, true_sources):
        return spectral_angles(mixing, true_mixing).mean()

    header("Mean spectral angle (°)", "`nonnegative=True`", "Defaults", "Best NMF", "VCA")
    compare("Samson", [(cube, reference, None)], angle)
    for count in (4, 6):
        truths = [datasets.landscape(count, seed=seed) for seed in options.seeds]
        compare(f"Simulated landscape, {count} materials", truths, angle)

    def faintest(mixing, sources, true_mixing, true_sources):
        return nmse(sources, true_sources)[-1]

    header("NMSE of the faintest tumour", "`nonnegative=True`", "Defaults", "Best NMF")
    for snr in (20, 25, 30):
        truths = [datasets.tumours(30, snr=snr, seed=seed) for seed in options.seeds]
        compare(f"1:30, {snr} dB", truths, faintest, vca_too=False)


if __name__ == "__main__":
    main()
