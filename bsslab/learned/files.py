"""Weights on disk: safetensors, which holds no code, with a JSON manifest and a checksum."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from bsslab.arrays import Array
from bsslab.storage import FilePath, atomic_write

VERSION = 1
KEY = "bsslab.learned"

Groups = dict[str, dict[str, Array]]


def write(path: FilePath, groups: Groups, manifest: dict[str, Any], overwrite: bool) -> None:
    arrays = {
        f"{group}/{name}": np.array(array, order="C")
        for group, members in groups.items()
        for name, array in members.items()
    }
    text = json.dumps({"version": VERSION, "sha256": _checksum(arrays), **manifest})
    with atomic_write(path, overwrite) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays, {KEY: text}))


def read(path: FilePath) -> tuple[Groups, dict[str, Any]]:
    location = Path(path).expanduser()
    if not location.is_file():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    try:
        # Opened once: a running training may replace its checkpoint at any moment.
        with safetensors.safe_open(location, "numpy") as file:
            arrays = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
            manifest = json.loads((file.metadata() or {})[KEY])
        newer = manifest["version"] > VERSION
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a model saved by bsslab.learned ({error}). "
            "Pickles, such as torch.save writes, are never opened."
        ) from None
    if newer:
        raise ValueError(
            f"{path} has format {manifest['version']}, and this bsslab reads format {VERSION}. "
            "Upgrade bsslab."
        )
    if manifest.get("sha256") != _checksum(arrays):
        raise ValueError(f"{path} is damaged: its checksum is wrong. Copy it or train it again.")
    groups: Groups = {}
    for key, array in arrays.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = array
    return groups, manifest


def _checksum(arrays: dict[str, Array]) -> str:
    return sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
