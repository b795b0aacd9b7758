"""What must not change the defaults' answer."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import bsslab
from bsslab import datasets
from bsslab.metrics import mixing_criterion

quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
SAME = 30  # dB of C_A between two answers; each is about 22 dB from the truth


@st.composite
def mixtures(draw):
    seed, images = draw(st.integers(0, 999)), draw(st.booleans())
    sources = datasets.photos(size=64) if images else datasets.ge_sources((2, 3000), 0.5, seed)
    mixing = datasets.random_mixing(draw(st.integers(2, 7)), 2, 2, seed)
    return datasets.mix(sources, mixing, 40, seed).X


def mixing(X, **settings):
    return bsslab.separate(X, 2, nonnegative=False, **settings).mixing


@quick
@given(mixtures(), st.integers(-30, 30), st.floats(-100, 100))
def test_units_and_offsets(X, exponent, offset):
    assert mixing_criterion(mixing((X + offset) * 10.0**exponent), mixing(X)) > SAME


@quick
@given(mixtures(), st.randoms(use_true_random=False))
def test_channel_order(X, random):
    order = random.sample(range(len(X)), len(X))
    assert mixing_criterion(mixing(X[order]), mixing(X)[order]) > SAME


@quick
@given(mixtures(), st.sampled_from(["float32", "int32", ">f8", ">i2", "longdouble"]))
def test_dtype(X, dtype):
    whole = np.rint(X * 3e4 / np.abs(X).max())
    np.testing.assert_allclose(mixing(whole.astype(dtype)), mixing(whole), atol=1e-6)


@quick
@given(mixtures())
def test_memory_layout(X):
    strided = np.repeat(X[::-1], 2, axis=-1)[::-1, ..., ::2]
    strided.flags.writeable = False
    last = np.ascontiguousarray(np.moveaxis(X, 0, -1))
    for other in (mixing(np.asfortranarray(X)), mixing(strided), mixing(last, channel_axis=-1)):
        np.testing.assert_array_equal(other, mixing(X))
