import numpy as np
import pytest

from bsslab import SeparationWarning, datasets, separate
from bsslab.api import last_iterate
from bsslab.metrics import align, mixing_criterion, nmse

EXAMPLES = datasets.remnant_spectra(300, seed=99)
TRUTH = datasets.remnant(4, 65, size=96)
BLIND = last_iterate(TRUTH.X, 4).result


def score(result):
    return mixing_criterion(result.mixing, TRUTH.mixing)


@pytest.mark.parametrize("blockwise", [False, True])
def test_blind_runs_on_correlated_sources_are_mostly_flagged(blockwise):
    def reasons(correlation):
        scenes = (datasets.remnant(correlation=correlation, seed=seed) for seed in range(5))
        return [last_iterate(t.X, blockwise=blockwise).result.stop_reason for t in scenes]

    assert reasons(0.7).count("correlated sources") >= 4
    assert reasons(0).count("converged") == 5


def test_sources_that_are_only_loud_together_are_not_correlated():
    loudness = np.exp(2 * np.sin(np.arange(8192) / 300))
    sources = datasets.ge_sources((3, 8192), 0.7) * loudness
    assert separate(datasets.mix(sources, datasets.random_mixing(6, 3), 40).X).converged


@pytest.mark.parametrize("method", ["auto", "gmca"])
def test_examples_separate_correlated_sources(method):
    result = separate(TRUTH.X, spectra=EXAMPLES, method=method)
    assert score(result) > score(last_iterate(TRUTH.X, 4, method=method)) + 5
    assert nmse(result.sources, TRUTH.sources).max() < 0.01


@pytest.mark.parametrize("settings", [{}, {"nonnegative": True}])
def test_sources_come_in_the_examples_order(settings):
    order = [2, 0, 3, 1]
    result = separate(TRUTH.X, spectra=EXAMPLES[:, :, order], **settings)
    found = align(result.mixing, TRUTH.mixing[:, order])
    assert (found.order.tolist(), found.signs.tolist()) == ([0, 1, 2, 3], [1, 1, 1, 1])


@pytest.mark.parametrize("shift", [-3, 3, 8])
def test_wrong_examples_do_no_harm(shift):
    result = last_iterate(TRUTH.X, spectra=np.roll(EXAMPLES, shift, axis=1)).result
    assert score(result) > score(BLIND) - 0.1


def test_useless_examples_are_reported():
    useless = np.random.default_rng(0).random((65, 4))
    with pytest.warns(SeparationWarning, match="do not fit.*correlated"):
        result = separate(TRUTH.X, spectra=useless)
    assert score(result) == pytest.approx(score(BLIND))
    independent = datasets.mix(datasets.spike_sources((4, 5000)), TRUTH.mixing, 40)
    assert "do not fit" in separate(independent.X, spectra=useless).warnings[0]


def test_one_approximate_matrix_helps_and_never_spoils_a_good_blind_answer():
    error = 0.003 * np.random.default_rng(0).standard_normal((65, 4))
    assert score(separate(TRUTH.X, spectra=5 * (TRUTH.mixing + error))) > score(BLIND) + 3
    easy = datasets.mix(datasets.spike_sources((4, 5000)), TRUTH.mixing, 40)
    assert score(separate(easy.X, spectra=TRUTH.mixing + 3 * error)) > score(separate(easy.X)) - 0.5


def test_examples_identify_even_gaussian_sources():
    X = datasets.mix(datasets.ge_sources((4, 5000), 2), TRUTH.mixing, 40).X
    assert not last_iterate(X, 4).result.converged
    assert score(separate(X, spectra=EXAMPLES)) > 20


@pytest.mark.parametrize(
    ("spectra", "message"),
    [
        (EXAMPLES.mT, "65 channels × 4 sources"),
        (EXAMPLES[:, :, :3], "65 channels × 4 sources"),
        (EXAMPLES[0, :, 0], "65 channels"),
        (EXAMPLES * [1, 1, 0, 1], "all-zero column"),
    ],
)
def test_bad_examples(spectra, message):
    with pytest.raises(ValueError, match=message):
        separate(TRUTH.X, 4, spectra=spectra)
