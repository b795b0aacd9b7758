"""ENVI cubes: a text header, which `spectral` parses, beside a raw array."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from spectral.io import envi

from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.formats import envi_header
from bsslab.io.values import masked, stored, write_raw

LAYOUTS = {
    "bsq": ("bands", "lines", "samples"),
    "bil": ("lines", "bands", "samples"),
    "bip": ("lines", "samples", "bands"),
}
ASSUMED = {"byte order": ("0", "little-endian"), "interleave": ("bsq", "BSQ")}
ENDINGS = ("", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".cube", ".hyspex")
PLACE = (
    "map info", "coordinate system string", "projection info", "geo points", "pixel size",
    "rpc info", "x start", "y start", "sensor type", "acquisition time", "reflectance scale factor",
)  # fmt: skip


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    header_path, binary = _both_files(path)
    header, notes = _parse(header_path, wishes.encoding), []
    if missing := [name for name in (*LAYOUTS["bsq"], "data type") if name not in header]:
        raise ReadError(f"The header lacks {' and '.join(missing)}. Add what is missing.")
    for name, (default, meaning) in ASSUMED.items():
        if name not in header:
            header[name] = default
            notes.append(f"The header gives no {name}, so {meaning} was assumed.")
    layout, raw = LAYOUTS[header["interleave"].lower()], envi.gen_params(header)
    values = stored(binary, raw.offset, [int(header[name]) for name in layout], raw.dtype)
    if (spare := binary.stat().st_size - raw.offset - values.nbytes) > 0:
        notes.append(f"{binary.name} holds {spare:,} bytes more than its header describes.")
    values = values.transpose([layout.index(name) for name in LAYOUTS["bsq"]])

    def per_band(name: str, default: Any = None) -> Any:
        items = [item for item in np.atleast_1d(header.get(name, [])).tolist() if item]
        if len(items) not in (0, len(values)):
            raise ReadError(f"The header has {len(values)} bands but {len(items)} in {name!r}.")
        return np.array(items, float) if items else default

    bad = per_band("bbl", np.ones(len(values))) == 0
    scaling = per_band("data gain values", 1), per_band("data offset values", 0)
    no_data = np.atleast_1d(header.get("data ignore value", [])).tolist()
    return Data(
        masked(values, wishes, no_data, bad, *scaling),
        list(header.get("band names", [])),
        per_band("wavelength"),
        header.get("wavelength units", ""),
        header=header,
        notes=notes,
        paths=(header_path, binary),
    )


def write(paths: list[Path], data: Data) -> None:
    header = {name: data.header[name] for name in PLACE if name in data.header}
    if isinstance(wkt := header.get("coordinate system string"), list):
        header["coordinate system string"] = "{" + ",".join(wkt) + "}"  # with no spaces added
    header |= dict(zip(LAYOUTS["bsq"], data.shape, strict=True))
    header |= {"header offset": 0, "data type": 4, "interleave": "bsq", "byte order": 0}
    envi.write_envi_header(paths[0], header | {"band names": data.channel_names})
    with paths[1].open("wb") as file:
        write_raw(file, data.values, "<f4")


def _both_files(path: Path) -> tuple[Path, Path]:
    if path.suffix.lower() != ".hdr":
        if header := envi_header(path):
            return header, path
        raise ReadError(f"Raw data needs its ENVI header, {path.stem}.hdr. Put it in this folder.")
    for ending in (*ENDINGS, *map(str.upper, ENDINGS)):
        if (binary := path.with_name(path.stem + ending)).is_file():
            return path, binary
    raise ReadError(f"A header needs its data, such as {path.stem}.img. Put it in this folder.")


def _parse(path: Path, encoding: str) -> dict[str, Any]:
    # spectral takes only a path, in the locale's encoding, and warns of names in capitals.
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "copy.hdr")
        copy.write_text(path.read_text(encoding, "replace"), errors="replace")
        return dict(envi.read_envi_header(copy))
