"""Files of named arrays: NPY, NPZ, MAT and HDF5."""

import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.formats import NO_PICKLES
from bsslab.io.values import LARGE, channels_first, check_size, lazy, masked, pick, stored

# What the small arrays beside the data are commonly called.
WAVELENGTHS = r"(centre_?|center_?)?wave_?(length|number)s?(_?nm)?|wl|wvl|lambdas?|freq\w*|energy"
TIMES = r"t|times?|axis"
RATE = r"fs|sr|s?rate|sfreq|sampl(e|ing)_?(rate|freq\w*)"
NAMES = r"((ch|channel|band)_?)?(names|labels)|channels"
NO_DATA = r"_FillValue|missing_value|no_?data(_?value)?|data_ignore_value"

MAT_COMPRESSED = 15


class Entry(NamedTuple):
    """An array that has not been loaded yet."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    numeric: bool = True
    attributes: Mapping[str, Any] = {}


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    if kind == "npy":
        with path.open("rb") as file:
            shape, fortran, dtype = _npy_header(file)
            if dtype.hasobject:
                raise ReadError(NO_PICKLES)
            load = partial(stored, path, file.tell(), shape, dtype, "F" if fortran else "C")
        return _assemble({"array": Entry(shape, load)}, wishes)
    if kind == "npz":
        with zipfile.ZipFile(path) as archive:
            return _assemble(dict(_npz_entries(archive, wishes)), wishes)
    with path.open("rb") as file:
        newer_mat = file.read(10) == b"MATLAB 7.3"
    if kind == "mat" and not newer_mat:
        return _assemble(dict(_mat_entries(path, wishes)), wishes, "F")
    return _assemble(_hdf5_entries(path, wishes, newer_mat), wishes, "F" if newer_mat else "C")


def write(paths: list[Path], data: Data) -> None:
    beside = {"axis": data.axis, "sample_rate": data.sample_rate, "names": data.channel_names}
    arrays = {"sources": data.values} | {k: v for k, v in beside.items() if v is not None}
    if data.format == "hdf5":
        import h5py

        with h5py.File(paths[0], "w") as file:
            for name, array in arrays.items():
                text = np.asarray(array).dtype.kind == "U"
                file[name] = np.char.encode(np.asarray(array, str)) if text else array
            file["sources"].attrs.update(data.header)
            file["sources"].dims[0].label = "channel"
        return
    with paths[0].open("wb") as stream:
        if data.format == "mat":
            from scipy.io import savemat

            savemat(stream, arrays)
        elif data.format == "npz":
            np.savez(stream, allow_pickle=False, **arrays)
        else:
            np.save(stream, data.values, allow_pickle=False)


def _assemble(entries: dict[str, Entry], wishes: Wishes, order: Any = "C") -> Data:
    """Choose the data, and describe it by the small arrays and attributes beside it."""
    shapes: dict[str, Any] = {
        name: entry.shape
        for name, entry in entries.items()
        if entry.numeric and prod(entry.shape) > 1
    }
    if wishes.key is None:
        matrices = {name: shape for name, shape in shapes.items() if prod(shape) > max(shape)}
        shapes = matrices or {k: v for k, v in shapes.items() if not _called(TIMES, k)}
    entry = entries[chosen := pick(shapes, wishes.key)]
    values = _numbers(entry.load())
    if wishes.channel_axis is None:
        values = values.squeeze()

    def attributes(pattern: str) -> list[Any]:
        return [value for name, value in entry.attributes.items() if _called(pattern, name)]

    def beside(pattern: str, *lengths: int) -> Any:
        found = attributes(pattern)
        for name, other in entries.items():
            small = prod(other.shape) in lengths or not other.numeric
            if _called(pattern, name) and small and other is not entry:
                found.append(other.load())
        return next((np.ravel(value) for value in found if np.size(value) in lengths), None)

    def number(pattern: str, default: Any = None) -> Any:
        value = beside(pattern, 1)
        return float(value[0]) if value is not None and value.dtype.kind in "iuf" else default

    known = _described_axis(values.shape, entry, beside)
    rows, columns = int(number("n_?rows?|H", 0)), int(number("n_?col(umn)?s?|W", 0))
    flattened = values.ndim == 2 and rows * columns in values.shape
    if flattened:
        known = int(values.shape[1] != rows * columns)
    values, notes = channels_first(values, wishes, known)
    if flattened and values.shape[1:] == (rows * columns,):
        values = values.reshape(
            len(values), *((rows, columns) if order == "C" else (columns, rows))
        )
        values = values if order == "C" else values.transpose(0, 2, 1)

    names, wavelengths = beside(NAMES, len(values)), beside(WAVELENGTHS, len(values))
    times = beside(TIMES, values.shape[1]) if values.ndim == 2 else None
    axis = beside(WAVELENGTHS, values.shape[1]) if values.ndim == 2 and times is None else times
    scaling = {"gain": number("scale_factor", 1), "offset": number("add_offset", 0)}
    stale = f"{NO_DATA}|{WAVELENGTHS}|{NAMES}|scale_factor|add_offset|DIMENSION_.*|MATLAB_.*"
    # The CF conventions allow a fill value and any number of missing values, all at once.
    declared = map(np.ravel, attributes(NO_DATA))
    no_data = [flag for flags in declared if flags.dtype.kind in "iuf" for flag in flags]
    return Data(
        masked(values, wishes, no_data or [number(NO_DATA)], None, **scaling),
        [chosen.rpartition("/")[2]] if names is None else [_text(name) for name in names],
        wavelengths if wavelengths is not None and wavelengths.dtype.kind in "iuf" else None,
        axis=axis,
        axis_name="" if axis is None else "wavelength" if times is None else "time",
        sample_rate=number(RATE),
        header={k: v for k, v in entry.attributes.items() if not _called(stale, k)},
        notes=notes,
    )


def _described_axis(shape: tuple[int, ...], entry: Entry, beside: Any) -> int | None:
    """The channel axis, if a label or the length of a list of names or wavelengths tells it."""
    labels = [_text(label) for label in entry.attributes.get("DIMENSION_LABELS", ())]
    axes = [
        k for k, label in enumerate(labels) if _called(f"channels?|bands?|{WAVELENGTHS}", label)
    ]
    if len(labels) != len(shape) or not axes:
        # In a matrix the wavelengths may as well run along the samples.
        pattern = NAMES if len(shape) == 2 else f"{NAMES}|{WAVELENGTHS}"
        axes = [k for k, size in enumerate(shape) if beside(pattern, size) is not None]
        if len(shape) == 2 and axes and shape[axes[0]] > min(shape):
            axes = []  # a label for each sample
    return axes[0] if len(axes) == 1 and len(shape) > 1 else None


def _called(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, name.rpartition("/")[2], re.IGNORECASE))


def _text(value: Any) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _is_numeric(dtype: Any) -> bool:
    parts = tuple(name.lower() for name in dtype.names or ())
    return dtype.kind in "biufc" or parts in (
        ("r", "i"),
        ("real", "imag"),
        ("re", "im"),
        ("i", "q"),
    )


def _numbers(values: Any) -> Any:
    """Pairs of real and imaginary parts become complex numbers."""
    if not _is_numeric(values.dtype):
        raise ReadError(f"Its array holds {values.dtype}. Save plain numbers.")
    if values.dtype.names is None:
        return values
    real, imaginary = (values[name] for name in values.dtype.names)
    kind = np.result_type(real.dtype, np.complex64)
    return real.astype(kind) + 1j * imaginary.astype(kind)


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, Any]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _npz_entries(archive: zipfile.ZipFile, wishes: Wishes) -> Iterator[tuple[str, Entry]]:
    def load(member: zipfile.ZipInfo, shape: tuple[int, ...], dtype: Any) -> Array:
        if prod(shape) * dtype.itemsize > member.file_size:
            raise ReadError("A header promises more than the file holds. Export it again.")
        check_size(shape, dtype.itemsize, wishes)
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        if name != member.filename:
            with archive.open(member) as file:
                shape, _, dtype = _npy_header(file)
            if not dtype.hasobject:
                yield name, Entry(shape, partial(load, member, shape, dtype), _is_numeric(dtype))
            elif wishes.key in (None, name):
                raise ReadError(f"Its array {name!r} is a pickle. {NO_PICKLES} Or set key=.")


def _mat_entries(path: Path, wishes: Wishes) -> Iterator[tuple[str, Entry]]:
    from scipy.io import loadmat

    def walk(name: str, value: Any) -> Iterator[tuple[str, Entry]]:
        if isinstance(value, dict):
            for field, inner in value.items():
                if not field.startswith("__"):
                    yield from walk(f"{name}/{field}".lstrip("/"), inner)
        elif isinstance(value, np.ndarray | int | float):
            array = np.asarray(value)
            cells = array.ravel() if array.dtype.hasobject else ()
            if any(np.ndim(cell) for cell in cells):
                yield from walk(name, {str(k): cell for k, cell in enumerate(cells, 1)})
            else:
                yield name, Entry(array.shape, lambda: array, _is_numeric(array.dtype))

    with path.open("rb") as file:
        check_size([max(_inflated_size(file), path.stat().st_size)], 1, wishes)
        file.seek(0)
        yield from walk("", loadmat(file, simplify_cells=True))


def _inflated_size(file: IO[bytes]) -> int:
    """The bytes in a MAT file's compressed variables. Each starts with its own length."""
    order, size = {b"IM": "<", b"MI": ">"}.get(file.read(128)[-2:]), 0
    while order and len(tag := file.read(8)) == 8:
        kind, length = struct.unpack(f"{order}II", tag)
        end = file.tell() + length
        if kind == MAT_COMPRESSED:
            size += struct.unpack(
                f"{order}II", zlib.decompressobj().decompress(file.read(1024), 8)
            )[1]
        file.seek(end)
    return size


