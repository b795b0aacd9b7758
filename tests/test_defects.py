"""Hot pixels, saturation and drowned sources, under the defaults."""

import numpy as np
import pytest

import bsslab
from benchmarks.robustness import FAMILIES, sources
from bsslab import datasets
from bsslab.metrics import mixing_criterion, sdr


def case(family, kind, seed=20):
    rng = np.random.default_rng(seed)
    return FAMILIES[family](sources(kind, rng), rng)[:2]


@pytest.mark.parametrize("kind", ["sparse", "photos", "voices"])
@pytest.mark.parametrize("family", ["Hot pixels", "2% saturated"])
def test_defects_cost_nothing_and_stay_in_the_residual(family, kind):
    X, mixing = case(family, kind)
    given, clean = X.copy(), bsslab.separate(case("Plain", kind)[0])
    result = bsslab.separate(X)
    assert mixing_criterion(result.mixing, mixing) > mixing_criterion(clean.mixing, mixing) - 3
    assert "values were replaced" in result.warnings[0]
    np.testing.assert_array_equal(X, given)
    np.testing.assert_array_equal(result.data, given)
    assert np.abs(result.residual).max() > 20 * result.noise_std.max()


def test_repair_can_be_declined():
    result = bsslab.api.last_iterate(case("Hot pixels", "photos")[0], 3, repair=False).result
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


def test_a_direction_under_the_noise_is_right_or_says_so():
    outcomes = []
    for seed in range(20, 28):
        X, mixing = case("Condition 100, 30 dB", "photos", seed)
        result = bsslab.api.last_iterate(X, 3).result
        outcomes.append((mixing_criterion(result.mixing, mixing) > 10, result.converged))
    assert outcomes.count((False, False)) > 2 * outcomes.count((False, True))
    assert outcomes.count((True, True)) > 2 * outcomes.count((True, False))
