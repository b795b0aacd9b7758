"""Run a sampler's chains: align and keep the draws, total the sources, and decide when to stop."""

from collections.abc import Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from bsslab.arrays import Array
from bsslab.bayes.default import DefaultSampler
from bsslab.bayes.model import Model, Reading
from bsslab.bayes.paper import PaperSampler

Sampler = DefaultSampler | PaperSampler

GOOD_RHAT, GOOD_ESS = 1.01, 400  # Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021)
CHECK_EVERY = 50  # draws
BY_CHANNEL = ("noise_std", "acceptance")  # the other draws go by source
UNWATCHED = ("acceptance", "column_norm")  # the data does not determine a column's norm


class Budget(NamedTuple):
    max_draws: int
    seconds: float
    ess: int  # to reach


class Progress(NamedTuple):
    """A run after some iterations. No later iteration changes it, so an interrupt loses nothing."""

    iteration: int
    state: Any
    reference: Array  # the mixing whose order and signs every draw takes
    trace: list[dict[str, Array]]  # shared between iterations: the first `iteration` are this one's
    totals: dict[str, Array]  # over the kept draws, with no axis of chains or draws
    stop_reason: str | None = None
    diagnostics: tuple[float, float] = (np.inf, 0.0)  # R-hat and ESS at the last check

    def traces(self, first: int = 0) -> dict[str, Array]:
        """chains × iterations × the rest, for each variable."""
        rows = self.trace[first : self.iteration]
        return {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}


def begin(sampler: Sampler) -> Progress:
    state: Any = sampler.start(generator(sampler, 0))
    return Progress(0, state, sampler.read(state, None).draws["mixing"][0], [], {})


def run(sampler: Sampler, progress: Progress, budget: Budget) -> Iterator[Progress]:
    """Every iteration. Only the last has a `stop_reason`."""
    deadline, reason = perf_counter() + budget.seconds, None
    progress = progress._replace(trace=progress.trace[: progress.iteration])
    while not reason:
        progress = _advance(sampler, progress)
        kept = progress.iteration - sampler.warmup
        if kept >= budget.max_draws:
            reason = "max_draws"
        elif perf_counter() > deadline:
            reason = "seconds"
        # A check costs more as the draws pile up, so checks grow rarer.
        if kept >= 2 * CHECK_EVERY and (reason or kept % (CHECK_EVERY * (1 + kept // 1000)) == 0):
            rhat, ess = diagnose(progress.traces(sampler.warmup))
            progress = progress._replace(diagnostics=(rhat, ess))
            reason = "converged" if rhat <= GOOD_RHAT and ess >= budget.ess else reason
        yield progress._replace(stop_reason=reason)


def diagnose(draws: dict[str, Array]) -> tuple[float, float]:
    """The worst rank-normalised R-hat and the least bulk ESS of all the parameters."""
    from arviz_stats.base import array_stats

    watched = [x.reshape(*x.shape[:2], -1) for name, x in draws.items() if name not in UNWATCHED]
    series = np.concatenate(watched, axis=2).transpose(2, 0, 1)
    series = series[np.ptp(series, axis=(1, 2)) > 1e-12 * np.abs(series).max(axis=(1, 2))]
    if series.shape[2] < 8:
        return np.inf, 0.0
    if series.shape[1] == 1:  # R-hat compares chains, so a single one is halved
        series = series[..., series.shape[2] % 2 :].reshape(len(series), 2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):  # as for chains that have never moved
        rhat, ess = array_stats.rhat(series).max(), array_stats.ess(series).min()
    return float(rhat if np.isfinite(rhat) else np.inf), float(np.nan_to_num(ess))


def generator(sampler: Sampler, iteration: int) -> np.random.Generator:
    """A stream per iteration, so that a run that resumes is the run that was never stopped."""
    return np.random.default_rng([sampler.model.settings.seed, 7, iteration])


def averages(sampler: Sampler, progress: Progress) -> dict[str, Array]:
    """The totals per kept draw. During the warm-up, the latest iteration stands for them."""
    if progress.totals:
        return {k: x / (progress.iteration - sampler.warmup) for k, x in progress.totals.items()}
    rng = generator(sampler, 0)
    reading = _aligned(sampler.read(progress.state, rng), progress.reference)
    return _tally(sampler.model, reading, progress.reference, rng)


def _tally(
    model: Model, reading: Reading, reference: Array, rng: np.random.Generator
) -> dict[str, Array]:
    """This iteration's means over the chains."""
    assert reading.expected is not None
    assert reading.drawn is not None
    noise = np.zeros((len(reading.drawn), *model.coefficients.shape))
    noise[..., ~model.used] = rng.standard_normal(noise[..., ~model.used].shape)
    drawn = model.sources(reading, reading.drawn, noise * reading.draws["noise_std"][..., None])
    expected = model.sources(
        reading._replace(unmixing=reading.unmixing.mean(axis=0)), reading.expected.mean(axis=0)
    )
    # About the data's own mean, so that a large offset does not swamp the variance.
    drawn -= (np.linalg.pinv(reference) @ model.means * model.unit)[:, None]
    means = {"expected": expected, "drawn": drawn.mean(axis=0), "squared": (drawn**2).mean(axis=0)}
    return means if reading.scores is None else means | {"scores": reading.scores.mean(axis=0)}


def reorder(draws: dict[str, Array], order: Array, signs: Array) -> dict[str, Array]:
    """Put the sources in another order. `order` and `signs` have a row per leading index."""
    rows = np.arange(len(order))[:, None]
    moved = {
        name: x if name in BY_CHANNEL else x[rows, order]
        for name, x in draws.items()
        if name != "mixing"
    }
    return moved | {"mixing": (draws["mixing"].mT[rows, order] * signs[..., None]).mT}


def _advance(sampler: Sampler, progress: Progress) -> Progress:
    rng = generator(sampler, progress.iteration + 1)
    state: Any = sampler.advance(progress.state, rng, progress.iteration)
    progress = progress._replace(state=state, iteration=progress.iteration + 1)
    warming = progress.iteration <= sampler.warmup
    reading = _aligned(sampler.read(state, None if warming else rng), progress.reference)
    progress.trace.append(reading.draws | {"acceptance": state.accepted})
    if warming:
        return progress._replace(reference=reading.draws["mixing"][0])
    added = _tally(sampler.model, reading, progress.reference, rng)
    return progress._replace(totals={k: x + progress.totals.get(k, 0) for k, x in added.items()})


def _aligned(reading: Reading, reference: Array) -> Reading:
    cosines = reference.T @ reading.draws["mixing"]
    order = np.array([linear_sum_assignment(-np.abs(matrix))[1] for matrix in cosines])
    rows = np.arange(len(order))[:, None]
    signs = np.where(cosines[rows, range(order.shape[1]), order] < 0, -1.0, 1.0)
    if (np.diff(order) > 0).all() and (signs > 0).all():
        return reading
    draws, unmixing, expected, drawn, scores = reading
    if expected is None or drawn is None:
        return Reading(reorder(draws, order, signs), unmixing)
    if scores is not None:
        scores = scores[rows[..., None], order[..., None], order[:, None]]
        scores = scores * (signs[..., None] * signs[:, None])[..., None]
    unmixing, expected, drawn = (
        x[rows, order] * signs[..., None] for x in (unmixing, expected, drawn)
    )
    return Reading(reorder(draws, order, signs), unmixing, expected, drawn, scores)
