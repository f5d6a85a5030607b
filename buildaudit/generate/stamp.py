"""Tells what buildaudit wrote from what a user has edited since."""

import hashlib
import re
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.frontends.generated.builds import FORMAT, STAMP, require_known_format
from buildaudit.generate.draft import Draft


class Stamp(NamedTuple):
    format: int
    checksum: str  # of the text as it was generated

    @classmethod
    def of(cls, text: str) -> "Stamp":
        data = text.replace("\r\n", "\n").encode(errors="backslashreplace")
        return cls(FORMAT, hashlib.sha256(data).hexdigest()[:12])

    @classmethod
    def found_in(cls, line: str) -> "Stamp | None":
        found = re.search(STAMP, line)
        return cls(int(found[1]), found[2]) if found else None

    def __str__(self) -> str:
        return f"(format {self.format}, checksum {self.checksum})"


def may_replace(
    draft: Draft, path: str, what: str, stamp: Stamp | None, current: str, fresh: str
) -> bool:
    """Whether `fresh` is to take the place of `current`, the text that bears `stamp`.

    An edit is kept for as long as there is nothing new to write. After that the user must choose.
    """
    if stamp:
        require_known_format(stamp.format, path)
    if Stamp.of(current) == Stamp.of(fresh):
        return stamp != Stamp.of(fresh)
    if draft.force or stamp == Stamp.of(current):
        return True
    if stamp == Stamp.of(fresh):
        draft.notes.append(f"{shown_path(path)}: kept your edits to {what}; --force discards them")
        return False
    state = "was edited, and is now out of date" if stamp else "does not bear buildaudit's stamp"
    raise InputError(path, f"{what} {state}; `--diff --force` shows what --force would overwrite")
