"""The two supplies of training batches: drawn from mixing matrices, or cut from the user's own."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from bsslab.arrays import Array, unit_columns
from bsslab.learned.batch import Batch, make_batch, sparse_problem
from bsslab.learned.simulation import Simulation
from bsslab.observations import observe
from bsslab.spectra import Family, check_spectra, family_prior, spectral_family
from bsslab.transforms import Identity

VALIDATION_SIZE = 128
HELD_OUT = 10  # one example in so many validates
PIECE = 500  # samples
MOST_PIECES = 8192
FAINTEST = 1e-13  # the power of a shape that the least ridge of the prior still ignores

Examples = Iterable[Sequence[Any]]


class Drawn:
    """Fresh sources and noise for every batch."""

    def __init__(self, mixings: ArrayLike, simulation: Simulation, with_prior: bool) -> None:
        matrices = check_mixings(mixings)
        self.family, self.fingerprint = compact_family(matrices), _digest([matrices])
        self._simulation, self._prior_from = simulation, self.family if with_prior else None
        trained, held = _split(len(matrices))
        self._matrices = matrices[trained]
        rng = np.random.default_rng(0)
        self.validation = simulation.draw(matrices[held], VALIDATION_SIZE, rng, self._prior_from)

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        return self._simulation.draw(self._matrices, size, rng, self._prior_from)


class Given:
    """The user's (X, A, S), each reduced as `separate` would reduce it, and cut into pieces."""

    def __init__(self, examples: Examples, with_prior: bool) -> None:
        triples = _triples(examples)
        rng, share = np.random.default_rng(0), max(1, MOST_PIECES // len(triples))
        reduced = [
            _reduce(index, triple, share * PIECE, rng) for index, triple in enumerate(triples)
        ]
        if len({one.spectra.shape for one in reduced}) > 1:
            raise ValueError("All examples must have the same numbers of channels and sources.")
        self.family = compact_family(check_mixings([one.spectra for one in reduced]))
        self.fingerprint = _digest(one.spectra for one in reduced) + _digest(
            one.sources for one in reduced
        )
        length = min(PIECE, *(one.data.shape[1] for one in reduced))

        def pieces(indices: Array) -> Batch:
            family = self.family if with_prior else None
            batches = [_cut(reduced[index], length, family) for index in indices]
            return Batch(*map(torch.cat, zip(*batches, strict=True)))

        self._pieces, held = map(pieces, _split(len(reduced)))
        self.validation = _pick(held, rng.permutation(len(held.data))[:VALIDATION_SIZE])

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        return _pick(self._pieces, rng.integers(len(self._pieces.data), size=size))


def check_mixings(mixings: ArrayLike) -> Array:
    """The examples as k × channels × sources, with unit columns."""
    try:
        matrices = np.asarray(mixings)
    except ValueError:
        matrices = np.empty(0)
    shape = matrices.shape
    if matrices.dtype.kind not in "biuf" or len(shape) not in (2, 3) or not matrices.size:
        raise ValueError(
            "mixings must be real matrices of one shape, as k × channels × sources. "
            "Give (X, A, S) triples as examples=."
        )
    if not 2 <= shape[-1] <= shape[-2]:
        raise ValueError(
            f"mixings has shape {shape}, which would be {shape[-2]} channels and {shape[-1]} "
            "sources. Give k × channels × sources, with 2 ≤ sources ≤ channels."
        )
    matrices = unit_columns(check_spectra(matrices, shape[-2], None))
    if np.linalg.matrix_rank(matrices).max() < shape[-1]:
        raise ValueError("The columns of mixings are not independent. Give distinct spectra.")
    return matrices


def compact_family(matrices: Array) -> Family:
    family = spectral_family(matrices)
    rank = int((family.power.max(axis=0) > FAINTEST).sum())
    return family._replace(shapes=family.shapes[:, :rank], power=family.power[:, :rank])


class _Reduced(NamedTuple):
    spectra: Array  # A, with unit columns
    data: Array
    basis: Array
    mixing: Array
    sources: Array


def _triples(examples: Examples) -> list[Sequence[Any]]:
    """A list of triples, one triple, or one triple of stacks."""
    items = list(examples)
    if len(items) in (3, 4) and isinstance(items[1], np.ndarray):
        stacked = items[1].ndim == 3 and len({len(part) for part in items[:3]}) == 1
        items = list(zip(*items[:3], strict=True)) if stacked else [items]
    if not items or not all(isinstance(item, Sequence) and len(item) >= 3 for item in items):
        raise ValueError("examples must be a list of (X, A, S), or those three arrays, stacked.")
    return items


def _reduce(index: int, triple: Sequence[Any], most: int, rng: np.random.Generator) -> _Reduced:
    X, A, S = triple[0], np.asarray(triple[1], float), np.asarray(triple[2], float)
    shape = np.shape(X)
    if A.ndim != 2 or shape[:1] != A.shape[:1] or S.shape != (A.shape[1], *shape[1:]):
        raise ValueError(
            f"Example {index} has X {shape}, A {A.shape} and S {S.shape}. X must be channels × "
            "samples, A channels × sources, and S sources × samples."
        )
    try:
        spectra, observations = check_mixings(A)[0], observe(X, -len(shape))
        problem = sparse_problem(observations, len(S), "auto")
    except ValueError as error:
        raise ValueError(f"Example {index}: {error}") from None
    valid = observations.valid
    S = S.reshape(len(S), -1) * (np.linalg.norm(A, axis=0)[:, None] / observations.scale)
    if not np.isfinite(S[:, valid]).all():
        raise ValueError(f"Example {index}: S holds NaN or inf. Drop that example.")
    mixing = problem.subspace.projector @ spectra[observations.channels]
    sources = problem.transform.forward(observations.fill_masked(S))[0]
    columns = rng.permutation(np.flatnonzero(problem.used))[:most]
    data, sources = problem.coefficients[:, columns], sources[:, columns]
    if isinstance(problem.transform, Identity):  # X has been moved to its mode, and S must follow
        sources += np.linalg.pinv(mixing) @ (data - mixing @ sources).mean(axis=1, keepdims=True)
    if np.sum((data - mixing @ sources) ** 2) > 0.8 * np.sum(data**2):
        raise ValueError(f"Example {index}: A·S is far from X. Check their order and units.")
    return _Reduced(
        spectra, data, observations.all_channels(problem.subspace.basis), mixing, sources
    )


def _cut(one: _Reduced, length: int, family: Family | None) -> Batch:
    count = one.data.shape[1] // length
    data, sources = (
        np.stack(np.split(rows[:, : count * length], count, axis=1))
        for rows in (one.data, one.sources)
    )
    basis, mixing = (np.tile(matrix, (count, 1, 1)) for matrix in (one.basis, one.mixing))
    batch = make_batch(data, basis, mixing, sources, family and family_prior(family, basis))
    return _pick(batch, np.flatnonzero(sources.any(axis=(1, 2))))  # an error relative to 0 is void


def _pick(batch: Batch, indices: Array) -> Batch:
    return Batch(*(field[torch.from_numpy(indices)] for field in batch))


def _split(count: int) -> tuple[Array, Array]:
    """Which examples train and which validate. When they are too few to spare, all do both."""
    everything = np.arange(count)
    held = everything % HELD_OUT == HELD_OUT - 1
    return (everything[~held], everything[held]) if held.any() else (everything, everything)


def _digest(arrays: Iterable[Array]) -> str:
    digest = sha256()
    for array in arrays:
        digest.update(array.astype(np.float32).tobytes())
    return digest.hexdigest()[:16]
