"""Fit the generalised exponential (GE) law, p(x) = β / (2α·Γ(1/β)) · exp(−|x/α|^β).

It is the model of wavelet coefficients in Mohammad-Djafari and Ichir (2002), and is centred on 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array

SHAPES = (0.05, 50.0)  # the range in which β is sought
FEWEST_SAMPLES = 8


@dataclass(frozen=True)
class GEFit:
    """A fitted law, with the large-sample standard errors of its parameters."""

    alpha: float
    beta: float
    alpha_std: float
    beta_std: float
    method: str
    step: float  # of the grid to which the samples were rounded; 0 if they were not
    zeros: float  # the share of the samples left out as exact zeros
    _sizes: Array = field(repr=False, compare=False)

    def pdf(self, x: ArrayLike) -> Array:
        return ge_density(x, self.alpha, self.beta)

    @cached_property
    def distance(self) -> float:
        """The Kolmogorov distance between |samples| and the law. Chance gives under 1/√count."""
        from scipy.special import gammainc

        values, counts = np.unique(self._sizes, return_counts=True)
        upto = np.cumsum(counts) / counts.sum()
        gaps = [
            gammainc(1 / self.beta, (edge.clip(0) / self.alpha) ** self.beta) - share
            for edge, share in (
                (values + self.step / 2, upto),
                (values - self.step / 2, upto - counts / counts.sum()),
            )
        ]
        return float(np.abs(gaps).max())


def ge_density(x: ArrayLike, alpha: float, beta: float) -> Array:
    exponent = -(np.abs(np.asarray(x) / alpha) ** beta) - lgamma(1 / beta)
    return beta / (2 * alpha) * np.exp(exponent)


def fit_ge(samples: ArrayLike, method: str = "ml") -> GEFit:
    """Fit α and β by maximum likelihood ("ml"), or to the second and fourth "moments".

    Samples that lie on a grid, such as integers or Haar details of an 8-bit image, are taken to
    have been rounded to it. Among other samples, exact zeros are left out.
    """
    if method not in ("ml", "moments"):
        raise ValueError(f"Unknown method {method!r}. Use 'ml' or 'moments'.")
    sizes = _checked_sizes(samples)
    step, unit = _grid_step(sizes), float(sizes.max())
    # Off a grid, repeated zeros come from flat or padded areas, and would pull β towards 0.
    flat = sizes < 1e-10 * unit
    zeros = 0.0 if step or np.count_nonzero(flat) < 2 else float(flat.mean())
    if zeros:
        sizes = _checked_sizes(sizes[~flat])
    if method == "moments":
        logs, covariance = _by_moments(sizes / unit, step / unit)
    elif step:
        sizes = step * np.rint(sizes / step)
        logs, covariance = _by_rounded_likelihood(sizes / unit, step / unit)
    else:
        logs, covariance = _by_likelihood(sizes, unit)
    alpha, beta = np.exp(logs) * (unit, 1)
    alpha_std, beta_std = np.sqrt(np.diag(covariance) / len(sizes)) * (alpha, beta)
    return GEFit(
        float(alpha), float(beta), float(alpha_std), float(beta_std), method, step, zeros, sizes
    )


def _checked_sizes(samples: ArrayLike) -> Array:
    if np.iscomplexobj(samples):
        raise ValueError("The samples are complex. Fit their real and imaginary parts apart.")
    visible = samples.compressed() if isinstance(samples, np.ma.MaskedArray) else samples
    values = np.asarray(visible, float).ravel()
    if len(values) < FEWEST_SAMPLES:
        raise ValueError(f"There are {len(values)} samples. A fit needs at least {FEWEST_SAMPLES}.")
    low, high = values.min(), values.max()
    if not np.isfinite([low, high]).all():
        bad = np.count_nonzero(~np.isfinite(values))
        raise ValueError(f"{bad} samples are NaN or infinite. Pass samples[np.isfinite(samples)].")
    if low == high:
        raise ValueError(
            "The samples are constant, so they have no shape. Check how they were made."
        )
    return np.abs(values)


def _grid_step(sizes: Array) -> float:
    """The spacing of the grid on which all the sizes lie, up to floating-point error, or 0."""
    glance = np.sort(sizes[:: len(sizes) // 4096 | 1])
    error = 1e-6 * float(glance.mean() or sizes.mean())
    if np.count_nonzero(np.diff(glance) <= error) < 0.05 * (len(glance) - 1):
        return 0.0
    gaps = np.diff(np.unique(sizes), prepend=0)
    step = gaps[gaps > 100 * error].min(initial=np.inf)
    if np.isfinite(step):
        indices = np.rint(sizes / step)
        step = sizes @ indices / (indices @ indices)
        if np.abs(sizes - step * indices).max() < 0.02 * step:
            return float(step)
    return 0.0


def _by_likelihood(sizes: Array, unit: float) -> tuple[Array, Array]:
    """For each β the best α is explicit, which leaves one equation in β."""
    from scipy.special import digamma, zeta

    sizes = sizes / unit
    spread = np.log(sizes @ sizes * len(sizes) / sizes.sum() ** 2)
    logs = np.log(sizes if sizes.min() > 0 else sizes[sizes > 0])
    powers = sizes[: len(logs)]  # fresh memory would cost as much as the fit

    @cache
    def profile(beta: float) -> tuple[float, float]:
        """log α, and the likelihood's slope in log β."""
        total = np.exp(np.multiply(logs, beta, out=powers), out=powers).sum()
        log_alpha = np.log(beta * total / len(sizes)) / beta
        return log_alpha, 1 + digamma(1 / beta) / beta + log_alpha - powers @ logs / total

    guess = _root(lambda b: lgamma(3 / b) + lgamma(1 / b) - 2 * lgamma(2 / b) - spread)
    beta = _root(lambda beta: profile(beta)[1], near=guess)
    shifted = digamma(1 + 1 / beta)
    cross = -(1 + shifted)
    shape = ((1 + 1 / beta) * zeta(2, 1 + 1 / beta) + (1 + shifted) ** 2 - 1) / beta
    information = np.array([[beta, cross], [cross, shape]])
    return np.array([profile(beta)[0], np.log(beta)]), np.linalg.inv(information)


