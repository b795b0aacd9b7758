"""Moves A → A·T, S → T⁻¹·S, which leave A·S, and so the likelihood, as it is.

At low noise the latent scores pin A tightly, and a trajectory turns it slowly. Here the sources
are drawn, the scores are integrated out while A turns, and then they are drawn afresh.
"""

from itertools import combinations

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.bayes.density import SHELL, Density, Parts
from bsslab.bayes.scale_mixture import alpha_per_std, draw_log_variances, scores_of
from bsslab.bayes.sources import Exponential

ROUNDS = 6
KINDS = range(3)  # of step, for each pair of sources


def shear(
    density: Density, parameters: Array, latents: Array, widths: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """New parameters and latents, and how often each pair's random-walk step was accepted."""
    model, weights = density.sources, density.data.weights
    assert isinstance(model, Exponential)
    columns, noise, scales, own = density.split(parameters)
    radii = np.linalg.norm(columns, axis=1, keepdims=True)
    mixing, scales = columns * radii ** (SHELL - 1), scales - SHELL * np.log(radii.mT)
    likelihood = density(parameters, latents).likelihood
    sources = likelihood.draw_sources(rng) / (radii.mT**SHELL).astype(np.float32)
    tables, shapes = model.laws(own)
    beta, alpha = (
        values.astype(np.float32).repeat(density.sizes, axis=2)
        for values in (shapes, np.exp(scales) * alpha_per_std(shapes))
    )

    def cost(pair: slice, rows: Array) -> Array:
        powers = np.abs(rows) + np.float32(TINY)
        np.log(powers, out=powers)
        powers -= log_alpha[:, pair]
        powers *= beta[:, pair]
        np.exp(powers, out=powers)
        # NumPy sums pairwise, so that float32 is enough.
        return (powers if weights is None else powers * weights).sum(axis=2).astype(float)

    def prior(mixing: Array) -> Array:
        norms = np.log(np.linalg.norm(mixing, axis=1))
        gaps = (mixing - density.mixing_mean) ** 2 / density.mixing_variance
        return density.hyperprior(noise, scales + norms[..., None], norms)[0] - gaps.sum((1, 2)) / 2

    sizes, log_alpha = np.exp(scales.mean(axis=2)), np.log(alpha)  # which no step changes
    costs, belief, accepted = cost(slice(None), sources), prior(mixing), np.zeros_like(widths)
    for i, j, kind in [
        (*p, k) for p in combinations(range(len(widths)), 2) for k in KINDS
    ] * ROUNDS:
        pair = slice(i, j + 1, j - i)
        turn = _turn(kind, widths[i, j, kind] * rng.standard_normal(len(mixing)))
        turn *= sizes[:, pair, None] / sizes[:, None, pair]
        turned, rows = mixing.copy(), np.linalg.inv(turn).astype(np.float32) @ sources[:, pair]
        turned[..., pair] = mixing[..., pair] @ turn
        new_costs, new_belief = cost(pair, rows), prior(turned)
        rise = (new_costs - costs[:, pair]).sum(axis=1) + belief - new_belief
        taken = rng.standard_exponential(len(rise)) > rise
        for old, new in zip(
            (mixing, sources[:, pair], costs[:, pair], belief),
            (turned, rows, new_costs, new_belief),
            strict=True,
        ):
            old[taken] = new[taken]
        accepted[i, j, kind] += taken.mean() / ROUNDS

    logs = draw_log_variances(sources / alpha, beta, rng)
    logs += 2 * np.log(alpha_per_std(shapes)).repeat(density.sizes, axis=2)
    scores = scores_of(logs, tables, model.table_starts(tables, latents.shape))
    norms = np.linalg.norm(mixing, axis=1, keepdims=True)
    parts = Parts(mixing * norms ** (1 / SHELL - 1), noise, scales + np.log(norms.mT), own)
    return (
        parts.joined(),
        scores if weights is None else np.where(weights, scores, latents),
        accepted,
    )


def _turn(kind: int, steps: Array) -> Array:
    """A shear either way, or a rotation. Each keeps volume, and the opposite step undoes it."""
    one, zero, cos, sin = np.ones_like(steps), np.zeros_like(steps), np.cos(steps), np.sin(steps)
    matrices = ((one, steps, zero, one), (one, zero, steps, one), (cos, -sin, sin, cos))
    return np.stack(matrices[kind], axis=1).reshape(-1, 2, 2)
