"""Recovery of a known truth, and the optimality conditions of each method."""

import numpy as np
import pytest

from bsslab import METHODS, datasets, iterate, separate
from bsslab.api import last_iterate
from bsslab.metrics import mixing_criterion, nmse

SPIKES = datasets.example("spikes", snr=30)


def score(truth, **settings):
    return mixing_criterion(separate(truth.X, len(truth.sources), **settings).mixing, truth.mixing)


@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("pca", "pals")])
def test_recovers_sparse_sources(method):
    result = separate(SPIKES.X, 3, method=method)
    assert mixing_criterion(result.mixing, SPIKES.mixing) > 17
    assert nmse(result.sources, SPIKES.sources).max() < 0.02
    np.testing.assert_allclose(np.linalg.norm(result.mixing, axis=0), 1)


def test_pals_refines_a_fair_start_and_owns_up_to_a_collapse():
    start = SPIKES.mixing + 0.1 * datasets.random_mixing(6, 3, seed=1)
    assert score(SPIKES, method="pals", start=start) > 25
    assert last_iterate(SPIKES.X, 3, method="pals").result.stop_reason == "collapsed"


@pytest.mark.parametrize("seed", range(12))
def test_gmca_does_not_depend_on_its_start(seed):
    assert score(SPIKES, method="gmca", seed=seed) > 25
    assert score(datasets.spike_pair(), method="gmca", seed=seed) > 35


def test_pca_gives_the_principal_axes():
    axes = np.linalg.eigh(np.cov(SPIKES.X))[1][:, -3:]
    assert mixing_criterion(last_iterate(SPIKES.X, 3, method="pca").mixing, axes) > 80


@pytest.mark.parametrize(
    "settings", [{"method": "palm"}, {"method": "palm", "inertia": 0.6}, {"method": "bcd"}]
)
def test_ends_at_a_critical_point(settings):
    lam = np.array([[0.1], [0.2], [0.3]])
    last = last_iterate(SPIKES.X, 3, lam=lam.ravel(), tol=1e-9, **settings)
    problem, mixing, sources = last.run.problem, last.state.mixing, last.state.sources
    residual = (problem.coefficients - mixing @ sources) * problem.observations.scale
    pull, active = mixing.T @ residual / lam, sources != 0
    np.testing.assert_allclose(pull[active], np.sign(sources[active]), atol=1e-3)
    assert np.abs(pull).max() < 1.001
    force = residual @ sources.T
    np.testing.assert_allclose(force, mixing * np.sum(force * mixing, axis=0), atol=1e-3)


@pytest.mark.parametrize("method", ["palm", "bcd"])
def test_the_objective_never_rises(method):
    values = []
    for current in iterate(SPIKES.X, 3, method=method, lam=0.2, max_iter=100):
        state, data = current.state, current.run.problem.coefficients
        fit = np.sum((data - state.mixing @ state.sources) ** 2) / 2
        values.append(fit + np.sum(state.thresholds * np.abs(state.sources)))
    assert np.diff(values).max() < 1e-12
    assert values[-1] < 0.9 * values[0]


def test_inertia_saves_iterations():
    plain, inertial = (
        last_iterate(SPIKES.X, 3, method="palm", lam=0.1, inertia=inertia) for inertia in (0, 0.7)
    )
    assert inertial.iteration < 0.6 * plain.iteration


def test_reweighting_removes_the_bias():
    plain, reweighted = (
        separate(SPIKES.X, 3, method="palm", lam=0.3, start=SPIKES.mixing, reweight=reweight)
        for reweight in (False, True)
    )
    assert (
        nmse(reweighted.sources, SPIKES.sources).mean()
        < nmse(plain.sources, SPIKES.sources).mean() / 2
    )


def test_gmca_thresholds_fall_to_kappa_times_the_noise():
    thresholds = [current.thresholds[:, 0] for current in iterate(SPIKES.X, 3, method="gmca")]
    noise = SPIKES.noise_std * np.linalg.norm(np.linalg.pinv(SPIKES.mixing), axis=1)
    assert (thresholds[0] > 10 * thresholds[-1]).all()
    np.testing.assert_allclose(np.sort(thresholds[-1]), 3 * np.sort(noise), rtol=0.25)


def test_gmca_has_a_threshold_per_scale_unless_told_otherwise():
    X = datasets.example("photos").X
    assert last_iterate(X, 3, method="gmca").thresholds.shape == (3, 4)
    assert last_iterate(X, 3, method="gmca", per_scale=False).thresholds.shape == (3, 1)


def test_amca_copes_with_shared_samples():
    def shared_spikes(seed):
        sources = datasets.spike_sources((3, 4000), 0.05, seed)
        sources[:, :60] = 2 * datasets.ge_sources((3, 60), 1, seed).clip(0) + 2
        return datasets.mix(sources, datasets.random_mixing(6, 3, 2, seed), 40, seed)

    gains = [
        score(truth, method="gmca", amca=True)
        - mixing_criterion(last_iterate(truth.X, 3, method="gmca").mixing, truth.mixing)
        for truth in map(shared_spikes, range(5))
    ]
    assert np.median(gains) > 3


def test_efica_and_rna_improve_on_fastica():
    truths = [datasets.example("ge", beta=0.4, snr=60, seed=seed) for seed in range(3)]
    scores = {m: np.mean([score(t, method=m) for t in truths]) for m in ("fastica", "efica", "rna")}
    assert min(scores["efica"], scores["rna"]) > scores["fastica"] + 2


@pytest.mark.parametrize("method", METHODS)
def test_iterate_is_the_same_run(method):
    X = datasets.example("ge", beta=1).X
    *_, last = iterate(X, 3, method=method)
    result = separate(X, 3, method=method)
    np.testing.assert_array_equal(last.result.sources, result.sources)
    np.testing.assert_allclose(
        last.mixing @ last.sources, result.mixing @ result.sources, atol=1e-9
    )
    assert len(result.history["change"]) == last.iteration


@pytest.mark.parametrize("method", METHODS)
def test_one_source(method):
    truth = datasets.mix(datasets.spike_sources((1, 1000)), datasets.random_mixing(4, 1), 30)
    assert score(truth, method=method) > 30
