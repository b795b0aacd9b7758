"""A 30×30 sensitivity map, beside a plain PALM loop run cell by cell."""

from itertools import product
from time import perf_counter

import numpy as np

from benchmarks.common import arguments, header, row
from bsslab import datasets, iterate, sensitivity_map, separate
from bsslab.metrics import mixing_criterion
from bsslab.sensitivity import filling_map
from bsslab.widgets import SensitivityLab

LAMBDAS = 3e-4 * np.arange(1, 31)


def plain_palm(X, A, lam, tol=1e-6):
    """The textbook loop, with the same start and the same stopping rule."""
    S = np.zeros((2, X.shape[1]))
    for iteration in range(20000):
        L = np.linalg.norm(A.T @ A, 2)
        moved = S - A.T @ (A @ S - X) / L
        S = np.sign(moved) * np.maximum(np.abs(moved) - lam[:, None] / L, 0)
        previous, A = A, A - (A @ S - X) @ S.T / np.linalg.norm(S @ S.T, 2)
        A = A / np.linalg.norm(A, axis=0)
        if iteration >= 10 and np.linalg.norm(A - previous, axis=0).max() <= tol:
            break
    return A


def main() -> None:
    options = arguments(__doc__, seeds=3, data=False)
    header(
        "Seed", "Map (s)", "Plain loop ÷ map", "Gap to the loop (dB, median)",
        "Gap to `separate` (dB, worst)", "Coarse map (ms)", "Lab's first frame (ms)",
    )  # fmt: skip
    for seed in options.seeds:
        X, A, *_ = datasets.spike_pair(seed=seed)
        run = next(iterate(X, 2, method="palm", seed=seed)).run
        start = run.method.init(run.problem, np.random.default_rng(seed)).mixing
        start = run.method.lift(run.problem, start)
        mixing_criterion(start, A)  # loads SciPy, outside the timings

        began = perf_counter()
        scores = sensitivity_map(X, A, LAMBDAS, LAMBDAS, seed)
        ours, began = perf_counter() - began, perf_counter()
        plain = [
            mixing_criterion(plain_palm(X, start, np.array(p)), A)
            for p in product(LAMBDAS, LAMBDAS)
        ]
        theirs, began = perf_counter() - began, perf_counter()
        next(m for m in filling_map(X, A, LAMBDAS, LAMBDAS, seed) if np.isfinite(m).all())
        coarse, began = perf_counter() - began, perf_counter()
        lab = SensitivityLab(seed=seed)
        lab.player.reset()
        lab.wait()
        first = perf_counter() - began

        def single(i, j, X=X, A=A, seed=seed):
            result = separate(X, 2, method="palm", lam=(LAMBDAS[i], LAMBDAS[j]), seed=seed)
            return mixing_criterion(result.mixing, A)

        worst = max(abs(single(i, j) - scores[i, j]) for i, j in product(range(0, 30, 7), repeat=2))
        gap = np.median(np.abs(scores.ravel() - plain))
        row(
            seed,
            ours,
            theirs / ours,
            f"{gap:.2f}",
            f"{worst:.0e}",
            round(1e3 * coarse),
            round(1e3 * first),
        )


if __name__ == "__main__":
    main()
