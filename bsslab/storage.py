"""Results on disk: an .npz of the arrays, and a JSON manifest of everything else."""

import json
import math
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

import bsslab
from bsslab.arrays import Array
from bsslab.mapped import is_stored, release

VERSION = 1
MANIFEST = "manifest"
# A file names its kind, and never a class: loading runs nothing that the file chooses.
KINDS = {
    "separation": ("bsslab.result", "Separation"),
    "posterior": ("bsslab.bayes", "Posterior"),
    "targets": ("bsslab.sar", "Targets"),
}

FilePath = str | os.PathLike[str]
Place = tuple[str | int, ...]  # the keys that lead from the fields to a value


def check_destination(path: FilePath, overwrite: bool = False) -> Path:
    """Refuse a place that cannot be written, so that callers can ask before a long run."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file.")
    if target.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True.")
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is not an ordinary file. Choose another name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent}. Create it first.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise PermissionError(f"{path} may not be written. Choose another place.")
    return target


@contextmanager
def atomic_write(path: FilePath, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path of the same name, and move it into place if the block succeeds."""
    target = check_destination(path, overwrite)
    with tempfile.TemporaryDirectory(prefix=".bsslab-", dir=target.parent) as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if not overwrite:
            try:
                os.link(draft, target)  # unlike a rename, fails if the name was taken meanwhile
                return
            except OSError:  # taken, or a file system without links
                check_destination(path)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


def save(result: Any, path: FilePath, overwrite: bool = False) -> None:
    """Write a Separation, a Posterior or Targets to exactly `path`."""
    kind = _kind_of(result)
    found: dict[Place, Array] = {}
    values = {
        field.name: _without_arrays(getattr(result, field.name), (field.name,), found)
        for field in fields(result)
        if field.init
    }
    places: dict[str, Place] = {}
    for place in found:
        name = "/".join(map(str, place))
        while name in places or name == MANIFEST:
            name += "_"
        places[name] = place
    manifest = {
        "version": VERSION,
        "kind": kind,
        "bsslab": bsslab.__version__,
        "fields": values,
        "arrays": places,
    }
    members = {MANIFEST: np.array(json.dumps(manifest))}
    members |= {name: found[place] for name, place in places.items()}
    with atomic_write(path, overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in members.items():
            _write_array(archive, name, array)


def load(path: FilePath) -> Any:
    """The result that `save` wrote to `path`."""
    with Path(path).expanduser().open("rb") as file:
        with _damage_reported(path):
            archive = zipfile.ZipFile(file)
            ours = f"{MANIFEST}.npy" in archive.namelist()
        if not ours:
            raise ValueError(
                f"{path} is not a saved result: it has no manifest. To read data, use bsslab.read."
            )
        with _damage_reported(path):
            manifest = json.loads(_read_array(archive, MANIFEST).item())
            known = manifest["version"] <= VERSION and manifest["kind"] in KINDS
        if not known:
            raise ValueError(
                f"{path} was saved by a newer bsslab (format {manifest['version']}, kind "
                f"{manifest.get('kind')!r}). This one reads format {VERSION} and the kinds "
                f"{', '.join(KINDS)}. Upgrade bsslab, or open the arrays with numpy.load."
            )
        result_class = _class_of(manifest["kind"])
        with _damage_reported(path):
            for name, (*parents, key) in manifest["arrays"].items():
                holder = manifest["fields"]
                for parent in parents:
                    holder = holder[parent]
                holder[key] = _read_array(archive, name)
            return result_class(**manifest["fields"])


def _class_of(kind: str) -> type:
    module, name = KINDS[kind]
    return getattr(import_module(module), name)


def _kind_of(result: Any) -> str:
    for kind, (_, name) in KINDS.items():
        if type(result).__name__ == name and type(result) is _class_of(kind):
            return kind
    names = ", ".join(name for _, name in KINDS.values())
    raise TypeError(f"A {type(result).__name__} cannot be saved. These can: {names}.")


def _without_arrays(value: Any, place: Place, found: dict[Place, Array]) -> Any:
    """`value` as JSON. Its arrays go into `found`, and leave a null behind."""
    if isinstance(value, np.generic):
        value = value.item()
    if place == ("data",) and is_stored(value):
        return None  # it has a file of its own, and may be far larger than the result
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_without_arrays(item, (*place, i), found) for i, item in enumerate(value)]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _without_arrays(item, (*place, key), found) for key, item in value.items()}
    if isinstance(value, np.ndarray) and not (value.dtype.hasobject or np.ma.is_masked(value)):
        found[place] = np.asarray(value)
        return None
    raise TypeError(
        f"{'/'.join(map(str, place))} cannot be saved: this {type(value).__name__} is not a plain "
        "array, a number, text, or a list or a dict of those with text keys."
    )


def _write_array(archive: zipfile.ZipFile, name: str, array: Array) -> None:
    """As `numpy.savez` does, but a memory map never fills the memory."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:

        def write(piece: bytes) -> None:
            member.write(piece)
            release(array)

        np.lib.format.write_array(SimpleNamespace(write=write), array, (1, 0), allow_pickle=False)


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.hasobject:
            raise ValueError(f"{name} holds a pickle, which could run code")
        # Before any memory is taken. Reading to the very end also verifies the checksum.
        if member.tell() + math.prod(shape) * dtype.itemsize != entry.file_size:
            raise ValueError(f"{name} is not of the size that its header promises")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)


@contextmanager
def _damage_reported(path: FilePath) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zip, zlib, NumPy's header parser and JSON each have their own
        raise ValueError(
            f"{path} is damaged, or is not a saved result ({error}). Copy it or compute it again."
        ) from error
