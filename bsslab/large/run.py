"""The blockwise run: survey the data, fit a sample, refine on the rest, and unmix each block."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bsslab.arrays import Array, strips, unit_columns
from bsslab.assemble import assemble
from bsslab.auto import drive_request
from bsslab.large.blocks import SAMPLE_MEMORY, Block, Cube, extent, working_bytes
from bsslab.large.fitted import ConeFit, Frame, SignedFit
from bsslab.large.sampling import Sampler
from bsslab.large.survey import Survey, survey
from bsslab.mapped import allocate, check_room, is_stored, release
from bsslab.methods import Method
from bsslab.metrics import align
from bsslab.nonnegative.cone import Cone, negative_share
from bsslab.observations import LARGE, MOST_AT_ONCE, Observations
from bsslab.planning import Request
from bsslab.problem import Problem
from bsslab.repair import choose_repair
from bsslab.result import Separation
from bsslab.solver import Iterate, Run, drive, finish
from bsslab.sparse import newton, semi_blind
from bsslab.subspace import RankError

MOST_DRAWS = 16
MOST_PASSES = 30


def suits_blocks(cube: Cube, method: str, n_sources: int | None, nonnegative: bool | None) -> bool:
    """Whether work on all the data at once would take too much memory."""
    values, count = cube.data.values, math.prod(cube.shape)
    if values.size > MOST_AT_ONCE:
        return True
    if is_stored(values):
        worst = working_bytes(n_sources or min(cube.n_channels, 12))
        return count * (worst + 2 * cube.sample_bytes) > SAMPLE_MEMORY
    # Other methods define their sources by a fit to all samples, so they keep that if they can.
    if method not in ("auto", "newton") or values.nbytes < LARGE:
        return False
    if nonnegative is None:
        places: Any = np.unravel_index(range(0, count, count // 256 | 1), cube.shape)
        glance = np.ma.getdata(values)[:, *places]
        nonnegative = negative_share(np.where(np.isfinite(glance), glance, 0.0)) < 0.02
    # A cone keeps spare directions, and a smoothed copy of them all.
    return (1 + nonnegative) * working_bytes(n_sources or 5) > 2.5 * cube.sample_bytes


def drive_blocks(
    cube: Cube,
    request_on: Callable[[Observations], Request],
    n_sources: int | None,
    nonnegative: bool | None,
    seed: int | None,
    repair: bool,
) -> Iterator[Iterate]:
    check_room((n_sources or 1, *cube.shape), cube.float_type, cube.data.values)
    surveyed = survey(cube)
    sampler = Sampler(cube, surveyed, n_sources, seed)
    request = request_on(sampler.first())
    if not isinstance(request.transform, str):
        request = replace(request, transform=request.transform.resized(request.observations.shape))
    if not repair:
        return _steps(cube, surveyed, sampler, request, drive_request(request, nonnegative))
    mender, steps = choose_repair(request, nonnegative, surveyed.extremes, surveyed.ends)
    if mender is None:
        return _steps(cube, surveyed, sampler, request, steps)
    del steps, request, sampler  # each holds a sample
    mended = Cube(cube.data, cube.progress, mender)
    return drive_blocks(mended, request_on, n_sources, nonnegative, seed, repair=False)


def _steps(
    cube: Cube, surveyed: Survey, sampler: Sampler, request: Request, steps: Iterator[Iterate]
) -> Iterator[Iterate]:
    def on_cube(step: Iterate, refined: str = "") -> Iterate:
        run = step.run
        size = len(run.problem.observations.valid)
        why = run.params["why"] | {"blockwise": f"fitted on tiles of {size} samples{refined}"}
        method = run.method._replace(assemble=partial(_assemble, cube, surveyed, run.method))
        params = run.params | {"blockwise": True, "why": why}
        return replace(step, run=replace(run, method=method, params=params))

    for last in steps:
        if not last.stop_reason:
            yield on_cube(last)
    problem = last.run.problem
    if isinstance(problem, Problem):
        pooled = partial(_pooled, cube, SignedFit(_frame(surveyed, problem), problem), problem)
        last = replace(last, run=replace(last.run, problem=replace(problem, pooled=pooled)))
    if last.stop_reason != "converged" or len(problem.observations.valid) == surveyed.n_live:
        yield on_cube(last)
    elif last.run.params["method"] != "newton":
        draws = min(sampler.draws, MOST_DRAWS)
        averaged = _averaged(last, request, map(sampler.draw, range(1, draws)))
        yield on_cube(averaged, f", and averaged over {draws} such fits" if draws > 1 else "")
    else:
        yield on_cube(replace(last, stop_reason=None))
        for step in _refined(last):
            yield on_cube(step, f", and refined on all {surveyed.n_live}")


def _refined(last: Iterate) -> Iterator[Iterate]:
    """More Newton steps, whose equations are now sums over every block."""
    state, run = last.state, last.run
    if isinstance(state, semi_blind.State):
        state = state._replace(blind=newton.resumed(state.blind))
    else:
        state = newton.resumed(state)
    passes = int(np.clip(run.max_iter - last.iteration, 1, MOST_PASSES))
    method = run.method._replace(init=lambda problem, rng: state)
    for step in drive(Run(run.problem, method, passes, run.seed, run.params)):
        changes = last._changes + step._changes
        yield replace(step, iteration=last.iteration + step.iteration, _changes=changes)


def _averaged(first: Iterate, request: Request, mosaics: Iterator[Observations]) -> Iterate:
    """The mean of fits to disjoint samples has about the variance of one fit to them all."""
    problem, params, found = first.run.problem, first.run.params, [first.mixing]
    unmixing = np.linalg.pinv(first.mixing[problem.observations.channels])

    def energies(mosaic: Observations) -> Array:
        """A column is known as well as its source is strong, and later draws may be emptier."""
        sources = mosaic.project(unmixing)
        return np.asarray(np.vecdot(sources, sources)[None])

    weights = [energies(problem.observations)]
    request = replace(request, n_sources=problem.n_sources, method=params["method"])
    for mosaic in mosaics:
        again = replace(request, observations=mosaic)
        if isinstance(problem, Problem):
            again = replace(again, transform=problem.transform.resized(mosaic.shape))
        try:
            other = finish(drive_request(again, params["nonnegative"]))
        except RankError:  # these tiles lack a source
            continue
        if other.stop_reason == "converged":
            found.append(align(other.mixing, first.mixing).columns(other.mixing))
            weights.append(energies(mosaic))
        del again, other, mosaic  # before the next one is read
    # A fit that fell into another minimum is an outlier, and gets no say.
    distance = np.linalg.norm(found - np.median(found, axis=0), axis=1, keepdims=True)
    near = distance <= 3 * np.median(distance, axis=0)
    mixing = (found * near * weights).sum(axis=0)[problem.observations.channels]
    if isinstance(problem, Cone):
        mixing = unit_columns(mixing / problem.channel_noise[:, None])
    else:
        mixing = unit_columns(problem.subspace.projector @ mixing)
    if "mixing" in first.state._fields:
        return replace(first, state=first.state._replace(mixing=mixing))
    return replace(first, state=first.state._replace(unmixing=np.linalg.inv(mixing)))


def _pooled(
    cube: Cube, fit: SignedFit, sample: Problem, statistic: Callable[[Problem], Array]
) -> Array:
    windows = cube.blocks(fit.subspace.basis.shape[1], share=2.8)  # no sources, and no denoising
    parts = cube.map(partial(fit.measure, statistic), windows, "Refining")
    total = sum(part for _, part in parts if part is not None)
    return total if isinstance(total, np.ndarray) else statistic(sample)  # every block is too bare


def _frame(surveyed: Survey, problem: Problem | Cone) -> Frame:
    return Frame(surveyed.visible, surveyed.channels, problem.observations.mean, surveyed.scale)


def _assemble(
    cube: Cube, surveyed: Survey, method: Method, problem: Any, state: Any, *record: Any
) -> Separation:
    """The sample's result, with the sources and the offset of all the data."""
    result = method.assemble(problem, state, *record)
    result = replace(result, sources=np.zeros(0), data=np.zeros(0))
    frame, kept, offset = _frame(surveyed, problem), surveyed.channels, surveyed.mean.copy()
    mixing = result.mixing[kept]
    if isinstance(problem, Cone):
        solved_as = (result.mixing.T @ method.lift(problem, state.mixing)).argmax(axis=1)
        fit = ConeFit(frame, problem, state.thresholds[solved_as])
        work = partial(fit.sources, mixing, cube.float_type)
        offset[kept] = 0
    else:
        linear, projector = method.assemble is assemble, problem.subspace.projector
        noise = None if linear else (result.noise_std[kept] / frame.scale) ** 2
        work = partial(SignedFit(frame, problem).sources, mixing, noise, cube.float_type)
        offset[kept] -= mixing @ np.linalg.pinv(projector @ mixing, 1e-8) @ projector @ offset[kept]
    sources = fill(cube, work, mixing.shape[1], "Unmixing")

    # Examples fix the order, and so does advice that names sources by their number.
    if result.converged and not result.params["spectra"]:
        order = _sort_by_variance(sources, frame.scale)
        result = replace(result, mixing=result.mixing[:, order])
    values = cube.data.values
    if is_stored(values):
        data = np.ma.getdata(values) if isinstance(values, np.ndarray) else values
    else:
        data = np.array(values)
    return replace(result, sources=sources, offset=offset, data=data)


