"""Choose tiles that stand for all the data, and join them into a mosaic that fits in memory.

The seams do no harm: X = A·S holds across them as it does across any other edge.
"""

import math
from functools import partial

import numpy as np

from bsslab.arrays import Array
from bsslab.covariance import RANK_TOLERANCE, above_noise
from bsslab.large.blocks import Block, Cube
from bsslab.large.survey import Survey, tile_at, tile_sums
from bsslab.observations import Observations

GOLDEN = (5**0.5 - 1) / 2
MISSED = 0.25  # of a direction's variance, in the sample against in all the data
SEARCHES = 3


class Sampler:
    """Each `draw` is spread over the data, and holds the tiles where rare sources are."""

    def __init__(self, cube: Cube, survey: Survey, n_sources: int | None, seed: int | None):
        self.cube, self.survey = cube, survey
        values, vectors = np.linalg.eigh(survey.covariance)
        values, vectors = values[::-1], vectors[:, ::-1]
        rank = int((values > RANK_TOLERANCE * values[0]).sum())
        likely = above_noise(values[:rank], survey.n_live)
        likely = n_sources or (likely if 0 < likely <= rank - 2 else rank)
        self._whiten = (vectors[:, :rank] / np.sqrt(values[:rank])).T[:likely]

        size = cube.sample_size(min(likely, 32))
        # Steps of the golden ratio spread any run of tiles evenly. Fuller tiles come first.
        place = (np.arange(len(survey.filled)) * GOLDEN + np.random.default_rng(seed).random()) % 1
        emptiness = np.log2(survey.filled.max() / np.maximum(survey.filled, 1)).astype(int)
        order = np.lexsort((place, emptiness))
        self._order = order[survey.filled[order] > 0]
        self._size = int(np.clip(size // math.prod(survey.tile), 2, len(self._order)))
        self._rare = np.zeros(0, int)
        self.draws = len(self._order) // self._size

    def first(self) -> Observations:
        """The first draw, after a search for any direction in which it falls short."""
        for _ in range(SEARCHES):
            mosaic = self.draw(0)
            if len(self._order) == self._size:
                return mosaic
            white = mosaic.project(self._whiten)[:, mosaic.live]
            white -= white.mean(axis=1, keepdims=True)
            shares, directions = np.linalg.eigh(white @ white.T / white.shape[1])
            if shares[0] > MISSED:
                return mosaic
            missed = directions[:, shares <= MISSED][:, : max(2, self._size // 4)]
            self._rare = np.union1d(self._rare, self._strongest(missed.T @ self._whiten))
        return self.draw(0)

    def draw(self, index: int) -> Observations:
        survey, shape = self.survey, self.survey.tile
        spread = self._order[index * self._size :]
        count = max(self._size - len(self._rare), self._size // 2, 1)
        # Rare tiles go last, since some choices look only at the start, and take it as typical.
        tiles = np.concatenate([spread[:count][~np.isin(spread[:count], self._rare)], self._rare])
        windows = [tile_at(corner, shape) for corner in survey.corners[tiles]]
        read = {str(window): b for window, b in self.cube.map(_as_read, windows, "Sampling")}
        blocks = [read[str(window)] for window in windows]
        axis = int(np.argmax(shape))
        grids = [block.rows.reshape(-1, *shape) for block in blocks]
        values = np.concatenate(grids, axis=axis + 1)
        valid = np.concatenate([b.valid(survey.visible).reshape(shape) for b in blocks], axis=axis)
        doubts = [b.doubtful.reshape(shape) for b in blocks if b.doubtful is not None]
        rows, mean = values.reshape(len(values), -1), survey.mean.copy()
        rows[~survey.visible] = 0
        mean[survey.channels] = rows.mean(axis=1, dtype=float, where=valid.ravel())[survey.channels]
        return Observations(
            rows, valid.shape, valid.ravel(), survey.channels, mean, survey.scale, survey.notes,
            self.cube.data.names, (survey.covariance, survey.n_live),
            doubtful=np.concatenate(doubts, axis=axis).ravel() if doubts else None,
        )  # fmt: skip

    def _strongest(self, directions: Array) -> Array:
        """The two tiles with most energy along each direction."""
        survey = self.survey._replace(covariance=np.zeros(0), corners=np.zeros(0))
        work = partial(_energy, survey, directions)
        found = self.cube.map(work, self.cube.blocks(0), "Searching")
        energy = np.concatenate([sums for _, sums in found], axis=1)
        return np.argsort(-energy, axis=1)[:, :2].ravel()


def _as_read(block: Block) -> Block:
    return block


def _energy(survey: Survey, directions: Array, block: Block) -> Array:
    here = block.observe(survey.visible, survey.channels, survey.mean, survey.scale)
    squares = (here.project(row[None])[0] ** 2 * here.unpadded for row in directions)
    return np.array([tile_sums(square, block.shape, survey.tile) for square in squares])
