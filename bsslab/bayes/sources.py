"""The source models. Given its hidden variables, each makes the coefficients independent Gaussians.

A model turns its parameters (chains × kinds × sources) and its latent scores ξ ~ N(0, 1) into log
variances, up to a scale per subband. It also returns the function that carries a gradient back.
"""

from collections.abc import Callable

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.scale_mixture import logit_of, look_up, quantiles, quantiles_at, shape_of

DEPARTURE = 0.8  # of a subband's shape from its source's, in the logit

Back = Callable[[Array], tuple[Array, Array]]


class Gaussian:
    """Independent Gaussian samples."""

    has_latents = False
    prior: tuple[tuple[float, float], ...] = ()  # the Gaussian mean and std of each kind

    def start(self, beta: Array) -> Array:
        """Parameters for sources whose coefficients have about these shapes."""
        return np.outer([mean for mean, _ in self.prior], np.ones(len(beta)))

    def log_variances(self, parameters: Array, latents: Array) -> tuple[Array, Back]:
        return np.zeros(1, np.float32), lambda _: (parameters, latents)

    def describe(self, parameters: Array) -> dict[str, Array]:
        return {"beta_s": np.full((len(parameters), parameters.shape[2]), 2.0)}


class GaussMarkov(Gaussian):
    """log p(s) ∝ −Σ(differences between neighbours)² − Σ(s/length)², with a length per source."""

    def __init__(self, roughness: Array, intrinsic: bool) -> None:
        """An `intrinsic` model has the differences alone."""
        self.roughness = roughness.astype(np.float32)
        self.prior = () if intrinsic else ((1.5, 1.5),)  # of the log of the length, in samples

    def log_variances(self, parameters: Array, latents: Array) -> tuple[Array, Back]:
        if not self.prior:
            return -np.log(self.roughness), lambda _: (parameters, latents)
        pull = np.exp(-2 * parameters[:, 0, :, None]).astype(np.float32)
        share = 1 / (self.roughness + pull)

        def back(slope: Array) -> tuple[Array, Array]:
            gain = 2 * pull * (share - 1 / (1 + pull))
            return np.vecdot(slope, gain)[:, None], latents

        return np.log(share * (1 + pull)), back

    def describe(self, parameters: Array) -> dict[str, Array]:
        lengths = {"length": np.exp(parameters[:, 0])} if self.prior else {}
        return super().describe(parameters) | lengths


class Exponential(Gaussian):
    """Independent GE coefficients, of shape `beta`, or of unknown shapes.

    Each subband's shape then departs a little from its source's. With one shape for all, the fit
    makes up for the subbands that are too sparse by finding too little noise.
    """

    has_latents = True

    def __init__(self, beta: float | None, sizes: Array) -> None:
        """`sizes` are those of the subbands."""
        self.beta, self.sizes = beta, sizes
        if beta is None:  # in the logit, so that the source's is nearly flat in β
            self.prior = ((0.0, 1.5), *[(0.0, DEPARTURE)] * len(sizes) * (len(sizes) > 1))
        self._kinds, self._edges = len(self.prior), np.cumsum(sizes) - sizes
        self._starts: Array = np.empty(0)

    def start(self, beta: Array) -> Array:
        parameters = super().start(beta)
        if self.beta is None:
            parameters[0] = logit_of(beta)
        return parameters

    def log_variances(self, parameters: Array, latents: Array) -> tuple[Array, Back]:
        if self.beta is not None:
            logs, rise, _ = look_up(quantiles(self.beta), latents)
            return logs, lambda slope: (parameters[:, :0], slope * rise)
        tables, by_logit = quantiles_at(self._logits(parameters))
        logs, rise, entries = look_up(tables, latents, self.table_starts(tables, latents.shape))

        def back(slope: Array) -> tuple[Array, Array]:
            change = slope * by_logit.ravel().take(entries, mode="clip")
            each = np.add.reduceat(change, self._edges, axis=2).mT
            both = np.concatenate([each.sum(axis=1, keepdims=True), each], axis=1)
            return both[:, : self._kinds], slope * rise

        return logs, back

    def describe(self, parameters: Array) -> dict[str, Array]:
        """A source's β_s is the mean shape of its coefficients."""
        if self.beta is not None:
            return {"beta_s": np.full((len(parameters), parameters.shape[2]), float(self.beta))}
        shapes = shape_of(self._logits(parameters))
        return {"beta_s": shapes @ self.sizes / self.sizes.sum(), "subband_beta": shapes}

    def laws(self, parameters: Array) -> tuple[Array, Array]:
        """The tables of Q, and the shapes as chains × sources × subbands."""
        if self.beta is None:
            logits = self._logits(parameters)
            return quantiles_at(logits)[0], shape_of(logits)
        shape = (len(parameters), parameters.shape[2], len(self.sizes))
        return quantiles(self.beta), np.full(shape, self.beta)

    def table_starts(self, tables: Array, shape: tuple[int, ...]) -> Array | None:
        if tables.ndim > 1 and self._starts.shape != shape:
            starts = np.arange(0, tables.size, tables.shape[-1], dtype=np.float32)
            self._starts = starts.reshape(tables.shape[:-1]).repeat(self.sizes, axis=2)
        return self._starts if tables.ndim > 1 else None

    def _logits(self, parameters: Array) -> Array:
        """chains × sources × subbands."""
        departures = parameters[:, 1 : self._kinds] if self._kinds > 1 else 0
        return (parameters[:, :1] + departures).mT


class Tree(Exponential):
    """GE coefficients whose scores are a Markov chain across scales: ρ·parent + √(1 − ρ²)·ξ.

    Each coefficient keeps its GE law, and is likely to be large where its parent is.
    """

    def __init__(
        self, beta: float | None, sizes: Array, families: list[tuple[slice, Array, Array]]
    ) -> None:
        super().__init__(beta, sizes)
        self.families = families
        self.prior = (*self.prior, (0.8, 0.7))  # of artanh ρ

    def log_variances(self, parameters: Array, latents: Array) -> tuple[Array, Back]:
        kept = np.tanh(parameters[:, -1, :, None]).astype(np.float32)
        fresh = (1 / np.cosh(parameters[:, -1, :, None])).astype(np.float32)
        scores, inherited = latents.copy(), []
        for level, parents, _ in self.families:
            inherited.append(scores.take(parents, axis=2))
            scores[..., level] = kept * inherited[-1] + fresh * latents[..., level]
        logs, independent = super().log_variances(parameters, scores)

        def back(slope: Array) -> tuple[Array, Array]:
            by_shape, by_score = independent(slope)
            by_link = np.zeros(kept.shape[:2])
            for (level, _, children), above in zip(
                self.families[::-1], inherited[::-1], strict=True
            ):
                below = by_score[..., level]
                upwards = below.take(children, axis=2).sum(axis=2)
                by_score[..., level.stop : level.stop + upwards.shape[2]] += kept * upwards
                below *= fresh
                by_link += np.vecdot(below, fresh * above - kept * latents[..., level])
            return np.concatenate([by_shape, by_link[:, None]], axis=1), by_score

        return logs, back

    def describe(self, parameters: Array) -> dict[str, Array]:
        return super().describe(parameters) | {"persistence": np.tanh(parameters[:, -1])}