def fill(cube: Cube, work: Callable[[Block], Array], n_rows: int, task: str) -> Array:
    """An array with the data's sample shape, from the rows that `work` gives for each block."""
    filled = allocate((n_rows, *cube.shape), cube.float_type, cube.data.values)
    for window, rows in cube.map(work, cube.blocks(n_rows), task):
        for target, row in zip(filled, rows, strict=True):
            target[window] = row.reshape(extent(window))
            release(filled)
    return filled


def _sort_by_variance(sources: Array, scale: float) -> Array:
    """In place, since a copy may not fit. Returns the order."""
    rows, count, sums, squares = sources.reshape(len(sources), -1), 0, 0, 0
    origin = None
    for columns in strips(*rows.shape):
        part = rows[:, columns].astype(np.float64) / scale
        if np.isnan(part[0]).any():
            part = part[:, ~np.isnan(part[0])]
        if part.size:
            origin = part[:, :1].copy() if origin is None else origin
            part -= origin
            count, sums = count + part.shape[1], sums + part.sum(axis=1)
            squares += np.vecdot(part, part)
        release(sources)
    order = np.argsort(sums**2 / count - squares, kind="stable")
    if (np.diff(order) < 0).any():
        for columns in strips(*rows.shape):
            rows[:, columns] = rows[order, columns]
            release(sources)
    return order
