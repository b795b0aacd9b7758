"""Use a finished separation on data of any size."""

from functools import partial
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.inputs import Channels, is_table, unpack
from bsslab.large.blocks import Block, Cube, extent
from bsslab.large.run import fill
from bsslab.mapped import allocate, release
from bsslab.nonnegative.solve import solve_nonnegative
from bsslab.observations import Observations, not_finite
from bsslab.result import Separation


def apply(result: Separation, X: Any, channel_axis: int, mask: Any) -> Array:
    names, wanted = result.channel_names, len(result.mixing)
    if is_table(X) and channel_axis == 0 and _has_channels_as_columns(X, names, wanted):
        channel_axis = -1
        if names and set(names) <= set(labels := list(map(str, X.columns))):
            named = np.isin(labels, names)  # the other columns may hold anything
            if not callable(mask) and np.shape(mask) == X.shape:
                mask = np.asarray(mask)[:, named]
            X = X.iloc[:, named]
    data = unpack(X, channel_axis, mask, guard=False, keep=names or ())
    rows = _matching_rows(data, names, wanted)
    kept = result.mixing.any(axis=1)
    weighted = result.mixing[kept] / result.channel_noise()[kept, None] ** 2
    offset = np.zeros(len(data.values))
    offset[rows] = result.offset
    moments = weighted.T @ result.mixing[kept] if result.params.get("nonnegative") else None
    matrix = result.unmixing[:, kept] if moments is None else weighted.T
    order = np.argsort(rows[kept])
    work = partial(_unmix, rows[kept][order], offset, matrix[:, order], moments)
    return fill(Cube(data), work, len(matrix), "Unmixing")


def residual(result: Separation) -> Array:
    cube = Cube(Channels(result.data))
    left = allocate(result.data.shape, cube.float_type, result.data)
    for window, rows in cube.map(_rows, cube.blocks(cube.n_channels // 8), "Residual"):
        sources = result.sources[:, *window].reshape(len(result.sources), -1)
        rows = rows - result.offset[:, None] - result.mixing @ sources
        for target, row in zip(left, rows, strict=True):
            target[window] = row.reshape(extent(window))
            release(left)
        release(result.sources)
    return left


def _has_channels_as_columns(table: Any, names: list[str] | None, wanted: int) -> bool:
    """A batch of new samples may well have fewer rows than columns."""
    if names is not None and set(names) & set(map(str, table.columns)):
        return True
    return bool(table.shape[1] == wanted or table.shape[0] != wanted)


def _matching_rows(data: Channels, names: list[str] | None, wanted: int) -> Array:
    """Where each of the result's channels is in the new data: by name, if any name recurs."""
    if names and data.names and names != data.names and set(names) & set(data.names):
        if unclear := [name for name in names if data.names.count(name) * names.count(name) != 1]:
            raise ValueError(
                f"The channels {unclear} are missing from X, or not unique. Rename its channels, "
                "or pass a plain array with the channels in the result's order."
            )
        return np.array([data.names.index(name) for name in names])
    if len(data.values) != wanted:
        raise ValueError(
            f"X has {len(data.values)} channels, but the result has {wanted}. Check channel_axis."
        )
    return np.arange(wanted)


def _rows(block: Block) -> Array:
    return block.rows


def _unmix(used: Array, offset: Array, matrix: Array, moments: Array | None, block: Block) -> Array:
    valid = block.valid(used)
    if not (np.isfinite(block.rows)[used].all(axis=0) | ~valid).all():
        seen = block.rows[used][:, valid]
        raise not_finite(np.isnan(seen).sum(), np.isinf(seen).sum())
    sources = Observations(block.rows, block.shape, valid, used, offset, 1.0).project(matrix)
    if moments is not None:
        sources = solve_nonnegative(moments, sources)
    sources[:, ~valid] = np.nan
    return sources
