"""Hot pixels, saturation and drowned sources, under the defaults."""

import numpy as np
import pytest

import bsslab
from benchmarks.robustness import FAMILIES, plain, sources
from bsslab import datasets
from bsslab.api import last_iterate
from bsslab.datasets.mixtures import unit_power
from bsslab.metrics import mixing_criterion, sdr


def case(family, kind, seed=20):
    rng = np.random.default_rng(seed)
    return FAMILIES[family](sources(kind, rng), rng)[:2]


@pytest.mark.parametrize("kind", ["GE", "spikes", "photos", "voices"])
@pytest.mark.parametrize(
    "family", ["Hot values", "1% hot values", "Hot pixels", "Stuck pixels", "2% saturated"]
)
def test_defects_cost_nothing_and_stay_in_the_residual(family, kind):
    X, mixing = case(family, kind)
    given, clean = X.copy(), bsslab.separate(case("Plain", kind)[0])
    loss = 12 if (family, kind) == ("2% saturated", "spikes") else 4  # most peaks are clipped
    result = bsslab.separate(X)
    assert mixing_criterion(result.mixing, mixing) > mixing_criterion(clean.mixing, mixing) - loss
    assert "were replaced" in result.warnings[0]
    np.testing.assert_array_equal(X, given)
    np.testing.assert_array_equal(result.data, given)
    assert np.abs(result.residual).max() > 20 * result.noise_std.max()


def test_repair_can_be_declined():
    result = last_iterate(case("Hot values", "photos")[0], 3, repair=False).result
    assert not any("replaced" in note for note in result.warnings)
    assert np.abs(result.sources).max() > 20


def test_integer_frames_with_a_mask_a_dead_channel_and_enough_pixels_for_blocks():
    truth = datasets.mix(datasets.photos(size=768), np.abs(datasets.random_mixing(8, 2)), 35)
    X = np.rint(1000 + 2000 * truth.X).astype(np.uint16)
    X[np.random.default_rng(0).random(X.shape) < 1e-4], X[3] = 65535, 7
    mask = np.zeros(X.shape[1:], bool)
    mask[:40] = True
    result = bsslab.separate(X, 2, mask=mask, nonnegative=False)
    assert result.data.dtype == np.uint16
    found, true = (
        S[:, 40:] - S[:, 40:].mean((1, 2))[:, None, None] for S in (result.sources, truth.sources)
    )
    assert (sdr(found, true) > 20).all()


@pytest.mark.parametrize("density", [0.002, 0.1])
@pytest.mark.parametrize("mixing", [np.eye(3), np.eye(6, 3), np.eye(3) + 0.02])
def test_spikes_that_shine_in_one_channel_are_sources(mixing, density):
    truth = datasets.mix(datasets.spike_sources((3, 8000), density, 1), mixing, 40)
    assert (sdr(bsslab.separate(truth.X, 3).sources, truth.sources) > 30).all()
    assert len(bsslab.separate(truth.X).sources) == 3


def test_a_rare_one_channel_source_beside_dense_ones_is_kept():
    S = np.vstack(
        [datasets.ge_sources((2, 8000), 0.7), 30 * datasets.spike_sources((1, 8000), 0.003)]
    )
    truth = datasets.mix(S, np.hstack([datasets.random_mixing(6, 2), np.eye(6, 1)]), 30)
    for count in (3, None):
        assert (sdr(bsslab.separate(truth.X, count).sources, S) > 20).all()


@pytest.mark.parametrize("kind", ["GE", "photos"])
@pytest.mark.parametrize("channels", [3, 7])
def test_pixels_that_are_hot_alike_are_a_source_only_if_the_count_has_room(kind, channels):
    rng = np.random.default_rng(3)
    X, mixing, _ = plain(sources(kind, rng), rng, channels)
    hot = rng.random(X.shape[1:]) < 0.002
    X = X + hot * rng.uniform(80, 200, hot.shape) * rng.uniform(0.5, 1, (channels, *[1] * hot.ndim))
    assert mixing_criterion(bsslab.separate(X, 3).mixing, mixing) > 17
    if channels > 3:
        for count in (4, None):
            result = bsslab.separate(X, count)
            assert not result.warnings
            np.testing.assert_array_equal(result.sources[0] > 40, hot)


@pytest.mark.parametrize("family", ["Hot values", "Hot pixels", "2% saturated"])
def test_data_on_disk_is_repaired_by_blocks(family, tmp_path):
    rng = np.random.default_rng(4)
    truth = unit_power(datasets.photos("camera", "astronaut", "cell", size=384))
    X, mixing, _ = FAMILIES[family](truth, rng)
    np.save(tmp_path / "X.npy", X)
    whole = bsslab.separate(X, 3, blockwise=False)
    result = bsslab.separate(np.load(tmp_path / "X.npy", mmap_mode="r"), 3, blockwise=True)
    assert "were replaced" in result.warnings[0]
    assert mixing_criterion(result.mixing, mixing) > mixing_criterion(whole.mixing, mixing) - 3
    assert (sdr(result.sources, truth) > sdr(whole.sources, truth) - 2).all()
    np.testing.assert_array_equal(result.data, X)


def test_one_hot_value_among_a_million_samples_is_found():
    truth = datasets.mix(datasets.ge_sources((2, 10**6), 1), datasets.random_mixing(5, 2), 30)
    truth.X[1, 654_321] += 300
    truth.X[3, 77] -= 200
    result = bsslab.separate(truth.X, 2)
    assert result.params["blockwise"]
    assert result.warnings[0].startswith("2 hot values")
    assert np.abs(result.sources).max() < 20


@pytest.mark.parametrize("snr", [30, np.inf])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails_are_not_defects(seed, snr):
    rng = np.random.default_rng(seed)
    for S in (rng.standard_cauchy((3, 5000)), np.abs(datasets.spike_sources((3, 5000), 0.04, rng))):
        truth = datasets.mix(unit_power(S), datasets.random_mixing(3 + seed, 3, seed=seed), snr)
        result = bsslab.separate(truth.X, 3)
        assert not result.warnings
        assert (sdr(result.sources, S) > 20).all()


@pytest.mark.parametrize("kind", ["spikes", "photos"])
def test_a_direction_as_weak_as_the_noise_is_found(kind):
    cases = (case("Condition 100, 30 dB", kind, seed) for seed in range(20, 25))
    scores = [mixing_criterion(last_iterate(X, 3).mixing, mixing) for X, mixing in cases]
    assert np.median(scores) > 12


def test_a_direction_under_the_noise_is_right_or_says_so():
    outcomes = []
    for seed in range(20, 32):
        rng = np.random.default_rng(seed)
        X, mixing, _ = plain(sources("photos", rng), rng, condition=100, snr=18)
        result = last_iterate(X, 3).result
        outcomes.append((mixing_criterion(result.mixing, mixing) > 10, result.converged))
    assert outcomes.count((False, False)) > 2 * outcomes.count((False, True))


def test_the_peaks_of_heavy_tails_on_few_samples_are_kept():
    for seed, mixing in enumerate(datasets.remnant_spectra(60)):
        X = datasets.mix(datasets.ge_sources((4, 500), 0.3, seed), mixing, 30, seed).X
        assert not any("replaced" in note for note in last_iterate(X, 4).result.warnings)
