"""From a table's text to a grid of numbers, with the text above and beside it."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.io.data import AmbiguousFile, ReadError

BATCH = 2**12  # cells
MOST_SPELLINGS = 4
SAMPLED = 60  # lines from which the layout is learned; every line is then held to it
STARTS_OF_NUMBERS = frozenset("-0123456789")
COMMENTS = ("#", "%", "//", "```")
MISSING = re.compile(r"|-+|\?|n/?a|null|none|[+-]?(nan|inf(inity)?)|#[a-z/0]+[!?]?", re.IGNORECASE)
NUMBER = re.compile(r"[+\-−]?[.,]?\d[\d.,'\s]*([ed][+\-−]?\d+)?", re.IGNORECASE)
# A quantity that is not a plain number, such as (12) or 12 mV, is an error and not a label.
QUANTITY = re.compile(r"[(+\-−$€£]*\s*[.,]?\d")
DATE_OR_TIME = re.compile(
    r"\d+([-/.])\w+\1\d{2}(\d\d)?\b(?![.,]\d)|\d:\d\d|^\d{4}-\d\d(-\d|$)"
    r"|^\d\d?\.? [^\W\d]{3,}\.? \d{4}"
)
GROUPED = r"[+\-−]?[1-9]\d{0,2}([%s]\d{3})+"
# A quote that stands alone in its cell is a ditto mark.
QUOTED_CELL = re.compile(r'(?<![^,;\t|\n])"(?![,;\t|\n])(?:[^"]++|"")*+"(?![^,;\t|\n])')
TOTALS = ("total", "totals", "sum", "mean", "average")


class Grid(NamedTuple):
    numbers: Array  # rows × numeric columns; NaN where a cell is missing
    names: list[str]  # per numeric column, or empty
    units: list[str]
    texts: dict[str, list[str]]  # the other columns, by name
    numbered: bool  # the names are themselves coordinates, under a corner cell
    delimiter: str | None
    decimal: str
    notes: list[str]


def parse(text: str, decimal: str | None) -> Grid:
    lines, comments = _content(text)
    sample = [line for _, line in lines[len(lines) // 8 :: len(lines) // SAMPLED + 1]]
    delimiter = _delimiter([line.strip() for line in sample], decimal)
    rows = [_split(line, delimiter) for line in sample]
    rows = [row for row in rows if any(map(QUANTITY.match, row))]
    if not rows:
        raise ReadError("It holds no rows of numbers. Check that the export finished.")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    numeric = [k for k, column in enumerate(zip(*rows, strict=True)) if _is_numeric(column)]
    filled = [k for k in numeric if any(row[k] for row in rows)]
    if not filled:
        raise ReadError("It holds no columns of numbers. Check that the export finished.")

    start = _first_data_row(lines, delimiter, filled)
    above = [_split(line, delimiter) for _, line in lines[max(0, start - 3) : start]]
    remarks = [line for number, line in comments if number < lines[start][0]][-1:]
    above = above or [_split(line.lstrip("#%/ "), delimiter) for line in remarks]
    header, units = _header(above, filled[-1] + 1, width)
    body, notes = lines[start:], []
    if start > bool(header) + bool(units):
        notes.append(f"The table starts at line {body[0][0]}; the titles above it were skipped.")
    if _split(body[-1][1], delimiter)[0].lower().rstrip(":") in TOTALS:
        notes.append(f"Line {body.pop()[0]} is a summary, and was left out.")

    decimal = decimal or _decimal([row[k] for row in rows for k in filled], delimiter)
    first = _split(body[0][1], delimiter)
    fractional = sum(decimal in row[k] for row in rows for k in filled) / len(rows) / len(filled)
    numbered = not header and _is_numbered_header(first, width, decimal, fractional > 0.8)
    if numbered:
        header, body = [""] * (width - len(first)) + first, body[1:]
    numbers, texts = _convert(body, delimiter, decimal, numeric, width)
    named = [bool(header and header[k]) for k in numeric]
    kept = np.flatnonzero(~np.isnan(numbers).all(axis=0) | np.array(named))
    return Grid(
        numbers[:, kept],
        [header[numeric[k]] for k in kept] if header else [],
        [units[numeric[k]] for k in kept] if units else [],
        {(header and header[k]) or f"column {k + 1}": cells for k, cells in texts.items()},
        numbered,
        delimiter,
        decimal,
        notes,
    )


def to_number(cell: str, decimal: str) -> float:
    """Raises ValueError unless the cell is a number, with any thousands marks in their places."""
    if decimal == "." or "." not in cell:
        try:  # suppress() would take five times as long
            return float(cell if decimal == "." else cell.replace(decimal, "."))
        except ValueError:
            pass
    if MISSING.fullmatch(cell):
        return np.nan
    whole, _, fraction = re.sub(r"(?<=\d)[dD]", "e", cell.replace("−", "-")).partition(decimal)
    if re.fullmatch(GROUPED % r".,'\s", whole):
        whole = re.sub(r"[.,'\s]", "", whole)
    elif "." in whole:
        raise ValueError(cell)
    return float(f"{whole}.{fraction}" if fraction else whole)


def _content(text: str) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """The numbered lines that have content, and the comments."""
    lines: list[tuple[int, str]] = []
    comments: list[tuple[int, str]] = []
    for number, line in enumerate(_rows(text), 1):
        if line[:1] in STARTS_OF_NUMBERS:  # the quick case
            lines.append((number, line))
        elif bare := line.strip(' \t,;|"\x1a'):
            remark = bare.startswith(COMMENTS) and not re.match(r"#[A-Z/0]+[!?]|#N/A", bare)
            (comments if remark else lines).append((number, line))
    return lines, comments


def _rows(text: str) -> list[str]:
    """The lines, with breaks in quoted cells as spaces. Empty lines keep the count right."""
    lines = text.split("\n")
    if '"' not in text or not any(line.count('"') % 2 for line in lines):
        return lines
    # Text that holds a NUL has been refused, so one can stand for a break.
    marked = QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    rows = []
    for row in marked.split("\n"):
        rows += [re.sub(r" ?\0+", " ", row), *[""] * row.count("\0")]
    return rows


def _delimiter(sample: list[str], decimal: str | None) -> str | None:
    """None stands for runs of spaces."""
    for mark in "\t;|,":
        holding = [line for line in sample if mark in line]
        if 2 * len(holding) > len(sample):
            spaced = r"[-+\d.eE]+(,[-+\deE]+)?( +[-+\d.eE]+(,[-+\deE]+)?)+"
            decimal_commas = mark == "," and re.fullmatch(spaced, holding[-1])
            return None if decimal_commas or (mark == decimal and '"' not in holding[-1]) else mark
    return None


def _split(line: str, delimiter: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    line = line if delimiter else line.strip().replace("\t", " ")
    cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_numeric(column: Sequence[str]) -> bool:
    with suppress(ValueError):  # the quick case, which matters when there are many columns
        return bool([float(cell) for cell in column])
    present = [cell for cell in column if not MISSING.fullmatch(cell)]
    count = sum(bool(QUANTITY.match(cell) and not DATE_OR_TIME.search(cell)) for cell in present)
    return 2 * count >= len(present)


def _first_data_row(lines: list[tuple[int, str]], delimiter: str | None, filled: list[int]) -> int:
    under_names, suspect = False, None
    for index, (_, line) in enumerate(lines):
        row = _split(line, delimiter)
        cells = [row[k] for k in filled if k < len(row)]
        numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
        words = sum(not MISSING.fullmatch(cell) for cell in cells) - numbers
        whole = len(cells) == len(filled) and not words
        if (numbers > words and 2 * numbers > len(filled)) or (whole and numbers):
            return index if suspect is None else suspect
        # Between the names and the data, a row with some numbers is data with a bad cell.
        suspect = index if under_names and numbers and len(cells) == len(filled) else None
        under_names = words == len(filled)
    number, line = lines[len(lines) // 2]
    raise ReadError(
        f"Line {number} is not a row of plain numbers: {line[:60]!r}. Remove any units."
    )


def _header(above: list[list[str]], least: int, width: int) -> tuple[list[str], list[str]]:
    """The names and the units: the last one or two rows above the data that are as wide as it."""
    rows: list[list[str]] = []
    for row in reversed(above):
        if not least <= len(row) <= width + 1 or 2 * sum(map(bool, row)) < least:
            break
        rows.append([*row, *[""] * width][:width])
    if len(rows) > 1 and sum(map(bool, rows[1])) >= sum(map(bool, rows[0])):
        cells = [cell for cell in rows[0] if cell]
        unit = r"[\[(].*[\])]|[kmµμunp]?([sVAgmTK]|Hz|Pa)|%|°.?|a\.?u\.?|counts?|sec|units?|cm-1"
        if len(set(cells)) < len(cells) or all(re.fullmatch(unit, cell) for cell in cells):
            return rows[1], rows[0]
    return rows[0] if rows else [], []


def _is_numbered_header(row: list[str], width: int, decimal: str, over_fractions: bool) -> bool:
    """Coordinates beside a corner cell, rising whole numbers over fractions, or pandas' 0, 1, 2."""
    if len(row) > 1 and row == [str(k) for k in range(len(row))]:
        return True
    if over_fractions and len(row) > 1 and all(map(str.isdecimal, row)):
        return bool((np.diff(np.array(row, float)) > 0).all())
    corner = len(row) == width - 1 or not NUMBER.fullmatch(row[0])
    cells = [cell for cell in row[len(row) == width :] if cell]
    if not corner or len(cells) < 2 or not all(map(NUMBER.fullmatch, cells)):
        return False
    steps = np.diff([to_number(cell, decimal) for cell in cells])
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    # A first row that merely lacks its first value can be in order by chance, if it is short.
    labelled = bool(re.match(r"time|wave|raman|freq|lambda|nm$|[tx]$", row[0], re.IGNORECASE))
    return labelled or len(cells) >= 8 or (len(cells) > 2 and bool((steps == steps[0]).all()))


