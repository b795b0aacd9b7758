"""The parts of bsslab.sar against their definitions, and the methods of the seminar."""

from collections import deque

import numpy as np
import pytest
from scipy.signal import get_window

from bsslab import sar
from bsslab.sar import PSF, bp, cbp, extract_targets, match, simulate
from bsslab.sar.fit import evaluate
from bsslab.sar.grid import Grid
from bsslab.sar.patch import Patch, Points, Response
from bsslab.widgets.cbp_lab import CBPLab

SKEWED = PSF(0.8, cosines=(0.5, -0.1), tilt=0.2)
rng = np.random.default_rng(0)


def noise(shape):
    return rng.normal(size=(*shape, 2)) @ [1, 1j]


def patch_of(image, psf=SKEWED, white=1.0, holes=0.0, **settings):
    valid = rng.random(image.shape) >= holes
    return Patch(image * valid, valid, (Response(psf, white),) * 2, **settings)


def test_the_psf_is_the_transform_of_its_window():
    t, u = np.linspace(-9, 9, 73), np.linspace(-0.5, 0.5, 4000, endpoint=False)
    window = get_window(("taylor", 4, 35), len(u))
    expected = np.exp(2j * np.pi * np.outer(t, 0.2 + 0.7 * u)) @ window / window.sum()
    np.testing.assert_allclose(PSF(0.7, 0.2, ("taylor", 4, 35))(t), expected, atol=2e-3)
    np.testing.assert_allclose(PSF()(t), np.sinc(t), atol=1e-12)
    slope = (SKEWED(t + 1e-5) - SKEWED(t - 1e-5)) / 2e-5
    np.testing.assert_allclose(SKEWED.baseband(t)[1], slope, atol=1e-6)


def test_simulated_clutter_is_circular_and_has_the_psfs_correlation():
    image = simulate((200, 200), 0, psf=SKEWED, clutter=3).image
    assert np.std(image) == pytest.approx(3, rel=0.02)
    assert abs(np.mean(image**2)) < 0.3
    lag = np.mean(image[1:] * image[:-1].conj()) / 9
    assert lag == pytest.approx(SKEWED.correlation(np.array(1.0)), abs=0.02)


def test_the_level_follows_a_step_and_ignores_a_target():
    truth = np.where(np.arange(128) < 64, 1.0, 4.0)
    ratios = sar.clutter_level(simulate((128, 128), [[30, 20]], clutter=truth).image) / truth
    assert np.median(ratios) == pytest.approx(1, abs=0.04)
    assert ratios[30, 20] < 1.3
    assert ratios[:, 64:70].mean() > 0.95
    assert sar.threshold_factor(0.05, 64**2) == pytest.approx(3.74, abs=0.01)


@pytest.mark.parametrize("rho", [1, 2, 3])
@pytest.mark.parametrize("slope", [None, 0, 1])
def test_convolutions_equal_the_dictionary_and_have_its_adjoint(rho, slope):
    grid = Grid(patch := patch_of(noise((9, 12)), holes=0.1), rho)
    rows, columns = (
        axis.atoms(along.places)[d == slope]
        for d, (axis, along) in enumerate(zip(patch.axes, grid.axes, strict=True))
    )
    alpha, image = noise(grid.shape), noise((9, 12))
    np.testing.assert_allclose(
        grid.forward(alpha, slope), patch.masked(rows @ alpha @ columns.T), atol=1e-6
    )
    assert np.vdot(image, grid.forward(alpha, slope)) == pytest.approx(
        np.vdot(grid.adjoint(image, slope), alpha)
    )
    weights = [slope == which for which in (None, 0, 1)]
    assert (np.linalg.norm(rows, 2) * np.linalg.norm(columns, 2)) ** 2 <= grid.lipschitz(weights)


