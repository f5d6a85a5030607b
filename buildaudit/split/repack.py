"""Stripping without laying the file out again, for when every objcopy changes what is loaded.

After patchelf, and so after auditwheel, segments hold bytes that belong to no section, and lie
behind the debug sections. GNU objcopy resizes such segments and LLVM's misaligns them. Here each
is copied whole and moved by whole pages only. The result faces the same proof as objcopy's.
"""

import io
import struct
from typing import BinaryIO, NamedTuple

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section
from buildaudit.binary.mapping import map_file
from buildaudit.binary.streams import pieces
from buildaudit.split import sections
from buildaudit.split.header import FIELDS, FIELDS_AT, header_of, header_span, segment_table_span
from buildaudit.split.proof import PAGE_BYTES, is_program, shift_step
from buildaudit.split.refusal import VerificationError

NAME = "built-in"

_PF_W = 0x2
_SHF_INFO_LINK = 0x40
SHN_ABS = 0xFFF1


class _ByteRange(NamedTuple):
    start: int
    end: int
    step: int  # it may move by multiples of this


class _Block(NamedTuple):
    """Loaded bytes that move as one."""

    start: int
    end: int
    shift: int


def was_patched(elf: ElfFile) -> bool:
    """Whether it has the layout that patchelf leaves, and no linker."""
    loads = [s for s in elf.segments if s.type == c.PT_LOAD and s.file_size]
    unloaded = [s.offset for s in elf.sections if s.stored_size and not sections.is_loaded(s)]
    if not loads or not unloaded:
        return False
    grown_at_the_front = len(loads) > 2 and bool(loads[0].flags & _PF_W)
    return grown_at_the_front or max(s.offset for s in loads) > min(unloaded)


