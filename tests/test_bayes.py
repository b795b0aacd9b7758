"""`sample` as its users meet it."""

import warnings

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

import bsslab
from bsslab import datasets, metrics
from bsslab.bayes import api, hmc
from bsslab.bayes.studies import acceptance_rates
from bsslab.datasets.mixtures import unit_power


def laplace(shape=(600,), channels=4, snr=20, seed=0, beta=1.0):
    sources = datasets.ge_sources((2, *shape), beta, seed)
    return datasets.mix(sources, datasets.random_mixing(channels, 2, 2, seed), snr, seed)


def brief(X, n_sources=2, max_draws=20, warmup=30, **settings):
    with warnings.catch_warnings(action="ignore", category=bsslab.SeparationWarning):
        return bsslab.sample(X, n_sources, max_draws=max_draws, warmup=warmup, **settings)


@pytest.fixture(scope="module")
def photos():
    mixture = datasets.photo_pair(seed=5)
    return mixture, bsslab.sample(mixture.X, 2)


def test_the_defaults_converge_and_beat_the_papers_best(photos):
    mixture, posterior = photos
    assert posterior.converged
    assert posterior.rhat <= 1.01
    assert posterior.ess >= 400
    assert (metrics.nmse(posterior.sources, mixture.sources) ** 0.5 < [0.074, 0.1]).all()
    np.testing.assert_allclose(posterior.noise_std, mixture.noise_std, rtol=0.2)
    assert ((posterior.beta_s > 0.3) & (posterior.beta_s < 0.9)).all()
    assert abs(posterior.residual.mean()) < 1e-9


def test_error_bars_on_photos_are_widened_and_cover(photos):
    mixture, posterior = photos
    alignment, draws = metrics.align(posterior.mixing, mixture.mixing), posterior.draws
    assert (draws["mixing"].std((0, 1)) > 1.1 * draws["uncalibrated_mixing"].std((0, 1))).all()
    misses = abs(alignment.rows(posterior.sources) - mixture.sources)
    assert np.mean(misses < 1.645 * posterior.source_std[alignment.order]) > 0.8


def test_the_draws_open_in_arviz_and_the_result_shows(photos):
    tree = photos[1].to_arviz()
    assert tree.posterior["mixing"].dims == ("chain", "draw", "channel", "source")
    np.testing.assert_array_equal(tree.posterior["beta_s"], photos[1].draws["beta_s"])
    assert "R-hat 1.0" in photos[1]._repr_html_()


@pytest.mark.parametrize("beta", [0.4, 1.0])
def test_a_known_truth_lies_within_the_error_bars(beta):
    mixture = laplace((3000,), beta=beta, seed=1)
    posterior = brief(mixture.X, max_draws=60)
    alignment = metrics.align(posterior.mixing, mixture.mixing)
    std = posterior.draws["mixing"].std((0, 1))
    assert (
        abs(alignment.columns(posterior.mixing) - mixture.mixing) < 4 * std[:, alignment.order]
    ).all()
    assert (std < 1.5 * posterior.draws["uncalibrated_mixing"].std((0, 1))).all()
    np.testing.assert_allclose(posterior.beta_s, beta, rtol=0.15)
    np.testing.assert_allclose(posterior.noise_std, mixture.noise_std, rtol=0.1)
    errors = alignment.rows(posterior.sources) - mixture.sources
    assert 0.6 < np.std(errors / posterior.source_std[alignment.order]) < 1.2


def test_units_and_offsets_do_not_matter():
    X = laplace().X
    plain, other = (
        brief(X, max_draws=60),
        brief(1e-9 * X + 1e-6 * np.arange(4)[:, None], max_draws=60),
    )
    np.testing.assert_allclose(other.mixing, plain.mixing, atol=0.02)
    np.testing.assert_allclose(other.noise_std, 1e-9 * plain.noise_std, rtol=0.05)


@pytest.mark.parametrize("sampler", ["auto", "paper"])
def test_an_interrupted_run_resumes_as_if_never_stopped(monkeypatch, tmp_path, sampler):
    X = np.vstack([laplace().X, np.ones(600), np.full(600, np.nan)])
    X[0, :9], X[[1, 2], [100, 200]] = np.nan, 80
    settings = {"mask": np.isnan(X), "sampler": sampler}
    whole, real = brief(X, **settings), api.run

    def interrupted(*arguments):
        for progress in real(*arguments):
            if progress.iteration == 39:
                raise KeyboardInterrupt
            yield progress

    with monkeypatch.context() as patch:
        patch.setattr(api, "run", interrupted)
        first = brief(X, checkpoint=tmp_path / "run.npz", **settings)
    assert (first.stop_reason, first.draws["mixing"].shape) == ("interrupted", (4, 8, 6, 2))
    with pytest.warns(bsslab.SeparationWarning, match="draws ran out"):
        rest = bsslab.load(tmp_path / "run.npz").resume(
            max_draws=12, checkpoint=tmp_path / "run.npz"
        )
    np.testing.assert_equal((rest.draws, rest.sources), (whole.draws, whole.sources))
    assert np.isnan(rest.sources[:, :9]).all()
    assert rest.params["repaired"] == (sampler == "auto")
    with pytest.raises(FileExistsError, match="longer"):
        first.resume(checkpoint=tmp_path / "run.npz")
    with pytest.raises(FileExistsError):
        brief(X, checkpoint=tmp_path / "run.npz", **settings)


