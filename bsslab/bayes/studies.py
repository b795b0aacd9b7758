"""A run set beside its truth, and the paper's study of acceptance."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.bayes import paper
from bsslab.bayes.api import Stage, stages
from bsslab.bayes.basis import Basis, Cosine
from bsslab.bayes.posterior import Posterior
from bsslab.datasets import Mixture
from bsslab.metrics import Alignment, align, nmse


@dataclass(frozen=True)
class Comparison:
    """Everything is in the order, sign and scale of the true sources."""

    truth: Mixture
    stage: Stage

    @property
    def posterior(self) -> Posterior:
        return self.stage.posterior

    @property
    def errors(self) -> Array:
        """‖ŝ − s‖ / ‖s‖ with the mean kept: the most likely meaning of the paper's "PSNR"."""
        return np.sqrt(nmse(self.posterior.sources, self.truth.sources))

    @property
    def sources(self) -> Array:
        return (self._alignment.rows(self.posterior.sources).T / self._norms).T

    @property
    def source_std(self) -> Array:
        return (self.posterior.source_std[self._alignment.order].T / self._norms).T

    @property
    def mixing_trace(self) -> Array:
        """chains × iterations × m × n."""
        order, signs = self._alignment
        return self.posterior.history["mixing"][..., order] * signs * self._norms

    @property
    def alpha_traces(self) -> tuple[Array, Array]:
        """The α of each source's first subband, and of each channel's noise, over the true one.

        A source's true α is the best fit to its own coefficients, at the β of the same draw.
        """
        history, model, order = (
            self.posterior.history,
            self.stage.sampler.model,
            self._alignment.order,
        )
        rows = self.truth.sources.reshape(len(order), -1) * self._norms[:, None]
        if model.means.any():
            rows = rows - rows.mean(axis=1, keepdims=True)
        true = np.hstack(model.basis.forward(rows))[:, model.used]
        if isinstance(model.basis.transform, Cosine):
            true = true * np.sqrt(model.basis.transform.roughness())
        if history["alpha_s"].shape[-1] > 1:
            true = true[:, : model.basis.subbands[0][1]]
        shapes = history.get("subband_beta", history["beta_s"][..., None])[..., order, 0]
        grid = np.linspace(0.3, 2, 35)
        fits = np.log([_best_alpha(true, beta)[:, 0] for beta in grid]).T
        logs = [np.interp(shapes[..., j], grid, fit) for j, fit in enumerate(fits)]
        ratios = history["alpha_s"][..., order, 0] / np.exp(np.stack(logs, axis=-1))
        return ratios, history["noise_std"] / self.truth.noise_std

    def law(self, source: int) -> tuple[float, float]:
        """The posterior means of α and β in this source's first subband."""
        draws, index = self.posterior.draws, self._alignment.order[source]
        shapes = draws.get("subband_beta", draws["beta_s"][..., None])
        alpha = draws["alpha_s"][..., index, 0].mean() / self._norms[source]
        return float(alpha), float(shapes[..., index, 0].mean())

    @cached_property
    def _alignment(self) -> Alignment:
        return align(self.posterior.mixing, self.truth.mixing)

    @property
    def _norms(self) -> Array:
        return np.linalg.norm(self.truth.mixing, axis=0)


def follow(truth: Mixture, **settings: Any) -> Iterator[Comparison]:
    for stage in stages(truth.X, len(truth.sources), **settings):
        yield Comparison(truth, stage)


def compare(truth: Mixture, **settings: Any) -> Comparison:
    """The end of the run of `bsslab.sample` with these settings."""
    return deque(follow(truth, **settings), maxlen=1)[0]


def acceptance_rates(truth: Mixture, shapes: Array, sweeps: int = 10) -> Array:
    """The share of the paper's source moves that are accepted, for each β_s.

    A, the noise and the scales are held at their true values, and S starts at its own.
    """
    basis, rng = Basis.named("sym4", truth.X.shape[1:]), np.random.default_rng(0)
    x, sources = (
        np.hstack(basis.forward(part.reshape(len(part), -1))) for part in (truth.X, truth.sources)
    )
    sources = sources * np.linalg.norm(truth.mixing, axis=0)[:, None]
    noise, rates = np.full((len(x), 1), np.sqrt(2) * truth.noise_std), []
    for beta in shapes:
        problem = paper.Problem(x, 2, beta, 0 * truth.mixing, 1 + 0 * truth.mixing)
        parts = (
            unit_columns(truth.mixing),
            sources,
            noise,
            _best_alpha(sources, beta),
            np.ones(()),
        )
        state, total = paper.State(*(part[None] for part in parts)), 0.0
        for _ in range(sweeps):
            state = paper.draw_sources(problem, state, rng)
            total += state.accepted[0]
        rates.append(total / sweeps)
    return np.array(rates)


def _best_alpha(rows: Array, beta: float) -> Array:
    return (beta * np.mean(np.abs(rows) ** beta, axis=1, keepdims=True)) ** (1 / beta)
