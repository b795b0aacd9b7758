"""CSV and text tables: which way the channels run, and which column is an axis."""

import codecs
import csv
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.io.cells import DATE_OR_TIME, NUMBER, parse, to_number
from bsslab.io.data import AmbiguousFile, Data, ReadError, Wishes, listed
from bsslab.io.values import channels_first, check_size, masked

UNIT = r"([\s_]*[\[(（［/,].*|[\s_]+[a-zµμ]{1,7}(-1)?)?"
TIME = re.compile(rf"((elapsed[ _])?time(stamp)?s?|date(time)?|sec(ond)?s?){UNIT}", re.IGNORECASE)
SPECTRAL = re.compile(rf"(wave[ _]?(length|number)s?|lambda|λ|raman[ _]shift){UNIT}", re.IGNORECASE)
# These are axes only if they are in order: T may be a temperature, and x an acceleration.
PERHAPS = re.compile(rf"(t|ms|nm|freq(uency)?|energy|index|id|samples?|frame){UNIT}", re.IGNORECASE)
SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60, "h": 3600}
# Where a spreadsheet would start to run text, whichever separator its locale makes it assume.
FORMULA = re.compile(r'(^|[,;\t\r\n])[\s"]*(?=[=+\-@])')
FEWEST_IN_ORDER = 8  # fewer values can rise by chance
MEMORY_PER_BYTE = 4


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    check_size([path.stat().st_size], MEMORY_PER_BYTE, wishes)
    try:
        codecs.lookup(wishes.encoding)
    except LookupError:
        raise ReadError(f"There is no encoding {wishes.encoding!r}. Try 'latin-1'.") from None
    text = path.read_text(wishes.encoding, "replace")
    if "\0" in text:
        raise ReadError(
            "It is not in a known format, nor text in this encoding. For a spreadsheet's "
            "'Unicode text', pass encoding='utf-16'."
        )
    grid = parse(text, wishes.decimal)
    numbers, notes = grid.numbers, list(grid.notes)
    names = grid.names or [""] * numbers.shape[1]
    if grid.units:
        names = [
            f"{name} ({unit.strip('[]()')})" if unit and _names_axis(name) else name
            for name, unit in zip(names, grid.units, strict=True)
        ]

    # A table may have coordinates down its side, along its top, or both.
    axes = _axis_columns(numbers, names, wishes, grid.numbered)
    side: Any = numbers[:, axes[0]] if axes else None
    side_name = (names[axes[0]] or "axis") if axes else ""
    if axes:
        found = listed([repr(names[k]) if names[k] else f"column {k + 1}" for k in axes])
        notes.append(f"Taken as an axis, not a channel: {found} (see axis_column=).")
    numbers, names = np.delete(numbers, axes, 1), np.delete(names, axes).tolist()
    labels, top = list[str](), None
    for name, cells in grid.texts.items():
        if side is None and DATE_OR_TIME.search(cells[0]):
            side, side_name = np.array(cells), name
        else:
            labels = labels or cells
            notes.append(f"{name!r} holds text, and is not a channel.")
    if any(names) and all(NUMBER.fullmatch(name) for name in names if name):
        top = np.array([to_number(name, grid.decimal) for name in names])
    elif (
        not any(names)
        and numbers.size
        and wishes.axis_column != "none"
        and _runs_evenly(numbers[0])
    ):
        top, numbers = numbers[0], numbers[1:]
        side, labels = None if side is None else side[1:], labels[1:]
        notes.append("The first row was taken as an axis (see axis_column=).")
    if not numbers.size:
        raise ReadError("It holds an axis but no channels. To keep all, pass axis_column='none'.")

    named = any(names) and top is None
    known = int(not (labels and numbers.shape[1] > 4 * len(numbers))) if named else None
    if known is None and (wishes.one_of_several or (side is not None and top is None)):
        known = int(len(numbers) > numbers.shape[1])
    values, inferred = channels_first(numbers, wishes, known)
    if values.strides == numbers.strides and values.shape == numbers.shape:  # a channel per row
        names, side, top, side_name = labels, top, side, "" if top is None else "axis"
    return Data(
        masked(values, wishes),
        [name or str(index) for index, name in enumerate(names)] if any(names) else [],
        top if top is not None and top.dtype.kind == "f" and np.isfinite(top).all() else None,
        axis=side,
        axis_name=side_name,
        sample_rate=_sample_rate(side, side_name),
        header={"delimiter": grid.delimiter, "decimal": grid.decimal},
        notes=notes + inferred,
    )