def _decimal(cells: list[str], delimiter: str | None) -> str:
    doubtful = {}
    for cell in cells:
        if "." in cell and "," in cell:
            return max(".,", key=cell.rfind)
        for mark, other in (".,", ",."):
            if cell.count(mark) > 1:
                return other
            if mark in cell and not re.fullmatch(GROUPED % mark, cell):
                return mark
            if mark in cell:
                doubtful[mark] = cell
    if example := doubtful.get(",") or (delimiter == ";" and doubtful.get(".")):
        choices = {mark: f"it is {to_number(example, mark):g}" for mark in ".,"}
        raise AmbiguousFile(f"The number {example} can be read in two ways.", "decimal", choices)
    return "."


def _convert(
    body: list[tuple[int, str]], delimiter: str | None, decimal: str, numeric: list[int], width: int
) -> tuple[Array, dict[int, list[str]]]:
    if not body:
        raise ReadError("It holds no rows of numbers. Check that the export finished.")
    texts: dict[int, list[str]] = {k: [] for k in sorted(set(range(width)) - set(numeric))}
    first = _split(body[0][1], delimiter)
    least = width - (len(first) < width or not first[-1])  # a trailing separator may be left off
    gaps: set[str] = set()  # how the missing cells have been spelt so far

    def row_of(number: int, line: str) -> list[float]:
        row = _split(line, delimiter)
        if len(row) < least or any(row[width:]):
            raise ReadError(
                f"Line {number} has {len(row)} cells, and the rest of the table has {width}. "
                "Complete or remove that line."
            )
        row.append("")
        for k, cells in texts.items():
            cells.append(row[k])
        try:
            values = [to_number(cell := row[k], decimal) for k in numeric]
        except ValueError:
            raise ReadError(
                f"Line {number} has {cell!r} where a number with the decimal mark {decimal!r} "
                "belongs. Write a plain number there, or leave the cell empty."
            ) from None
        missing = (row[k] for k, value in zip(numeric, values, strict=True) if value != value)
        gaps.update(cell for cell in missing if len(gaps) < MOST_SPELLINGS)
        return values

    numbers, size = np.empty((len(body), len(numeric))), 1 + BATCH // width
    for start in range(0, len(body), size):
        batch = body[start : start + size]
        try:
            regular, labels = _without_text([line for _, line in batch], delimiter, width, texts)
            found = _plain_numbers(regular, delimiter, decimal, gaps)
            numbers[start : start + size] = found.reshape(len(batch), len(numeric))
        except (ValueError, csv.Error):  # some line is odd, and may have to be named
            numbers[start : start + size] = [row_of(*line) for line in batch]
        else:
            for cells, more in zip(texts.values(), labels, strict=True):
                cells += map(str.strip, more)
    return numbers, texts


