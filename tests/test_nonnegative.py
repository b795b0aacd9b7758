import numpy as np
import pytest

from bsslab import SeparationWarning, datasets, iterate, separate
from bsslab.metrics import nmse, spectral_angles

TUMOURS = datasets.tumours(30)


def fractions(snr):
    sources = np.random.default_rng(0).dirichlet([0.3] * 4, 3000).T
    return datasets.mix(sources, datasets.landscape().mixing, snr)


ABUNDANCES = {
    "tumours": TUMOURS,
    "landscape": datasets.landscape(),
    "fractions": fractions(35),
    "exact fractions": fractions(np.inf),
}


@pytest.mark.parametrize("nonnegative", [True, None])
@pytest.mark.parametrize("name", ABUNDANCES)
def test_recovers_abundances(name, nonnegative):
    truth = ABUNDANCES[name]
    result = separate(truth.X, len(truth.sources), nonnegative=nonnegative)
    assert result.params["nonnegative"]
    assert min(result.mixing.min(), result.sources.min()) >= 0
    np.testing.assert_allclose(np.linalg.norm(result.mixing, axis=0), 1)
    assert spectral_angles(result.mixing, truth.mixing).mean() < 1.5
    assert nmse(result.sources, truth.sources).max() < 0.1
    assert np.linalg.norm(result.residual) < 0.07 * np.linalg.norm(truth.X)


@pytest.mark.parametrize("name", ["tumours", "fractions", "exact fractions"])
def test_counts_the_materials(name):
    assert len(separate(ABUNDANCES[name].X).sources) == len(ABUNDANCES[name].sources)


@pytest.mark.parametrize(("count", "seed"), [(6, 301), (8, 302), (10, 304)])
def test_many_materials_are_not_taken_for_independent_peaks(count, seed):
    truth = datasets.landscape(count, seed=seed)
    result = separate(truth.X, count)
    assert result.params["nonnegative"]
    assert spectral_angles(result.mixing, truth.mixing).mean() < 8


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["photos", "signed photos", "spikes", "ge"])
def test_other_positive_data_is_left_to_the_signed_solver(kind, seed):
    if kind == "photos":
        mixing = np.random.default_rng(seed).random((4, 3)) + np.eye(4, 3)
        X = datasets.mix(datasets.photos(*datasets.PHOTOS[seed : seed + 3]), mixing, 35).X
    else:
        X = datasets.example(kind.removeprefix("signed "), seed=seed).X
        X = X - X.min()
    np.testing.assert_array_equal(separate(X).mixing, separate(X, nonnegative=False).mixing)


def test_noise_below_zero_is_accepted_and_signed_data_is_not():
    truth = datasets.reaction(snr=20)
    assert (truth.X < 0).mean() > 0.1
    assert spectral_angles(separate(truth.X, 3, nonnegative=True).mixing, truth.mixing).mean() < 5
    with pytest.raises(ValueError, match="nonnegative=False"):
        separate(datasets.example("spikes").X, nonnegative=True)


def test_the_objective_never_rises_and_columns_stay_in_the_ball():
    values = []
    for current in iterate(TUMOURS.X, 3, nonnegative=True, start="random", max_iter=40):
        cone, state = current.run.problem, current.state
        fit = np.sum((cone.basis @ cone.samples - state.mixing @ state.sources) ** 2) / 2
        values.append(fit + np.sum(state.penalty * state.sources))
        assert np.linalg.norm(state.mixing, axis=0).max() < 1 + 1e-9
    assert np.diff(values).max() < 1e-9 * values[0]


def test_reweighting_saves_the_faintest_tumour():
    def faintest(**options):
        *_, last = iterate(TUMOURS.X, 3, nonnegative=True, **options)
        return nmse(last.result.sources, TUMOURS.sources)[-1]

    assert faintest() < 0.5 * faintest(reweight=False, gain=False)


def test_photon_noise_is_followed_across_channels():
    expected = np.sqrt(TUMOURS.X.mean(axis=(1, 2)))
    noise = separate(TUMOURS.X, 3, nonnegative=True).noise_std
    np.testing.assert_allclose(noise[3:], expected[3:], rtol=0.25)


def test_units_masks_and_constant_channels():
    clean = separate(TUMOURS.X, 3, nonnegative=True)
    X = np.insert(TUMOURS.X * 1e-9, 5, 2.0e-9, axis=0)
    X[:, 30, 30] = np.nan
    result = separate(X, 3, nonnegative=True, mask=np.isnan(X))
    np.testing.assert_allclose(np.delete(result.mixing, 5, axis=0), clean.mixing, atol=5e-3)
    assert np.isnan(result.sources).sum() == 3
    assert result.offset[5] == pytest.approx(2e-9)


def test_a_threshold_that_removes_a_source_is_reported():
    with pytest.warns(SeparationWarning, match="removed all of source"):
        result = separate(TUMOURS.X, 3, nonnegative=True, kappa=1e4, reweight=False)
    assert np.isfinite(result.mixing).all()


def test_signed_methods_are_refused():
    with pytest.raises(ValueError, match="Leave out method"):
        separate(TUMOURS.X, 3, nonnegative=True, method="gmca")


def test_a_few_odd_pixels_do_not_become_materials():
    truth, rng = datasets.landscape(), np.random.default_rng(0)
    X = truth.X.copy()
    X[:, [5, 30, 50], [40, 12, 33]] = rng.random((80, 3))
    assert spectral_angles(separate(X, 4, nonnegative=True).mixing, truth.mixing).mean() < 1.5


def test_photos_whose_signed_mixture_is_positive_by_chance_stay_signed():
    mixing = [[0.16, 0.29, -0.33], [0.62, 0.15, 0.17], [0.57, -0.87, 0.66], [0.42, 0.36, 0.61]]
    photos = datasets.photos("text", "retina", "hubble")
    sources = photos / np.sqrt(np.mean(photos**2, axis=(1, 2), keepdims=True))
    truth = datasets.mix(sources, [*mixing, [0.3, 0.1, 0.23]], 30, 254)
    assert not separate(truth.X).params["nonnegative"]


@pytest.mark.parametrize("count", [3, None])
@pytest.mark.parametrize("channels", [3, 8, 40])
def test_independent_peaks_on_a_dark_level_stay_signed(channels, count):
    mixing = np.random.default_rng(channels).random((channels, 3)) ** 2 + np.eye(channels, 3)
    truth = datasets.mix(np.abs(datasets.spike_sources((3, 6000), 0.08)), mixing, 30)
    result = separate(truth.X + truth.X.mean(), count)
    assert not result.params["nonnegative"]
    assert spectral_angles(result.mixing, mixing).max() < 2


@pytest.mark.parametrize(("count", "advice"), [(3, "more sources than"), (5, "Ask for fewer")])
def test_a_wrong_number_of_materials_is_no_success(count, advice):
    sources = np.abs(datasets.spike_sources((4, 5000), 0.2))
    X = datasets.mix(sources, np.random.default_rng(0).random((12, 4)) ** 3, 30).X
    assert separate(X, 4, nonnegative=True).converged
    with pytest.warns(SeparationWarning, match=advice):
        separate(X, count, nonnegative=True)


def test_two_fractions_are_counted_though_they_vary_along_one_line():
    shares = np.random.default_rng(0).dirichlet([0.3] * 2, 3000).T
    truth = datasets.mix(shares, datasets.landscape(2).mixing, 35)
    assert spectral_angles(separate(truth.X).mixing, truth.mixing).mean() < 1.5