def write(paths: list[Path], data: Data) -> None:
    """A column per source, after the axis, with the input's separator and decimal mark."""
    usual = {".csv": ",", ".tsv": "\t"}.get(data.paths[0].suffix.lower())
    delimiter = data.header.get("delimiter") or "\t"
    if usual == "\t" or (usual and delimiter != ";"):
        delimiter = usual
    decimal = "." if delimiter == "," else data.header.get("decimal", ".")

    def cell(value: float | str) -> str:
        if isinstance(value, str):
            return FORMULA.sub(r"\g<0>'", value)
        return repr(value).replace(".", decimal)

    names, columns = data.channel_names, list(data.values)
    if data.axis is not None:
        names, columns = [data.axis_name, *names], [data.axis, *columns]
    with paths[0].open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, delimiter=delimiter)
        table.writerow(map(cell, names))
        table.writerows(zip(*(map(cell, column.tolist()) for column in columns), strict=True))


def _names_axis(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (TIME, SPECTRAL, PERHAPS))


def _axis_columns(numbers: Array, names: list[str], wishes: Wishes, numbered: bool) -> list[int]:
    """The columns that are coordinates, the most telling first."""
    if wishes.axis_column == "none":
        return []
    if wishes.axis_column is not None:
        columns = {name or str(index): index for index, name in enumerate(names)}
        if wishes.axis_column not in columns:
            choices = {"none": "every column is a channel"} | dict.fromkeys(columns, "a column")
            problem = f"It has no column of numbers called {wishes.axis_column!r}."
            raise AmbiguousFile(problem, "axis_column", choices)
        return [columns[wishes.axis_column]]
    axes = [k for k, name in enumerate(names) if TIME.fullmatch(name) or SPECTRAL.fullmatch(name)]
    axes += [
        k for k, name in enumerate(names) if PERHAPS.fullmatch(name) and _in_order(numbers[:, k])
    ]
    corner = numbered and not NUMBER.fullmatch(names[0])
    if 0 not in axes and (corner or _runs_evenly(numbers[:, 0])):
        axes.append(0)
    if not axes and not any(names) and len(numbers) > len(names) and _runs_evenly(numbers[:, -1]):
        axes.append(len(names) - 1)
    return axes


def _in_order(column: Array) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _runs_evenly(column: Array) -> bool:
    """In order, mostly by like steps, as clocks and spectrometers run."""
    if len(column) < FEWEST_IN_ORDER or not _in_order(column):
        return False
    steps = np.abs(np.diff(column[np.isfinite(column)]))
    small, large = np.quantile(steps, [0.1, 0.9])
    return bool(0 < large < 2.5 * small)


def _sample_rate(axis: Array | None, name: str) -> float | None:
    """From evenly spaced times. An axis with no name counts if it runs from 0 in fractions."""
    if axis is None or len(axis) < 2:
        return None
    if axis.dtype.kind == "U":
        with suppress(ValueError, TypeError):
            times = [datetime.fromisoformat(text) for text in axis.tolist()]
            seconds = [(time - times[0]).total_seconds() for time in times]
            return _sample_rate(np.array(seconds), "time (s)")
        return None
    rows = np.flatnonzero(np.isfinite(axis))
    axis = axis[rows]
    step = (axis[-1] - axis[0]) / (rows[-1] - rows[0]) if len(rows) > 1 else 0
    if not step > 0 or not (np.abs(np.diff(axis) / np.diff(rows) - step) < 0.5 * step).all():
        return None
    unit = re.findall(r"[^\W_]+", name.lower().replace("μ", "µ") or "axis")[-1:]
    timed = TIME.fullmatch(name) or re.fullmatch(rf"(t|ms){UNIT}", name)
    stated = bool(timed) and unit[0] in (*SECONDS, "s", "sec", "secs", "second", "seconds")
    in_days = 20_000 < axis[0] < 80_000  # as spreadsheets count dates
    if stated or (
        step < 1 and not in_days and (timed or (name == "axis" and 0 <= axis[0] < 2 * step))
    ):
        return float(f"{1 / (step * SECONDS.get(unit[0], 1)):.6g}")
    return None
