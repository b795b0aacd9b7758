"""`read`: from one or several files to one Data."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bsslab.io.data import AmbiguousFile, Data, ReadError, Wishes, by, listed
from bsslab.io.formats import envi_header, format_of, module_for, needing_extra
from bsslab.io.values import check_size, lazy, slabs
from bsslab.mapped import is_stored

PathLike = str | os.PathLike[str]
LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


def read(
    paths: PathLike | Iterable[PathLike],
    *,
    key: str | Sequence[str] | None = None,
    channel_axis: int | None = None,
    channels: Sequence[int | str] | None = None,
    no_data: float | None = None,
    sample_rate: float | None = None,
    axis_column: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    grey: bool = False,
    mirror: Sequence[int | str] = (),
    max_bytes: int = 8 * 10**9,
) -> Data:
    """Read a file, or several files that each hold one or more channels.

    Parameters
    ----------
    key : which array or FITS extension to take; several are stacked as channels.
    channel_axis : the axis of the stored array that holds the channels. In a table, 0 means that
        each row is a channel, and 1 each column.
    channels : the names or indices of the channels to keep.
    no_data : a value that marks missing data, besides any that the file declares.
    sample_rate : in Hz, in place of the file's.
    axis_column : the name of a table's time or wavelength column, or "none".
    decimal : a table's decimal mark, "." or ",".
    encoding : of a table or an ENVI header.
    grey : make one channel of each colour image.
    mirror : the channels to flip left to right, such as the scan of a verso.
    max_bytes : the most memory that an array may take. What stays on disk does not count.

    Raises
    ------
    AmbiguousFile : lists the readings of the file, and the option that chooses among them.
    ReadError : for any other fault of the file. Both are ValueErrors.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files = [Path(path).expanduser() for path in given]
    for path in files:
        if path.is_dir():
            raise ReadError(f"{path} is a folder. Name the files in it.")
        if not path.is_file():
            raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    # An ENVI cube is one input, even if both of its files are named.
    if headers := {path for path in files if path.suffix.lower() == ".hdr"}:
        files = [path for path in files if path in headers or envi_header(path) not in headers]
    keys: list[str | None] = [key] if key is None or isinstance(key, str) else list(key)
    if not files or not keys:
        raise ReadError("There is nothing to read. Name at least one file, and at least one key.")
    if decimal not in (None, ".", ","):
        raise ReadError(f"decimal must be '.' or ',', not {decimal!r}.")
    if sample_rate is not None and not 0 < sample_rate < np.inf:
        raise ReadError(f"sample_rate must be a positive number of Hz, not {sample_rate!r}.")
    several = len(files) * len(keys) > 1
    wishes = Wishes(None, channel_axis, axis_column, decimal, encoding, no_data, max_bytes, several)

    parts, in_memory = [], 0
    for path in files:
        for name in keys:
            part = _read_one(path, replace(wishes, key=name))
            parts.append(_greyed(part) if grey else part)
            if several and not is_stored(part.values):
                in_memory += part.values.size
                check_size([in_memory], part.values.dtype.itemsize, wishes)
    labels = [
        " ".join([path.stem] * (len(files) > 1) + [str(name)] * (len(keys) > 1))
        for path in files
        for name in keys
    ]
    data = _stacked(parts, labels) if several else parts[0]
    if mirror:
        data = _mirrored(data, _indices(data, mirror))
    if channels is not None:
        data = _selected(data, _indices(data, channels))
    chip = data.values.dtype.kind == "c" and len(data.values) == 1
    return replace(
        data,
        values=data.values[0] if chip else data.values,
        sample_rate=sample_rate or data.sample_rate,
        notes=[*data.notes, *_mask_notes(data)],
    )


def _read_one(path: Path, wishes: Wishes) -> Data:
    with needing_extra(path):
        try:
            kind = format_of(path)
            data: Data = module_for(kind).read(path, wishes, kind)
            if not data.values.size or data.values.dtype.kind not in "biufc":
                raise ReadError("It holds no array of numbers.")
        except AmbiguousFile as error:
            problem = f"{path.name}: {error.problem}"
            raise AmbiguousFile(problem, error.option, error.choices) from None
        except ReadError as error:
            raise ReadError(f"{path.name}: {error}") from None
        except (ImportError, MemoryError, PermissionError):
            raise
        except Exception as error:  # each library has its own errors for a damaged file
            raise ReadError(
                f"{path.name} is damaged, or is not what its name says ({error}). "
                "Copy or export it again."
            ) from error
    names = data.channel_names
    if len(names) != len(data.values):
        names = [str(index) for index in range(len(data.values))]
        if data.wavelengths is not None:
            names = [f"{value:.7g} {data.wavelength_unit}".strip() for value in data.wavelengths]
    return replace(data, channel_names=names, format=kind, paths=data.paths or (path,))


