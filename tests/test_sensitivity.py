import numpy as np
import pytest

from bsslab import datasets, sensitivity_map
from bsslab.api import last_iterate
from bsslab.metrics import mixing_criterion
from bsslab.sensitivity import filling_map

X, A, *_ = datasets.spike_pair()


@pytest.mark.parametrize(
    ("truth", "settings"),
    [
        (datasets.spike_pair(), {}),
        (datasets.spike_pair(snr=20, seed=1), {"inertia": 0.5, "seed": 4}),
        (datasets.spike_pair(), {"max_iter": 7}),
        (
            datasets.mix(datasets.photos(size=32), datasets.random_mixing(4, 2), 30),
            {"max_iter": 50},
        ),
    ],
)
def test_cells_agree_with_separate(truth, settings):
    first, second = [1e-3, 4e-3, 5.0], [2e-3, 9e-3]
    scores = sensitivity_map(truth.X, truth.mixing, first, second, **settings)
    for (i, j), score in np.ndenumerate(scores):
        single = last_iterate(truth.X, 2, method="palm", lam=(first[i], second[j]), **settings)
        assert score == pytest.approx(mixing_criterion(single.mixing, truth.mixing), abs=1e-6)
    assert scores.shape == (3, 2)


def test_the_map_fills_from_a_whole_coarse_picture_to_the_exact_one():
    lambdas = np.linspace(2e-3, 9e-3, 10)
    maps = [scores for scores in filling_map(X, A, lambdas, lambdas) if np.isfinite(scores).all()]
    assert len(np.unique(maps[0])) == 4
    np.testing.assert_allclose(maps[-1], sensitivity_map(X, A, lambdas, lambdas), atol=1e-6)


def test_thresholds_above_every_sample():
    assert np.isfinite(sensitivity_map(X, A, [10], [10])).all()


@pytest.mark.parametrize("lambdas", [[], [-1], [[1]], [np.nan]])
def test_bad_axes(lambdas):
    with pytest.raises(ValueError, match="list of finite thresholds"):
        sensitivity_map(X, A, [1e-3], lambdas)
