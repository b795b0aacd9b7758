"""What a reader is asked, what it returns, and how it refuses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.inputs import is_dask

MOST_LISTED = 12


class ReadError(ValueError):
    """A file cannot be used as it is. The message gives the cause and the remedy."""


class AmbiguousFile(ReadError):
    """A file can be read in several ways. `choices` describes each value of `option`."""

    def __init__(self, problem: str, option: str, choices: Mapping[Any, str]) -> None:
        self.problem, self.option, self.choices = problem, option, dict(choices)
        lines = [f"  {option}={value!r}: {meaning}" for value, meaning in choices.items()]
        if len(lines) > MOST_LISTED:
            lines[MOST_LISTED:] = [f"  and {len(lines) - MOST_LISTED} more"]
        super().__init__("\n".join([f"{problem} Choose one:", *lines]))


@dataclass(frozen=True)
class Wishes:
    """The options of `read` that a format's reader acts on."""

    key: str | None
    channel_axis: int | None
    axis_column: str | None
    decimal: str | None
    encoding: str
    no_data: float | None
    max_bytes: int
    one_of_several: bool  # then a matrix is one image, not channels × samples


@dataclass(frozen=True, repr=False, eq=False)
class Data:
    """The contents of one or more files.

    Attributes
    ----------
    values : channels × sample shape; a masked array if anything is to be left out. A large file
        gives a memory map, or a Dask array if it is compressed or scaled. A single complex image
        has no channel axis.
    wavelengths, wavelength_unit : each channel's coordinate, which may also be a velocity or time.
    axis, axis_name : each sample's coordinate, such as a table's time column.
    sample_rate : in Hz.
    header : the format's own metadata, which `write` passes on.
    notes : what was assumed or left out.
    """

    values: Any
    channel_names: list[str] = field(default_factory=list)
    wavelengths: Array | None = None
    wavelength_unit: str = ""
    axis: Array | None = None
    axis_name: str = ""
    sample_rate: float | None = None
    header: Any = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    format: str = ""
    paths: tuple[Path, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        chip = self.values.dtype.kind == "c" and len(self.channel_names) == 1
        return self.shape if chip else self.shape[1:]

    @property
    def wcs(self) -> Any:
        """The sky coordinates of a FITS image's pixels, as an astropy WCS; otherwise None."""
        if self.format != "fits":
            return None
        from bsslab.io.fits import sky

        return sky(self.header)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The values, with NaN where they are masked."""
        values = self.values.compute() if is_dask(self.values) else self.values
        if np.ma.isMaskedArray(values):
            values = np.where(values.mask, np.nan, values.data)
        return np.array(values, dtype, copy=copy)

    def __repr__(self) -> str:
        names, count = listed([path.name for path in self.paths], 3), len(self.channel_names)
        samples = self.sample_shape
        facts = [f"{count} channel{'s' * (count > 1)} of {by(samples)} {self.values.dtype.name}"]
        if self.sample_rate:
            facts.append(f"at {self.sample_rate:g} Hz")
        if self.wavelengths is not None:
            first, last = self.wavelengths[[0, -1]]
            facts.append(f"from {first:g} to {last:g} {self.wavelength_unit}".strip())
        return "\n".join([f"{names or 'Data'}: {', '.join(facts)}", *self.notes])


def by(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


def listed(items: Sequence[object], most: int = MOST_LISTED) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest
