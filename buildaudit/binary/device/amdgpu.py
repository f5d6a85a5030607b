"""An AMD code object: ordinary ELF and DWARF, with a note that describes each kernel."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import msgpack

from buildaudit.binary.device.parts import digest
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.dwarf import DebugInfo, read_debug_info
from buildaudit.binary.elf.file import ElfFile, Symbol
from buildaudit.binary.elf.memory import Memory
from buildaudit.model.device import Image, Kernel, Part

MAX_METADATA_BYTES = 1 << 28

_METADATA_NOTE = 32
_PROCESSOR = re.compile(r"gfx[0-9a-z-]+")
# DW_AT_call_all_calls or its GNU forerunner, as a flag; a declaration of DW_TAG_formal_parameter.
_LISTS_ITS_CALLS = re.compile(rb"(?:\x7a|\x97\x42)\x19")
_DESCRIBES_A_PARAMETER = re.compile(rb"\0\0[\x01-\x7f]\x05\0")
# Code objects before version 4 name their processor only in e_flags.
_OLD_PROCESSORS = {
    0x2A: "gfx803",
    0x2C: "gfx900",
    0x2F: "gfx906",
    0x30: "gfx908",
    0x33: "gfx1010",
    0x36: "gfx1030",
    0x3F: "gfx90a",
}


def read_code_object(data: memoryview, path: str, with_parts: bool) -> Image:
    elf = ElfFile(data, path)
    if elf.machine != c.EM_AMDGPU:
        raise elf.damaged("it is not an AMD code object")
    table = c.SHT_SYMTAB if elf.section_of_type(c.SHT_SYMTAB) else c.SHT_DYNSYM
    functions = {s.name: s for s in elf.symbols(table) if s.type == c.STT_FUNC and s.size}
    debug_info = DebugInfo() if elf.type == c.ET_REL else read_debug_info(Memory(elf))
    with_lines = _with_lines(elf, debug_info, functions)
    notes = list(_metadata(elf))
    target = _PROCESSOR.search(_text(notes[0], "amdhsa.target")) if notes else None
    image = Image(
        "amdgpu",
        target[0] if target else _OLD_PROCESSORS.get(elf.flags & 0xFF, "unknown"),
        has_code=bool(functions),
        lineinfo=bool(with_lines),
        lineinfo_size=sum(section.stored_size for section in elf.sections if section.is_dwarf),
    )
    if debug_info.unsupported:
        return image._replace(lineinfo=None, problem=debug_info.unsupported)
    if not notes:
        return image._replace(problem="it has no kernel metadata of a version that is known")
    entries = (entry for note in notes for entry in _maps(note["amdhsa.kernels"]))
    kernels = [_kernel(entry, functions, with_lines) for entry in entries]
    optimized = not functions or any(kernel.debug is False for kernel in kernels)
    debug = False if optimized else _is_unoptimized(elf)
    return image._replace(
        lineinfo=bool(with_lines) and all(kernel.lineinfo for kernel in kernels),
        debug=debug,
        kernels=tuple(kernel._replace(debug=debug) for kernel in kernels),
        problem="" if debug is not None else "it does not record whether it is optimised",
        parts=_parts(elf, functions, {k.symbol for k in kernels}) if with_parts else None,
    )


def _with_lines(elf: ElfFile, debug_info: DebugInfo, functions: dict[str, Symbol]) -> set[str]:
    """Under -fgpu-rdc, one code object holds many units, each with flags of its own."""
    if not elf.debug_section("line"):
        return set()
    if elf.type == c.ET_REL or not elf.debug_section("info"):
        return set(functions)
    ranges = sorted(r for unit in debug_info.units if unit.has_lines for r in unit.ranges)
    starts = [start for start, _ in ranges]
    return {
        name
        for name, symbol in functions.items()
        if (after := bisect_right(starts, symbol.value)) and symbol.value < ranges[after - 1][1]
    }


def _is_unoptimized(elf: ElfFile) -> bool | None:
    """With full debug information, clang marks each optimised function as listing its calls."""
    section = elf.debug_section("abbrev")
    abbreviations = bytes(elf.contents(section)) if section else b""
    if _LISTS_ITS_CALLS.search(abbreviations):
        return False
    return True if _DESCRIBES_A_PARAMETER.search(abbreviations) else None


def _metadata(elf: ElfFile) -> Iterator[dict[Any, Any]]:
    """There is one note for each object that was linked in."""
    for note in elf.notes():
        if note.n_type == _METADATA_NOTE and note.n_name == "AMDGPU":
            if note.n_descsz > MAX_METADATA_BYTES:
                raise elf.damaged(f"its metadata is past the limit of {MAX_METADATA_BYTES:,} bytes")
            try:
                metadata = msgpack.unpackb(note.n_descdata, unicode_errors="surrogateescape")
            except (ValueError, TypeError, msgpack.UnpackException):
                raise elf.damaged("its kernel metadata is not valid") from None
            if isinstance(metadata, dict) and "amdhsa.kernels" in metadata:
                yield metadata


def _maps(value: object) -> list[dict[Any, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(entry: dict[Any, Any], key: str) -> str:
    value = entry.get(key)
    return value if isinstance(value, str) else ""


def _kernel(entry: dict[Any, Any], functions: dict[str, Symbol], with_lines: set[str]) -> Kernel:
    def number(key: str) -> int | None:
        value = entry.get(key)
        return value if isinstance(value, int) else None

    symbol = _text(entry, ".name")
    arguments = {_text(argument, ".value_kind") for argument in _maps(entry.get(".args"))}
    takes_arguments = any(not kind.startswith("hidden_") for kind in arguments)
    stack = number(".private_segment_fixed_size")
    spills = number(".vgpr_spill_count")
    # HIP's printf goes through the hostcall buffer, but so do malloc and assert.
    printf = None if "hidden_hostcall_buffer" in arguments else False
    return Kernel(
        symbol,
        lineinfo=symbol in with_lines,
        registers=number(".vgpr_count"),
        stack=stack,
        shared=number(".group_segment_fixed_size"),
        max_threads=number(".max_flat_workgroup_size"),
        spills=spills,
        printf=True if "hidden_printf_buffer" in arguments else printf,
        debug=False if takes_arguments and stack == 0 else None,  # -O0 stores each on the stack
        code_size=functions[symbol].size if symbol in functions else None,
    )


def _parts(elf: ElfFile, functions: dict[str, Symbol], kernels: set[str]) -> tuple[Part, ...]:
    parts = []
    budget = 2 * len(elf.data)  # symbols may overlap, and must not multiply the work
    for name, symbol in functions.items():
        budget -= min(symbol.size, len(elf.data))
        if budget < 0 or symbol.section >= len(elf.sections):
            raise elf.damaged("its functions overlap, or lie outside its sections")
        section = elf.sections[symbol.section]
        start = symbol.value - section.address
        code = elf.raw(section)[start : start + symbol.size]
        parts.append(
            Part(name, "kernel" if name in kernels else "function", len(code), digest(code))
        )
    return tuple(parts)
