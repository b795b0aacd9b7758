import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.fft import idct

from bsslab import datasets
from bsslab.domain import choose_domain
from bsslab.transforms import TRANSFORMS, Lapped, Starlet, Wavelet

RNG = np.random.default_rng
shapes = st.tuples(st.lists(st.integers(1, 20), max_size=2), st.integers(16, 70))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(shapes.map(lambda drawn: (*drawn[0], drawn[1])), st.sampled_from(list(TRANSFORMS)))
def test_any_shape_is_reconstructed(shape, name):
    transform, rows = TRANSFORMS[name](shape), RNG(0).normal(size=(2, np.prod(shape)))
    details, coarse = transform.forward(rows)
    np.testing.assert_allclose(transform.inverse(details, coarse), rows, atol=1e-9)
    assert details.shape[1] == transform.bands[-1].columns.stop
    np.testing.assert_allclose(transform.spread(np.ones(rows.shape[1])), np.ones(details.shape[1]))


@pytest.mark.parametrize("transform", [Wavelet((256,)), Wavelet((16, 16)), Lapped((256,), 32)])
def test_orthonormal(transform):
    basis = np.hstack(transform.forward(np.eye(256)))
    np.testing.assert_allclose(basis @ basis.T, np.eye(256), atol=1e-9)


@pytest.mark.parametrize("shape", [(65536,), (256, 256), (40, 40, 40)])
def test_white_noise_has_unit_variance_in_every_starlet_band(shape):
    starlet = Starlet(shape, levels=2)
    details, _ = starlet.forward(RNG(0).normal(size=(1, np.prod(shape))))
    np.testing.assert_allclose([details[:, b.columns].std() for b in starlet.bands], 1, rtol=0.1)


def test_lapped_windows_keep_a_tone_in_a_few_bins():
    tone = np.cos(0.3217 * np.arange(4096))[None]
    energy = np.sort(Lapped((4096,), 256).forward(tone)[0].reshape(-1, 256)[1:-1] ** 2)
    assert energy[:, :-6].sum() < 1e-3 * energy.sum()


SPIKES = datasets.spike_sources((2, 4096), 0.05)


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        (datasets.photos(), "wavelet"),
        (datasets.voices(), "lapped"),
        (SPIKES, "identity"),
        (SPIKES.reshape(2, 64, 64), "identity"),
        (datasets.ge_sources((2, 4096), 1), "identity"),
        (RNG(0).uniform(size=(2, 4096)), "identity"),
        (Wavelet((4096,)).inverse(SPIKES[:, :-16]), "wavelet"),
        (idct(SPIKES * (RNG(0).random((2, 4096)) < 0.2), norm="ortho"), "lapped"),
    ],
)
def test_auto_finds_the_sparse_domain(sources, expected):
    rows = sources.reshape(len(sources), -1)
    domain = choose_domain(rows - rows.mean(1, keepdims=True), sources.shape[1:], "auto")
    assert domain.transform.name == expected


def test_a_nearly_orthonormal_wavelet_is_refused():
    with pytest.raises(ValueError, match="not orthonormal"):
        Wavelet((64,), "dmey")