def test_memory_does_not_grow_with_draws_times_samples():
    def size(value):
        return sum(map(size, value.values())) if isinstance(value, dict) else np.size(value)

    short, long = (size(vars(brief(laplace().X, max_draws=count))) for count in (10, 50))
    assert (long - short) / (4 * 40) < 100


@pytest.mark.parametrize("prior", ["wavelet", "tree", "markov"])
@pytest.mark.parametrize("shape", [(333,), (33, 47), (5, 18, 20)])
def test_any_shape_of_samples(shape, prior):
    fields = datasets.spike_sources((2, *shape), 0.1, 1)
    fields[0] = uniform_filter(fields[0], 3)  # "markov" needs their memory to differ on every axis
    fields = unit_power(fields)
    mixture = datasets.mix(fields, datasets.random_mixing(3, 2, 2), 25)
    posterior = brief(mixture.X, prior=prior, chains=2, max_draws=10)
    assert posterior.sources.shape == posterior.source_std.shape == fields.shape
    np.testing.assert_allclose(posterior.noise_std, mixture.noise_std, rtol=0.25)
    assert posterior.residual.std() < 1.1 * mixture.noise_std
    assert metrics.mixing_criterion(posterior.mixing, mixture.mixing) > 10


def test_the_tree_finds_persistence_in_photos_and_none_in_white_sources():
    found = [
        brief(X, prior="tree", chains=2).draws["persistence"].mean()
        for X in (datasets.photo_pair(size=32).X, laplace((32, 32), beta=0.5).X)
    ]
    assert found[0] > 0.7 > 0.6 > found[1]


@pytest.mark.parametrize(
    ("X", "count", "settings", "reason"),
    [
        (laplace().X, 1, {}, "too few sources"),
        (datasets.remnant(correlation=0.8, size=64).X, 3, {"chains": 1}, "correlated sources"),
        (datasets.photo_pair(size=32).X, 2, {"beta_s": 1.9, "warmup": 60}, "prior does not fit"),
    ],
)
def test_a_model_that_does_not_fit_is_no_success(X, count, settings, reason, tmp_path):
    posterior = brief(X, count, **settings)
    assert posterior.stop_reason == reason
    posterior.save(tmp_path / "run.npz")
    with pytest.warns(bsslab.SeparationWarning):
        assert bsslab.load(tmp_path / "run.npz").resume(max_draws=2).stop_reason == reason


def test_unequal_noise_and_no_noise():
    mixture, levels = laplace((2000,), channels=6, snr=np.inf), np.geomspace(0.02, 0.3, 6)
    noisy = mixture.X + levels[:, None] * np.random.default_rng(0).standard_normal((6, 2000))
    np.testing.assert_allclose(brief(noisy).noise_std[2:], levels[2:], rtol=0.15)
    clean = brief(mixture.X, chains=1, warmup=None)
    assert metrics.mixing_criterion(clean.mixing, mixture.mixing) > 15
    assert clean.noise_std.max() < 1e-3


@pytest.mark.parametrize("settings", [{}, {"prior": "gaussian"}])
def test_gaussian_sources_are_not_identifiable(settings):
    assert brief(laplace(beta=2).X, max_draws=150, **settings).stop_reason == "not identifiable"


def test_a_prior_on_the_mixing_identifies_them_and_sets_the_order():
    mixture = laplace(beta=2)
    mean = -3 * mixture.mixing[:, ::-1]
    posterior = brief(mixture.X, prior="gaussian", mixing_mean=mean, mixing_variance=0.01)
    np.testing.assert_allclose(posterior.mixing, mean / 3, atol=0.05)


def test_the_papers_sampler_accepts_less_as_the_sources_get_sparser():
    rates = acceptance_rates(datasets.photo_pair(), np.array([2, 1.9, 1.5, 1, 0.7]))
    assert rates[0] == 1
    assert (np.diff(rates) < 0).all()


def test_a_time_budget_ends_the_run_and_says_so():
    with pytest.warns(bsslab.SeparationWarning, match=r"time ran out.*resume"):
        posterior = bsslab.sample(laplace().X, 2, seconds=1e-6)
    assert posterior.history["mixing"].shape[1] == 1 < hmc.WARMUP
    assert np.isfinite(posterior.sources).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_sources": 5}, "rank 4"),
        ({"n_sources": None}, "n_sources must be"),
        ({"prior": "sparse"}, "Choose from: wavelet"),
        ({"beta_s": 0.1}, "from 0.3 to 2"),
        ({"prior": "markov", "beta_s": 1}, "Leave out beta_s"),
        ({"prior": "tree", "sampler": "paper"}, "no sampler"),
        ({"beta_noise": 1}, "Only sampler='paper'"),
        ({"transform": "starlet"}, "orthonormal"),
        ({"mixing_variance": 0}, "positive"),
        ({"mixing_mean": np.eye(2)}, r"shape \(4, 2\)"),
        ({"chains": 10**5}, "Sample a crop"),
        ({"seconds": 0}, "positive"),
        ({"prior": "markov", "mask": np.arange(600) < 5}, "Crop"),
    ],
)
def test_bad_settings_name_the_remedy(settings, message):
    with pytest.raises(ValueError, match=message):
        brief(laplace().X, **settings)
