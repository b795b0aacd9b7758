"""Separation by blocks: as accurate as at once, in little memory, on any kind of array."""

import tracemalloc
from dataclasses import replace
from functools import partial

import dask.array as da
import h5py
import numpy as np
import pytest

import bsslab
from bsslab import SeparationWarning, datasets, iterate, mapped, separate
from bsslab.large import blocks
from bsslab.metrics import align, mixing_criterion, sdr
from bsslab.nonnegative.solve import solve_nonnegative
from bsslab.transforms import Wavelet

TRUTH = datasets.mix(datasets.ge_sources((3, 301, 403), 0.7), datasets.random_mixing(6, 3), snr=30)
X = TRUTH.X.astype(np.float32)
by_blocks = partial(separate, blockwise=True)


@pytest.fixture(autouse=True)
def _small_memory(monkeypatch):
    """So that small data is cut into many blocks and regions, and sampled sparsely."""
    monkeypatch.setattr(blocks, "LARGEST_BLOCK", 2**14)
    monkeypatch.setattr(blocks, "REGION_MEMORY", 2**20)
    monkeypatch.setattr(blocks, "LARGEST_SAMPLE", 2**14)
    monkeypatch.setattr(mapped, "LARGEST_IN_MEMORY", 2**16)


def assert_as_good(truth, data=None, within=1.0, **settings):
    data = truth.X if data is None else data
    whole, result = (separate(data, blockwise=b, **settings) for b in (False, True))
    for key in ("method", "transform", "n_sources"):
        assert result.params[key] == whole.params[key]
    scores = [mixing_criterion(r.mixing, truth.mixing) for r in (whole, result)]
    assert scores[1] > scores[0] - within
    known = np.isfinite(whole.sources[0])
    np.testing.assert_array_equal(np.isfinite(result.sources[0]), known)
    scores = [sdr(r.sources[:, known], truth.sources[:, known]).mean() for r in (whole, result)]
    assert scores[1] > scores[0] - within
    return whole, result


def test_a_sample_of_an_eighth_loses_nothing():
    whole, result = assert_as_good(TRUTH, X + np.arange(6, dtype=np.float32)[:, None, None])
    assert "refined on all 121303" in result.params["why"]["blockwise"]
    matched = align(result.mixing, whole.mixing).columns(result.mixing)  # the variances are tied
    np.testing.assert_allclose(matched, whole.mixing, atol=2e-3)
    np.testing.assert_allclose(result.offset, whole.offset, atol=1e-3)
    np.testing.assert_allclose(result.noise_std, whole.noise_std, rtol=1e-4)
    assert result.sources.dtype == np.float32
    assert (np.diff(result.sources.var(axis=(1, 2))) <= 0).all()


def test_photos(monkeypatch):
    monkeypatch.setattr(blocks, "LARGEST_BLOCK", 2**15)
    photos = datasets.photos("astronaut", "camera", "text", size=256)
    assert_as_good(datasets.mix(np.tile(photos, (2, 2)), datasets.random_mixing(6, 3), snr=20))


def test_speech_with_no_spare_channel():
    assert_as_good(datasets.mix(datasets.voices(), datasets.random_mixing(3, 3), snr=30))


def test_flat_sources_are_averaged_over_several_samples():
    sources = np.random.default_rng(0).uniform(-1, 1, (3, 2**17))
    assert_as_good(datasets.mix(sources, datasets.random_mixing(5, 3), snr=30))


def test_abundances():
    small = datasets.tumours(imbalance=5)
    truth = datasets.mix(np.tile(small.sources, (3, 3)), small.mixing, 25, noise="poisson")
    _, result = assert_as_good(truth, truth.X.astype(np.uint16), n_sources=3, nonnegative=True)
    assert result.sources.min() == 0


def test_example_spectra_keep_their_order():
    _, result = assert_as_good(TRUTH, spectra=TRUTH.mixing[:, ::-1])
    np.testing.assert_allclose(result.mixing, TRUTH.mixing[:, ::-1], atol=0.01)


@pytest.mark.parametrize("method", ["gmca", "fastica", "rna"])
def test_other_methods(method):
    result = by_blocks(X[:, :150], 3, method=method)
    assert sdr(result.sources, TRUTH.sources[:, :150]).min() > 20


