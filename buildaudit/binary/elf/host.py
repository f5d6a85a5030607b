"""From an ELF file to the facts about its host code."""

import re
from collections import Counter
from collections.abc import Sequence

from buildaudit.binary import facts
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf import contents, go, unwindability, usability, verdicts
from buildaudit.binary.elf.dwarf import Unit, has_dwarf
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.functions import SAMPLE_SIZE, Function
from buildaudit.binary.elf.instrumentation import find_instrumentation
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.loader import require_loadable
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.scan import Scan, has_symbols, scan
from buildaudit.binary.elf.separate import find_debug_file, read_dwarf, read_mini_debuginfo
from buildaudit.binary.elf.split_dwarf import check_split_dwarf
from buildaudit.binary.facts import DeviceCode, HostFacts, Undecided
from buildaudit.binary.source import Source
from buildaudit.model.artifact import Contents, Host, HostCompiler, HostKind
from buildaudit.model.reading import ReadOptions

_STARTUP_CODE_BYTES = 0x160
_MAX_RECORDED = 256
_RUST_SHARE = 0.1  # a crate may link much more C than its own code, and Cargo builds that too
_RUST_SYMBOL = re.compile(r"_R[A-Z]|_ZN.*17h[0-9a-f]{16}E")


def read_elf(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    elf = ElfFile(data, source.path)
    machine = _cpu_name(elf.machine)
    if not machine:
        reason = f"its machine ({elf.machine:#x}) is not a CPU or GPU that buildaudit knows"
        return HostFacts(unknowns=(Undecided(reason),))
    linkage = Linkage(elf)
    host = Host(
        "elf",
        machine,
        _kind(linkage),
        build_id=elf.build_id,
        debug_link=elf.debug_link.name if elf.debug_link else None,
        sizes=contents.sizes(elf),
        layout=tuple(contents.layout(elf)) if options.code else (),
    )
    if host.kind == "debug-file":
        lines = has_dwarf(elf) or bool(elf.debug_section("info.dwo"))
        host = host._replace(has_code=False, symbols=has_symbols(elf), lines=lines)
        build_id = elf.build_id or elf.supplementary_id
        return HostFacts(host._replace(build_id=build_id, debug_compression=elf.debug_compression))
    if host.kind != "object":
        require_loadable(elf)
    return _judge(host, source, linkage, options, finder)._replace(device_code=device_code(elf))


def _cpu_name(machine: int) -> str:
    """Empty for the code of an accelerator, or of a machine that is not known."""
    if machine in c.NOT_CPUS:
        return ""
    if machine in c.MACHINE_NAMES:
        return c.MACHINE_NAMES[machine]
    from elftools.elf.enums import ENUM_E_MACHINE

    names = (name for name, value in ENUM_E_MACHINE.items() if value == machine)
    return next(names, "").removeprefix("EM_").lower()


def device_code(elf: ElfFile) -> tuple[DeviceCode, ...]:
    # Until the device link, the relocatable code is the only copy.
    copy = "__nv_relfatbin" if elf.type != c.ET_REL and elf.section(".nv_fatbin") else ""
    sections = filter(None, map(elf.section, contents.DEVICE_SECTIONS))
    return tuple(DeviceCode(elf.raw(s), loadable=s.name != copy) for s in sections if s.stored_size)


def _judge(
    host: Host, source: Source, linkage: Linkage, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    elf = linkage.elf
    memory = debug = Memory(elf)
    info = read_dwarf(source, memory, finder)
    is_complete = memory.is_object or (any(info) and has_symbols(elf))
    separate = None if is_complete else find_debug_file(source, elf, finder)
    if separate and separate.memory:
        debug, info = separate.memory, separate.info if any(separate.info) else info
    dwarf = debug if has_dwarf(debug.elf) else memory
    info = usability.with_line_tables_checked(dwarf, info, options.full)
    mini = None if has_symbols(debug.elf) or has_symbols(elf) else read_mini_debuginfo(elf)
    found = scan(linkage, memory, debug, info.units, options.full, mini)
    own_units = [*{f.unit.offset: f.unit for f in found.ownership.own if f.unit}.values()]
    split = check_split_dwarf(source, elf.build_id, info.units, finder)
    host = host._replace(
        symbols=found.has_names,
        lines=has_dwarf(dwarf.elf),
        mini_debuginfo=bool(mini),
        debug_file=separate.file if separate else None,
        missing_dwo=split.missing,
        debug_faults=(*info.faults, *split.faults, *usability.mangled_paths(source, own_units)),
        debug_compression=dwarf.elf.debug_compression,
        lacks_aranges=usability.lacks_aranges(dwarf, own_units),
        compiler=_compiler(found),
        instrumentation=find_instrumentation(linkage),
        recorded_flags=_recorded_flags(info.units, elf, debug.elf),
        contents=contents.contents(linkage, info.units, found) if options.code else Contents(),
    )
    has_functions = (found.ownership.own or found.ownership.doubtful) and not _is_data(host, found)
    host, unknowns = (_with_verdicts if has_functions else _without_functions)(host, found)
    if info.unsupported and host.has_code and not (has_functions and host.lines):
        host = host._replace(lines=None, line_coverage=None, without_lines=())
        reason = f"cannot tell whether it has line tables: {info.unsupported}"
        unknowns.append(Undecided(reason, facts.LINE_RULES))
    if reason := _hidden_device_code(elf):
        unknowns.append(Undecided(reason, facts.DEVICE_RULES))
    sampling = ""
    if found.functions.weight > 1:
        total = found.functions.total
        sampling = f"host code judged by an even sample of {SAMPLE_SIZE:,} of {total:,} functions"
    return HostFacts(host, unknowns=tuple(unknowns), sampling=sampling)


def _hidden_device_code(elf: ElfFile) -> str:
    if not elf.sections:
        return "it has no section table, so any GPU code in it cannot be found"
    if elf.type == c.ET_REL and elf.section(".llvm.offloading"):
        return "its GPU code is in `.llvm.offloading`, and is read only once it is linked"
    return ""


def _with_verdicts(host: Host, found: Scan) -> tuple[Host, list[Undecided]]:
    if found.memory.can_relocate:  # else it is an object, so that any DWARF in it is the user's
        lines = verdicts.judge_lines(found.ownership)
        host = host._replace(
            lines=lines.value, line_coverage=lines.share, without_lines=lines.offenders
        )
    if go.is_go(found.memory.elf):
        return _with_go_verdicts(host, found.memory.elf)
    frames = verdicts.judge_frame_pointers(found.ownership, found.code, found.functions.weight)
    optimization = verdicts.judge_optimization(found.ownership, found.code, found.functions.items)
    not_unwindable = unwindability.cannot_unwind(found)
    host = host._replace(
        frame_pointers=frames.value,
        frame_pointer_share=frames.share,
        without_frame_pointers=frames.offenders,
        optimized=optimization.value,
        unoptimized_sources=optimization.offenders,
        not_unwindable=verdicts.names_of(not_unwindable),
        not_unwindable_share=_size(not_unwindable) / max(_size(found.ownership.own), 1),
    )
    questions = (
        ("it keeps frame pointers", "" if not_unwindable else frames.why, facts.FRAME_RULES),
        ("it is optimised", optimization.why, facts.OPTIMIZATION_RULES),
    )
    return _with_untyped_symbols(host, found), [
        Undecided(f"cannot tell whether {question}: {why}", rules)
        for question, why, rules in questions
        if why
    ]


def _size(functions: Sequence[Function]) -> int:
    return sum(function.size for function in functions)


def _with_untyped_symbols(host: Host, found: Scan) -> Host:
    names = sorted(set(unwindability.untyped_symbols(found)))
    return host._replace(untyped_symbols=tuple(names[: verdicts.MAX_NAMED]))


def _with_go_verdicts(host: Host, elf: ElfFile) -> tuple[Host, list[Undecided]]:
    host = host._replace(optimized=go.is_optimized(elf))
    unknowns = []
    if go.keeps_frame_pointers(elf):
        host = host._replace(frame_pointers="kept")
    else:
        reason = "frame pointers are read from x86-64 and AArch64 code only"
        unknowns.append(Undecided(reason, facts.FRAME_RULES))
    if host.optimized is None:
        reason = "cannot tell whether it is optimised: Go records its flags from version 1.18 on"
        unknowns.append(Undecided(reason, facts.OPTIMIZATION_RULES))
    return host, unknowns


def _without_functions(host: Host, found: Scan) -> tuple[Host, list[Undecided]]:
    """There is either no code of the user's, or no symbol or unwind entry to find it by."""
    memory, functions = found.memory, found.functions.items
    if go.is_go(memory.elf):
        return _with_go_verdicts(host, memory.elf)
    host = _with_untyped_symbols(host, found)
    codeless = host._replace(has_code=False, lines=host.lines or None)
    if any(section.name.startswith(".gnu.lto_") for section in memory.elf.sections):
        reason = "it holds LTO bytecode, so its code is made at link time"
        return codeless, [Undecided(reason, facts.HOST_CODE_RULES)]
    if (found.has_names and functions) or not memory.code_size or _is_data(host, found):
        return codeless, []
    reason = "frame pointers and optimisation cannot be read: nothing lists its own functions"
    return host, [Undecided(reason, facts.FRAME_RULES + facts.OPTIMIZATION_RULES)]


def _is_data(host: Host, found: Scan) -> bool:
    """Whether it is a library with no more code than the C runtime gives to every one."""
    is_small = host.kind == "shared-library" and found.memory.code_size <= _STARTUP_CODE_BYTES
    return is_small and not any(function.name for function in found.ownership.own)


def _compiler(found: Scan) -> HostCompiler | None:
    """The one that made most of the user's functions; failing that, by the file's comments."""
    elf = found.memory.elf
    if go.is_go(elf):
        return "go"
    votes = Counter(map(_compiler_of, found.ownership.own))
    if votes["rustc"] > _RUST_SHARE * votes.total():
        return "rustc"
    if votes and (most := votes.most_common(1)[0][0]):
        return most
    section = elf.section(".comment")
    comment = bytes(elf.raw(section)).decode("latin-1") if section else ""
    if not found.has_names and ("rustc" in comment or found.ownership.has_rust_library):
        return "rustc"
    return _compiler_named(comment.replace("rustc", ""))


def _compiler_of(function: Function) -> HostCompiler | None:
    if function.unit:
        return _compiler_named(function.unit.producer)
    return "rustc" if _RUST_SYMBOL.match(function.name) else None


def _compiler_named(text: str) -> HostCompiler | None:
    """gcc is tried last, since its start-up files are linked into every compiler's programs."""
    if "rustc" in text:
        return "rustc"
    if "clang" in text:
        return "clang"
    return "gcc" if "GNU " in text or "GCC" in text else None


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
