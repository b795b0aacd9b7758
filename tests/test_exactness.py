"""Both samplers leave their posterior unchanged, by Geweke's (2004) test.

Parameters drawn from the prior, with data simulated from them, are a draw from that data's
posterior. An exact move keeps it one, so after any number of moves they still follow the prior.
Thousands of tiny problems run as one batch of chains.
"""

import numpy as np
import pytest
from scipy import stats

from bsslab.bayes import density, hmc, paper, scale_mixture, shear, sources
from bsslab.bayes.basis import Basis
from bsslab.bayes.hyperpriors import DEPARTURE, FREEDOM, Published, UnitFree
from bsslab.bayes.likelihood import Likelihood, summarise
from bsslab.gennorm import ge_density

CHAINS, M, N, K = 2000, 3, 2, 6
MEAN, VARIANCE = np.eye(M, N) + 0.2, np.full((M, N), 0.09)
FAMILIES = [(slice(0, 4), np.array([4, 4, 5, 5]), np.array([[0, 2], [1, 3]]))]
SIZES = np.array([4, 2])


def drift(before, after):
    """The largest z-score of the change in any statistic's mean, or in its mean square."""
    ranks = stats.norm.ppf(stats.rankdata(np.vstack([before, after]), axis=0) / (2 * CHAINS + 1))
    changes = np.hstack([np.subtract(*np.split(power, 2)) for power in (ranks, ranks**2)])
    return np.abs(changes.mean(axis=0) / (changes.std(axis=0) + 1e-12)).max() * np.sqrt(CHAINS)


def ge(rng, alpha, beta):
    return alpha * stats.gennorm.rvs(beta, size=(*alpha.shape[:2], K), random_state=rng)


def paper_drift(beta, beta_s, roughness=1.0):
    rng = np.random.default_rng(0)
    mixing = rng.normal(MEAN, np.sqrt(VARIANCE), (CHAINS, M, N))
    noise = rng.gamma(2, size=(CHAINS, M, 1)) ** (-1 / beta)
    scales = rng.gamma(2, size=(CHAINS, N, 1)) ** (-1 / beta_s)
    state = paper.State(mixing, ge(rng, scales, beta_s) / np.sqrt(roughness), noise, scales, None)
    x = mixing @ state.sources + ge(rng, noise, beta)

    def statistics(state):
        parts = (*state[:4], (x - state.mixing @ state.sources) / state.alpha_noise)
        return np.hstack([part.reshape(CHAINS, -1) for part in parts])

    before, problem = statistics(state), paper.Problem(x, beta, beta_s, MEAN, VARIANCE, roughness)
    for _ in range(20):
        state = paper.sweep(problem, state, rng)
    return drift(before, statistics(state))


def default_drift(model, published=False, step_size=0.5, shears=False):
    rng, starts = np.random.default_rng(0), np.array([0] if published else [0, 4])
    mixing = rng.normal(MEAN, np.sqrt(VARIANCE), (CHAINS, M, N))
    norms = np.linalg.norm(mixing, axis=1)
    if published:
        hyperprior = Published(model.beta, unit=1.0)
        noise = np.log(rng.gamma(2, size=(CHAINS, M)) ** -0.5 / np.sqrt(2))
        alphas = rng.gamma(2, size=(CHAINS, N)) ** (-1 / model.beta)
        scales = np.log(alphas * norms / stats.gennorm.std(model.beta) ** -1)[..., None]
    else:
        hyperprior = UnitFree(np.array([0, 1]))
        # A narrower prior on the scales, so that one step size serves every problem.
        hyperprior._precision = np.linalg.inv(narrow := hyperprior.covariance / 30)
        scales = rng.multivariate_normal([0, 0], narrow, (CHAINS, N))
        gaps = stats.multivariate_t(shape=DEPARTURE**2 * np.eye(M), df=FREEDOM).rvs(CHAINS, rng)
        common = np.log(rng.exponential(size=(CHAINS, 1))) / 2
        noise = common + gaps - gaps.mean(axis=1, keepdims=True)
    means, stds = np.reshape(model.prior, (-1, 2)).T[..., None]
    own = rng.normal(means, stds, (CHAINS, len(means), N))
    latents = rng.standard_normal((CHAINS, N, K * model.has_latents), np.float32)
    logs = model.log_variances(own, latents)[0] / 2 + scales.repeat(np.diff([*starts, K]), axis=2)
    x = (mixing / norms[:, None]) @ (np.exp(logs) * rng.standard_normal((CHAINS, N, K)))
    x += np.exp(noise)[..., None] * rng.standard_normal(x.shape)

    data = summarise(x, np.ones(K, bool))
    target = density.Density(data, starts, model, hyperprior, MEAN, VARIANCE)
    columns = mixing * norms[:, None] ** (1 / density.SHELL - 1)
    parameters = density.Parts(columns, noise, scales, own).joined()
    widths = np.minimum(parameters.std(axis=0), 0.3)
    widths[: M * N + M] = 0.04
    state = hmc.start(parameters, latents)._replace(factor=np.diag(widths), step_size=step_size)

    def statistics(state):
        value = target(state.parameters, state.latents).likelihood.value
        radii = np.linalg.norm(target.split(state.parameters).columns, axis=1)
        return np.column_stack([state.parameters, radii, state.latents.reshape(CHAINS, -1), value])

    before = statistics(state)
    for _ in range(4 if shears else 8):
        if shears:
            *moved, rates = shear.shear(target, *state[:2], np.full((N, N, 3), 0.3), rng)
            state = state._replace(parameters=moved[0], latents=moved[1], accepted=rates[0, 1])
        else:
            state = hmc.move(target, state, rng, duration=6 * step_size)
    assert state.accepted.mean() > 0.3
    return drift(before, statistics(state))


