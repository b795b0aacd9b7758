"""FITS images and cubes, through astropy."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from bsslab.arrays import Array
from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.values import channels_first, check_size, masked, pick, stored, which_axis, write_raw

TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
RECORD = 2880  # bytes
SPECTRAL = r"FREQ|ENER|WAV|AWAV|VRAD|VOPT|ZOPT|VELO|FELO|BETA|LAMBDA"
# Cards that describe the stored values or one band, and so do not hold for sources.
STALE = r"BSCALE|BZERO|BLANK|DATAM(IN|AX)|CHECKSUM|DATASUM|EXTNAME|FILTER|WAVELNTH|WAVEUNIT"
SKY = r"C(D|R|TYPE|UNIT)|P[CVS]\d|[AB]P?_|L(ON|AT)POLE|EQUINOX|EPOCH|RADE|AMD|PLT|PPO|CNPIX"
PER_AXIS = r"(?:CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|CNAME|CRDER|CSYER)(\d)[A-Z]?"
PER_PAIR = r"(?:PC|CD)0*(\d)_?0*(\d)[A-Z]?|(?:PV|PS)(\d)_\d+[A-Z]?"


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    with (
        warnings.catch_warnings(action="ignore"),  # about cards that break the standard
        fits.open(path, do_not_scale_image_data=True, memmap=False) as file,
    ):
        names = [unit.name for unit in file]
        images = {
            name if name and names.count(name) == 1 else str(index): unit
            for index, (name, unit) in enumerate(zip(names, file, strict=True))
            if unit.is_image and unit.shape
        }
        key = wishes.key
        if key is not None and key.isdecimal() and int(key) < len(file):
            key = next((name for name, unit in images.items() if unit is file[int(key)]), key)
        unit = images[pick({name: unit.shape for name, unit in images.items()}, key, "images")]
        header = unit.header.copy()
        if isinstance(unit, fits.CompImageHDU) or unit.fileinfo()["file"].compression:
            check_size(unit.shape, abs(header["BITPIX"]) // 8, wishes)
            values = unit.data
        else:
            values = stored(path, unit.fileinfo()["datLoc"], unit.shape, TYPES[header["BITPIX"]])

    numbers = list(range(values.ndim, 0, -1))  # FITS counts axes from 1, fastest first
    spectral = [n for n in numbers if re.match(SPECTRAL, str(header.get(f"CTYPE{n}")).upper())]
    if wishes.channel_axis is None:
        numbers = [n for n in numbers if header[f"NAXIS{n}"] > 1]
        values = values.squeeze()
    if wishes.channel_axis is None and values.ndim < 3:
        band = spectral[0] if spectral and spectral[0] not in numbers else None
        values = values[None]
    else:
        along = [axis for axis, number in enumerate(numbers) if number in spectral]
        if wishes.channel_axis is None and not along and values.ndim > 3:
            raise which_axis(values.shape)
        values, _ = channels_first(values, wishes, known := along[0] if along else 0)
        band = numbers.pop(known if wishes.channel_axis is None else wishes.channel_axis)
    wavelengths, unit_name = _coordinates(header, band, len(values))
    scaling = header.get("BSCALE", 1), header.get("BZERO", 0)
    return Data(
        masked(values, wishes, [header.get("BLANK")], None, *scaling),
        wavelengths=wavelengths,
        wavelength_unit=unit_name,
        header=_for_axes(header, numbers[::-1]),
    )


def write(paths: list[Path], data: Data) -> None:
    header = fits.Header(data.header)
    for name in {name for name in header if re.fullmatch(STALE, name)}:
        header.remove(name, remove_all=True)
    header[f"CTYPE{data.values.ndim}"] = ("SOURCE", "one plane per separated source")
    if any(name.startswith("CD1_") for name in header):  # a missing CD card would mean zero
        header[f"CD{data.values.ndim}_{data.values.ndim}"] = 1.0
    header.add_history("Separated into sources by bsslab")
    unit = fits.PrimaryHDU(np.broadcast_to(np.float32(0), data.shape), header)
    unit.verify("silentfix+ignore")
    with paths[0].open("wb") as file:
        file.write(unit.header.tostring().encode("ascii", "replace"))
        write_raw(file, data.values, ">f4")
        file.write(bytes(-file.tell() % RECORD))


def sky(header: Any) -> Any:
    from astropy.wcs import WCS

    with warnings.catch_warnings(action="ignore"):
        return wcs.celestial if "CTYPE2" in header and (wcs := WCS(header)).has_celestial else None


def check_aligned(first: Data, other: Data, pair: str) -> None:
    """The corners of two bands must be at the same place in the sky, to within a pixel."""
    cards = [{k: d.header[k] for k in d.header if re.match(SKY, k)} for d in (first, other)]
    if cards[0] == cards[1]:  # the usual case, and much quicker than a WCS
        return
    if len(first.shape) != 3 or (one := first.wcs) is None or (two := other.wcs) is None:
        return
    corners = np.array([[0, 0, 1, 1], [0, 1, 0, 1]]) * (np.array(first.shape[:0:-1])[:, None] - 1)
    shifts = np.abs(two.world_to_pixel(one.pixel_to_world(*corners)) - corners)
    if (shifts > 1).any():
        raise ReadError(
            f"{pair} are up to {np.nanmax(shifts):.1f} pixels apart on the sky. Reproject them to "
            "one grid. If they are aligned already, read them one by one and stack the values."
        )


def _coordinates(header: Any, band: int | None, count: int) -> tuple[Array | None, str]:
    if band is None and isinstance(header.get("WAVELNTH"), int | float):
        return np.array([header["WAVELNTH"]], float), str(header.get("WAVEUNIT", ""))
    if f"CRVAL{band}" not in header or str(header.get(f"CTYPE{band}")).endswith("-TAB"):
        return None, ""
    if re.search(r"-(LOG|[FWVA]2[FWVA]|GR[IA])$", str(header.get(f"CTYPE{band}"))):
        from astropy.wcs import WCS

        with warnings.catch_warnings(action="ignore"):
            line = WCS(header).sub([band])
        return line.pixel_to_world_values(np.arange(count)), str(line.wcs.cunit[0])
    # Most axes are linear, and astropy.wcs takes longer to import than a small cube to separate.
    step = header.get(f"CDELT{band}", 1) * header.get(f"PC{band}_{band}", 1)
    pixels = np.arange(1, count + 1) - header.get(f"CRPIX{band}", 0)
    values = header[f"CRVAL{band}"] + header.get(f"CD{band}_{band}", step) * pixels
    return values, str(header.get(f"CUNIT{band}", ""))


def _for_axes(header: Any, kept: list[int]) -> Any:
    """The header of one channel: the cards of the kept axes are renumbered, and the rest go."""
    result = fits.Header()
    for card in header.copy(strip=True).cards:
        match = re.fullmatch(f"{PER_AXIS}|{PER_PAIR}", card.keyword)
        if match is None:
            if not card.keyword.startswith("WCSAXES"):
                result.append(card)
            continue
        name, groups = list(card.keyword), [g for g in range(1, 5) if match[g]]
        if all(int(match[group]) in kept for group in groups):
            for group in groups:
                name[match.start(group)] = str(kept.index(int(match[group])) + 1)
            result["".join(name)] = (card.value, card.comment)
    return result
