"""The scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bsslab import datasets, separate
from bsslab.estimator import SparseSeparator
from bsslab.metrics import sdr

TRUTH = datasets.example("ge")
X = TRUTH.X.T


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("settings", [{}, {"method": "gmca", "max_iter": 20}])
def test_scikit_learns_own_checks(settings):
    check_estimator(SparseSeparator(**settings))


def test_it_unmixes_rows_that_it_has_not_seen():
    model = SparseSeparator().fit(X[:3000])
    assert (model.n_components_, model.stop_reason_) == (3, "converged")
    found = model.transform(X[3000:])
    assert sdr(found.T, TRUTH.sources[:, 3000:]).min() > 22
    np.testing.assert_allclose(found, (X[3000:] - model.offset_) @ model.components_.T, atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(found), X[3000:], atol=5 * TRUTH.noise_std)


def test_in_a_pipeline_under_a_grid_search():
    table = pd.DataFrame(X, columns=list("abcdef"))
    pipeline = make_pipeline(StandardScaler(), SparseSeparator(), LogisticRegression())
    grid = {"sparseseparator__n_components": [2, 3]}
    search = GridSearchCV(pipeline.set_output(transform="pandas"), grid, cv=2, error_score="raise")
    search.fit(table, TRUTH.sources[2] > 0)
    assert search.best_params_ == {"sparseseparator__n_components": 3}
    assert search.best_score_ > 0.9
    columns = search.best_estimator_[:-1].transform(table).columns
    assert list(columns) == ["sparseseparator0", "sparseseparator1", "sparseseparator2"]


def test_pixels_are_fitted_as_an_image():
    photos = datasets.example("photos").X
    model = SparseSeparator(sample_shape=(128, 128)).fit(photos.reshape(6, -1).T)
    np.testing.assert_array_equal(model.mixing_, separate(photos).mixing)
    with pytest.raises(ValueError, match="sample_shape"):
        SparseSeparator(sample_shape=(3, 3)).fit(X)


def test_too_few_samples_are_never_a_success():
    with pytest.warns(ConvergenceWarning, match="only the principal axes"):
        assert SparseSeparator(2).fit(X[:10]).stop_reason_ == "not identifiable"


def test_a_fitted_model_holds_no_training_data():
    assert len(pickle.dumps(SparseSeparator().fit(X))) < X.nbytes / 20
