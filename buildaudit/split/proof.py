"""Verifying that a stripped file is the same program, and that its debug file lacks nothing.

No exit status is trusted: objcopy exits 0 after writing a library that no longer loads.
"""

from collections.abc import Iterator, Sequence

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section, Segment
from buildaudit.binary.mapping import c_bytes
from buildaudit.binary.streams import pieces
from buildaudit.split import sections
from buildaudit.split.header import header_span, segment_table_span
from buildaudit.split.refusal import VerificationError

PAGE_BYTES = 4096
_LARGEST_PAGE_BYTES = 1 << 16
_PIECE_BYTES = 1 << 18  # small enough to stay in the processor's cache


def same_bytes(one: memoryview, other: memoryview) -> bool:
    # Comparing the views themselves goes element by element, ten times slower.
    if len(one) != len(other):
        return False
    pairs = zip(pieces(one, _PIECE_BYTES), pieces(other, _PIECE_BYTES), strict=True)
    return all(bytes(ours) == bytes(theirs) for ours, theirs in pairs)


def is_program(elf: ElfFile) -> bool:
    """Whether the kernel may be asked to load it."""
    return (
        elf.type == c.ET_EXEC
        or any(segment.type == c.PT_INTERP for segment in elf.segments)
        or any(tag == "DT_FLAGS_1" and value & c.DF_1_PIE for tag, value in elf.dynamic())
    )


def shift_step(elf: ElfFile, segment: Segment) -> int:
    """A segment may move by multiples of this, and still load wherever the file did."""
    largest = max((s.alignment for s in elf.segments if s.type == c.PT_LOAD), default=0)
    return max(PAGE_BYTES, segment.alignment, min(largest, _LARGEST_PAGE_BYTES))


def prove_stripped(original: ElfFile, stripped: ElfFile, stripping: sections.Stripping) -> None:
    _require(
        _identity(original) == _identity(stripped)
        and (original.data[:16], original.entry, original.flags)
        == (stripped.data[:16], stripped.entry, stripped.flags),
        "the ELF header differs",
    )
    _prove_segments(original, stripped)
    _prove_sections(original, stripped, stripping)
    _require(original.build_id == stripped.build_id, "the build-id differs")
    _require(not sections.has_dwarf(stripped), "DWARF is left in it")
    if stripping.keep_symbols:
        _prove_symbols(original, stripped)
    else:
        _require(not sections.has_symbols(stripped), "symbols are left in it")


def prove_link(stripped: ElfFile, name: str) -> None:
    """Require exactly one debug link, to `name`, with a CRC that is still zero."""
    links = [bytes(stripped.raw(s)) for s in stripped.sections if s.name == sections.DEBUG_LINK]
    _require(links == [sections.debug_link_to(name)], "its debug link is wrong")


def prove_debug_file(original: ElfFile, debug: ElfFile) -> bool:
    """Returns whether its tables are the original's byte for byte, and not just in meaning."""
    _require(_identity(original) == _identity(debug), "the ELF header differs")
    _require(original.build_id == debug.build_id, "the build-id differs")
    _require(_code_layout(original) == _code_layout(debug), "the code is at other addresses")
    _require(sections.is_whole_debug_data(debug), "there is no DWARF")
    theirs = {_unpacked_name(section): section for section in reversed(debug.sections)}
    identical = _prove_symbols(original, debug)
    for section in filter(sections.is_debug_info, original.sections):
        if not section.stored_size:
            continue
        if (copy := theirs.get(_unpacked_name(section))) is None:
            raise VerificationError(f"{section.name} is missing")
        if copy.flags != section.flags or not same_bytes(original.raw(section), debug.raw(copy)):
            identical = False
            unpacked = original.contents(section), debug.contents(copy)
            _require(same_bytes(*unpacked), f"{section.name} differs")
    return identical


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise VerificationError(otherwise)


def _identity(elf: ElfFile) -> tuple[object, ...]:
    return elf.bits, elf.order, elf.type, elf.machine