def _without_text(
    lines: list[str], delimiter: str | None, width: int, text_columns: Collection[int]
) -> tuple[list[str], list[Sequence[str]]]:
    """The lines less their quotes and their columns of text, and those columns."""
    if not text_columns and '"' not in lines[0]:
        return lines, []
    rows = csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True)
    columns = dict(zip(range(width), zip(*rows, strict=True), strict=True))
    labels: list[Sequence[str]] = [columns.pop(k) for k in text_columns]
    return list(map((delimiter or " ").join, zip(*columns.values(), strict=True))), labels


def _plain_numbers(lines: list[str], delimiter: str | None, decimal: str, gaps: set[str]) -> Array:
    """NumPy is five times faster than `to_number`, but takes only full rows of plain numbers."""
    text, mark = "\n".join(["", *lines, ""]), delimiter or " "
    if decimal != "." and "." in text:
        raise ValueError("These may be thousands marks.")
    # Twice between separators, since neighbouring gaps share one.
    sides = [(mark, mark), (mark, mark), (mark, "\n"), ("\n", mark)]
    for gap, (left, right) in product(gaps if delimiter else gaps - {""}, sides):
        text = text.replace(left + gap + right, f"{left}nan{right}")
    rows = text.replace(decimal, ".").split("\n")[1:-1]
    return np.loadtxt(rows, delimiter=delimiter, comments=None, ndmin=2)
