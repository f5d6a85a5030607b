"""From an ELF file to the facts about its host code."""

from collections.abc import Iterator, Sequence

from buildaudit.binary import facts
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf import verdicts
from buildaudit.binary.elf.dwarf import Unit, read_units
from buildaudit.binary.elf.file import ElfFile, Section
from buildaudit.binary.elf.functions import SAMPLE_SIZE, source_name
from buildaudit.binary.elf.instrumentation import find_instrumentation
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.runtime_names import FOREIGN
from buildaudit.binary.elf.scan import Scan, has_symbols, scan
from buildaudit.binary.elf.separate import find_debug_file, has_dwarf, missing_dwo_files
from buildaudit.binary.facts import DeviceCode, HostFacts
from buildaudit.binary.source import Source
from buildaudit.model.artifact import Contents, Host, HostKind, LoadedSection
from buildaudit.model.reading import ReadOptions

_DEVICE_SECTIONS = (".nv_fatbin", "__nv_relfatbin", ".hip_fatbin")
_STARTUP_CODE_BYTES = 0x160
_MAX_RECORDED = 256


def read_elf(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    elf = ElfFile(data, source.path)
    linkage = Linkage(elf)
    host = Host(
        "elf",
        c.MACHINE_NAMES.get(elf.machine) or _rare_machine(elf.machine),
        _kind(linkage),
        build_id=elf.build_id,
        debug_link=elf.debug_link.name if elf.debug_link else None,
        sizes=facts.size_table(
            ((_use(s), s.stored_size) for s in elf.sections if _use(s)), len(data)
        ),
        layout=tuple(_layout(elf)) if options.code else (),
    )
    if host.kind == "debug-file":
        lines = has_dwarf(elf) or bool(elf.debug_section("info.dwo"))
        return HostFacts(host._replace(has_code=False, symbols=has_symbols(elf), lines=lines))
    return _judge(host, source, linkage, options, finder)._replace(device_code=device_code(elf))


def _rare_machine(number: int) -> str:
    from elftools.elf.enums import ENUM_E_MACHINE

    names = (name for name, value in ENUM_E_MACHINE.items() if value == number)
    return next((name.removeprefix("EM_").lower() for name in names), f"machine {number}")


def device_code(elf: ElfFile) -> tuple[DeviceCode, ...]:
    # Until the device link, the relocatable code is the only copy.
    copy = "__nv_relfatbin" if elf.type != c.ET_REL and elf.section(".nv_fatbin") else ""
    sections = filter(None, map(elf.section, _DEVICE_SECTIONS))
    return tuple(DeviceCode(elf.raw(s), loadable=s.name != copy) for s in sections if s.stored_size)


def _judge(
    host: Host, source: Source, linkage: Linkage, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    elf = linkage.elf
    memory = debug = Memory(elf)
    units: Sequence[Unit] = read_units(memory) if has_dwarf(elf) else ()
    needs_more = not memory.is_object and not (units and has_symbols(elf))
    separate = find_debug_file(source, elf, finder) if needs_more else None
    if separate and separate.memory:
        debug, units = separate.memory, separate.units or units
    found = scan(linkage, memory, debug, units, options.full)
    host = host._replace(
        symbols=found.has_names,
        lines=bool(units) or has_dwarf(elf),
        debug_file=separate.file if separate else None,
        missing_dwo=missing_dwo_files(source, units, finder),
        instrumentation=find_instrumentation(linkage),
        recorded_flags=_recorded_flags(units, elf, debug.elf),
        contents=_contents(linkage, units, found) if options.code else Contents(),
    )
    has_functions = (found.ownership.own or found.ownership.doubtful) and not _is_data(host, found)
    host, unknowns = (_with_verdicts if has_functions else _without_functions)(host, found)
    if not elf.sections:
        unknowns.append("it has no section table, so any GPU code in it cannot be found")
    sampling = ""
    if found.functions.weight > 1:
        total = found.functions.total
        sampling = f"host code judged by an even sample of {SAMPLE_SIZE:,} of {total:,} functions"
    return HostFacts(host, unknowns=tuple(unknowns), sampling=sampling)


def _with_verdicts(host: Host, found: Scan) -> tuple[Host, list[str]]:
    if found.memory.can_relocate:  # else it is an object, so that any DWARF in it is the user's
        lines = verdicts.judge_lines(found.ownership)
        host = host._replace(
            lines=lines.value, line_coverage=lines.share, without_lines=lines.offenders
        )
    if found.memory.elf.section(".go.buildinfo"):
        return host, ["frame pointers and optimisation are not read from Go programs"]
    frames = verdicts.judge_frame_pointers(found.ownership, found.code, found.functions.weight)
    optimization = verdicts.judge_optimization(found.ownership, found.code)
    host = host._replace(
        frame_pointers=frames.value,
        frame_pointer_share=frames.share,
        without_frame_pointers=frames.offenders,
        optimized=optimization.value,
        unoptimized_sources=optimization.offenders,
    )
    questions = (("it keeps frame pointers", frames.why), ("it is optimised", optimization.why))
    return host, [f"cannot tell whether {question}: {why}" for question, why in questions if why]


def _without_functions(host: Host, found: Scan) -> tuple[Host, list[str]]:
    """There is either no code of the user's, or no symbol or unwind entry to find it by."""
    memory, functions = found.memory, found.functions.items
    codeless = host._replace(has_code=False, lines=host.lines or None)
    if any(section.name.startswith(".gnu.lto_") for section in memory.elf.sections):
        return codeless, ["it holds LTO bytecode, so its code is made at link time"]
    if (found.has_names and functions) or not memory.code_size or _is_data(host, found):
        return codeless, []
    return host, ["frame pointers and optimisation cannot be read: nothing lists its own functions"]


def _is_data(host: Host, found: Scan) -> bool:
    """Whether it is a library with no more code than the C runtime gives to every one."""
    is_small = host.kind == "shared-library" and found.memory.code_size <= _STARTUP_CODE_BYTES
    return is_small and not any(function.name for function in found.ownership.own)


def _kind(linkage: Linkage) -> HostKind:
    if _is_debug_file(linkage.elf):
        return "debug-file"
    if linkage.elf.type == c.ET_REL:
        return "object"
    return "executable" if linkage.is_program else "shared-library"


def _is_debug_file(elf: ElfFile) -> bool:
    """It has its program's sections without their bytes; a .dwo or dwz file has none at all."""
    loaded = [s for s in elf.sections if s.flags & c.SHF_ALLOC and s.type != c.SHT_NOTE and s.size]
    if not loaded:
        return any(s.is_dwarf for s in elf.sections) and not elf.section(".text")
    code = [s for s in loaded if s.flags & c.SHF_EXECINSTR] or [
        s for s in loaded if s.name == ".dynamic"
    ]
    return bool(code) and not any(section.stored_size for section in code)


def _recorded_flags(units: Sequence[Unit], *files: ElfFile) -> tuple[str, ...]:
    records = [unit.producer for unit in units]
    for elf in files:
        if section := elf.section(".GCC.command.line"):
            records += bytes(elf.raw(section)).decode(errors="replace").split("\0")
    return tuple(filter(None, dict.fromkeys(records)))[:_MAX_RECORDED]


def _contents(linkage: Linkage, units: Sequence[Unit], found: Scan) -> Contents:
    is_complete = found.has_names and found.functions.weight == 1
    names = (f.name for f in found.functions.items if f.name and not FOREIGN.match(f.name))
    return Contents(
        frozenset((source_name(unit.name), unit.producer) for unit in units),
        linkage.imports if linkage.elf.section_of_type(c.SHT_DYNSYM) else None,
        frozenset(names) if is_complete else None,
    )


def _use(section: Section) -> str:
    if section.name in _DEVICE_SECTIONS:
        return facts.GPU_CODE
    if section.is_dwarf or section.name.startswith((".rela.debug_", ".gnu_debugdata")):
        return facts.DEBUG_INFO
    if section.name in (".symtab", ".strtab"):
        return facts.SYMBOLS
    if section.name.startswith((".eh_frame", ".gcc_except_table")):
        return facts.UNWIND_TABLES
    if section.flags & c.SHF_EXECINSTR:
        return facts.HOST_CODE
    return facts.DATA if section.flags & c.SHF_ALLOC and section.type == c.SHT_PROGBITS else ""


def _layout(elf: ElfFile) -> Iterator[LoadedSection]:
    copied = (s for s in elf.sections if s.flags & c.SHF_EXECINSTR or _holds_literals(s))
    if sum(section.stored_size for section in copied) > len(elf.data):
        raise elf.damaged("its code sections overlap")
    for section in elf.sections:
        if section.flags & c.SHF_ALLOC:
            loaded = LoadedSection(section.name, section.address, section.size, None)
            if section.flags & c.SHF_EXECINSTR:
                loaded = loaded._replace(code=bytes(elf.raw(section)))
            elif _holds_literals(section):
                loaded = loaded._replace(constants=bytes(elf.raw(section)))
            yield loaded


def _holds_literals(section: Section) -> bool:
    return section.name == ".rodata" or section.name.startswith(".rodata.cst")
