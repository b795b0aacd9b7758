import numpy as np
import pytest
from scipy.stats import gennorm, kstest

from bsslab import datasets


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_the_snr_is_as_asked(noise):
    truth = datasets.remnant(snr=12, noise=noise)
    clean = np.tensordot(truth.mixing, truth.sources, 1)
    assert 10 * np.log10(np.sum(clean**2) / np.sum((truth.X - clean) ** 2)) == pytest.approx(
        12, abs=0.2
    )
    assert np.std(truth.X - clean) == pytest.approx(truth.noise_std, rel=0.03)


@pytest.mark.parametrize("beta", [0.4, 1, 2])
def test_ge_sources_follow_their_law(beta):
    law = gennorm(beta, scale=1 / gennorm(beta).std())
    assert kstest(datasets.ge_sources((1, 20000), beta)[0], law.cdf).statistic < 0.02


@pytest.mark.parametrize("seed", [0, 7])
def test_the_noise_is_not_a_copy_of_sources_drawn_from_the_same_seed(seed):
    sources = np.random.default_rng(seed).normal(size=(2, 5000))
    noise = datasets.mix(sources, np.eye(2), 10, seed).X - sources
    assert np.abs(np.corrcoef(sources, noise)[:2, 2:]).max() < 0.05


def test_the_condition_number_is_near_the_one_asked():
    assert np.linalg.cond(datasets.random_mixing(20, 5, 10)) == pytest.approx(10, rel=0.1)


def test_remnant_maps_grow_more_alike_with_the_correlation():
    def likeness(correlation):
        return np.corrcoef(datasets.remnant_maps(correlation=correlation)[:2].reshape(2, -1))[0, 1]

    assert likeness(0) + 0.05 < likeness(0.5) < likeness(1) - 0.05


def test_remnant_spectra_are_physical():
    spectra = datasets.remnant_spectra(100)
    thermal, red, blue = spectra.argmax(axis=1).T[1:]
    assert spectra.min() >= 0
    assert thermal.max() < 20 < red.min() <= red.max() < blue.min()


def test_tumours_overlap_and_have_the_imbalance_asked():
    sources = datasets.tumours(30).sources.reshape(3, -1)
    assert np.linalg.norm(sources[0]) / np.linalg.norm(sources[2]) == pytest.approx(30)
    assert sources[2][sources[0] > 0].sum() > 0.2 * sources[2].sum()
