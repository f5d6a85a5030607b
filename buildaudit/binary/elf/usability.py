"""Whether debug information that is present can be used: by gdb, by perf, and by older tools."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache

from buildaudit.binary.elf.cursor import Cursor, MalformedTable, MissingSection, UnsupportedDwarf
from buildaudit.binary.elf.dwarf import (
    DebugInfo,
    Unit,
    missing_section_fault,
    unit_starts,
)
from buildaudit.binary.elf.file import UnknownCompression
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.source import Source
from buildaudit.model.artifact import DebugFault
from buildaudit.wording import counted

SAMPLED_UNITS = 24  # a C++ unit's list of files takes pyelftools several milliseconds
_LONGEST_PREFIX = 256
_LEVELS_ABOVE = 3  # how far above a binary its source tree is looked for


def with_line_tables_checked(memory: Memory, info: DebugInfo, full: bool) -> DebugInfo:
    """A unit whose table is broken counts as having none. All are read once one is found."""
    units = [unit for unit in info.units if unit.has_lines and unit.ranges]
    if not units:
        return info
    try:
        broken = _broken_tables(memory, units if full else _sample(units))
        if broken and not full:
            broken = _broken_tables(memory, units)
    except MissingSection as error:
        return DebugInfo(faults=(*info.faults, missing_section_fault(error)))
    except UnsupportedDwarf as error:
        return without_lines(info)._replace(unsupported=str(error))
    except UnknownCompression:
        reason = "its line tables are compressed in a way that is not known"
        return without_lines(info)._replace(unsupported=reason)
    if not broken:
        return info
    first = next(unit for unit in units if unit.line_table in broken)
    others = f", as are {counted(len(broken) - 1, 'other')}" if len(broken) > 1 else ""
    name = first.name or "a unit"
    detail = f"the line table of {name} is broken ({broken[first.line_table]}){others}"
    kept = [u._replace(line_table=None) if u.line_table in broken else u for u in info.units]
    return info._replace(units=kept, faults=(*info.faults, DebugFault("line-table", detail)))


def without_lines(info: DebugInfo) -> DebugInfo:
    return info._replace(units=[unit._replace(line_table=None) for unit in info.units])


def _sample(units: Sequence[Unit]) -> Sequence[Unit]:
    return units[:: -(-len(units) // SAMPLED_UNITS) or 1]


def _broken_tables(memory: Memory, units: Sequence[Unit]) -> dict[int | None, str]:
    """What is wrong with each table that is, by its offset."""
    from buildaudit.binary.elf.line_tables import LineTables

    tables = LineTables(memory)
    broken: dict[int | None, str] = {}
    for offset, unit in {unit.line_table: unit for unit in units}.items():
        try:
            tables.check(unit)
        except MalformedTable as error:
            broken[offset] = str(error)
    return broken


def mangled_paths(binary: Source, units: Sequence[Unit]) -> Iterator[DebugFault]:
    """A prefix map whose old prefix ends in a slash, and whose new one does not, joins two names.

    Paths that lead nowhere are normal, so this is reported only where the real file is found.
    """
    if binary.archive:
        return
    above = [os.path.dirname(binary.name)]
    for _ in range(_LEVELS_ABOVE):
        above.append(os.path.dirname(above[-1]))
    names_in = cache(_names_in)
    for unit in _sample(units):
        recorded = os.path.join(unit.directory, unit.name)
        if os.path.isabs(recorded) and os.path.exists(recorded):
            continue
        roots = {root: names_in(root) for root in (unit.directory, *above) if os.path.isabs(root)}
        if real := _path_before_mapping(unit, roots):
            detail = f"its DWARF names the source {real} as {unit.name}, so tools cannot find it"
            yield DebugFault("source-path", detail)
            return


def _path_before_mapping(unit: Unit, roots: Mapping[str, Collection[str]]) -> str:
    """The longest end of its name that is a file under a root, if that starts within a name."""
    name = unit.name
    for at in range(min(len(name), _LONGEST_PREFIX)):
        prefix, tail = name[:at], name[at:]
        first, in_directory, _ = tail.partition("/")
        homes = [root for root, names in roots.items() if first in names or first == ".."]
        if not any(os.path.isfile(os.path.join(home, tail)) for home in homes):
            continue
        # A bare name may end another by chance, as main.c ends domain.c.
        is_joined = in_directory or prefix == "." or os.path.dirname(name) == "/"
        return tail if prefix and not prefix.endswith("/") and is_joined else ""
    return ""


def _names_in(directory: str) -> Collection[str]:
    try:
        return set(os.listdir(directory))
    except (OSError, ValueError):
        return ()


def lacks_aranges(memory: Memory, units: Sequence[Unit]) -> bool:
    """Whether clang left units out of `.debug_aranges`. gcc and rustc always list theirs."""
    wanted = {unit.offset for unit in units if unit.ranges and "clang version" in unit.producer}
    if not wanted or memory.is_object:
        return False
    try:
        table = memory.debug_data("aranges")
        for start in unit_starts(table, memory.elf.order):
            cursor = Cursor(table, memory.elf.order, start)
            _, offset_size = cursor.unit_length()
            cursor.skip(2)  # the version
            wanted.discard(cursor.fixed(offset_size))
    except (MalformedTable, UnknownCompression):
        return True
    return bool(wanted)
