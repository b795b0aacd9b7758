"""The default sampler: its density, its start, and how a state is read."""

from functools import cached_property

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.bayes import hmc
from bsslab.bayes.basis import Cosine
from bsslab.bayes.calibration import tile_scores
from bsslab.bayes.density import SHELL, Density, Parts
from bsslab.bayes.hyperpriors import Published, UnitFree
from bsslab.bayes.likelihood import summarise
from bsslab.bayes.model import Model, Reading
from bsslab.bayes.scale_mixture import GAUSSIAN, alpha_per_std
from bsslab.bayes.shear import shear
from bsslab.bayes.sources import Exponential, Gaussian, GaussMarkov, Tree
from bsslab.metrics import align
from bsslab.result import Separation

SCATTER = 0.02  # of the chains' starts, in every parameter
TRIAL = range(25, 40)  # the iterations in which shears are tried
WORTH_SHEARING = 2.0  # if they move some column this far, in squares, relative to trajectories


class DefaultSampler:
    state_type = hmc.State
    warmup, max_draws = hmc.WARMUP, 1500

    def __init__(self, model: Model, guess: Separation | None = None) -> None:
        """`guess` is where the chains start. A run that resumes needs none."""
        settings, self.model, self.guess = model.settings, model, guess
        self.published = settings.hyperpriors == "paper"
        if self.published:
            assert settings.beta_s is not None
            hyperprior: Published | UnitFree = Published(settings.beta_s, model.unit)
            starts = np.zeros(1, int)
        else:
            starts, levels = model.basis.subbands
            hyperprior = UnitFree(levels)
        self.used = model.used[: max(model.n_details, np.flatnonzero(model.used)[-1] + 1)]
        data = summarise(model.coefficients[:, : len(self.used)], self.used)
        self.density = Density(
            data,
            starts,
            self._sources(starts),
            hyperprior,
            model.mixing_mean,
            model.mixing_variance,
        )

    def start(self, rng: np.random.Generator) -> hmc.State:
        assert self.guess is not None
        model, density, chains = self.model, self.density, self.model.settings.chains
        mixing, norms = self.guess.mixing[model.observations.channels], 1.0
        if np.linalg.matrix_rank(model.mixing_mean) == mixing.shape[1]:
            mixing = align(mixing, model.mixing_mean).columns(mixing)
            norms = np.linalg.norm(model.mixing_mean, axis=0)
        squares = (np.linalg.pinv(mixing, rcond=1e-2) @ density.data.values) ** 2
        counts = np.add.reduceat(self.used, density.starts, dtype=float)
        powers = (np.add.reduceat(squares, density.starts, axis=1) + 0.1) / (counts + 0.1)
        noise = self.guess.noise_std[model.observations.channels] / model.unit
        # With m = n an estimate of 0 only means that the noise was not seen.
        noise = np.maximum(noise, 1e-4 if len(mixing) > mixing.shape[1] else 0.02)
        own = density.sources.start(np.full(len(powers), 0.8))
        parts = (mixing * norms ** (1 / SHELL), np.log(noise), np.log(powers) / 2, own)
        parameters = Parts(*(part[None] for part in parts)).joined().repeat(chains, axis=0)
        scatter = SCATTER * rng.standard_normal(parameters.shape)
        density.split(scatter).columns[...] *= min(1, 10 * noise.mean())

        relative = squares / powers.repeat(density.sizes, axis=1)
        latents = 0.5 * np.log(relative + 0.2) + rng.normal(0.3, 0.6, (chains, *relative.shape))
        kept = latents.shape[2] * density.sources.has_latents
        return hmc.start(parameters + scatter, latents[..., :kept].astype(np.float32))

    def advance(self, state: hmc.State, rng: np.random.Generator, iteration: int) -> hmc.State:
        """A trajectory, and then shears if a trial in the warm-up found them worth their cost."""
        warming = iteration < self.warmup
        if warming:
            moved = hmc.warm(self.density, state, rng, iteration)
        else:
            moved = hmc.move(self.density, state, rng)
        on_trial = warming and iteration in TRIAL and type(self.density.sources) is Exponential
        if not (on_trial or (state.jumps[1] > WORTH_SHEARING * state.jumps[0]).any()):
            return moved
        parameters, latents, rates = shear(
            self.density, moved.parameters, moved.latents, moved.widths, rng
        )
        if on_trial:
            path = [
                self.density.split(p).columns
                for p in (state.parameters, moved.parameters, parameters)
            ]
            jumps = (np.diff(unit_columns(np.array(path)), axis=0) ** 2).sum(axis=(1, 2))
            moved = moved._replace(
                widths=moved.widths * np.exp(1.5 * (rates - 0.44)), jumps=0.9 * moved.jumps + jumps
            )
        return moved._replace(parameters=parameters, latents=latents)

    def read(self, state: hmc.State, rng: np.random.Generator | None) -> Reading:
        """With no generator, the parameters alone."""
        parts = self.density.split(state.parameters)
        likelihood = self.density(state.parameters, state.latents).likelihood
        draws = self.density.sources.describe(parts.own)
        shapes = draws.get("subband_beta", draws["beta_s"][..., None])
        draws |= {
            "mixing": likelihood.mixing,
            "noise_std": np.sqrt(likelihood.noise),
            "alpha_s": np.exp(parts.scales) * alpha_per_std(shapes),
        }
        if self.published:
            draws["column_norm"] = np.linalg.norm(parts.columns, axis=1) ** SHELL
        if rng is None:
            return Reading(draws, likelihood.unmixing)
        expected = likelihood.variances * likelihood.solved
        drawn = likelihood.draw_sources(rng)
        scores = None if self.published else tile_scores(likelihood, self._tiles)
        kept = (coefficients[..., self.used] for coefficients in (expected, drawn))
        return Reading(draws, likelihood.unmixing, next(kept), next(kept), scores)

    @cached_property
    def _tiles(self) -> Array:
        return self.model.basis.tiles()

    def _sources(self, starts: Array) -> Gaussian:
        basis, settings = self.model.basis, self.model.settings
        if isinstance(basis.transform, Cosine):
            return GaussMarkov(basis.transform.roughness(), intrinsic=self.published)
        if settings.beta_s is not None and settings.beta_s > GAUSSIAN:
            return Gaussian()
        sizes = np.diff(starts, append=len(self.used))
        if settings.prior == "tree":
            return Tree(settings.beta_s, sizes, basis.families())
        return Exponential(settings.beta_s, sizes)
