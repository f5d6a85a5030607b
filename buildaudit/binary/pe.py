"""Windows programs and libraries: their GPU code, and their symbols or PDB."""

import ntpath
import uuid

import lief

from buildaudit.binary import facts, lief_support
from buildaudit.binary.coff import section_name
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.facts import DeviceCode, HostFacts, Undecided
from buildaudit.binary.magic import COFF_MACHINES
from buildaudit.binary.mapping import ZERO_FILLED, part, zero_tail_start
from buildaudit.binary.pdb import read_pdb
from buildaudit.binary.source import Source
from buildaudit.errors import InputError
from buildaudit.model.artifact import DebugFile, Host, LoadedSection
from buildaudit.model.reading import ReadOptions

_DLL, _EXECUTE = 0x2000, 0x20000000
_NEVER_BLANK = (".pdata", ".reloc", ".rsrc")
_SYMBOL_BYTES = 18
# Section names are cut to eight characters.
_LINKED_CODE, _RELOCATABLE_COPY = ".nv_fatb", "__nv_rel"
_DEVICE_SECTIONS = (_LINKED_CODE, _RELOCATABLE_COPY, ".hip_fat")


def read_pe(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    config = lief.PE.ParserConfig()
    config.parse_exports = config.parse_imports = config.parse_reloc = False
    config.parse_rsrc = config.parse_signature = False
    binary = lief_support.parse(lambda file: lief.PE.parse(file, config), data, source.path, "PE")
    header = binary.header
    if len(binary.sections) != header.numberof_sections:
        raise InputError(source.path, "cut off or damaged PE file: its section table is incomplete")
    strings = data[header.pointerto_symbol_table + _SYMBOL_BYTES * header.numberof_symbols :]
    sections = []
    zeros_from = zero_tail_start(data)
    for section in binary.sections:
        name = section_name(lief_support.text(section.name), strings)
        stored = part(
            data,
            section.pointerto_raw_data,
            section.sizeof_raw_data,
            source.path,
            f"section {name}",
        )
        is_never_blank = name in _NEVER_BLANK or section.characteristics & _EXECUTE
        if stored and is_never_blank and section.pointerto_raw_data >= zeros_from:
            raise InputError(source.path, f"damaged PE file: {ZERO_FILLED}")
        sections.append((name, section, stored[: section.virtual_size or None]))
    at = binary.dos_header.addressof_new_exeheader + 4
    machine = int.from_bytes(data[at : at + 2], "little")  # lief raises on an unknown one
    host = Host(
        "pe",
        COFF_MACHINES.get(machine, f"machine {machine:#x}"),
        "shared-library" if header.characteristics & _DLL else "executable",
        has_code=any(s.characteristics & _EXECUTE for _, s, _ in sections)
        and not _is_managed(binary),
        symbols=header.numberof_symbols > 0,
        lines=any(name == ".debug_line" and stored for name, _, stored in sections),
        sizes=facts.size_table(((_use(n, s), len(b)) for n, s, b in sections), len(data)),
        layout=tuple(
            LoadedSection(
                n,
                s.virtual_address,
                s.virtual_size,
                bytes(b) if s.characteristics & _EXECUTE else None,
            )
            for n, s, b in sections
            if options.code and not n.startswith(".debug_")
        ),
    )
    unknowns = [facts.ELF_ONLY] if host.has_code else []
    if reference := binary.codeview_pdb:
        guid = uuid.UUID(bytes_le=bytes(reference.signature)).hex
        host = host._replace(
            build_id=guid, debug_link=lief_support.text(reference.filename) or None
        )
    if host.debug_link and not host.lines:
        host = _with_pdb(host, ntpath.basename(host.debug_link), source, finder)
        if host.symbols is None and host.has_code:
            reason = "its symbols and lines are in a PDB, which was not found (see --debug-dir)"
            unknowns.append(Undecided(reason, ("stripped", "bad-debug-file", *facts.LINE_RULES)))
    is_linked = any(name.startswith(_LINKED_CODE) for name, _, _ in sections)
    device_code = tuple(
        DeviceCode(stored, loadable=not (is_linked and name.startswith(_RELOCATABLE_COPY)))
        for name, _, stored in sections
        if name.startswith(_DEVICE_SECTIONS)
    )
    return HostFacts(host, device_code, tuple(unknowns))


def _with_pdb(host: Host, name: str, source: Source, finder: DebugFinder) -> Host:
    """A missing PDB is not a fault: PDBs are published on symbol servers."""
    faulty = None
    for candidate in finder.named(source, name):
        try:
            pdb = read_pdb(candidate.load(), candidate.path)
        except InputError as error:
            problem = f"cannot be read ({error.cause})"
        else:
            if pdb.guid == host.build_id:
                return host._replace(
                    symbols=True, lines=pdb.has_lines, debug_file=DebugFile(candidate.path)
                )
            problem = f"is from another build: its GUID is {pdb.guid}, not {host.build_id}"
        faulty = faulty or DebugFile(candidate.path, problem)
    return host._replace(debug_file=faulty) if faulty else host._replace(symbols=None, lines=None)


def _is_managed(binary: lief.PE.Binary) -> bool:
    """.NET assemblies hold bytecode in their code section."""
    directory = binary.data_directory(lief.PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    return bool(directory and directory.size)


def _use(name: str, section: lief.PE.Section) -> str:
    if name.startswith(_DEVICE_SECTIONS):
        return facts.GPU_CODE
    if name.startswith(".debug_"):
        return facts.DEBUG_INFO
    if name in (".pdata", ".xdata"):
        return facts.UNWIND_TABLES
    return facts.HOST_CODE if section.characteristics & _EXECUTE else facts.DATA
