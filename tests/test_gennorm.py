import numpy as np
import pytest
import pywt
from scipy.stats import gennorm

from bsslab import datasets, fit_ge


def draw(beta, count=4000, alpha=3.0, seed=0):
    return gennorm.rvs(beta, scale=alpha, size=count, random_state=np.random.default_rng(seed))


@pytest.mark.parametrize("beta", [0.3, 0.7, 1, 2, 5])
def test_the_likelihood_fit_agrees_with_scipy(beta):
    samples = draw(beta)
    fit, (shape, _, scale) = fit_ge(samples), gennorm.fit(samples, floc=0)
    assert fit.beta == pytest.approx(shape, abs=1e-3)
    assert fit.alpha == pytest.approx(scale, rel=2e-3)
    np.testing.assert_allclose(fit.pdf([0, -2]), gennorm.pdf([0, -2], fit.beta, 0, fit.alpha))


@pytest.mark.parametrize(
    ("method", "beta", "rounded"),
    [
        ("ml", 0.6, False),
        ("ml", 2, False),
        ("ml", 0.8, True),
        ("moments", 1.6, False),
        ("moments", 1.6, True),
    ],
)
def test_unbiased_with_honest_standard_errors(method, beta, rounded):
    samples = (draw(beta, alpha=2, seed=seed) for seed in range(120))
    fits = [fit_ge(np.rint(x) if rounded else x, method) for x in samples]
    errors = np.array([[(f.alpha - 2) / f.alpha_std, (f.beta - beta) / f.beta_std] for f in fits])
    np.testing.assert_allclose(errors.mean(axis=0), 0, atol=0.35)
    np.testing.assert_allclose(errors.std(axis=0), 1, atol=0.2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_rounding_is_modelled(dtype):
    samples = np.rint(draw(0.5, 20000, alpha=0.4))
    assert np.mean(samples == 0) > 0.25
    fit = fit_ge((samples * (3 if dtype is np.int16 else 0.37)).astype(dtype))
    assert fit.beta == pytest.approx(0.5, abs=0.02)
    assert fit.distance < 1 / np.sqrt(len(samples))


def test_padding_is_left_out_and_reported():
    padded = fit_ge(np.append(draw(1), np.zeros(1000)))
    assert (padded.beta, padded.zeros) == (fit_ge(draw(1)).beta, 0.2)


def test_haar_details_of_an_8_bit_photo():
    photo = np.rint(255 * datasets.photos("camera", size=256)[0])
    fit = fit_ge(pywt.dwt2(photo, "haar")[1][0])
    assert fit.step == pytest.approx(0.5)
    assert 0.15 < fit.beta < 0.7


@pytest.mark.parametrize("method", ["ml", "moments"])
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_do_not_matter(method, unit):
    plain, scaled = fit_ge(draw(0.8), method), fit_ge(unit * draw(0.8), method)
    np.testing.assert_allclose([scaled.alpha / unit, scaled.beta], [plain.alpha, plain.beta], 1e-5)


def test_the_distance_tells_another_law():
    assert fit_ge(draw(1)).distance < 1 / np.sqrt(4000) < fit_ge(draw(2) + 3).distance


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "0 samples"),
        (np.ones(50), "constant"),
        (np.append(draw(1), [np.nan, np.inf]), "2 samples are NaN or infinite"),
        (draw(1) * 1j, "complex"),
        (np.sign(draw(1)), "too few values"),
    ],
)
def test_bad_samples(samples, message):
    with pytest.raises(ValueError, match=message):
        fit_ge(samples)
