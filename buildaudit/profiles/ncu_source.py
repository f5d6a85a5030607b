"""Nsight Compute's source page: each instruction's text, counters, samples and line."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from buildaudit.model.profile import Instruction, SourceLine
from buildaudit.profilers.ncu_report import source_rows, split_row
from buildaudit.profilers.paths import is_installed
from buildaudit.profiles import metrics


class LineTable(NamedTuple):
    # By function and address. An inlined instruction is listed under several lines.
    places: Mapping[tuple[str, str], Sequence[SourceLine]]
    texts: Mapping[str, Mapping[int, str]]


class Listing(NamedTuple):
    """The SASS view of one launch, not yet parsed."""

    function: str
    lines: list[str]


def read_line_table(lines: Iterable[str]) -> LineTable:
    places: dict[tuple[str, str], list[SourceLine]] = defaultdict(list)
    texts: dict[str, dict[int, str]] = defaultdict(dict)
    for function, (path, number), text, address in source_rows(lines):
        if text is not None:
            texts[path][number] = text
        # A function that is called and not inlined is listed under its own name.
        for key in ((function, address), ("", address)) if address else ():
            if SourceLine(path, number) not in places[key]:
                places[key].append(SourceLine(path, number))
    return LineTable(dict(places), dict(texts))


def split_listings(lines: Iterable[str]) -> list[Listing]:
    listings: list[Listing] = []
    for line in lines:
        if line.startswith('"Kernel Name"'):
            listings.append(Listing("".join(split_row(line)[1:2]), []))
        elif listings:
            listings[-1].lines.append(line)
    return listings


def read_instructions(listing: Listing, table: LineTable) -> tuple[Instruction, ...]:
    rows = list(_instruction_rows(listing.lines))
    keys = (((listing.function, row[0]), ("", row[0])) for row in rows)
    candidates = [table.places.get(own) or table.places.get(other, ()) for own, other in keys]
    return tuple(
        Instruction(place, stalls, int(address, 16), text, counters)
        for (address, text, stalls, counters), place in zip(
            rows, _own_lines(candidates), strict=True
        )
    )


def _instruction_rows(
    lines: Iterable[str],
) -> Iterator[tuple[str, str, dict[str, float], dict[str, float]]]:
    stall_columns: list[tuple[int, str]] = []
    counter_columns: list[tuple[int, str]] = []
    seen = set()
    width = 2
    for row in filter(None, map(split_row, lines)):
        if row[0] == "Address":
            width = max(len(row), 2)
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
        elif len(row) == width and _is_address(row[0]) and row[0] not in seen:
            seen.add(row[0])
            stalls, counters = _counts(row, stall_columns), _counts(row, counter_columns)
            yield row[0], " ".join(row[1].split()), stalls, counters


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