@pytest.mark.parametrize("seed", range(3))
def test_a_source_in_one_small_corner_is_found(monkeypatch, seed):
    monkeypatch.setattr(blocks, "LARGEST_SAMPLE", 2**16)
    sources = datasets.ge_sources((3, 600, 800), 0.7, seed)
    sources[2, :-15] = sources[2, :, :-15] = 0
    truth = datasets.mix(sources * [[[1]], [[1]], [[40]]], TRUTH.mixing, snr=30)
    # Stopping within the default two standard errors moves either score by up to 3 dB.
    assert_as_good(truth, within=2, seed=seed, tol=0.05)
    whole, result = (separate(truth.X, blockwise=b, seed=seed) for b in (False, True))
    assert (sdr(result.sources, truth.sources) > sdr(whole.sources, truth.sources) - 2).all()


def test_masks_padding_and_dead_channels():
    data = np.concatenate([X, np.full_like(X[:2], 7)])
    data[:6, :, :200], data[6], data[1, 100:250, 300:] = 0, np.nan, np.nan
    sources = TRUTH.sources * (np.arange(403) >= 200)
    truth = TRUTH._replace(mixing=np.pad(TRUTH.mixing, ((0, 2), (0, 0))), sources=sources)
    whole, result = assert_as_good(truth, data, mask=np.isnan)
    assert result.warnings == whole.warnings
    assert len(result.warnings) == 2
    np.testing.assert_allclose(result.noise_std, whole.noise_std, rtol=0.02)
    np.testing.assert_allclose(result.offset, whole.offset, atol=1e-4)
    lazy = by_blocks(da.ma.masked_invalid(da.from_array(data, (3, 100, 150))))
    np.testing.assert_allclose(lazy.sources, result.sources, atol=0.2)
    with pytest.raises(ValueError, match=f"{np.isnan(data).sum()} NaN and 0 infinite"):
        by_blocks(data)


def test_all_the_data_decides_what_is_identifiable():
    def nearly_gaussian(beta):
        sources = datasets.ge_sources((2, 600_000), beta)
        return datasets.mix(sources, datasets.random_mixing(4, 2), snr=40).X

    with pytest.warns(SeparationWarning):
        separate(nearly_gaussian(1.9)[:, : 2**14], method="newton")
    assert by_blocks(nearly_gaussian(1.9), method="newton").converged
    with pytest.warns(SeparationWarning, match="not identifiable"):
        by_blocks(nearly_gaussian(2), method="newton")


@pytest.mark.parametrize("seed", range(4))
def test_long_random_walks_are_not_identifiable(seed):
    walks = np.random.default_rng(seed).normal(size=(2, 600_000)).cumsum(axis=1)
    with pytest.warns(SeparationWarning, match="not identifiable"):
        by_blocks(datasets.mix(walks, datasets.random_mixing(4, 2), 70, seed).X, n_sources=2)


@pytest.mark.parametrize("shape", [(40,), (33, 47), (5, 9001), (20, 37, 41), (3001, 18)])
@pytest.mark.parametrize("transform", ["auto", "wavelet", "lapped"])
def test_any_sample_shape(shape, transform):
    truth = datasets.mix(datasets.ge_sources((2, *shape), 0.4), datasets.random_mixing(4, 2), 40)
    *_, last = iterate(truth.X, 2, transform=transform, blockwise=True)
    assert np.abs(last.result.residual).max() < 7 * truth.noise_std


def test_a_transform_built_for_the_whole_shape():
    *_, last = iterate(X, 3, transform=Wavelet((301, 403), "haar"), blockwise=True)
    assert last.run.problem.transform.wavelet.name == "haar"
    with pytest.raises(ValueError, match="built for shape"):
        by_blocks(X, transform=Wavelet((64, 64)))


@pytest.mark.parametrize("changed", [TRUTH.X * 1e200, TRUTH.X * 1e-12 + 1e-7, X.astype(">f4")])
def test_units_and_byte_order_do_not_matter(changed):
    assert mixing_criterion(by_blocks(changed).mixing, TRUTH.mixing) > 25


def test_iterate_is_the_same_run():
    steps = list(iterate(X, blockwise=True))
    assert [step.stop_reason for step in steps] == [None] * (len(steps) - 1) + ["converged"]
    assert [step.iteration for step in steps] == list(range(1, len(steps) + 1))
    assert steps[0].sources.shape == TRUTH.sources.shape
    np.testing.assert_array_equal(steps[-1].result.sources, by_blocks(X).sources)


