"""Reading the CSV that Nsight Compute prints for a report.

It is not quite CSV: quotes in source text are not escaped. So rows are split by hand, and the
columns after the source text are counted from the right.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from buildaudit.model.verify import FileLine

_SAMPLE_COLUMNS = (
    "Warp Stall Sampling (All Samples)",
    "Warp Stall Sampling (All Cycles)",
    "# Samples",
)
_NO_SOURCE = "<Unable to open source file>"
_NO_LINEINFO = re.compile(r"==WARNING== No lineinfo .* related to (?:kernel )?'?([^']+?)'?\.?$")
_NUMBER = re.compile(r"[0-9]{1,18}")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


class SourcePage(NamedTuple):
    places: dict[tuple[str, str], FileLine]  # by function and address
    texts: dict[FileLine, str]
    unreadable: set[str]  # source files that ncu cannot open
    without_lines: set[str]  # the kernels that it warns of


def read_launches(lines: Iterable[str]) -> list[str]:
    """The kernel of each launch, from the raw page."""
    column = None
    names = []
    for row in filter(None, map(split_row, lines)):
        if column is None:
            column = row.index("Kernel Name") if "Kernel Name" in row else None
        elif len(row) > column and row[0]:
            names.append(row[column])
    return names


def read_samples(lines: Iterable[str]) -> dict[str, dict[str, int]]:
    """The samples at each address of each function, from the SASS view of the source page."""
    functions: dict[str, dict[str, int]] = {}
    addresses: dict[str, int] = {}
    from_right = None
    for row in filter(None, map(split_row, lines)):
        if row[0] == "Kernel Name" and len(row) > 1:
            addresses = functions.setdefault(row[1], {})
        elif row[0] == "Address":
            column = next((name for name in _SAMPLE_COLUMNS if name in row), None)
            from_right = len(row) - row.index(column) if column else None
        elif _ADDRESS.fullmatch(row[0]):
            cell = row[-from_right] if from_right and from_right < len(row) else ""
            addresses[row[0]] = _number(cell)  # ncu prints each instruction more than once
    return functions


def read_source(lines: Iterable[str]) -> SourcePage:
    """The line of each instruction, from the view that has both CUDA and SASS."""
    page = SourcePage({}, {}, set(), set())
    for function, place, text, address in source_rows(lines, page.without_lines):
        if address:
            page.places.setdefault((function, address), place)
        elif text is None:
            page.unreadable.add(place[0])
        else:
            page.texts[place] = text
    return page


def source_rows(
    lines: Iterable[str], without_lines: set[str] | None = None
) -> Iterator[tuple[str, FileLine, str | None, str]]:
    """The function and place of each row, with a line's text or an instruction's address.

    The kernels that ncu warns of are added to `without_lines`.
    """
    file = function = ""
    place = None
    after_source = 0
    for line in lines:
        row = split_row(line)
        if len(row) < 2:
            if without_lines is not None and (warning := _NO_LINEINFO.match(line.rstrip())):
                without_lines.add(warning[1])
        elif row[0] in ("File Path", "File Name"):
            file, place = _join(row[1:]), None
        elif row[0] in ("Function Name", "Kernel Name"):
            function, place = row[1], None
        elif row[0] == "Line No":
            after_source = len(row) - 2
        elif number := _number(row[0]):
            place = (file, number)
            text = _join(row[1 : len(row) - after_source]).strip()
            yield function, place, None if text == _NO_SOURCE else text, ""
        elif row[0]:
            place = None
        elif place and len(row) > 2 and _ADDRESS.fullmatch(row[2]):
            yield function, place, None, row[2]


def samples_by_place(
    functions: dict[str, dict[str, int]], page: SourcePage
) -> Iterator[tuple[str, Counter[FileLine | None]]]:
    for function, addresses in functions.items():
        samples: Counter[FileLine | None] = Counter()
        for address, count in addresses.items():
            samples[page.places.get((function, address))] += count
        yield function, samples


def split_row(line: str) -> list[str]:
    line = line.rstrip("\r\n").removesuffix(",")
    return line[1:-1].split('","') if line.startswith('"') and line.endswith('"') else []


def _join(cells: list[str]) -> str:
    return '","'.join(cells)


def _number(cell: str) -> int:
    digits = cell.replace(",", "")  # ncu groups digits as the locale does
    return int(digits) if _NUMBER.fullmatch(digits) else 0
