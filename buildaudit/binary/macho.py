"""macOS programs, libraries and objects: their symbols, UUID and dSYM bundle."""

import struct

import lief

from buildaudit.binary import facts, lief_support
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.facts import HostFacts, Undecided
from buildaudit.binary.mapping import ZERO_FILLED, part, zero_tail_start
from buildaudit.binary.source import Source
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFile, Host, HostKind, LoadedSection
from buildaudit.model.reading import ReadOptions

_MACHINES = {7: "x86", 12: "arm", 18: "powerpc", 0x1000007: "x86-64", 0x100000C: "aarch64"}
_KINDS: dict[int, HostKind] = {1: "object", 2: "executable", 10: "debug-file"}
# By name, since lief raises on a section flag that it does not know.
_CODE_SECTIONS = ("__text", "__textcoal_nt", "__StaticInit")
_STAB, _TYPE_BITS, _IN_SECTION, _OBJECT_FILE_STAB = 0xE0, 0x0E, 0x0E, 0x66


def read_macho(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    header = part(data, 0, 32, source.path, "the Mach-O header")
    cpu, file_type = struct.unpack_from(">4xI4xI" if header[0] == 0xFE else "<4xI4xI", header)
    binary = _parse(data, source.path)[0]
    if len(binary.commands) != binary.header.nb_cmds:
        raise InputError(source.path, "cut off or damaged Mach-O file: load commands are missing")
    for segment in binary.segments:
        part(data, segment.file_offset, segment.file_size, source.path, "a segment")
    if table := binary.symbol_command:
        part(data, table.strings_offset, table.strings_size, source.path, "the symbol table")
        if table.numberof_symbols and table.strings_offset >= zero_tail_start(data):
            raise InputError(source.path, f"damaged Mach-O file: {ZERO_FILLED}")
    kind = _KINDS.get(file_type, "shared-library")
    stored = [section for section in binary.sections if section.offset]
    symbol_types = {symbol.raw_type for symbol in binary.symbols}
    host = Host(
        "mach-o",
        _MACHINES.get(cpu, f"machine {cpu:#x}"),
        kind,
        has_code=any(_use(section) == facts.HOST_CODE and section.size for section in stored),
        symbols=kind == "object" or _names_functions(binary, symbol_types),
        lines=_has_lines(binary),
        build_id=_uuid(binary),
        sizes=facts.size_table(((_use(section), section.size) for section in stored), len(data)),
        layout=tuple(
            _loaded(s, data) for s in stored if options.code and _use(s) != facts.DEBUG_INFO
        ),
    )
    if not host.has_code:
        return HostFacts(host)
    if kind != "object":
        host = _with_dsym(host, source, finder)
    if not host.lines and not host.debug_file and _OBJECT_FILE_STAB in symbol_types:
        reason = "its line tables are in its object files; dsymutil gathers them into a dSYM"
        in_objects = Undecided(reason, facts.LINE_RULES)
        return HostFacts(host._replace(lines=None), unknowns=(in_objects, facts.ELF_ONLY))
    return HostFacts(host, unknowns=(facts.ELF_ONLY,))


def _parse(data: memoryview, path: str) -> list[lief.MachO.Binary]:
    quick = lief.MachO.ParserConfig.quick
    fat = lief_support.parse(
        lambda file: lief.MachO.parse(file, config=quick), data, path, "Mach-O"
    )
    slices = [binary for index in range(fat.size) if (binary := fat.at(index))]
    if not slices:
        raise InputError(path, "cut off or damaged Mach-O file")
    return slices


def _uuid(binary: lief.MachO.Binary) -> str | None:
    return bytes(binary.uuid.uuid).hex() if binary.uuid else None


def _has_lines(binary: lief.MachO.Binary) -> bool:
    return any(section.name == "__debug_line" and section.size for section in binary.sections)


def _names_functions(binary: lief.MachO.Binary, symbol_types: set[int]) -> bool:
    """Stripping leaves the exported names, so it shows as functions that have none."""
    if _IN_SECTION in symbol_types:  # with no other bit set: a static symbol
        return True
    starts = binary.function_starts
    defined = {
        s.value
        for s in binary.symbols
        if not s.raw_type & _STAB and s.raw_type & _TYPE_BITS == _IN_SECTION
    }
    return starts is not None and all(
        binary.imagebase + start in defined for start in starts.functions
    )


def _with_dsym(host: Host, source: Source, finder: DebugFinder) -> Host:
    is_slice = source.archive and source.archive.format == "universal"
    file = source.archive if source.archive and is_slice else source
    name = file.base_name
    faulty = None
    for candidate in finder.named(file, f"{name}.dSYM/Contents/Resources/DWARF/{name}"):
        try:
            slices = _parse(candidate.load(), candidate.path)
        except InputError as error:
            problem = f"cannot be read ({error.cause})"
        else:
            match = next((debug for debug in slices if _uuid(debug) == host.build_id), None)
            if match and _has_lines(match):
                return host._replace(symbols=True, lines=True, debug_file=DebugFile(candidate.path))
            problem = "has no DWARF" if match else "is from another build: its UUID differs"
        faulty = faulty or DebugFile(candidate.path, problem)
    return host._replace(debug_file=faulty)


def _use(section: lief.MachO.Section) -> str:
    if section.segment_name == "__DWARF":
        return facts.DEBUG_INFO
    if section.name in ("__eh_frame", "__unwind_info", "__compact_unwind"):
        return facts.UNWIND_TABLES
    return facts.HOST_CODE if section.name in _CODE_SECTIONS else facts.DATA


def _loaded(section: lief.MachO.Section, data: memoryview) -> LoadedSection:
    is_code = _use(section) == facts.HOST_CODE
    code = bytes(data[section.offset : section.offset + section.size]) if is_code else None
    return LoadedSection(
        lief_support.text(section.name), section.virtual_address, section.size, code
    )
