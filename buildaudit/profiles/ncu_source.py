"""Nsight Compute's source page: each instruction's text, counters, samples and line."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from buildaudit.model.profile import Instruction, SourceLine
from buildaudit.profilers.ncu_report import source_rows, split_row
from buildaudit.profilers.paths import is_installed
from buildaudit.profiles import metrics
from buildaudit.profiles.names import kernel_name

# "Kernel Name" heads the view of machine code alone, which has no files.
_PART_HEADINGS = ('"File Path"', '"File Name"', '"Kernel Name"')
_FUNCTION_HEADINGS = ('"Function Name"', '"Kernel Name"')


class Listing(NamedTuple):
    """The source page of one launch."""

    instructions: tuple[Instruction, ...]
    texts: Mapping[str, Mapping[int, str]]  # by path and line


def split_launches(lines: Sequence[str], kernels: Collection[str]) -> dict[str, list[list[str]]]:
    """Each kernel's launches, as lines of the page. A launch has a part for each file that it runs,
    so the next one starts with another kernel's part, or with a part that repeats."""
    launches: dict[str, list[list[str]]] = defaultdict(list)
    starts = [at for at, line in enumerate(lines) if line.startswith(_PART_HEADINGS)]
    kernel = ""
    seen: set[str] = set()
    for start, end in itertools.pairwise([*starts, len(lines)]):
        part = lines[start:end]
        # A function that is not inlined can come before the kernel that calls it.
        headings = (split_row(line) for line in part if line.startswith(_FUNCTION_HEADINGS))
        functions = (kernel_name("".join(row[1:2])) for row in headings)
        owner = next((name for name in functions if name in kernels), None)
        if owner and (owner != kernel or part[0] in seen):
            kernel, seen = owner, set()
            launches[kernel].append([])
        if kernel:
            seen.add(part[0])
            launches[kernel][-1] += part
    return launches


def read_listing(lines: Sequence[str]) -> Listing:
    places: dict[str, list[SourceLine]] = defaultdict(list)  # an inlined instruction has several
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for _, (path, number), text, address in source_rows(lines):
        if address:
            places[address].append(SourceLine(path, number))
        elif text is not None:
            texts[path][number] = text
    rows = sorted(_instruction_rows(lines), key=lambda row: int(row[0], 16))
    own_lines = _own_lines([places[row[0]] for row in rows])
    instructions = tuple(
        Instruction(place, stalls, int(address, 16), text, counters)
        for (address, text, stalls, counters), place in zip(rows, own_lines, strict=True)
    )
    return Listing(instructions, dict(texts))


def _instruction_rows(
    lines: Iterable[str],
) -> Iterator[tuple[str, str, dict[str, float], dict[str, float]]]:
    stall_columns: list[tuple[int, str]] = []
    counter_columns: list[tuple[int, str]] = []
    seen = set()
    width = 4
    for row in filter(None, map(split_row, lines)):
        if row[0] == "Address" or _is_address(row[0]):  # machine code alone lacks two columns
            row[:0] = "", ""
        if row[2:3] == ["Address"]:
            width = max(len(row), 4)
            stall_columns = [
                (index, metrics.stall_reason(name.removeprefix("stall_")))
                for index, name in enumerate(row)
                if name.startswith("stall_") and "Not Issued" not in name
            ]
            counter_columns = [
                (index, metrics.INSTRUCTION_COLUMNS[name])
                for index, name in enumerate(row)
                if name in metrics.INSTRUCTION_COLUMNS
            ]
        elif len(row) == width and not row[0] and _is_address(row[2]) and row[2] not in seen:
            seen.add(row[2])
            stalls, counters = _counts(row, stall_columns), _counts(row, counter_columns)
            yield row[2], " ".join(row[3].split()), stalls, counters


def _is_address(cell: str) -> bool:
    return 2 < len(cell) <= 18 and cell.startswith("0x") and not cell[2:].strip("0123456789abcdef")


def _counts(row: Sequence[str], columns: Iterable[tuple[int, str]]) -> dict[str, float]:
    return {
        name: float(cell)
        for index, name in columns
        if (cell := row[index]) != "0" and cell.isdecimal() and len(cell) < 20
    }


def _own_lines(candidates: Sequence[Sequence[SourceLine]]) -> list[SourceLine | None]:
    """For each instruction, the user's line rather than one in a header that was inlined there.

    ncu lists the caller for only some instructions of an inlined function, such as `atomicAdd`.
    The others get the caller last seen with that header line, or else the user's last line.
    """
    paths = {place.path for places in candidates for place in places}
    headers = set(filter(is_installed, paths))
    callers: dict[SourceLine, SourceLine] = {}
    previous = None
    chosen: list[SourceLine | None] = []
    for places in candidates:
        own = [place for place in places if place.path not in headers]
        if own:
            # Of two lines in one file, the earlier is the inlined function, which holds the code.
            previous = min(own, key=lambda place: (place.path != own[-1].path, place.line or 0))
            callers.update(dict.fromkeys(places, previous))
            chosen.append(previous)
        else:
            chosen.append(callers.get(places[0], previous or places[0]) if places else None)
    return chosen
