"""Effective draws of A per CPU second on the paper's posterior at β_s = 1. It needs numpyro.

Warm-up and compilation are left out for every sampler. A's columns are scaled to unit norm.
"""

from functools import partial
from itertools import islice, product
from time import process_time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS, init_to_value

from benchmarks.common import arguments, header, row
from bsslab.arrays import Array, unit_columns
from bsslab.bayes import paper, stages
from bsslab.datasets.paper import photo_pair

CHAINS = 4


def rate(mixings: Array, seconds: float) -> tuple[float, float, Array]:
    """The least ESS per second and the worst R-hat of the entries of A, and its mean."""
    entries = np.moveaxis(unit_columns(mixings).reshape(*mixings.shape[:2], -1), 2, 0)
    ess, rhat = array_stats.ess(entries).min(), array_stats.rhat(entries).max()
    return ess / seconds, rhat, unit_columns(mixings).mean(axis=(0, 1))


def ours(X: Array, seed: int) -> tuple[float, float, Array]:
    run = stages(X, 2, beta_s=1, hyperpriors="paper", seed=seed, max_draws=300, ess=10**6)
    next(stage for stage in run if stage.progress.iteration == stage.sampler.warmup)
    began = process_time()
    *_, last = islice(run, 299, None)
    seconds = process_time() - began
    return rate(last.progress.traces(last.sampler.warmup)["mixing"], seconds)


def published(problem: paper.Problem, state: paper.State, seed: int) -> tuple[float, float, Array]:
    """The bare sweeps, without the bookkeeping that `sample` adds.

    Chains that do not mix still score an ESS of about their number, so a short run flatters them.
    """
    rng, mixings = np.random.default_rng(seed), []
    for _ in range(4500):
        state = paper.sweep(problem, state, rng)
    began = process_time()
    for _ in range(40_000):
        state = paper.sweep(problem, state, rng)
        mixings.append(state.mixing)
    return rate(np.stack(mixings, axis=1), process_time() - began)


def nuts(
    x: Array, mixing: Array, noise_std: float, by_residuals: bool, seed: int
) -> tuple[float, float, Array]:
    """In float32, started at the truth, with a dense mass for A and the scales.

    `by_residuals` replaces S by its whitened distance from the least-squares solution. That is the
    best we found for NUTS, and suits low noise only.
    """
    data, shape = jnp.asarray(x), (2, x.shape[1])

    def model() -> None:
        A = numpyro.sample("A", dist.Normal(0, 1).expand(mixing.shape))
        std = (2 * numpyro.sample("noise", dist.Gamma(2, 1).expand((len(x), 1)))) ** -0.5
        law = dist.Laplace(0, 1 / numpyro.sample("rates", dist.Gamma(2, 1).expand((2, 1))))
        if by_residuals:
            white = numpyro.sample("white", dist.Normal(0, 1).expand(shape).mask(False))
            covariance = jnp.linalg.inv((A / std).T @ (A / std))
            root = jnp.linalg.cholesky(covariance)
            S = covariance @ (A / std**2).T @ data + root @ white
            numpyro.factor("S", law.log_prob(S).sum() + shape[1] * jnp.log(jnp.diag(root)).sum())
        else:
            S = numpyro.sample("S", law.expand(shape))
        numpyro.sample("x", dist.Normal(A @ S, std), obs=data)

    sources = np.linalg.pinv(mixing) @ x
    start = {
        "A": mixing,
        "S": sources,
        "white": np.random.default_rng(seed).standard_normal(shape),
        "noise": np.full((len(x), 1), 0.5 / noise_std**2),
        "rates": 1 / np.abs(sources).mean(axis=1, keepdims=True),
    }
    kernel = NUTS(
        model, init_strategy=init_to_value(values=start), dense_mass=[("A", "noise", "rates")]
    )
    chain = MCMC(kernel, num_warmup=300, num_samples=75, progress_bar=False)
    chain.warmup(jax.random.key(seed))
    chain.run(chain.post_warmup_state.rng_key)  # compiles
    draws, began = [], process_time()
    for _ in range(CHAINS):  # stretches of one chain, which can only flatter its R-hat
        chain.post_warmup_state = chain.last_state
        chain.run(chain.last_state.rng_key)
        draws.append(np.asarray(chain.get_samples()["A"], float))
    return rate(np.array(draws), process_time() - began)


def main() -> None:
    options = arguments(__doc__, seeds=1, data=False)
    header("Mixture", "Sampler", "ESS/s", "R-hat", "Default ÷ this", "Gap in mean A")
    for channels, seed in product((2, 3), options.seeds):
        mixture = photo_pair(channels=channels, seed=seed)
        first = next(stages(mixture.X, 2, beta_s=1, sampler="paper", seed=seed))
        problem, mixing, results = first.sampler.problem, mixture.mixing, {}
        contenders = {
            "default": partial(ours, mixture.X),
            "paper": partial(published, problem, first.progress.state),
            "NUTS": partial(nuts, problem.x, mixing, mixture.noise_std, False),
            "NUTS, reparametrised": partial(nuts, problem.x, mixing, mixture.noise_std, True),
        }
        for name, run in contenders.items():
            speed, rhat, mean = results[name] = run(seed)
            best, _, own = results["default"]
            gap = min(np.abs(mean - own).max(), np.abs(mean - own[:, ::-1]).max())
            row(f"{channels}×2", name, f"{speed:.3g}", f"{rhat:.2f}", best / speed, f"{gap:.3f}")


if __name__ == "__main__":
    main()
