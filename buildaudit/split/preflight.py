"""Checks on a binary, before any tool runs, for reasons not to split it."""

import os

from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.loader import require_loadable
from buildaudit.binary.mapping import is_blank
from buildaudit.model.split import SplitOptions
from buildaudit.split import sections
from buildaudit.split.header import header_of
from buildaudit.split.refusal import AlreadyStripped, IsDebugFile, Refusal, UnsupportedFile
from buildaudit.wording import byte_size

MAX_PADDING_BYTES = 4096  # zeros at the end, as patchelf leaves them, are not appended data
MAX_FILLER_BYTES = 1 << 16  # linkers fill up to a page after the code with trap instructions
SPLIT_DWARF_NOTE = (
    "was built with -gsplit-dwarf, so keep its .dwo files too; "
    "a NAME.dwp beside it, from llvm-dwp, goes with its debug file"
)

_SIGNATURE_SECTIONS = (".signature", ".sig", ".note.sig", ".sha256_sig", ".SUNW_signature")
_SIGNATURE_TRAILER = b"~Module signature appended~\n"
_PYINSTALLER_SECTION = "pydata"


def require_linked_program(elf: ElfFile) -> None:
    """Only host executables and shared libraries are split."""
    if elf.machine in (c.EM_CUDA, c.EM_AMDGPU):
        raise UnsupportedFile("is GPU code, whose lines profilers read only from the file itself")
    if sections.is_shared_dwarf(elf):
        raise IsDebugFile("is a dwz file, which holds DWARF that several binaries share")
    if elf.type == c.ET_REL:
        raise UnsupportedFile(_why_not_an_object(elf))
    if elf.type not in (c.ET_EXEC, c.ET_DYN):
        raise UnsupportedFile("is not an executable or a shared library")
    if sections.is_debug_file(elf):
        raise IsDebugFile("is a debug file")
    require_loadable(elf)


def _why_not_an_object(elf: ElfFile) -> str:
    if elf.section(".debug_info.dwo"):
        return "is a .dwo or .dwp file, which is debug information already; keep it"
    if elf.section(".modinfo"):
        return "is a kernel module, which needs its symbols to load and may be signed"
    return "is an object file, which needs its symbols to be linked; split what it is linked into"


def require_splittable(elf: ElfFile, options: SplitOptions) -> None:
    """Refuse a program that has no sound debug file yet and must not or cannot be given one."""
    if elf.section(_PYINSTALLER_SECTION):
        raise Refusal(
            "is a PyInstaller program, which stripping can break; "
            "split its libraries before they are packed"
        )
    _require_something_to_move(elf, options.keep_symbols)
    if elf.data[-len(_SIGNATURE_TRAILER) :] == _SIGNATURE_TRAILER or any(
        map(elf.section, _SIGNATURE_SECTIONS)
    ):
        raise Refusal("is signed, and stripping would void the signature; split before signing")
    if appended := _appended_bytes(elf):
        raise Refusal(
            f"has {byte_size(appended)} of appended data, which stripping would drop or move; "
            "split before appending"
        )
    if not options.keep_symbols and any(map(sections.is_link_time_relocations, elf.sections)):
        raise Refusal(
            "was linked with --emit-relocs, and stripping would lose those relocations; "
            "--keep-symbols keeps them"
        )


def require_movable_debug_file(elf: ElfFile, options: SplitOptions) -> None:
    """Refuse a program whose debug file would be of no use away from it."""
    if options.debug_dir and not elf.build_id:
        option = "--store" if options.store else "--debug-dir"
        raise Refusal(
            f"has no build-id to file it under; link with -Wl,--build-id, or leave out {option}"
        )
    shared = elf.alt_link[0] if elf.alt_link else os.sep
    if options.output_dir and not options.debug_dir and not os.path.isabs(shared):
        raise Refusal(
            f"shares its DWARF through the relative path {shared}, "
            "which holds only beside it; split it in place, or with --store"
        )


def remarks(elf: ElfFile) -> tuple[str, ...]:
    """Notes for the user on what the debug file will lack."""
    notes = []
    if not sections.has_dwarf(elf):
        notes.append("has no DWARF, so its debug file holds names and no lines; build with -g")
    elif _has_split_dwarf(elf):
        notes.append(SPLIT_DWARF_NOTE)
    if not elf.build_id:
        notes.append("has no build-id, so only the name of its debug file leads to it")
    return tuple(notes)


def _require_something_to_move(elf: ElfFile, keep_symbols: bool) -> None:
    if sections.has_dwarf(elf):
        return
    if elf.debug_link:  # a new link would cut it off from the debug file that has its DWARF
        raise AlreadyStripped(
            f"was split before, and no sound copy of its debug file {elf.debug_link.name} "
            "was found; put that beside it, or give its --debug-dir",
            elf.debug_link.name,
        )
    if not sections.has_symbols(elf):
        raise AlreadyStripped(
            "is already stripped, so there is nothing to keep; split it before it is stripped"
        )
    if keep_symbols:
        raise AlreadyStripped("has no DWARF, so --keep-symbols leaves nothing to move")


def _appended_bytes(elf: ElfFile) -> int:
    """The size of data that no header accounts for: at the end, or left inside by patchelf."""
    header = header_of(elf)
    for segment in elf.segments:  # a cut-off file must be an error, not a failed proof
        elf.slice(segment.offset, segment.file_size, "a segment")
    spans = [
        (0, header.size),
        (header.segments_at, header.segment_size * len(elf.segments)),
        (header.sections_at, header.section_size * len(elf.sections)),
        *((section.offset, section.stored_size) for section in elf.sections),
        *((segment.offset, segment.file_size) for segment in elf.segments),
    ]
    end = 0
    for start, size in sorted(span for span in spans if span[1]):
        if start - end > MAX_FILLER_BYTES and not is_blank(
            elf.data[end + MAX_FILLER_BYTES : start]
        ):
            return start - end
        end = max(end, start + size)
    tail = elf.data[end:]
    return 0 if len(tail) <= MAX_PADDING_BYTES and not any(tail) else len(tail)


def _has_split_dwarf(elf: ElfFile) -> bool:
    """With -gsplit-dwarf the strings are little but the names of the .dwo files."""
    strings = elf.debug_section("str")
    if not strings or not elf.debug_section("addr"):
        return False
    return b".dwo\0" in bytes(elf.contents(strings)[: 1 << 16])
