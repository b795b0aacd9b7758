from itertools import permutations

import numpy as np
import pytest

from bsslab import SeparationWarning, datasets, diagnostics, separate
from bsslab.api import last_iterate
from bsslab.metrics import mixing_criterion, nmse, sdr, spectral_angles


def test_criterion_of_a_known_rotation():
    angle = np.radians(2)
    expected = -10 * np.log10((1 - np.cos(angle) + np.sin(angle)) / 2)
    turned = datasets.mixing_from_angles(92, 2) * [-3, 0.5]
    assert mixing_criterion(turned, np.eye(2)) == pytest.approx(expected)
    np.testing.assert_allclose(spectral_angles(turned, np.eye(2)), 2)


@pytest.mark.parametrize("seed", range(10))
def test_criterion_takes_the_best_order_even_for_poor_estimates(seed):
    estimate, truth = (datasets.random_mixing(5, 4, 5, seed + extra) for extra in (0, 100))
    gains = np.abs(np.linalg.pinv(estimate) @ truth)
    least = min(np.abs(gains[list(p)] - np.eye(4)).mean() for p in permutations(range(4)))
    assert mixing_criterion(estimate, truth) == pytest.approx(-10 * np.log10(least))


def test_source_errors_ignore_order_sign_and_scale():
    truth, estimate = np.eye(4)[:2], np.array([[0, -5, 0, 0.05], [2, 0, 0.2, 0]])
    np.testing.assert_allclose(sdr(estimate, truth), [20, 40])
    np.testing.assert_allclose(nmse(estimate, truth), [1 / 101, 1 / 10001])


def test_unequal_shapes_are_refused():
    with pytest.raises(ValueError, match="true n_sources"):
        mixing_criterion(np.eye(3)[:, :2], np.eye(3))


@pytest.mark.parametrize("name", ["photos", "spikes"])
def test_a_missed_source_shows_in_the_residual(name):
    X = datasets.example(name).X
    assert not diagnostics.residual_structure(separate(X, 3)).structured
    with pytest.warns(SeparationWarning, match="more sources than the 2"):
        assert diagnostics.residual_structure(separate(X, 2)).structured


def test_restarts_agree_only_on_sparse_sources():
    sparse, gaussian = (datasets.example("ge", beta=beta).X for beta in (0.5, 2))
    assert diagnostics.stability(sparse, restarts=4).max() < 1
    assert diagnostics.stability(gaussian, restarts=4).max() > 5


def test_identifiability_singles_out_the_gaussian_pair():
    sources = np.vstack(
        [3 * datasets.ge_sources((1, 4000), 0.5), datasets.ge_sources((2, 4000), 2, 1)]
    )
    result = last_iterate(datasets.mix(sources, datasets.random_mixing(5, 3), 40).X).result
    evidence = diagnostics.identifiability(result)
    assert evidence[1, 2] < 4 < evidence[0, 1:].min()
    assert result.warnings[-1].startswith("Sources 1, 2 are not identifiable")


def test_restarts_stay_non_negative_when_the_defaults_chose_that():
    assert diagnostics.stability(datasets.landscape().X, 4, restarts=3).max() < 5


def test_stability_of_a_run_that_fell_back_on_ica():
    time = np.arange(4000)
    waves = np.stack([np.sign(np.sin(time / 37)), time % 91 / 45 - 1])
    X = datasets.mix(waves, datasets.random_mixing(3, 2), 25).X
    assert separate(X).params["method"] == "efica"
    assert diagnostics.stability(X, restarts=3).max() < 1
