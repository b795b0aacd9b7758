"""TIFF, with the metadata of ImageJ, OME and GeoTIFF, through tifffile."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.images import colour_channels
from bsslab.io.values import (
    LARGE,
    channels_first,
    check_length,
    check_size,
    masked,
    obvious_channel_axis,
    pick,
    stored,
    which_axis,
)

GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)
GDAL_METADATA, GDAL_NO_DATA = 42112, 42113


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    # Only the files that were named are opened, not others that OME metadata points to.
    with _refusing_damage(), tifffile.TiffFile(path, _multifile=False) as file:
        values, axes, page = _pixels(path, file, wishes)
        tags = page.tags
        no_data = float(tags[GDAL_NO_DATA].value) if GDAL_NO_DATA in tags else None
        kept = [tags[code] for code in GEOTIFF_TAGS if code in tags]
        header: dict[str, Any] = {
            "extratags": [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in kept],
            "resolution": page.resolution,
            "resolutionunit": page.resolutionunit,
        }
        names, shaped = _names(file, tags), file.is_shaped
    others = [axis for axis, label in enumerate(axes) if label not in "YX"]
    if not others and wishes.channel_axis is None:
        return Data(masked(values[None], wishes, [no_data]), header=header)
    if len(others) > 1 and wishes.channel_axis is None:
        raise which_axis(values.shape, axes)
    known = others[0] if others else None
    if shaped and axes == "QYX":  # a bare array, whose channels may be last
        known = obvious_channel_axis(values.shape) or 0
    values, _ = channels_first(values, wishes, known)
    alpha = page.extrasamples in ((1,), (2,)) and not shaped
    picture = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
    if picture and values.ndim == 3 and len(values) == 3 + alpha and values.nbytes <= LARGE:
        values, colours = colour_channels(values, alpha, wishes, no_data)
        return Data(values, names or colours, header=header)
    return Data(masked(values, wishes, [no_data]), names, header=header)


def write(paths: list[Path], data: Data) -> None:
    """One band per source: as planes of one image if it has map coordinates, or else as pages."""
    mapped = bool(data.header.get("extratags")) and len(data.values) > 1
    axes = ("S" if mapped else "C") + "ZYX"[4 - data.values.ndim :]
    dtype = np.complex64 if data.values.dtype.kind == "c" else np.float32
    pages = (page.astype(dtype) for page in data.values.reshape(-1, *data.values.shape[-2:]))
    tifffile.imwrite(
        paths[0],
        pages,
        shape=data.values.shape,
        dtype=dtype,
        bigtiff=data.values.size > 4 * 10**8,
        photometric="minisblack",
        planarconfig="separate" if mapped else None,
        metadata={"axes": axes},
        **data.header,
    )


def _pixels(path: Path, file: Any, wishes: Wishes) -> tuple[Any, str, Any]:
    """The array, a letter for each of its axes, and its first page."""
    chosen = list(file.series)
    if wishes.key is not None or len({(one.shape, one.dtype) for one in chosen}) != 1:
        shapes: dict[str, Any] = {str(index): one.shape for index, one in enumerate(chosen)}
        chosen = [chosen[int(pick(shapes, wishes.key, "images"))]]
    first = chosen[0]
    if len(chosen) == 1 and first.dataoffset is not None and first.nbytes > LARGE:
        dtype = first.dtype.newbyteorder(file.byteorder)
        return stored(path, first.dataoffset, first.shape, dtype), first.axes, first.keyframe
    check_size((len(chosen), *first.shape), first.dtype.itemsize, wishes)
    for page in (page for series in chosen for page in series.pages):
        if page is None:
            raise ReadError("The header promises more images than the file holds. Copy it again.")
        check_length(path, int(np.add(page.dataoffsets, page.databytecounts).max()))
    if len(chosen) == 1:
        return first.asarray(), first.axes, first.keyframe
    return np.stack([series.asarray() for series in chosen]), f"I{first.axes}", first.keyframe


def _names(file: Any, tags: Any) -> list[str]:
    if labels := (file.imagej_metadata or {}).get("Labels"):
        return [label.partition("\n")[0] for label in np.atleast_1d(labels).tolist()]
    xml = (file.ome_metadata or "") + tags.valueof(GDAL_METADATA, "")
    found = re.findall(r'<Channel [^>]*?\bName="([^"]*)"|role="description">([^<]*)<', xml)
    return [unescape(ome or gdal) for ome, gdal in found]


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """On a broken chain of pages tifffile only logs an error, and returns the pages before it."""
    errors: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    tifffile.logger().addFilter(collect)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(collect)
    if any(re.search("page offset|corrupted file|offset to", error) for error in errors):
        raise ReadError("The header promises more images than the file holds. Copy it again.")
