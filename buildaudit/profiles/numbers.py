"""Numbers and units as Nsight Compute prints them, in any locale and at any scale."""

import math
import re
from collections.abc import Iterable

_GROUPING = re.compile("[ '\u00a0\u202f\u2019]")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
# A comma before other than three last digits, or two dots, cannot be the English way.
_DECIMAL_COMMA = re.compile(r"[\d. \u00a0\u202f]+,(?:\d{1,2}|\d{4,})|\d{1,3}(?:\.\d{3}){2,}")
_FRACTION = re.compile(r"([.,])(?:\d{1,2}|\d{4,})(?:[eE][-+]?\d+)?$")  # cannot be a group
_PREFIXES = {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_SECONDS = {"n": 1e-9, "u": 1e-6, "\u00b5": 1e-6, "m": 1e-3, "": 1.0}
_TIME = re.compile("([nu\u00b5m]?)s(?:econds?)?")
_SCALED = re.compile(r"([KMGTP])(i?)(?:byte|B|[hH]z|cycle|inst|sector)s?")
_LARGEST = 1e30  # no counter comes near it, and products of a few such values stay finite


def uses_decimal_comma(cells: Iterable[str]) -> bool:
    return any(map(_DECIMAL_COMMA.fullmatch, cells))


def parse_number(cell: str, decimal_comma: bool) -> float | None:
    """None for "n/a" and the like. A list of instances after the total is ignored.

    `decimal_comma` is what the rest of the file uses, and decides for "1,234" and "1.234".
    """
    text = _GROUPING.sub("", cell.partition("(")[0])
    if fraction := _FRACTION.search(text):
        decimal_comma = fraction[1] == ","
    text = text.replace(".", "").replace(",", ".") if decimal_comma else text.replace(",", "")
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text)
    return value if math.isfinite(value) and 0 <= value < _LARGEST else None


def is_time_unit(unit: str) -> bool:
    return bool(_TIME.fullmatch(unit.strip()))


def unit_scale(unit: str) -> float:
    """The factor to shares, bytes, nanoseconds or "a second": 1e9 for "Gbyte/s"."""
    amount, _, per = unit.strip().partition("/")
    if amount == "%":
        return 0.01
    scale = 1.0
    if time := _TIME.fullmatch(amount):
        scale = round(_SECONDS[time[1]] * 1e9)
    elif scaled := _SCALED.fullmatch(amount):
        scale = _PREFIXES[scaled[1]]
        if scaled[2]:
            scale = 1024 ** round(math.log(scale, 1000))
    if time := _TIME.fullmatch(per):
        scale /= _SECONDS[time[1]]
    return scale
