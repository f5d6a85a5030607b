"""Judging a cubin by its first bytes, which avoids unpacking about nine tenths of it.

NVIDIA's tools write the section names first, then the symbol names, which start the same way,
and soon after them a note with ptxas's options. The start can show that a cubin has no line
information; every other answer needs the whole of it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.binary.device import toolkits

_HEADER_BYTES = 64
_NAMES_START = b"\0.shstrtab\0"
_CODE = b"\0.text."
_LINES = b"debug_line"  # in every cubin that has any line or debug information
_TOOL_NOTES = b"\xd0\x07\0\0NVIDIA Corp\0"
_NOTE_AFTER_THEM = b"\xe8\x03\0\0NVIDIA Corp\0"
_OVERLAP = len(_TOOL_NOTES)  # no text that is looked for is longer
_MAX_NOTE_BYTES = 1 << 20


class Skim(NamedTuple):
    has_code: bool
    known_optimized: bool  # False also where it was not asked, or is not recorded


def skim(pieces: Iterator[bytes], sm: int | None, read_options: bool) -> Skim | None:
    """None if the cubin may have line information, or is not laid out in the usual way."""
    window = next(pieces, b"")
    if not window.startswith(b"\x7fELF\2") or not window.startswith(_NAMES_START, _HEADER_BYTES):
        return None
    if window[8] > toolkits.NEWEST_CUBIN_ABI:
        return None
    has_notes = window[8] >= 8  # the ABI version
    has_code = False
    start = _HEADER_BYTES + 1
    while True:
        end = window.find(_NAMES_START, start)
        names_end = end if end >= 0 else len(window)
        if window.find(_LINES, 0, names_end) >= 0:
            return None
        has_code = has_code or window.find(_CODE, 0, names_end) >= 0
        if end >= 0:
            break
        window, start = _advance(window, pieces), 0
        if not window:
            return None
    asked = read_options and has_code and has_notes
    notes = _tool_notes(window[end:], pieces) if asked else None
    recorded = toolkits.recorded_as_unoptimized(toolkits.ptxas_runs(notes or b""), sm)
    return Skim(has_code, known_optimized=recorded is False)


def _advance(window: bytes, pieces: Iterator[bytes]) -> bytes:
    """The next piece, led by enough of this one to hold a text that the two share."""
    piece = next(pieces, b"")
    return piece and window[-_OVERLAP:] + piece


def _tool_notes(window: bytes, pieces: Iterator[bytes]) -> bytes | None:
    while (start := window.find(_TOOL_NOTES)) < 0:
        if not (window := _advance(window, pieces)):
            return None
    while (end := window.find(_NOTE_AFTER_THEM, start)) < 0:
        piece = next(pieces, b"")
        if not piece or len(window) > _MAX_NOTE_BYTES:
            return None
        window += piece
    return window[start:end]
