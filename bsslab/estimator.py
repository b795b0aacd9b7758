"""`separate` as a scikit-learn transformer: rows are samples, and columns are channels."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from bsslab.api import last_iterate
from bsslab.arrays import Array
from bsslab.observations import FEWEST_SAMPLES
from bsslab.result import Separation
from bsslab.transforms import Transform

FLOATS = [np.float64, np.float32]


class SparseSeparator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Sparse blind source separation, where FastICA or NMF would stand.

    Parameters
    ----------
    n_components : how many sources; None estimates it.
    method, nonnegative, spectra, max_iter : as in `bsslab.separate`.
    domain : its `transform`.
    sample_shape : the image or volume that the rows given to `fit` are the pixels of.
    options : a dict of the method's options, such as {"kappa": 2}.
    random_state : its `seed`.

    Attributes
    ----------
    mixing_ : features × components.
    components_ : the unmixing matrix, components × features.
    offset_, noise_std_ : per feature.
    n_components_, n_iter_, stop_reason_, params_ : what was found and chosen.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "auto",
        domain: str | Transform = "auto",
        nonnegative: bool | None = None,
        spectra: ArrayLike | None = None,
        sample_shape: tuple[int, ...] | None = None,
        max_iter: int | None = None,
        options: dict[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.domain = domain
        self.nonnegative = nonnegative
        self.spectra = spectra
        self.sample_shape = sample_shape
        self.max_iter = max_iter
        self.options = options
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        samples = validate_data(self, X, dtype=FLOATS, ensure_min_samples=2, ensure_min_features=2)
        result = self._separate(samples.T)
        if not result.converged:
            warnings.warn(" ".join(result.warnings), ConvergenceWarning, stacklevel=2)
        # A fitted model gets saved and shared, so it keeps none of the training samples.
        self._result = replace(result, sources=np.zeros(0), data=np.zeros(0))
        self.mixing_, self.components_ = result.mixing, result.unmixing
        self.offset_, self.noise_std_ = result.offset, result.noise_std
        self.n_components_ = self._n_features_out = result.mixing.shape[1]
        self.n_iter_, self.params_ = len(result.history["change"]), result.params
        self.stop_reason_ = result.stop_reason
        return self

    def transform(self, X: ArrayLike) -> Array:
        """The sources, each row from its own row of X: see `Separation.apply`."""
        check_is_fitted(self)
        return self._result.apply(validate_data(self, X, dtype=FLOATS, reset=False).T).T

    def inverse_transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        sources = check_array(X, dtype=FLOATS)
        if sources.shape[1] != self.n_components_:
            raise ValueError(f"X has {sources.shape[1]} columns, not {self.n_components_} sources.")
        return (sources @ self.mixing_.T + self.offset_).astype(sources.dtype, copy=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _separate(self, rows: Array) -> Separation:
        if (count := rows.shape[1]) < FEWEST_SAMPLES:
            # scikit-learn expects a fit to any table. Repeating it leaves its principal axes.
            axes = last_iterate(
                np.tile(rows, FEWEST_SAMPLES), self.n_components, method="pca",
                transform="identity", channel_axis=-2,
            ).result  # fmt: skip
            advice = (
                f"{count} samples are too few to separate, so these are only the principal axes. "
                f"Give at least {FEWEST_SAMPLES}, and preferably thousands."
            )
            return replace(axes, stop_reason="not identifiable", warnings=[advice])
        shape = self.sample_shape or (count,)
        if np.prod(shape) != count:
            raise ValueError(f"sample_shape={shape} does not hold the {count} rows of X.")
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return last_iterate(
            rows.reshape(len(rows), *shape), self.n_components, method=self.method,
            transform=self.domain, nonnegative=self.nonnegative, spectra=self.spectra,
            channel_axis=-1 - len(shape), seed=int(seed), max_iter=self.max_iter,
            **self.options or {},
        ).result  # fmt: skip
