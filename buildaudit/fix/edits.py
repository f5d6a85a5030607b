"""Applies edits to the bytes of files, leaving every other byte as it is."""

import re
from collections import defaultdict
from collections.abc import Iterable

from buildaudit.files import decode, encode, read_bytes
from buildaudit.model.fix import Edit


def overlap(first: Edit, second: Edit) -> bool:
    """Two insertions at one place do not overlap: the second follows the first."""
    same_line = (first.path, first.line) == (second.path, second.line)
    return same_line and first.start < second.end and second.start < first.end


def edited_files(edits: Iterable[Edit]) -> dict[str, bytes]:
    """The new content of each file. All positions are in the file as it reads now."""
    by_path: defaultdict[str, list[Edit]] = defaultdict(list)
    for edit in dict.fromkeys(edits):
        by_path[edit.path].append(edit)
    return {path: _edited(path, own) for path, own in by_path.items()}


def _edited(path: str, edits: list[Edit]) -> bytes:
    text = decode(read_bytes(path), path)
    # Lines are counted as `read_text` counts them.
    separator = "\r" if "\r" in text and "\n" not in text else "\n"
    line_end = "\r\n" if re.match(r"[^\n]*\r\n", text) else separator
    appends = max(edit.line for edit in edits) > text.count(separator) + 1
    if appends and text and not text.endswith(separator):
        text += line_end
    first_start = 1 if text.startswith("\ufeff") else 0
    starts = [first_start, *(found.end() for found in re.finditer(separator, text))]
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.line, edit.start, edit.end)):
        line_start = starts[edit.line - 1] if edit.line <= len(starts) else len(text)
        pieces += [text[position : line_start + edit.start], edit.text.replace("\n", line_end)]
        position = max(position, line_start + edit.end)
    return encode("".join([*pieces, text[position:]]))
