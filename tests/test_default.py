"""What `separate(X)` promises with no settings."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from bsslab import datasets, separate
from bsslab.api import last_iterate
from bsslab.datasets.fields import random_field
from bsslab.metrics import align, mixing_criterion, nmse, sdr
from bsslab.transforms import Lapped, Wavelet

THREE_PHOTOS = datasets.photos("camera", "astronaut", "gravel")


@pytest.mark.parametrize("name", datasets.EXAMPLES)
def test_beats_ica_in_the_same_domain(name):
    gains = []
    for seed in range(3):
        truth = datasets.example(name, seed=seed)
        ours, ica = separate(truth.X), separate(truth.X, 3, method="fastica")
        gains.append([mixing_criterion(r.mixing, truth.mixing) for r in (ours, ica)])
        assert sdr(ours.sources, truth.sources).mean() > sdr(ica.sources, truth.sources).mean()
    assert np.mean(gains, axis=0) @ [1, -1] > 2


@pytest.mark.parametrize(("channels", "count"), [(2, 2), (3, 2), (4, 4), (5, 1), (8, 5), (60, 15)])
@pytest.mark.parametrize("snr", [20, np.inf])
def test_counts_the_sources(channels, count, snr):
    sources = datasets.ge_sources((count, 6000), 0.6)
    truth = datasets.mix(sources, datasets.random_mixing(channels, count), snr)
    result = separate(truth.X)
    assert len(result.sources) == count
    assert mixing_criterion(result.mixing, truth.mixing) > 18


@pytest.mark.parametrize("channels", [6, 10, 40])
def test_unequal_noise_is_measured_and_not_counted_as_sources(channels):
    rng = np.random.default_rng(1)
    truth = datasets.mix(datasets.ge_sources((3, 20000), 0.6), datasets.random_mixing(channels, 3))
    noise_std = rng.permutation(np.geomspace(0.03, 0.2, channels))
    result = separate(truth.X + noise_std[:, None] * rng.standard_normal(truth.X.shape))
    assert len(result.sources) == 3
    assert np.median(np.abs(result.noise_std / noise_std - 1)) < (0.1 if channels > 6 else 0.3)
    assert mixing_criterion(result.mixing, truth.mixing) > 20


@pytest.mark.parametrize("name", ["photos", "voices", "spikes"])
def test_as_many_sources_as_channels(name):
    truth = datasets.example(name, angles=(20, 60), snr=25)
    result = separate(truth.X)
    np.testing.assert_allclose(result.noise_std, truth.noise_std, rtol=0.2)
    assert mixing_criterion(result.mixing, truth.mixing) > 17


def test_noise_does_not_bias_the_mixing():
    sources = datasets.ge_sources((3, 200_000), 0.6)
    truth = datasets.mix(sources, datasets.random_mixing(6, 3, 5), snr=8)
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 22


@pytest.mark.parametrize("name", ["photos", "voices", "spikes"])
def test_sources_are_cleaner_than_the_true_inverse_gives(name):
    truth = datasets.example(name, snr=15)
    inverse = np.tensordot(np.linalg.pinv(truth.mixing), truth.X, 1)
    assert (
        nmse(separate(truth.X).sources, truth.sources) < 0.7 * nmse(inverse, truth.sources)
    ).all()


def test_sources_keep_their_means_and_units():
    truth = datasets.example("photos", snr=50)
    outside = np.linalg.svd(truth.mixing)[0][:, -1]
    result = separate(truth.X + 3 * outside[:, None, None])
    sources = align(result.mixing, truth.mixing).rows(result.sources)
    assert np.abs(sources - truth.sources).mean() < 0.02
    np.testing.assert_allclose(result.offset, 3 * outside, atol=0.01)
    assert result.residual.std() < 1.1 * truth.noise_std


def test_sparse_positive_sources_rest_at_zero_and_not_at_their_mean():
    sources = np.abs(datasets.spike_sources((3, 3000), 0.15))
    truth = datasets.mix(sources, datasets.random_mixing(5, 3), snr=50)
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 33


def test_volumes():
    wavelet = Wavelet((32, 32, 32))
    details = datasets.spike_sources((3, wavelet.bands[-1].columns.stop), 0.05)
    truth = datasets.mix(
        wavelet.inverse(details).reshape(3, 32, 32, 32), datasets.random_mixing(4, 3), 30
    )
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 30


def test_flat_sources_go_to_ica():
    sources = np.random.default_rng(0).uniform(-1, 1, (3, 5000))
    truth = datasets.mix(sources, datasets.random_mixing(5, 3), snr=40)
    result = separate(truth.X)
    assert "flatter" in result.params["why"]["method"]
    assert mixing_criterion(result.mixing, truth.mixing) > 20


def test_channel_order_does_not_matter():
    X = datasets.example("photos").X
    np.testing.assert_allclose(separate(X[::-1]).mixing[::-1], separate(X).mixing, atol=2e-3)


def test_shows_itself():
    result = separate(datasets.example("photos").X)
    assert "6 channels into 3 sources" in result._repr_html_()
    shown = [axes.images[0].get_array() for axes in result.plot().axes if axes.images]
    np.testing.assert_array_equal(shown, result.sources)


def test_import_is_light():
    script = "import sys, bsslab; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"torch", "sklearn", "matplotlib", "ipywidgets", "bqplot", "scipy"}


@pytest.mark.parametrize(("own_noise", "snr"), [(0.2, np.inf), (0, 30), (0, np.inf)])
def test_sine_square_and_sawtooth(own_noise, snr):
    time = np.linspace(0, 8, 2000)
    waves = np.array([np.sin(2 * time), np.sign(np.sin(3 * time)), 2 * (time % 1) - 1])
    waves += own_noise * np.random.default_rng(0).standard_normal(waves.shape)
    truth = datasets.mix(waves, [[1, 1, 1], [0.5, 2, 1], [1.5, 1, 2]], snr)
    ica = last_iterate(truth.X, 3, method="fastica", transform="identity")
    ours = last_iterate(truth.X, 3)
    assert (
        mixing_criterion(ours.mixing, truth.mixing) > mixing_criterion(ica.mixing, truth.mixing) - 1
    )


@pytest.mark.parametrize("snr", [30, np.inf])
def test_a_few_periods_of_waves_are_separated_at_almost_any_phase(snr):
    scores = []
    for seed in range(20):
        time = np.linspace(0, 8, 2000) + seed / 4
        waves = np.array([np.sin(2 * time), np.sign(np.sin(3 * time)), 2 * (time % 1) - 1])
        truth = mixed(waves, 3 + seed % 3, snr, seed)
        scores.append(mixing_criterion(last_iterate(truth.X, 3).mixing, truth.mixing))
    assert np.sum(np.less(scores, 10)) <= 1
    assert np.median(scores) > 17


@pytest.mark.parametrize("seed", range(5))
def test_random_steps_stay_with_sparsity_though_their_values_are_flat(seed):
    steps = datasets.spike_sources((3, 4000), 0.05, seed).cumsum(axis=1)
    truth = datasets.mix(steps, datasets.random_mixing(5, 3), snr=50)
    assert separate(truth.X).params["method"] == "newton"


@pytest.mark.parametrize("channels", [3, 6])
def test_exactly_sparse_data_without_noise(channels):
    truth = datasets.mix(datasets.spike_sources((3, 2000)), datasets.random_mixing(channels, 3))
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 45


@pytest.mark.parametrize("density", [0.002, 0.01, 0.04])
@pytest.mark.parametrize("length", [1, 3])
def test_rare_spikes_and_bursts_without_noise_are_recovered_exactly(density, length):
    active = datasets.spike_sources((3, 30_000 // length), density, 2).repeat(length, axis=1) != 0
    sources = active * np.random.default_rng(2).normal(size=active.shape)
    truth = datasets.mix(sources, datasets.random_mixing(4, 3))
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 40


@pytest.mark.parametrize("seed", range(3))
def test_a_few_noisy_steps_go_to_haar(seed):
    steps = datasets.spike_sources((2, 4096), 0.005, seed).cumsum(axis=1)
    truth = datasets.mix(steps, datasets.random_mixing(4, 2), 50, seed)
    result = separate(truth.X, 2)
    assert result.params["transform"] == "haar"
    assert mixing_criterion(result.mixing, truth.mixing) > 20


@pytest.mark.parametrize("sources", [datasets.ge_sources((3, 128, 128), 0.7), THREE_PHOTOS])
@pytest.mark.parametrize("channels", [4, 5])
def test_unequal_noise_is_measured_with_few_channels_to_spare(sources, channels):
    truth = datasets.mix(sources, datasets.random_mixing(channels, 3))
    levels = truth.X.std() * np.geomspace(0.03, 0.3, channels)
    noise = levels[:, None, None] * np.random.default_rng(1).normal(size=truth.X.shape)
    result = separate(truth.X + noise)
    assert mixing_criterion(result.mixing, truth.mixing) > 16
    np.testing.assert_allclose(result.noise_std[-2:], levels[-2:], rtol=0.2)


def test_copied_channels_are_not_sources():
    X = datasets.mix(datasets.ge_sources((3, 6000), 0.6), datasets.random_mixing(8, 3), 25).X
    assert len(separate(np.vstack([X, X[:2], X[3:5].mean(axis=0)])).sources) == 3


@pytest.mark.parametrize("sources", [datasets.ge_sources((3, 6000), 0.6), THREE_PHOTOS])
@pytest.mark.parametrize(("channels", "snr"), [(3, 30), (4, np.inf), (8, 15), (100, 30)])
def test_asking_for_too_few_sources_is_no_success(sources, channels, snr):
    X = datasets.mix(sources, datasets.random_mixing(channels, 3), snr).X
    with pytest.warns(UserWarning, match="more sources than the 2 asked for"):
        assert separate(X, 2).stop_reason == "too few sources"
    assert separate(X, 3).converged


def test_a_missed_source_is_noticed_when_its_column_is_near_the_others():
    mixing = datasets.random_mixing(8, 3, condition=100)
    X = datasets.mix(datasets.ge_sources((3, 6000), 0.6), mixing, 60).X
    assert last_iterate(X, 2).result.stop_reason == "too few sources"


def test_a_noisy_channel_does_not_pass_for_a_spare_source():
    X = datasets.mix(datasets.ge_sources((3, 6000), 0.6), datasets.random_mixing(8, 3), 40).X
    X[0] += 0.2 * np.random.default_rng(0).standard_normal(6000)
    assert separate(X, 3).converged
    assert "no stronger than the noise" in last_iterate(X, 4).result.warnings[0]


def mixed(sources, channels, snr, seed, condition=3):
    mixing = datasets.random_mixing(channels, len(sources), condition, seed)
    return datasets.mix(sources, mixing, snr, seed)


@pytest.mark.parametrize("seed", range(4))
def test_peaked_sources_of_like_power_are_not_counted_as_noise(seed):
    truth = mixed(datasets.spike_sources((10, 4000), 0.05, seed), 10, 40, seed, condition=1.5)
    assert len(separate(truth.X).sources) == 10


def test_smooth_sources_without_noise_are_all_counted():
    sources = gaussian_filter1d(datasets.spike_sources((12, 50000), 0.02), 1.5)
    assert len(separate(mixed(sources, 28, np.inf, 0).X).sources) == 12


@pytest.mark.parametrize("seed", range(3))
def test_crowded_smooth_peaks_go_to_wavelets(seed):
    truth = mixed(gaussian_filter1d(datasets.spike_sources((3, 20000), 0.1, seed), 3), 5, 70, seed)
    assert mixing_criterion(separate(truth.X, 3).mixing, truth.mixing) > 18


@pytest.mark.parametrize("seed", range(8))
def test_equally_flat_sources_are_seen_in_few_samples(seed):
    truth = mixed(np.random.default_rng(seed).uniform(-1, 1, (2, 500)), 5, 50, seed)
    assert mixing_criterion(separate(truth.X, 2).mixing, truth.mixing) > 12


@pytest.mark.parametrize("seed", range(3))
def test_long_staircases_go_to_haar(seed):
    truth = mixed(datasets.spike_sources((2, 30000), 0.005, seed).cumsum(axis=1), 3, 60, seed)
    assert mixing_criterion(separate(truth.X, 2).mixing, truth.mixing) > 25


@pytest.mark.parametrize(("channels", "count", "seed"), [(6, 6, 14), (3, 3, 94)])
def test_rare_spikes_without_noise_are_not_repaired_away(channels, count, seed):
    truth = mixed(datasets.spike_sources((count, 12000), 0.02, seed), channels, np.inf, seed)
    assert mixing_criterion(separate(truth.X, count).mixing, truth.mixing) > 60


def test_peaks_of_one_sign_are_not_called_correlated():
    sources = np.abs(datasets.spike_sources((2, 4000), 0.2, 1))
    truth = datasets.mix(sources, datasets.landscape(2).mixing, 35)
    assert separate(truth.X, 2, nonnegative=False).converged


ALIKE = {
    "fields": lambda rng: [random_field(128, 0.2, rng) for _ in range(3)],
    "fields and a photo": lambda rng: [
        *(random_field(128, 0.2, rng) for _ in range(2)),
        THREE_PHOTOS[0],
    ],
    "walks": lambda rng: rng.normal(size=(2, 8000)).cumsum(axis=1),
    "hums": lambda rng: lfilter([1], [1, -1.7, 0.9], rng.normal(size=(2, 8000))),
}


@pytest.mark.parametrize("kind", ALIKE)
def test_gaussian_sources_with_one_spectrum_are_flagged(kind):
    successes = 0
    for seed in range(20):
        sources = ALIKE[kind](np.random.default_rng(seed))
        truth = mixed(sources, 5, (15, 40)[seed % 2], seed)
        successes += last_iterate(truth.X, len(sources)).result.converged
    assert successes <= 2


@pytest.mark.parametrize("seed", range(5))
def test_gaussian_sources_with_unlike_spectra_are_not_flagged(seed):
    white = np.random.default_rng(seed).normal(size=(2, 8000))
    sources = [
        lfilter([1], [1, -memory], row) for memory, row in zip((0.9, 0.3), white, strict=True)
    ]
    truth = mixed(sources, 4, 30, seed)
    result = separate(truth.X, 2)
    assert result.converged
    assert mixing_criterion(result.mixing, truth.mixing) > 12


def test_small_photos_are_seldom_flagged():
    pairs = (datasets.photo_pair(size=32, seed=seed).X for seed in range(20))
    assert sum(last_iterate(X, 2).result.converged for X in pairs) >= 15


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_bias_the_mixing_of_flat_sources(seed):
    sources = np.random.default_rng(seed).uniform(-1, 1, (3, 30_000))
    truth = datasets.mix(sources, datasets.random_mixing(6, 3, 10, seed), 15, seed)
    default, plain = (separate(truth.X, 3, method=name).mixing for name in ("auto", "efica"))
    assert mixing_criterion(default, truth.mixing) > mixing_criterion(plain, truth.mixing) + 4


@pytest.mark.parametrize("channels", [3, 6])
def test_noisy_tones_stay_with_cosines_though_their_values_are_flat(channels):
    tones = np.sin(np.arange(8000) * np.array([[0.11], [0.37], [0.83]]))
    truth = datasets.mix(tones, datasets.random_mixing(channels, 3), 10)
    assert mixing_criterion(separate(truth.X, 3).mixing, truth.mixing) > 20


def test_the_jump_from_a_signals_end_to_its_start_is_left_out():
    ramp = np.linspace(0, 1, 4096)[None]
    wavelet = Wavelet((4096,))
    details = wavelet.forward(ramp)[0]
    assert np.abs(details).max() > 0.1
    assert np.abs(np.delete(details, wavelet.seams())).max() < 1e-9


def test_cosines_see_no_jump_at_a_signals_end():
    details = Lapped((2048,)).forward(np.ones((1, 2048)))[0].reshape(4, 512)
    assert np.abs(details[:, 64:]).max() < 1e-3 * np.abs(details).max()


def test_fastica_on_channels_that_are_exactly_uncorrelated():
    peaks = np.random.default_rng(0).integers(1, 9, (2, 64, 1)) ** 3
    X = (peaks * np.array([[[1, -1, 0, 0]], [[0, 0, 1, -1]]])).reshape(2, -1)
    result = separate(X, 2, method="fastica", transform="identity")
    assert mixing_criterion(result.mixing, np.eye(2)) > 20


def test_copied_channels_with_peaked_noise_are_not_sources():
    clean = mixed(datasets.ge_sources((3, 8000), 0.5), 20, np.inf, 0).X
    X = clean + 0.02 * np.random.default_rng(0).standard_t(3, clean.shape)
    assert len(separate(np.vstack([X, X[:3]]), repair=False).sources) == 3