def _by_rounded_likelihood(sizes: Array, step: float) -> tuple[Array, Array]:
    """Each sample stands for its whole bin. A density would be fooled by the exact zeros."""
    from scipy.optimize import approx_fprime, minimize
    from scipy.special import gammaincc

    values, counts = np.unique(sizes, return_counts=True)
    if len(values) < 3:
        raise ValueError("The samples take too few values to show a shape. Round them less.")
    edges, shares = (values + np.array([[-step], [step]]) / 2).clip(0), counts / len(sizes)

    def log_masses(logs: Array) -> Array:
        beta = np.exp(logs[1])
        beyond = gammaincc(1 / beta, (edges / np.exp(logs[0])) ** beta)
        return np.log(np.maximum(beyond[0] - beyond[1], 1e-300))

    def with_alpha(point: Array) -> Array:
        """Search over the mean size and β: α and β together make a narrow, curved valley."""
        return np.array([point[0] - _log_moment(1, np.exp(point[1])), point[1]])

    simplex = np.array([[0, 0], [-0.3, 0], [0, -0.5]]) + np.log([sizes.mean(), 1])
    found = minimize(
        lambda point: -shares @ log_masses(with_alpha(point)),
        simplex[0],
        method="Nelder-Mead",
        bounds=[(-40, 1), tuple(np.log(SHAPES))],
        options={"xatol": 1e-5, "fatol": 1e-10, "initial_simplex": simplex},
    )
    logs = with_alpha(found.x)
    scores = approx_fprime(logs, log_masses, 1e-6)
    return logs, np.linalg.pinv((scores.T * shares) @ scores)


def _by_moments(sizes: Array, step: float) -> tuple[Array, Array]:
    """Sheppard's corrections take out what rounding adds to the moments."""
    from scipy.optimize import approx_fprime

    squares = sizes * sizes
    second = squares.mean() - step**2 / 12
    fourth = squares @ squares / len(sizes) - step**2 / 2 * second - step**4 / 80
    if min(second, fourth) <= 0:
        raise ValueError("Nearly all the samples were rounded to zero. Use method='ml'.")
    beta = _root(lambda b: _log_moment(4, b) - 2 * _log_moment(2, b) - np.log(fourth / second**2))
    logs = np.array([(np.log(second) - _log_moment(2, beta)) / 2, np.log(beta)])
    orders = np.array([2, 4])
    slopes = approx_fprime(logs, lambda p: orders * p[0] + _log_moment(orders, np.exp(p[1])), 1e-6)
    own = _log_moment(orders, beta)
    scatter = np.expm1(_log_moment(orders + orders[:, None], beta) - own - own[:, None])
    return logs, np.linalg.solve(slopes, np.linalg.solve(slopes, scatter).T)


def _log_moment(order: Array | int, beta: float) -> Array:
    """log E|x/α|^order."""
    from scipy.special import gammaln

    return gammaln((order + 1) / beta) - gammaln(1 / beta)


def _root(falling: Callable[[float], float | Array], near: float = 1.0) -> float:
    """Where a falling function of β crosses zero, or the end of SHAPES if it never does."""
    from scipy.optimize import brentq

    value = cache(lambda beta: float(falling(beta)))
    inner, factor = near, 1.03 if value(near) > 0 else 1 / 1.03
    while (outer := min(max(inner * factor, SHAPES[0]), SHAPES[1])) != inner:
        if value(inner) * value(outer) <= 0:
            return float(brentq(value, inner, outer, xtol=1e-5))
        inner, factor = outer, factor**3
    return inner
