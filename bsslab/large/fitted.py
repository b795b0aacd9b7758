"""What a fit to the sample carries over to each block. It is small, since it travels to workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.denoise import predict_noise
from bsslab.large.blocks import SHORTEST_CUT, Block
from bsslab.nonnegative.cone import Cone, local_mean, project_uncentred, sample_levels
from bsslab.nonnegative.palm import reweighted
from bsslab.nonnegative.solve import solve_nonnegative
from bsslab.observations import FEWEST_SAMPLES, Observations
from bsslab.problem import Problem, pose


@dataclass(frozen=True)
class Frame:
    """The sample's choice of channels, origin and scale."""

    visible: Array
    channels: Array
    mean: Array
    scale: float

    def observe(self, block: Block) -> Observations:
        return block.observe(self.visible, self.channels, self.mean, self.scale)


class SignedFit:
    def __init__(self, frame: Frame, sample: Problem) -> None:
        self.frame, self.subspace, self.options = frame, sample.subspace, sample.options
        self.transform, self.dtype = sample.transform, sample.coefficients.dtype.type
        self.centre, self.clustered = sample.centre, sample.clustered

    def problem(self, here: Observations) -> Problem | None:
        """The block, posed as the sample was; None if it holds next to nothing."""
        if here.unpadded.sum() <= FEWEST_SAMPLES or here.live.sum() > here.unpadded.sum():
            return None
        samples, transform = (
            here.project(self.subspace.projector),
            self.transform.resized(here.shape),
        )
        problem = pose(
            here, self.subspace, samples, transform, self.options, self.dtype, self.centre
        )
        return replace(problem, known_clustered=self.clustered)

    def measure(self, statistic: Callable[[Problem], Any], block: Block) -> Any:
        here = self.frame.observe(block)
        all_guessed = block.doubtful is not None and (here.live & block.doubtful).any()
        if all_guessed or (problem := self.problem(here)) is None:
            return None
        if len(problem.transform.bands) > 1:
            weights = np.ones(block.shape, np.float32)
            # Wavelets join opposite edges, where all sources then seem to jump together.
            for axis in np.flatnonzero(np.array(block.shape) >= SHORTEST_CUT):
                weights.swapaxes(0, axis)[[0, -1]] = -weights.size
            share = problem.transform.spread(weights.ravel())
            problem = replace(problem, used=problem.used & (share > 0.5))
        return statistic(problem) if problem.used.sum() > FEWEST_SAMPLES else None

    def sources(self, mixing: Array, noise: Array | None, dtype: np.dtype, block: Block) -> Array:
        """Denoised if `noise`, the variance per kept channel in the frame's units, is given."""
        here, projector = self.frame.observe(block), self.subspace.projector
        unmixing = np.linalg.pinv(projector @ mixing, rcond=1e-8)
        problem = None if noise is None else self.problem(here)
        if noise is None or problem is None:
            sources = here.project(unmixing @ projector)
        else:
            sources = unmixing @ problem.samples
            sources -= problem.transform.inverse(predict_noise(problem, unmixing, noise))
        sources *= here.scale
        sources += unmixing @ projector @ here.mean[here.channels, None]
        sources[:, ~here.valid] = np.nan
        return sources.astype(dtype, copy=False)


class ConeFit:
    def __init__(self, frame: Frame, sample: Cone, thresholds: Array) -> None:
        self.frame, self.thresholds, self.reweight = frame, thresholds, sample.options.reweight
        self.basis, self.channel_noise = sample.basis, sample.channel_noise
        self.noise_law, self.smooths = sample.noise_law, sample.smooth is not sample.samples
        self.smooth_noise = sample.noise_of(sample.smooth)

    def sources(self, mixing: Array, dtype: np.dtype, block: Block) -> Array:
        """The minimum of PALM's objective over the sources, for this mixing."""
        here = self.frame.observe(block)
        sources = np.full((mixing.shape[1], len(here.valid)), np.nan, dtype)
        if not here.valid.any():
            return sources
        scaled = unit_columns(mixing / self.channel_noise[:, None])
        seen_as = self.basis.T @ scaled
        # One product gives the brightness, the pull on each source and its least-squares value.
        towards = (
            np.vstack([seen_as.T, np.linalg.pinv(seen_as)]) @ self.basis.T / self.channel_noise
        )
        matrix = np.vstack([np.full(len(mixing), 1 / len(mixing)), towards])
        rows = project_uncentred(here, matrix)
        levels = sample_levels(self.noise_law, rows[0])
        pull, seen = np.split(rows[1:] / levels, 2)
        penalty = self.thresholds
        if self.reweight:
            seen = local_mean(here, seen) if self.smooths else seen
            penalty = reweighted(penalty, seen.clip(0), np.linalg.pinv(seen_as), self.smooth_noise)
        norms = np.linalg.norm(scaled * self.channel_noise[:, None], axis=0)[:, None]
        found = solve_nonnegative(scaled.T @ scaled, pull - penalty)
        sources[:, here.valid] = found * (norms * here.scale) * levels
        return sources