def _stacked(parts: list[Data], labels: list[str]) -> Data:
    first, arrays = parts[0], [part.values for part in parts]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    lengths = [array.shape[1] for array in arrays]
    if all(part.format == "audio" for part in parts) and len(set(lengths)) > 1:
        arrays = [array[:, : min(lengths)] for array in arrays]
        notes.append(f"Recordings of up to {max(lengths)} samples were cut to the shortest.")
    for part, array, label in zip(parts, arrays, labels, strict=True):
        pair = f"{labels[0]} and {label}"
        if part.sample_rate and first.sample_rate and part.sample_rate != first.sample_rate:
            rates = f"{first.sample_rate:g} and {part.sample_rate:g} Hz"
            raise ReadError(f"{pair} have sample rates of {rates}. Resample them to one rate.")
        if array.shape[1:] != arrays[0].shape[1:]:
            sizes = f"{by(arrays[0].shape[1:])} and {by(array.shape[1:])}"
            raise ReadError(f"{pair} are {sizes}. Channels need one size: crop or resample them.")
        if not _same_axis(first.axis, part.axis):
            raise ReadError(f"{pair} differ in their {part.axis_name}. Resample them to one axis.")
        if first.format == part.format == "fits":
            module_for("fits").check_aligned(first, part, pair)
    names = [
        label if len(part.values) == 1 else f"{label} {name}"
        for part, label in zip(parts, labels, strict=True)
        for name in part.channel_names
    ]
    known = [part.wavelengths for part in parts if part.wavelengths is not None]
    alike = len(known) == len(parts) and len({part.wavelength_unit for part in parts}) == 1
    return replace(
        first,
        values=_joined(arrays),
        channel_names=names,
        wavelengths=np.concatenate(known) if alike else None,
        notes=notes,
        paths=tuple(dict.fromkeys(path for part in parts for path in part.paths)),
    )


def _same_axis(one: Any, other: Any) -> bool:
    if one is None or other is None or "U" in (one.dtype.kind, other.dtype.kind):
        return True
    return not (np.abs(one - other) > np.nanmedian(np.abs(np.diff(one))) / 2).any()


def _joined(arrays: list[Any]) -> Any:
    if any(map(is_stored, arrays)):
        return np.concatenate([lazy(array) for array in arrays])
    return (np.ma if any(map(np.ma.isMaskedArray, arrays)) else np).concatenate(arrays)


def _greyed(data: Data) -> Data:
    if data.channel_names != ["red", "green", "blue"]:
        return data
    grey: Any = sum(weight * plane for weight, plane in zip(LUMA, data.values, strict=True))
    return replace(data, values=grey[None], channel_names=["grey"])


def _indices(data: Data, wanted: Sequence[int | str]) -> list[int]:
    """A text is a name if there is such a name, and otherwise an index or a range such as 2-9."""
    names, found = data.channel_names, []
    for item in [wanted] if isinstance(wanted, str | int) else wanted:
        first, _, last = str(item).partition("-")
        if item in names:
            found.append(names.index(str(item)))
        elif first.isdecimal() and (last := last or first).isdecimal() and int(last) < len(names):
            found += range(int(first), int(last) + 1)
        else:
            raise ReadError(
                f"There is no channel {item!r}. Give an index from 0 to {len(names) - 1}, or one "
                f"of: {listed(names)}."
            )
    if not found:
        raise ReadError("No channel was chosen. Name at least one.")
    return found


def _selected(data: Data, kept: list[int]) -> Data:
    values = lazy(data.values) if is_stored(data.values) else data.values
    return replace(
        data,
        values=values[kept],
        channel_names=[data.channel_names[index] for index in kept],
        wavelengths=None if data.wavelengths is None else data.wavelengths[kept],
    )


def _mirrored(data: Data, flipped: list[int]) -> Data:
    values = lazy(data.values) if is_stored(data.values) else data.values
    planes = [values[k : k + 1, ..., :: -1 if k in flipped else 1] for k in range(len(values))]
    return replace(data, values=_joined(planes))


def _mask_notes(data: Data) -> list[str]:
    if not np.ma.isMaskedArray(data.values):
        return []
    mask = np.ma.getmaskarray(data.values)
    counts = np.zeros(len(mask), int)
    for slab in slabs(mask):
        counts[slab[0]] += [np.count_nonzero(plane) for plane in mask[slab]]
    whole = counts == mask[0].size
    names = [data.channel_names[index] for index in np.flatnonzero(whole)]
    notes = [f"Bad or empty channels, masked: {listed(names)}."] if names else []
    if missing := int(counts[~whole].sum()):
        notes.append(f"Missing or no-data values, masked: {missing:,}.")
    return notes
