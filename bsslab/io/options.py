"""The options of `read` as they are typed, on the command line or in the explorer."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Option(NamedTuple):
    parse: Callable[[str], Any]
    example: str
    meaning: str


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def keys(text: str) -> str | list[str]:
    return items(text) if "," in text else text


READ_OPTIONS = {
    "key": Option(keys, "NAME", "the array or FITS extension; several, with commas, are stacked"),
    "channel_axis": Option(int, "AXIS", "the stored axis of the channels; in a table, 0 is rows"),
    "channels": Option(items, "0,2-5", "the channels to keep, by name or index"),
    "mirror": Option(items, "1", "the channels to flip left to right, such as a verso"),
    "no_data": Option(float, "VALUE", "a value that marks missing data"),
    "sample_rate": Option(float, "HZ", "the sample rate, in place of the file's"),
    "axis_column": Option(str, "NAME", "a table's time or wavelength column, or none"),
    "decimal": Option(str, "MARK", "a table's decimal mark, . or ,"),
    "encoding": Option(str, "NAME", "of a table, if it is not UTF-8"),
}
