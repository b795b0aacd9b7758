"""Lesson 2."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from math import lgamma

import numpy as np

from bsslab.arrays import Array
from bsslab.exercises.exercise import between, exercise, numbers
from bsslab.gennorm import ge_density


def _log_height(alpha: float, beta: float) -> float:
    return np.log(beta / (2 * alpha)) - lgamma(1 / beta)


@exercise(
    inputs=lambda rng: (numbers(rng, 6),),
    hints=(
        "It is a ratio of two means, built so that the scale of w cancels.",
        "Above: the mean of w**4. Below: the mean of w**2, and then squared.",
    ),
    mistakes={
        "That is the excess kurtosis. Here we do not subtract the Gaussian's 3.":
            lambda w: kurtosis(w) - 3,
        "Square the denominator, or the scale will not cancel.":
            lambda w: kurtosis(w) * np.mean(w**2),
        "Use means, not sums.": lambda w: kurtosis(w) / len(w),
        "The law is centred on zero, so do not subtract the sample's mean, as np.var does.":
            lambda w: np.mean(w**4) / np.var(w) ** 2,
    },
)  # fmt: skip
def kurtosis(w: Array) -> float:
    return float(len(w) * (np.linalg.norm(w, 4) / np.linalg.norm(w)) ** 4)


@exercise(
    inputs=lambda rng: (numbers(rng, 6), between(rng, 1.5, 3), between(rng, 0.4, 0.9)),
    hints=(
        "The logarithm splits the density into its height at zero and its exponent.",
        "The height is beta / (2 * alpha * gamma(1 / beta)), and is the same for every sample.",
        "From the log of the height, subtract np.mean(np.abs(w / alpha) ** beta).",
    ),
    mistakes={
        "The constant in front is missing. It depends on α and β, so the fit needs it.":
            lambda w, alpha, beta: -np.mean(np.abs(w / alpha) ** beta),
        "Take the mean over the samples, not the sum.":
            lambda w, alpha, beta: len(w) * ge_likelihood(w, alpha, beta),
        "Take the mean over the samples. With a sum, the constant would have to count t times too.":
            lambda w, alpha, beta: _log_height(alpha, beta) - np.sum(np.abs(w / alpha) ** beta),
        "The power β applies to α as well: |w/α|^β.":
            lambda w, alpha, beta: _log_height(alpha, beta) - np.mean(np.abs(w) ** beta) / alpha,
        "A negative number to a fractional power is NaN. Take np.abs first.":
            lambda w, alpha, beta: np.mean(w**beta),
        "The 2 in the constant is missing. The law has two sides.":
            lambda w, alpha, beta: ge_likelihood(w, alpha, beta) + np.log(2),
    },
)  # fmt: skip
def ge_likelihood(w: Array, alpha: float, beta: float) -> float:
    return float(np.log(ge_density(w, alpha, beta)).mean())


@exercise(
    inputs=lambda rng: (numbers(rng, 6), between(rng, 0.4, 0.9)),
    hints=(
        "In α, the mean log-likelihood is −log α − mean|w|^β / α^β. Set its derivative to zero.",
        "That gives α^β = β·mean|w|^β. One step is left to get α.",
    ),
    mistakes={
        "That is α^β. Raise it to the power 1/β.": lambda w, beta: ge_scale(w, beta) ** beta,
        "A factor β is missing. It comes down when you differentiate α^(−β).":
            lambda w, beta: ge_scale(w, beta) / beta ** (1 / beta),
    },
)  # fmt: skip
def ge_scale(w: Array, beta: float) -> float:
    return float((beta / len(w)) ** (1 / beta) * np.linalg.norm(w, beta))


def _mean_log_area(low: Array, high: Array, alpha: float, beta: float) -> float:
    from scipy.stats import gennorm

    return float(np.log(np.diff(gennorm.cdf([low, high], beta, scale=alpha), axis=0)).mean())


@exercise(
    inputs=lambda rng: (np.rint(2 * numbers(rng, 8)), between(rng, 1.5, 3), between(rng, 0.4, 0.9)),
    hints=(
        "A recorded w stands for every true value that rounds to it.",
        "The area under a density between two points is a difference of its cdf.",
        "Subtract the cdf at w - 0.5 from the cdf at w + 0.5. Then take np.log, and the mean.",
    ),
    mistakes={
        "That is the density at w. Use the area over its bin.": ge_likelihood,
        "Rounding goes to the nearest whole number, so the bin is from w − ½ to w + ½.":
            lambda w, alpha, beta: _mean_log_area(w, w + 1, alpha, beta),
        "The cdf was not told α. Pass it as scale=alpha.":
            lambda w, alpha, beta: rounded_likelihood(w, 1, beta),
    },
)  # fmt: skip
def rounded_likelihood(w: Array, alpha: float, beta: float) -> float:
    return _mean_log_area(w - 0.5, w + 0.5, alpha, beta)
