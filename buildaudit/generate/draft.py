"""What a run of `generate` would do, gathered before anything is written."""

import os
from dataclasses import dataclass
from typing import Literal

from buildaudit.files import decode, encode, read_bytes
from buildaudit.model.generation import Change, Generation

MAX_EDITED_BYTES = 16 << 20

Layout = Literal["separate", "split"]


@dataclass
class Draft(Generation):
    layout: Layout | None = None  # None keeps what an earlier run chose
    release: str | None = None  # the preset or goal to derive from; None works it out
    force: bool = False
    top: str = ""  # the directory that `generate` was given, whose builds share one launcher

    def edit(self, file: "TextFile", text: str) -> None:
        """Plan to give `file` this text."""
        after = encode(file.byte_order_mark + text)
        if after != file.data and all(change.path != file.path for change in self.changes):
            self.changes.append(Change(file.path, file.data, after))


class TextFile:
    """A file's text with its line ends as they are. A missing file has empty text."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.data = read_bytes(path, MAX_EDITED_BYTES) if os.path.lexists(path) else None
        text = decode(self.data or b"", path)
        self.text = text.removeprefix("\ufeff")
        self.byte_order_mark = text[: len(text) - len(self.text)]
        self.newline = "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"

    def with_paragraph(self, paragraph: str) -> str:
        """Its text, then an empty line, then `paragraph` with this file's line ends."""
        separator = ""
        while self.text and not (self.text + separator).endswith(self.newline * 2):
            separator += self.newline
        return self.text + separator + paragraph.replace("\n", self.newline)
