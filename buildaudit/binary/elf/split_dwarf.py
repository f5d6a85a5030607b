"""The `.dwo` files of `-gsplit-dwarf`, or the `.dwp` file that packs them: found, and matched."""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf.dwarf import Unit
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.source import Source, existing_file
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFault
from buildaudit.wording import counted, listed

_INDEX_HEADER_BYTES = 16  # of .debug_cu_index; the hash table of unit ids follows


class SplitDwarf(NamedTuple):
    missing: tuple[str, ...] = ()
    faults: tuple[DebugFault, ...] = ()


def check_split_dwarf(
    source: Source, build_id: str | None, units: Sequence[Unit], finder: DebugFinder
) -> SplitDwarf:
    units = [unit for unit in units if unit.dwo]
    if not units:
        return SplitDwarf()
    # Once gdb has found a package, it looks for no .dwo file.
    beside = source.beside(f"{source.base_name}.dwp")
    loose = None if beside else _check_dwo_files(source, units, finder)
    if loose == SplitDwarf():
        return loose
    problem = ""
    for candidate in finder.for_dwp(source, build_id):
        found = package_problem(candidate, units)
        if not found:
            return SplitDwarf()
        problem = problem or f"its DWARF package {candidate.base_name} {found}"
    if problem:
        return SplitDwarf(faults=(DebugFault("split-dwarf", problem),))
    return loose or SplitDwarf()


def package_problem(candidate: Source, units: Sequence[Unit]) -> str:
    """Why a `.dwp` file does not serve these units; empty if it does."""
    try:
        package = ElfFile(candidate.load(), candidate.path)
        section = package.debug_section("cu_index")
        if not section or not _is_whole(package):
            return "lacks some of its sections"
        index = package.contents(section)
        (slots,) = package.unpack("12xI", index, 0, "the index of its units")
    except InputError as error:
        return f"cannot be read ({error.cause})"
    ids = {number for (number,) in package.rows("Q", index[_INDEX_HEADER_BYTES:][: 8 * slots])}
    absent = [unit.dwo for unit in units if unit.dwo_id and unit.dwo_id not in ids]
    return f"is from another build: it lacks this build's {listed(absent)}" if absent else ""


def _check_dwo_files(source: Source, units: Sequence[Unit], finder: DebugFinder) -> SplitDwarf:
    missing: list[str] = []
    stale: list[str] = []
    for unit in {(unit.directory, unit.dwo): unit for unit in units}.values():
        any_found = False
        for candidate in _dwo_candidates(source, unit, finder):
            any_found = True
            if _holds_unit(candidate, unit):
                break
        else:
            (stale if any_found else missing).append(os.path.normpath(unit.dwo))
    if not stale:
        return SplitDwarf(tuple(missing))
    files = counted(len(stale), "`.dwo` file")
    detail = f"it has {files} that cannot be used, being damaged or from another build"
    return SplitDwarf(tuple(missing), (DebugFault("split-dwarf", f"{detail}: {listed(stale)}"),))


def _dwo_candidates(source: Source, unit: Unit, finder: DebugFinder) -> Iterator[Source]:
    built = os.path.join(unit.directory, unit.dwo)
    if original := existing_file(built) if os.path.isabs(built) else source.beside(built):
        yield original
    yield from finder.named(source, unit.dwo)
    yield from finder.named(source, os.path.basename(unit.dwo))


def _is_whole(elf: ElfFile) -> bool:
    return all(elf.debug_section(f"{name}.dwo") for name in ("info", "abbrev", "str"))


def _holds_unit(candidate: Source, unit: Unit) -> bool:
    """The 64-bit id is searched for, since DWARF 4 and 5 keep it in different places."""
    try:
        dwo = ElfFile(candidate.load(), candidate.path)
        wanted = re.escape(struct.pack(dwo.layout("Q"), unit.dwo_id)) if unit.dwo_id else b""
        sections = (s for s in dwo.sections if s.is_dwarf and s.name.endswith("debug_info.dwo"))
        return _is_whole(dwo) and any(
            re.search(wanted, dwo.contents(section)) for section in sections
        )
    except InputError:
        return False
