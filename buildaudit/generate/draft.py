"""What a run of `generate` would do, gathered before anything is written."""

import contextlib
import os
from dataclasses import dataclass
from typing import Literal

from buildaudit.errors import InputError
from buildaudit.files import decode, encode, read_bytes, write_atomically
from buildaudit.model.generation import Change, Generation

MAX_EDITED_BYTES = 16 << 20

Layout = Literal["separate", "split"]


@dataclass
class Draft(Generation):
    layout: Layout | None = None  # None keeps what an earlier run chose
    release: str | None = None  # the preset or goal to derive from; None works it out
    force: bool = False

    def edit(self, file: "TextFile", text: str) -> None:
        """Plan to give `file` this text."""
        after = encode(file.byte_order_mark + text)
        if after != file.data:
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


def write(changes: list[Change]) -> None:
    """Make all the changes or, if one cannot be made, none."""
    with contextlib.ExitStack() as undo:
        for path, before, after in changes:
            directory = os.path.dirname(path)
            if not os.path.isdir(directory):
                try:
                    os.mkdir(directory)
                except OSError as error:
                    raise InputError.from_os_error(directory, error) from None
                undo.callback(os.rmdir, directory)
            write_atomically(path, after)
            if before is None:
                undo.callback(os.unlink, path)
            else:
                undo.callback(write_atomically, path, before)
        undo.pop_all()