def _unpacked_name(section: Section) -> str:
    return section.name.replace(".zdebug_", ".debug_", 1)


def _code_layout(elf: ElfFile) -> set[tuple[str, int, int]]:
    return {(s.name, s.address, s.size) for s in elf.sections if sections.is_code(s) and s.size}


def _prove_segments(original: ElfFile, stripped: ElfFile) -> None:
    """Segments may move in the file, by whole pages, and change in no other way."""
    _require(
        list(_segment_entries(original)) == list(_segment_entries(stripped)),
        "the table of segments differs",
    )
    table = segment_table_span(original)
    table_shift = segment_table_span(stripped).start - table.start
    # Linux before 5.18 works out the table's address from its offset in the file.
    _require(not table_shift or not is_program(original), "the table of segments has moved")
    for old, new in zip(original.segments, stripped.segments, strict=True):
        shift = new.offset - old.offset
        what = f"the segment at {old.address:#x}"
        if old.type == c.PT_LOAD:
            _require(shift % shift_step(original, old) == 0, f"{what} is misaligned")
        start, end = old.offset, old.offset + old.file_size
        if start <= table.start < end:
            _require(shift == table_shift, f"the table of segments has left {what}")
        start = max(start, header_span(original).stop)  # the header and the table hold offsets
        for first, last in (start, min(end, table.start)), (max(start, table.stop), end):
            if first < last:
                copy = stripped.data[first + shift : last + shift]
                _require(same_bytes(original.data[first:last], copy), f"{what} differs")


def _segment_entries(elf: ElfFile) -> Iterator[bytes]:
    """Each entry of the table, but for its offset in the file."""
    word, table = elf.bits // 8, segment_table_span(elf)
    for at in table:
        entry = bytes(elf.data[at : at + table.step])
        yield entry[:word] + entry[2 * word :]


def _prove_sections(original: ElfFile, stripped: ElfFile, stripping: sections.Stripping) -> None:
    """All that is not debug data stays, loaded or not: tools find .nv_fatbin by its name."""
    theirs: dict[tuple[str, int], list[Section]] = {}
    for section in stripped.sections:
        theirs.setdefault((section.name, section.address), []).append(section)
    rewritten = {s.link for s in original.sections if s.type == c.SHT_SYMTAB}
    for old in sections.staying(original, stripping):
        if not old.size or old.number in rewritten or old.type == c.SHT_SYMTAB:
            continue
        copies = theirs.get((old.name, old.address))
        if not copies:
            raise VerificationError(f"{old.name} is missing")
        new = copies.pop(0)
        _require((old.type, old.size) == (new.type, new.size), f"{old.name} differs")
        if not sections.is_link_time_relocations(old):  # those follow the symbols' new numbers
            _require(same_bytes(original.raw(old), stripped.raw(new)), f"{old.name} differs")


def _prove_symbols(original: ElfFile, other: ElfFile) -> bool:
    """Returns whether the two tables are the same bytes."""
    ours, theirs = _symbol_table(original), _symbol_table(other)
    if len(ours) == len(theirs) and all(map(same_bytes, ours, theirs)):
        return True
    _require(_named_symbols(original) <= _named_symbols(other), "symbols are missing")
    return False


def _symbol_table(elf: ElfFile) -> Sequence[memoryview]:
    table = elf.section_of_type(c.SHT_SYMTAB)
    return (elf.contents(table), elf.linked(table)) if table else ()


def _named_symbols(elf: ElfFile) -> set[tuple[bytes, int, int]]:
    """Only functions count with their addresses: patchelf moves data, and keeps the build-id."""
    table = elf.section_of_type(c.SHT_SYMTAB)
    if not table:
        return set()
    names = elf.linked(table)
    return {
        (c_bytes(names, name), value if info & 15 == c.STT_FUNC else 0, size)
        for name, info, _, section, value, size in elf.symbol_rows(table)
        if name and section != c.SHN_UNDEF and info & 15 not in (c.STT_SECTION, c.STT_FILE)
    }
