"""Awkward inputs, and the right behaviour for each."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bsslab import METHODS, SeparationWarning, datasets, iterate, separate
from bsslab.metrics import mixing_criterion, sdr

TRUTH = datasets.mix(datasets.ge_sources((2, 2000), 1), datasets.random_mixing(4, 2), snr=40)
X = TRUTH.X
CLEAN = separate(X)


@pytest.fixture(params=[separate, iterate])
def entry(request):
    return request.param


def with_gaps():
    gaps = X.copy()
    gaps[0, :3], gaps[2, 100:102] = np.nan, np.inf
    return gaps


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (np.zeros((4, 500)), {}, "no signal"),
        (X + 1j * X[::-1], {}, r"bsslab\.sar"),
        (with_gaps(), {}, "3 NaN and 2 infinite.*mask="),
        (with_gaps(), {"mask": np.isfinite(with_gaps())}, "True means 'leave out'"),
        (X.T, {}, "channel_axis=1"),
        (X.T.reshape(40, 50, 4), {}, "channel_axis=-1"),
        (X, {"channel_axis": 2}, "not an axis"),
        (X[0], {}, "channels × samples"),
        (X[:1], {}, "Only one channel"),
        ([[1, 2], [3]], {}, "array of numbers"),
        (X[:, :10], {}, "at least 16"),
        (X, {"mask": np.zeros(7)}, r"shape \(2000,\)"),
        (X, {"n_sources": 5}, "rank 4"),
        (X, {"n_sources": 1.5}, "whole number"),
        (X, {"max_iter": 0}, "whole number"),
        (X, {"method": "jade"}, "gmca"),
        (X, {"transform": "fourier"}, "starlet"),
        (X, {"transform": "bior2.2"}, "not orthonormal"),
        (X, {"lam": 1}, "belongs to: palm"),
        (X, {"method": "palm", "lam": -1}, "at least 0"),
        (X, {"method": "palm", "lam": [1, 2, 3]}, "Give one value, or 2"),
        (X, {"method": "gmca", "kappa": np.nan}, "kappa must be"),
        (X, {"method": "gmca", "start": np.ones((4, 2))}, "not independent"),
    ],
)
def test_bad_input_names_the_cause(entry, data, settings, message):
    with pytest.raises(ValueError, match=message):
        next(iter(entry(data, **settings)))


def test_too_many_sources_names_the_rank(entry):
    full = np.random.default_rng(0).laplace(size=(4, 900))
    with pytest.raises(ValueError, match="rank 3"):
        entry(full - full.mean(0), 4)


@pytest.mark.parametrize("masked", [np.ma.masked_invalid, None])
def test_masked_values_are_left_out(masked):
    gaps = with_gaps()
    result = separate(masked(gaps)) if masked else separate(gaps, mask=~np.isfinite(gaps))
    assert mixing_criterion(result.mixing, CLEAN.mixing) > 25
    assert np.array_equal(np.isnan(result.sources[0]), ~np.isfinite(gaps).all(axis=0))


@pytest.mark.parametrize("method", ["auto", "gmca"])
def test_what_lies_under_a_mask_does_not_matter(method):
    truth = datasets.example("photos")
    mask = np.random.default_rng(0).random((128, 128)) < 0.03
    mask[30:70, 20:90] = True
    result = separate(np.where(mask, -9999, truth.X), 3, mask=mask, method=method)
    other = separate(np.where(mask, np.nan, truth.X), 3, mask=mask, method=method)
    np.testing.assert_array_equal(result.sources, other.sources)
    whole = mixing_criterion(separate(truth.X, 3, method=method).mixing, truth.mixing)
    assert mixing_criterion(result.mixing, truth.mixing) > whole - 3


def test_zero_padding_spoils_neither_the_noise_nor_the_mad():
    truth = datasets.example("spikes")
    padded = np.pad(truth.X, ((0, 0), (0, 5000)))
    for method in ("auto", "gmca"):
        result = separate(padded, method=method)
        assert mixing_criterion(result.mixing, truth.mixing) > 25
        np.testing.assert_allclose(result.noise_std, truth.noise_std, rtol=0.1)


@pytest.mark.parametrize("shape", [(12, 12), (8, 8)])
def test_a_cube_with_more_bands_than_pixels_per_side(shape):
    sources = datasets.ge_sources((2, *shape), 0.3)
    truth = datasets.mix(sources, datasets.random_mixing(100, 2), snr=40)
    *_, last = iterate(truth.X)
    assert last.sources.shape == (2, *shape)
    assert mixing_criterion(last.mixing, truth.mixing) > 12


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("channels", [2, 4])
def test_gaussian_sources_are_never_a_success(method, channels):
    sources = datasets.ge_sources((2, 2000), 2)
    gaussian = datasets.mix(sources, datasets.random_mixing(channels, 2), snr=40)
    with pytest.warns(SeparationWarning):
        result = separate(gaussian.X, method=method, max_iter=200)
    assert not result.converged
    assert "not identifiable" in " ".join(result.warnings)


def test_one_gaussian_source_is_allowed():
    sources = np.vstack([datasets.ge_sources((2, 5000), 0.7), datasets.ge_sources((1, 5000), 2, 1)])
    truth = datasets.mix(sources, datasets.random_mixing(5, 3), snr=40)
    assert mixing_criterion(separate(truth.X).mixing, truth.mixing) > 15


@pytest.mark.parametrize("method", ["auto", "gmca", "fastica"])
@pytest.mark.parametrize(
    "changed",
    [X + np.array([[5], [-300], [0], [1e4]]), X * 1e-12, X * 1e200, (X * 3000).astype(np.int16)],
    ids=["offset", "tiny", "huge", "integers"],
)
def test_same_mixing(method, changed):
    expected = separate(X, method=method).mixing
    np.testing.assert_allclose(separate(changed, method=method).mixing, expected, atol=2e-3)


def test_a_constant_channel_is_named_and_changes_nothing():
    result = separate(np.insert(X, 2, 7.0, axis=0))
    np.testing.assert_allclose(result.sources, CLEAN.sources, atol=1e-6)
    assert result.warnings == ["Channel 2 is constant and was left out."]
    assert result.offset[2] == 7
    assert not result.mixing[2].any()


@pytest.mark.parametrize("transform", ["auto", "identity", "wavelet", "starlet", "lapped", "db3"])
@pytest.mark.parametrize("shape", [(33, 47), (1001,), (5, 18, 21)])
def test_sources_have_the_sample_shape(shape, transform):
    truth = datasets.mix(
        datasets.spike_sources((2, *shape), 0.01), datasets.random_mixing(3, 2), 40
    )
    *_, last = iterate(truth.X, 2, transform=transform)
    assert last.result.sources.shape == (2, *shape)
    rebuilt = np.tensordot(last.result.mixing, last.result.sources, 1)
    np.testing.assert_allclose(rebuilt, truth.X, atol=6 * truth.noise_std)


def test_channel_axis():
    last = separate(X.T.reshape(40, 50, 4), channel_axis=-1)
    np.testing.assert_array_equal(last.sources, separate(X.reshape(4, 40, 50)).sources)


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_repeats_and_nothing_else_is_touched(method):
    data, before = X.copy(), np.random.get_state()  # noqa: NPY002
    first, second = (separate(data, 2, method=method, seed=3) for _ in range(2))
    np.testing.assert_array_equal(first.sources, second.sources)
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    np.testing.assert_array_equal(data, X)
    assert (first.mixing.max(axis=0) == np.abs(first.mixing).max(axis=0)).all()
    assert first.sources[0].var() >= first.sources[1].var()


def test_a_result_does_not_follow_later_changes_to_the_input():
    data = X.copy()
    result = separate(data)
    data[:] = 0
    np.testing.assert_array_equal(result.residual, CLEAN.residual)


def test_running_out_of_iterations_gives_advice():
    with pytest.warns(SeparationWarning, match="Raise max_iter"):
        result = separate(X, method="palm", max_iter=2)
    assert (result.converged, result.stop_reason) == (False, "max_iter")


@pytest.mark.parametrize(
    ("method", "option"),
    [("palm", "lam"), ("pals", "lam"), ("bcd", "lam"), ("gmca", "kappa"), ("two_step", "kappa")],
)
def test_extreme_thresholds(method, option):
    with pytest.warns(SeparationWarning, match="threshold of 0"):
        result = separate(X, 2, method=method, **{option: 0})
    assert np.isfinite(result.sources).all()
    with pytest.warns(SeparationWarning, match="removed all of source"):
        result = separate(X, 2, method=method, **{option: 1e4})
    assert np.isfinite(result.sources).all()
    assert np.isfinite(result.mixing).all()


NAMES = ["left", "right", "<b>$up$", "down_$"]
TABLE = pd.DataFrame(X.T, columns=NAMES)


def test_a_tables_columns_are_named_channels():
    result = separate(TABLE)
    np.testing.assert_array_equal(result.sources, CLEAN.sources)
    assert result.channel_names == NAMES
    assert "left, right" in repr(result)
    assert "&lt;b&gt;$up$" in result._repr_html_()
    assert [text.get_text() for text in result.plot().axes[1].get_xticklabels()] == NAMES


def test_a_wide_tables_rows_are_channels():
    assert separate(TABLE.T).channel_names == NAMES
    assert separate(pd.DataFrame(X)).channel_names is None


@pytest.mark.parametrize(
    "axis",
    [{"Time (s)": np.arange(2000) / 250}, {"when": pd.date_range("2020", periods=2000)}],
    ids=["named", "dates"],
)
def test_a_time_column_is_not_a_channel(axis):
    result = separate(TABLE.assign(**axis, dead=0))
    np.testing.assert_allclose(result.sources, CLEAN.sources, atol=1e-6)
    assert result.warnings == [
        f"Column {next(iter(axis))!r} is an axis and was left out.",
        "Channel 4 (dead) is constant and was left out.",
    ]


def test_a_table_with_words_or_gaps():
    with pytest.raises(ValueError, match=r"\['who'\] do not hold numbers"):
        separate(TABLE.assign(who="me"))
    gaps = TABLE.astype("Float64").assign(time=range(2000))
    gaps.iloc[5, 1] = pd.NA
    with pytest.raises(ValueError, match="1 NaN"):
        separate(gaps)
    assert np.flatnonzero(np.isnan(separate(gaps, mask=gaps.isna()).sources[0])) == [5]


def test_anything_with_values_and_channel_names():
    values = np.ma.masked_invalid(with_gaps())
    result = separate(SimpleNamespace(values=values, channel_names=NAMES))
    assert result.channel_names == NAMES
    np.testing.assert_array_equal(result.sources, separate(list(values)).sources)
    with pytest.raises(ValueError, match="3 channel names"):
        separate(SimpleNamespace(values=X, channel_names=NAMES[:3]))


def test_a_result_applies_to_new_data():
    shifted = X + np.array([[5], [-3], [0], [9]])
    result = separate(shifted[:, :1500])
    np.testing.assert_allclose(result.apply(shifted[:, :1500]), result.sources, atol=0.05)
    whole = result.apply(shifted)
    np.testing.assert_allclose(result.apply(shifted[:, -1:]), whole[:, -1:])
    cube = result.apply(shifted.T.reshape(40, 50, 4), channel_axis=-1)
    np.testing.assert_allclose(cube.reshape(2, -1), whole)
    assert sdr(CLEAN.apply(X), TRUTH.sources).min() > 25


def test_applying_matches_names_and_checks_the_data():
    result = separate(TABLE)
    shuffled = TABLE[NAMES[::-1]].assign(extra=np.nan, who="me")
    np.testing.assert_allclose(result.apply(shuffled[:3]), result.apply(X[:, :3]))
    with pytest.raises(ValueError, match=r"\['left'\] are missing"):
        result.apply(TABLE.rename(columns={"left": "port"}))
    with pytest.raises(ValueError, match="3 channels, but the result has 4"):
        result.apply(X[:3])
    with pytest.raises(ValueError, match="3 NaN and 2 infinite"):
        result.apply(with_gaps())
    assert np.isnan(result.apply(np.ma.masked_invalid(with_gaps()))[0]).sum() == 5


def test_a_nonnegative_result_applies_nonnegatively():
    truth = datasets.tumours(imbalance=3)
    sources = separate(truth.X[:, ::2], 3, nonnegative=True).apply(truth.X[:, 1::2])
    assert sources.min() == 0
    assert sdr(sources, truth.sources[:, 1::2]).min() > 15