@pytest.mark.parametrize("shapes", [(2, 1.9), (2, 0.7), (1.2, 1), (2, 2, np.linspace(0.2, 4, K))])
def test_the_papers_sampler_is_exact(shapes):
    assert paper_drift(*shapes) < 4


@pytest.mark.parametrize("shapes", [(2, 1), (1, 2)])
def test_a_ratio_without_its_proposal_density_is_caught(monkeypatch, shapes):
    monkeypatch.setattr(
        paper, "misfit", lambda x, alpha, beta: (beta != 2) * abs(x / alpha) ** beta
    )
    assert paper_drift(*shapes) > 8


@pytest.mark.parametrize(
    ("model", "published"),
    [
        (sources.Exponential(None, SIZES), False),
        (sources.Exponential(0.3, SIZES), False),
        (sources.Tree(None, SIZES, FAMILIES), False),
        (sources.GaussMarkov(np.linspace(0.2, 4, K), intrinsic=False), False),
        (sources.Gaussian(), False),
        (sources.Exponential(1.0, SIZES), True),
    ],
)
def test_the_default_sampler_is_exact(model, published):
    assert default_drift(model, published) < 4


@pytest.mark.parametrize(
    "wrong",
    [
        lambda before, after: 1.0 * np.isfinite(after),
        lambda before, after: np.nan_to_num(np.exp(np.minimum(after - before, 0))),  # upside down
    ],
)
def test_a_wrong_metropolis_ratio_is_caught(monkeypatch, wrong):
    monkeypatch.setattr(hmc, "acceptance", wrong)
    assert default_drift(sources.Exponential(None, SIZES)) > 8


@pytest.mark.parametrize(
    ("beta", "published"), [(None, False), (0.3, False), (1.0, True), (1.9, True)]
)
def test_shears_are_exact(beta, published):
    model = sources.Exponential(beta, SIZES.sum(keepdims=True) if published else SIZES)
    assert default_drift(model, published, shears=True) < 4


def test_shears_that_do_not_keep_volume_are_caught(monkeypatch):
    monkeypatch.setattr(shear, "_turn", lambda _, steps: np.eye(2) * np.exp(steps)[:, None, None])
    assert default_drift(sources.Exponential(1.0, SIZES), shears=True) > 8


@pytest.mark.parametrize("logit", [-5.9, -2.1, 0.2, 2.1, 5])
def test_the_scale_mixture_is_the_ge_law(logit):
    scores = np.linspace(-7, 17, 20001, dtype=np.float32)
    beta = float(scale_mixture.shape_of(np.array(logit)))
    alpha = 1 / stats.gennorm.std(beta)
    points = alpha * np.array([0.05, 0.3, 1, 3, 10]) ** (1 / beta)
    for table in (scale_mixture.quantiles(beta), scale_mixture.quantiles_at(np.array([logit]))[0]):
        stds = np.exp(scale_mixture.look_up(table, scores)[0].astype(float) / 2)
        mixed = stats.norm.pdf(points[:, None], 0, stds) * stats.norm.pdf(scores)
        np.testing.assert_allclose(
            np.trapezoid(mixed, scores), ge_density(points, alpha, beta), 2e-4
        )


def test_the_likelihood_is_that_of_a_gaussian():
    rng, used = np.random.default_rng(0), np.arange(K) != 2
    x, mixing = rng.standard_normal((5, K)), rng.standard_normal((5, 4))
    noise, variances = rng.uniform(0.1, 1, 5), rng.uniform(0.1, 3, (4, K)).astype(np.float32)
    found = Likelihood(summarise(x, used), mixing[None], noise[None], variances[None]).value
    laws = [
        stats.multivariate_normal(cov=mixing * v @ mixing.T + np.diag(noise)) for v in variances.T
    ]
    direct = sum(laws[k].logpdf(x[:, k]) + 2.5 * np.log(2 * np.pi) for k in np.flatnonzero(used))
    assert found[0] == pytest.approx(direct, abs=1e-4)


def test_the_gradient_is_that_of_the_density():
    rng, basis = np.random.default_rng(0), Basis.named("haar", (32, 32))
    (starts, levels), count = basis.subbands, 32 * 32 - 64
    model = sources.Tree(None, np.diff(starts, append=count), basis.families())
    data = summarise(rng.laplace(size=(M, count)), rng.random(count) < 0.9)
    target = density.Density(data, starts, model, UnitFree(levels), MEAN, VARIANCE)
    rest = rng.normal(0, 0.3, M + N * (len(starts) + len(model.prior)))
    parameters = np.append(MEAN / 1.2, rest)[None]
    latents = rng.standard_normal((1, N, count), np.float32)

    def slope(shift, push):
        ends = (target(parameters + s * shift, latents + s * push).value()[0] for s in (1, -1))
        return np.subtract(*ends) / 2

    point, push = target(parameters, latents), np.float32(0.01) * rng.permutation(latents, axis=2)
    slopes = [slope(shift, 0) / 3e-3 for shift in 3e-3 * np.eye(parameters.size)]
    np.testing.assert_allclose(point.by_parameter[0], slopes, rtol=0.01, atol=0.3)
    assert np.sum(point.by_latent * push) == pytest.approx(slope(0, push), abs=2e-3)
