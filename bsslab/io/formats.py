"""The one table of formats. Each names the module that has its `read` and `write`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from bsslab.io.data import ReadError


class Format(NamedTuple):
    module: str
    suffixes: str
    signature: bytes = rb"(?!)"  # a pattern for the first bytes


FORMATS = {
    "npy": Format("containers", ".npy", rb"\x93NUMPY"),
    "npz": Format("containers", ".npz"),
    "mat": Format("containers", ".mat", rb"MATLAB \d\.\d MAT"),
    "hdf5": Format("containers", ".h5 .hdf5 .hdf .he5 .nc", rb"\x89HDF"),
    "tiff": Format("tiff", ".tif .tiff", rb"II[*+]\0|MM\0[*+]"),
    "image": Format("images", ".png .jpg .jpeg .bmp", rb"\x89PNG|\xff\xd8\xff[\xc0-\xfe]"),
    "fits": Format("fits", ".fits .fit .fts .fz .fits.gz", rb"SIMPLE  ="),
    "envi": Format("envi", ".hdr .img .raw .bsq .bil .bip", rb"(\xef\xbb\xbf)?ENVI\s*[\r\n]"),
    "audio": Format("audio", ".wav .flac .ogg", rb"RIFF....WAVE|fLaC|OggS"),
    "mstar": Format("mstar", "", rb"\s*\[PhoenixHeader"),
    "table": Format("tables", ".csv .tsv .txt .dat"),
}
PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
NO_PICKLES = "Pickles can run code, so they are refused. Save plain arrays with numpy.savez."


def format_named(path: Path) -> str | None:
    name = path.name.lower()
    return next((k for k, f in FORMATS.items() if name.endswith(tuple(f.suffixes.split()))), None)


def format_of(path: Path) -> str:
    """By its first bytes if they tell, since files get renamed; and otherwise by its name."""
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise ReadError("The file is empty. Copy or export it again.")
    for name, candidate in FORMATS.items():
        if re.match(candidate.signature, start, re.DOTALL):
            return name
    named = format_named(path)
    if named == "envi" or (path.suffix.lower() in ("", ".dat") and envi_header(path)):
        return "envi"
    if path.suffix.lower() in PICKLES or re.match(rb"\x80[\x02-\x05]", start):
        raise ReadError(NO_PICKLES)
    if path.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise ReadError("Workbooks are not read. Save the sheet as CSV.")
    return named or "table"


def envi_header(path: Path) -> Path | None:
    """The header that describes this file, which may be the file itself."""
    names = (f"{stem}.{end}" for stem in (path.name, path.stem) for end in ("hdr", "HDR"))
    return next((header for name in names if (header := path.with_name(name)).is_file()), None)


def module_for(name: str) -> ModuleType:
    return import_module(f"bsslab.io.{FORMATS[name].module}")


@contextmanager
def needing_extra(path: Path) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{path.name} needs {error.name or 'a library'}, which is part of the io extra: "
            "pip install 'bsslab[io]'."
        ) from error