def test_cbp_gradients_match_finite_differences():
    grid = Grid(patch_of(noise((8, 7))), 2)
    alpha, shifts = noise(grid.shape), rng.uniform(-0.25, 0.25, (2, *grid.shape))
    turn, slide = 1e-6 * noise(grid.shape), 1e-6 * rng.normal(size=shifts.shape)
    residual = cbp.residual_of(grid, alpha, shifts)

    def fall(turn, slide):
        costs = (
            np.linalg.norm(cbp.residual_of(grid, alpha + s * turn, shifts + s * slide)) ** 2 / 2
            for s in (-1, 1)
        )
        return np.subtract(*costs) / 2

    assert fall(turn, 0) == pytest.approx(
        np.vdot(cbp.alpha_descent(grid, shifts, residual), turn).real, rel=1e-5
    )
    assert fall(0, slide) == pytest.approx(
        np.vdot(cbp.shift_descent(grid, alpha, residual), slide), rel=1e-5
    )


@pytest.mark.parametrize(("white", "holes"), [(1, 0), (0.1, 0), (1, 0.2)])
def test_the_joint_fit_has_the_gradient_and_information_of_its_model(white, holes):
    patch = patch_of(noise((12, 10)), white=white, holes=holes)
    start = np.array([1, -2, 0.5, 1, 4.3, 5.1, 6.2, 3.7])

    def fit_at(values):
        real, imaginary, *places = values.reshape(4, 2)
        return evaluate(patch, Points(np.transpose(places), real + 1j * imaginary))

    slopes = [
        (fit_at(start - e).residual - fit_at(start + e).residual) / 2e-6 for e in 1e-6 * np.eye(8)
    ]
    fit = fit_at(start)
    products = [
        [np.vdot(a, patch.weighted(b)).real for b in (*slopes, fit.residual)] for a in slopes
    ]
    np.testing.assert_allclose(np.c_[fit.hessian, fit.gradient], products, atol=1e-5)


@pytest.mark.parametrize("accelerate", [False, True])
def test_basis_pursuit_meets_the_conditions_for_a_minimum(accelerate):
    grid = Grid(patch_of(simulate((16, 16), 2).image, PSF()), 2)
    alpha, _, thresholds, converged = deque(bp.iterate(grid, 4.0, accelerate), 1)[0]
    pull, active = grid.adjoint(grid.patch.data - grid.forward(alpha)) / thresholds, alpha != 0
    assert converged
    assert active.sum() > 2
    assert np.abs(pull).max() < 1.03
    np.testing.assert_allclose(pull[active], np.sign(alpha[active]), atol=0.03)


@pytest.mark.parametrize("method", sar.METHODS)
@pytest.mark.parametrize("shape", [(20, 24), (300,)])
def test_every_method_finds_lone_targets(method, shape):
    scene = simulate(shape, 3, spacing=5, seed=1)
    for known in (None, 1.0):
        found = extract_targets(scene.image, method, noise_std=known)
        pairs = match(found.positions, scene.positions)
        assert pairs.errors.max() < 0.1
        assert pairs.false_alarms == 0
        assert not found.warnings
        np.testing.assert_allclose(found.amplitudes[pairs.found], scene.amplitudes, rtol=0.2)


def test_cbp_undoes_the_shrinkage_of_its_shifts():
    signal = 10 * np.sinc(np.arange(64) - 30.1) * 1j
    found = extract_targets(signal, "cbp", psf=PSF(), rho=1, noise_std=1, kappa=4)
    assert found.positions[0, 0] == pytest.approx(30.1, abs=0.01)  # uncorrected: 30.17


def test_stopping_early_is_reported():
    assert "max_iter" in extract_targets(simulate(64, 2).image, "cbp", max_iter=2).warnings[0]


def test_dragging_the_target_moves_the_slider_and_the_estimates():
    lab = CBPLab().wait()
    lab._dragged(None, {"point": {"x": 30.504, "y": 3}})
    assert lab.position == 30.5
    assert lab.wait().arrays()["joint_positions"] == pytest.approx([30.5], abs=0.05)
    lab.close()