def _hdf5_entries(path: Path, wishes: Wishes, matlab: bool) -> dict[str, Entry]:
    """The file closes when the last array that reads from it is dropped."""
    import h5py

    def load(dataset: Any) -> Any:
        if dataset.external or dataset.is_virtual:
            raise ReadError(f"{dataset.name} only points to other files. Read those instead.")
        if dataset.size and not dataset.id.get_storage_size():
            raise ReadError(f"The header promises {dataset.name}, but it was never written.")
        if dataset.nbytes <= LARGE:
            values = dataset[()]
        elif (offset := dataset.id.get_offset()) is not None and dataset.dtype.kind in "iufc":
            values = stored(path, offset, dataset.shape, dataset.dtype)
        else:
            values = lazy(dataset)
        return values.T if matlab else values

    def attributes(node: Any) -> dict[str, Any]:
        links = ("DIMENSION_LIST", "REFERENCE_LIST")
        return {name: node.attrs[name] for name in node.attrs if name not in links}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape is not None and name[0] != "#":
            own = attributes(node)
            numeric = _is_numeric(node.dtype) and own.get("MATLAB_class") != b"char"
            if numeric or not matlab:
                shape = node.shape[:: -1 if matlab else 1]
                entries[name] = Entry(shape, partial(load, node), numeric, shared | own)

    file, entries = h5py.File(path, "r"), dict[str, Entry]()
    shared = attributes(file)
    file.visititems(visit)
    return entries
