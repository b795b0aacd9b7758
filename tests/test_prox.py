import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

from bsslab.prox import mad, project_ball, project_sphere, reweighted, soft_threshold


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(-5, 5), st.floats(0, 3))
def test_soft_threshold_minimises_its_objective(value, threshold):
    grid = np.linspace(-5, 5, 10001)
    best = grid[np.argmin((grid - value) ** 2 / 2 + threshold * np.abs(grid))]
    assert soft_threshold(np.array([value]), threshold)[0] == pytest.approx(best, abs=1e-3)


def test_projections():
    columns = np.array([[3.0, 0.3, 0], [4.0, 0.4, 0]])
    np.testing.assert_allclose(project_sphere(columns), [[0.6, 0.6, 0], [0.8, 0.8, 0]])
    np.testing.assert_allclose(project_ball(columns), [[0.6, 0.3, 0], [0.8, 0.4, 0]])


@pytest.mark.parametrize("count", [4000, 4001])
def test_mad_ignores_spikes(count):
    values = np.random.default_rng(0).normal(5, 2, (2, count))
    values[:, ::50] = 1e6
    np.testing.assert_allclose(mad(values), median_abs_deviation(values, 1, scale="normal"), 1e-5)
    np.testing.assert_allclose(mad(values), 2, rtol=0.08)


def test_reweighting_spares_large_coefficients_only():
    at_zero, at_peak = reweighted(np.array([[2.0]]), np.array([[0.0, -50.0]]))[0]
    assert at_zero == pytest.approx(2)
    assert at_peak < 0.01
