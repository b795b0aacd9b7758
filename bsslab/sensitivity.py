"""How PALM's accuracy depends on the two thresholds of a two-source problem."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsslab.api import iterate
from bsslab.arrays import Array
from bsslab.metrics import mixing_criterion
from bsslab.solver import Run
from bsslab.sparse import palm

BATCH_ENTRIES = 200_000  # of all the sources in a batch
REPORT_EVERY = 100  # iterations
UNTUNED = {"GMCA": "gmca", "PALM with MAD": "palm", "Two-step": "two_step"}


def sensitivity_map(
    X: ArrayLike,
    true_mixing: ArrayLike,
    lambdas_1: ArrayLike,
    lambdas_2: ArrayLike,
    seed: int = 0,
    **settings: Any,
) -> Array:
    """C_A in dB for every pair of thresholds.

    Cell [i, j] scores `separate(X, 2, method="palm", lam=(lambdas_1[i], lambdas_2[j]), seed=seed,
    **settings)`. All cells share one random start.
    """
    maps = filling_map(X, true_mixing, lambdas_1, lambdas_2, seed, strides=(1,), **settings)
    return deque(maps, maxlen=1)[0]


def filling_map(
    X: ArrayLike,
    true_mixing: ArrayLike,
    lambdas_1: ArrayLike,
    lambdas_2: ArrayLike,
    seed: int = 0,
    strides: Sequence[int] = (8, 2, 1),
    **settings: Any,
) -> Iterator[Array]:
    """The map as it fills in, coarse to fine. A cell still to come shows its coarse neighbour."""
    pairs = np.stack(np.meshgrid(*map(_axis, (lambdas_1, lambdas_2)), indexing="ij"), axis=-1)
    if "lam" in settings or settings.get("reweight") or settings.get("nonnegative"):
        raise ValueError("The map sets lam itself, for signed PALM without reweighting.")
    run = next(iterate(X, 2, method="palm", lam=pairs[0, 0], seed=seed, **settings)).run
    if run.problem.prior is not None:
        raise ValueError("The map is of blind PALM. Leave out spectra.")
    scores, done = np.full(pairs.shape[:2], np.nan), np.zeros(pairs.shape[:2], bool)
    for stride in strides:
        cells = stride * np.argwhere(~done[::stride, ::stride])
        for finished in _run_cells(run, pairs[*cells.T]):
            for index, mixing in finished:
                i, j = cells[index]
                score = mixing_criterion(run.method.lift(run.problem, mixing), true_mixing)
                block = np.s_[i : i + stride, j : j + stride]
                scores[block][~done[block]] = score
                done[i, j] = True
            yield scores.copy()


def untuned_scores(X: ArrayLike, true_mixing: ArrayLike, seed: int) -> Iterator[dict[str, float]]:
    """C_A of the methods that set their own thresholds, as far as it is known, now and then."""
    scores: dict[str, float] = {}
    for label, method in UNTUNED.items():
        for step in iterate(X, 2, method=method, seed=seed):
            if step.stop_reason:
                scores = scores | {label: mixing_criterion(step.mixing, true_mixing)}
            if step.stop_reason or step.iteration % REPORT_EVERY == 0:
                yield scores


def _run_cells(run: Run, lambdas: Array) -> Iterator[list[tuple[int, Array]]]:
    """Run PALM on batches of cells. Now and then, yield those that have finished."""
    rng, data = np.random.default_rng(run.seed), run.problem.coefficients
    penalties, lengths = lambdas[:, :, None] / run.problem.observations.scale, np.hypot(*data)
    start, waiting = palm.init(run.problem, rng), np.argsort(lambdas.min(axis=1))
    while len(waiting):
        # S starts at 0, and a sample shorter than every threshold can never lift it: drop those.
        long_enough = np.ascontiguousarray(data[:, lengths > penalties[waiting[0]].min()])
        problem = replace(run.problem, coefficients=long_enough)
        indices, waiting = np.split(waiting, [1 + BATCH_ENTRIES // (1 + long_enough.size)])
        mixing = np.tile(start.mixing, (len(indices), 1, 1))
        sources = np.zeros((len(indices), *long_enough.shape))
        state = palm.State(mixing, sources, start.thresholds, penalties[indices])
        finished: list[tuple[int, Array]] = []
        while len(indices):
            state = palm.step(problem, state, rng)
            stopped = (state.change <= problem.options.tol) | (state.iteration >= run.max_iter)
            if np.any(stopped):
                stopped = np.broadcast_to(stopped, len(indices))
                finished += zip(indices[stopped].tolist(), state.mixing[stopped], strict=True)
                state, indices = _keep(state, ~stopped), indices[~stopped]
            if not len(indices) or state.iteration % REPORT_EVERY == 0:
                yield finished
                finished = []


def _keep(state: palm.State, cells: Array) -> palm.State:
    assert state.penalty is not None
    previous = state.previous and (state.previous[0][cells], state.previous[1][cells])
    return state._replace(
        mixing=state.mixing[cells],
        sources=state.sources[cells],
        penalty=state.penalty[cells],
        previous=previous,
    )


def _axis(lambdas: ArrayLike) -> Array:
    values = np.asarray(lambdas, float)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("Each axis of the map must be a list of finite thresholds, at least 0.")
    return values