def test_a_memory_map_stays_on_disk(tmp_path, capsys):
    np.save(tmp_path / "cube.npy", np.moveaxis(X, 0, -1).copy())
    cube = np.load(tmp_path / "cube.npy", mmap_mode="r")
    result = by_blocks(cube, channel_axis=-1, progress=True)
    assert "Unmixing" in capsys.readouterr().err
    assert all(map(mapped.is_stored, (result.data, result.sources, result.residual)))
    in_memory = replace(result, data=X).residual
    np.testing.assert_allclose(result.residual, in_memory, atol=1e-5)
    assert in_memory.std() < TRUTH.noise_std

    result.save(tmp_path / "result.npz")
    loaded = bsslab.load(tmp_path / "result.npz")
    np.testing.assert_array_equal(loaded.sources, result.sources)
    with pytest.raises(ValueError, match="saved without its data"):
        _ = loaded.residual


def test_changes_to_a_copy_on_write_map_survive(tmp_path):
    np.save(tmp_path / "cube.npy", X)
    cube = np.load(tmp_path / "cube.npy", mmap_mode="c")
    cube *= 2
    by_blocks(cube)
    np.testing.assert_array_equal(cube, 2 * X)


@pytest.mark.parametrize("chunks", [(6, 100, 100), (1, -1, -1), (2, 30, -1)])
def test_dask_arrays_however_they_are_chunked(chunks):
    result = by_blocks(da.from_array(X, chunks))
    assert sdr(result.sources, TRUTH.sources).min() > 28
    assert result.residual.std() < TRUTH.noise_std


def test_an_hdf5_dataset(tmp_path):
    with h5py.File(tmp_path / "cube.h5", "w") as file:
        result = by_blocks(file.create_dataset("cube", data=X))
    assert sdr(result.sources, TRUTH.sources).min() > 28


@pytest.mark.slow
def test_on_a_dask_cluster():
    from distributed import Client, LocalCluster, get_worker

    def only_on_a_worker(chunk):
        get_worker()
        return chunk

    lazy = da.from_array(X, (6, 100, -1))
    local = by_blocks(lazy, mask=np.isnan)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster):
        result = by_blocks(lazy.map_blocks(only_on_a_worker, meta=lazy._meta), mask=np.isnan)
    np.testing.assert_allclose(result.sources, local.sources, atol=1e-4)


@pytest.mark.parametrize(
    ("channels", "samples", "dtype"),
    [(4, 2**20, np.int16), (4, 2**19, np.float32), (8, 2**20, np.uint8), (100, 2**15, np.float32)],
)
def test_peak_memory_is_under_four_times_the_data(monkeypatch, channels, samples, dtype):
    monkeypatch.undo()
    sources = np.random.default_rng(0).laplace(size=(4, samples))
    data = (128 + 8 * datasets.mix(sources, datasets.random_mixing(channels, 4), 20).X).astype(
        dtype
    )
    separate(data[:, :4000], 4)  # imports are not the data's cost
    tracemalloc.start()
    result = separate(data, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * data.nbytes
    assert not np.shares_memory(result.data, data)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((4, 2**36), {}, "above the limits"),
        ((5000, 2**20), {}, "limit of 4096"),
        ((1000, 2**20), {"n_sources": 600}, "limit of 512"),
        ((4, 2**31), {"blockwise": False}, "blockwise=True"),
        ((4, 2**31), {"method": "jade"}, "Unknown method"),
        ((4, 2**31), {"transform": "fourier"}, "Unknown transform"),
        ((4, 2**31), {"kappa": 1}, "no option"),
    ],
)
def test_what_cannot_be_done_is_refused_before_reading(shape, settings, message):
    def unreadable(chunk):
        raise AssertionError

    lazy = da.zeros(shape, chunks=(-1, 2**30))
    with pytest.raises(ValueError, match=message):
        separate(lazy.map_blocks(unreadable, meta=lazy._meta), **settings)


def test_a_full_disk_is_refused(monkeypatch):
    usage = mapped.shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(mapped.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="TMPDIR"):
        by_blocks(da.from_array(X))


@pytest.mark.parametrize("n_sources", [1, 4, 12])
def test_nonnegative_least_squares_is_optimal(n_sources):
    rng = np.random.default_rng(n_sources)
    mixing = 3 + rng.random((20, n_sources))  # nearly parallel, as spectra are
    moments, pull = mixing.T @ mixing, mixing.T @ rng.normal(0.3, 1, (20, 3000))
    sources = solve_nonnegative(moments, pull)
    gradient = moments @ sources - pull
    assert sources.min() == 0
    assert gradient.min() > -1e-6
    assert np.abs(gradient * sources).max() < 1e-6


def test_sources_are_not_dropped_when_the_tiles_are_nearly_empty():
    truth = datasets.mix(datasets.spike_sources((3, 500_000), 0.001), datasets.random_mixing(4, 3))
    assert mixing_criterion(by_blocks(truth.X).mixing, truth.mixing) > 40
