"""Memory, time and accuracy on large simulated mixtures. The capped run needs Linux."""

import multiprocessing
import resource
import tempfile
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.common import arguments, header, race, row
from bsslab import datasets, separate
from bsslab.arrays import Array
from bsslab.datasets.mixtures import Mixture, unit_power
from bsslab.metrics import mixing_criterion

CAP = 10**9
CUBE = (64, 4096, 4096)  # 4.3 GB in float32


def collage(n_sources: int, shape: tuple[int, int], seed: int) -> Array:
    """Each source is a patchwork of bundled photos, turned and shifted at random."""
    rng, photos = np.random.default_rng(seed), datasets.photos(*datasets.PHOTOS, size=256)

    def patch(source: int) -> Array:
        photo = np.rot90(photos[(2 * source + rng.integers(2)) % len(photos)], rng.integers(4))
        return np.roll(photo, rng.integers(256, size=2), (0, 1))

    rows, columns = (range(-(-side // 256)) for side in shape)
    sources = [np.block([[patch(k) for _ in columns] for _ in rows]) for k in range(n_sources)]
    return np.array(sources)[:, : shape[0], : shape[1]]


def case(kind: str, channels: int, side: int, seed: int) -> Mixture:
    rng, n_sources = np.random.default_rng(seed), min(channels, 4)
    if kind == "tumours":
        small = datasets.tumours(seed=seed)
        sources = np.tile(small.sources, (1, side // 64, side // 64))
        return datasets.mix(sources, small.mixing, 25, seed, "poisson")
    if kind == "photos":
        sources = collage(n_sources, (side, side), seed)
    elif kind == "voices":
        starts = rng.integers(48000, size=(3, side**2 // 48000 + 1))
        rolled = zip(datasets.voices(), starts, strict=True)
        sources = unit_power(np.array([np.ravel([np.roll(v, k) for k in ks]) for v, ks in rolled]))
    elif kind == "uniform":
        sources = rng.uniform(-1, 1, (n_sources, side**2))
    else:
        sources = datasets.ge_sources((n_sources, side**2), 0.7, seed)
    return datasets.mix(sources, datasets.random_mixing(channels, len(sources), 3, seed), 30, seed)


def as_type(X: Array, dtype: str) -> Array:
    if np.dtype(dtype).kind == "f":
        return X.astype(dtype)
    low, high = np.iinfo(dtype).min if X.min() < 0 else 0, np.iinfo(dtype).max
    return np.rint(np.interp(X, [X.min(), X.max()], [low, high])).astype(dtype)


def accuracy(seeds: range) -> None:
    header("C_A (dB), float32", "At once", "By blocks", "Mean gap", "Worst gap")
    cases = [("sparse", 8, 1024), ("photos", 8, 1024), ("photos", 3, 1024), ("voices", 3, 1024)]
    for kind, channels, side in [*cases, ("uniform", 6, 768), ("tumours", 40, 512)]:
        scores = []
        for seed in seeds:
            truth = case(kind, channels, side, seed)
            run = partial(separate, as_type(truth.X, "float32"), len(truth.sources))
            found = [run(blockwise=blocks).mixing for blocks in (False, True)]
            scores.append([mixing_criterion(mixing, truth.mixing) for mixing in found])
        gaps = np.diff(scores, axis=1)
        row(f"{kind}, {channels} × {side**2}", *np.mean(scores, axis=0), gaps.mean(), gaps.min())


def memory(seed: int) -> None:
    dtypes = ("float64", "float32", "int16", "uint8")
    header("Peak allocation ÷ data, result included", *dtypes)
    for kind, channels, side in [
        ("sparse", 4, 1536), ("sparse", 8, 1024), ("photos", 8, 1024), ("photos", 64, 384),
        ("photos", 200, 256), ("tumours", 40, 512),
    ]:  # fmt: skip
        peaks, truth = [], case(kind, channels, side, seed)
        for dtype in dtypes:
            X = as_type(truth.X, dtype)
            tracemalloc.start()
            separate(X)
            peaks.append(tracemalloc.get_traced_memory()[1] / X.nbytes)
            tracemalloc.stop()
        row(f"{kind}, {channels} × {side**2}", *peaks)


def scaling(seed: int) -> None:
    header("Time for 10× the samples, float32", "10⁴ → 10⁵", "10⁵ → 10⁶", "10⁶ → 10⁷", "10⁷ (s)")
    for kind in ("sparse", "photos"):
        sizes = {s: as_type(case(kind, 8, s, seed).X, "float32") for s in (100, 316, 1000, 3162)}
        times = np.array(list(race({s: partial(separate, X) for s, X in sizes.items()}).values()))
        row(f"{kind}, 8 channels", *times[1:] / times[:-1], times[-1])


def write_cube(path: Path, mixing: Array, seed: int) -> None:
    cube = np.lib.format.open_memmap(path, "w+", np.float32, CUBE)
    rng = np.random.default_rng(seed)
    for top in range(0, CUBE[1], 256):
        sources = collage(mixing.shape[1], (256, CUBE[2]), seed + 7919 * top).astype(np.float32)
        for band, weights in zip(cube, mixing.astype(np.float32), strict=True):
            noise = rng.standard_normal(sources.shape[1:], np.float32) * np.float32(0.003)
            band[top : top + 256] = np.tensordot(weights, sources, 1) + noise


def read_rows(path: Path, block_info: dict) -> Array:
    top, bottom = block_info[None]["array-location"][1]
    chunk, start = np.empty((CUBE[0], bottom - top, CUBE[2]), "f4"), np.load(path, "r").offset
    with path.open("rb") as file:
        for band, rows in enumerate(chunk):
            file.seek(start + (band * CUBE[1] + top) * CUBE[2] * 4)
            file.readinto(rows)
    return chunk


def capped(path: Path, by_dask: bool) -> tuple[Array, float, float]:
    """RLIMIT_DATA caps the heap. Mapped pages escape it, so the peak resident size is reported."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    X, began = np.load(path, mmap_mode="r"), perf_counter()
    if by_dask:
        import dask.array as da

        chunks = da.core.normalize_chunks((-1, 128, -1), X.shape)
        X = da.map_blocks(partial(read_rows, path), chunks=chunks, meta=np.empty((0, 0, 0), "f4"))
    result = separate(X)
    result.save(path.with_name("result.npz"), overwrite=True)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return result.mixing, perf_counter() - began, int(peak) * 1024 / 1e6


def larger_than_memory(seed: int) -> None:
    header("4.3 GB under a 1 GB cap, saved too", "Peak resident (MB)", "Time (s)", "C_A (dB)")
    mixing = datasets.random_mixing(CUBE[0], 4, 3, seed)
    with tempfile.TemporaryDirectory() as folder:
        write_cube(path := Path(folder, "cube.npy"), mixing, seed)
        for name, by_dask in (("Memory map", False), ("Dask array", True)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                found, seconds, peak = pool.submit(capped, path, by_dask).result()
            row(name, round(peak), seconds, mixing_criterion(found, mixing))
        whole = separate(np.load(path, mmap_mode="r"), blockwise=False) if has_room() else None
        if whole is not None:
            row("At once, with no cap", "", "", mixing_criterion(whole.mixing, mixing))


def has_room() -> bool:
    free = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]
    return int(free) * 1024 > 16e9


def main() -> None:
    options = arguments(__doc__, seeds=5, data=False)
    accuracy(options.seeds)
    memory(options.first_seed)
    scaling(options.first_seed)
    larger_than_memory(options.first_seed)


if __name__ == "__main__":
    main()