def strip(elf: ElfFile, target: str, link_name: str, stripping: sections.Stripping) -> None:
    """Write `elf` without its debug data, and with a debug link whose CRC is still zero."""
    if len(elf.sections) + 3 >= c.SHN_LORESERVE:
        raise VerificationError("it has too many sections")
    kept = sections.staying(elf, stripping)
    numbers = {section.number: number for number, section in enumerate(kept, 1)}
    blocks = _blocks(elf)
    with open(target, "xb") as file:
        for block in blocks:
            file.seek(block.start + block.shift)
            file.writelines(pieces(elf.data[block.start : block.end]))
        table = [_keep(file, elf, section, blocks, numbers) for section in kept]
        if stripping.mini_debuginfo:
            section = _new_section(sections.MINI_DEBUGINFO, c.SHT_PROGBITS, 1)
            table.append(_append(file, section, map_file(stripping.mini_debuginfo)))
        link = sections.debug_link_to(link_name)
        table.append(_append(file, _new_section(sections.DEBUG_LINK, c.SHT_PROGBITS, 4), link))
        sections_at = _write_section_table(file, elf, table)
        segments = segment_table_span(elf)
        segments_at = _moved(segments.start, blocks)
        _write_header(file, elf, segments_at, sections_at, section_count=len(table) + 2)
        for at, segment in zip(segments, elf.segments, strict=True):
            file.seek(at - segments.start + segments_at + elf.bits // 8)
            file.write(struct.pack(elf.layout("P"), _moved(segment.offset, blocks)))


def symbols_only(
    elf: ElfFile,
    loaded: list[Section],
    symbols: bytearray,
    symbol_size: int,
    first_global: int,
    names: bytearray,
) -> bytes:
    """An ELF file with that symbol table, and the layout of `elf` without its code or data."""
    file = io.BytesIO()
    segments = segment_table_span(elf)
    file.write(elf.data[: header_span(elf).stop])
    segments_at = file.tell()
    file.write(elf.data[segments.start : segments.stop])  # elfutils takes the load bias from them
    table = [
        _append(file, section, elf.raw(section))
        if section.name == ".note.gnu.build-id"
        else section._replace(type=c.SHT_NOBITS, link=0, info=0)
        for section in loaded
    ]
    symbol_table = _new_section(".symtab", c.SHT_SYMTAB, 8)._replace(
        link=len(table) + 2, info=first_global, entry_size=symbol_size
    )
    table.append(_append(file, symbol_table, symbols))
    table.append(_append(file, _new_section(".strtab", c.SHT_STRTAB, 1), names))
    _write_header(file, elf, segments_at, _write_section_table(file, elf, table), len(table) + 2)
    return file.getvalue()


def _blocks(elf: ElfFile) -> list[_Block]:
    table = segment_table_span(elf)
    loaded = [s for s in elf.sections if sections.is_loaded(s) and s.stored_size]
    spans = [
        _ByteRange(0, header_span(elf).stop, PAGE_BYTES),
        _ByteRange(table.start, table.stop, PAGE_BYTES),
        *(_ByteRange(s.offset, s.offset + s.size, PAGE_BYTES) for s in loaded),
        *(_ByteRange(s.offset, s.offset + s.file_size, shift_step(elf, s)) for s in elf.segments),
    ]
    fixed_until = table.stop if is_program(elf) else 0
    blocks = []
    written = 0
    for start, end, step in _merged(spans):
        spare = 0 if start < fixed_until else start - written
        blocks.append(_Block(start, end, shift=-(spare - spare % step)))
        written = end + blocks[-1].shift
    return blocks


def _merged(spans: list[_ByteRange]) -> list[_ByteRange]:
    merged: list[_ByteRange] = []
    for span in sorted(span for span in spans if span.start < span.end):
        if merged and span.start <= merged[-1].end:
            last = merged.pop()
            merged.append(
                _ByteRange(last.start, max(last.end, span.end), max(last.step, span.step))
            )
        else:
            merged.append(span)
    return merged


def _moved(offset: int, blocks: list[_Block]) -> int:
    block = next(block for block in reversed(blocks) if block.start <= offset)
    return offset + block.shift


def _keep(
    file: BinaryIO, elf: ElfFile, section: Section, blocks: list[_Block], numbers: dict[int, int]
) -> Section:
    section = section._replace(link=numbers.get(section.link, 0))
    if section.flags & _SHF_INFO_LINK or section.type in (c.SHT_REL, c.SHT_RELA):
        section = section._replace(info=numbers.get(section.info, 0))
    if sections.is_loaded(section) or not section.stored_size:
        return section._replace(offset=_moved(section.offset, blocks))
    if section.type == c.SHT_SYMTAB:
        return _append(file, section, _renumbered_symbols(elf, section, numbers))
    return _append(file, section, elf.raw(section))


def _renumbered_symbols(elf: ElfFile, table: Section, numbers: dict[int, int]) -> bytes:
    symbols = bytearray(elf.raw(table))
    first, size = (6, 24) if elf.bits == 64 else (14, 16)
    field = struct.Struct(elf.layout("H"))
    for at in range(first, len(symbols) - 1, size):
        (number,) = field.unpack_from(symbols, at)
        if c.SHN_UNDEF < number < c.SHN_LORESERVE:
            field.pack_into(symbols, at, numbers.get(number, SHN_ABS))
    return bytes(symbols)


def _new_section(name: str, kind: int, alignment: int) -> Section:
    return Section(0, name, kind, 0, 0, 0, 0, 0, 0, alignment, 0)


def _append(file: BinaryIO, section: Section, contents: bytes | bytearray | memoryview) -> Section:
    offset = _align(file, min(section.alignment, PAGE_BYTES))
    file.writelines(pieces(memoryview(contents)))
    return section._replace(offset=offset, size=len(contents))


def _align(file: BinaryIO, alignment: int) -> int:
    file.write(bytes(-file.tell() % max(alignment, 1)))
    return file.tell()


def _write_section_table(file: BinaryIO, elf: ElfFile, table: list[Section]) -> int:
    """Write `table` between a null entry and one for its names, and return where it starts."""
    table = [_new_section("", c.SHT_NULL, 0), *table, _new_section(".shstrtab", c.SHT_STRTAB, 1)]
    names = [section.name.encode(errors="surrogateescape") + b"\0" for section in table]
    table[-1] = _append(file, table[-1], b"".join(names))
    start = _align(file, 8)
    name_at = 0
    for section, name in zip(table, names, strict=True):
        file.write(struct.pack(elf.layout("IIPPPPIIPP"), name_at, *section[2:]))
        name_at += len(name)
    return start


def _write_header(
    file: BinaryIO, elf: ElfFile, segments_at: int, sections_at: int, section_count: int
) -> None:
    header = header_of(elf)._replace(
        segments_at=segments_at,
        sections_at=sections_at,
        section_size=struct.calcsize(elf.layout("IIPPPPIIPP")),
        section_count=section_count,
        names=section_count - 1,
    )
    file.seek(FIELDS_AT)
    file.write(struct.pack(elf.layout(FIELDS), *header))
