"""Tells what buildaudit wrote from what a user has edited since."""

import hashlib
import re

from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.frontends.generated.builds import FORMAT, STAMP, require_known_format
from buildaudit.generate.draft import Draft


def stamp_of(text: str) -> str:
    return f"(format {FORMAT}, checksum {_checksum(text)})"


def _checksum(text: str) -> str:
    data = text.replace("\r\n", "\n").encode(errors="backslashreplace")
    return hashlib.sha256(data).hexdigest()[:12]


def may_replace(draft: Draft, path: str, what: str, stamp: str, current: str, fresh: str) -> bool:
    """Whether `fresh` is to replace `current`. `stamp` is the line that should hold its stamp.

    An edit is kept for as long as there is nothing new to write. After that the user must choose.
    """
    require_known_format(stamp, path)
    found = re.search(STAMP, stamp)
    generated = found and found[2]  # the checksum of the text as it was written
    if _checksum(current) == _checksum(fresh):
        return generated != _checksum(fresh)
    if draft.force or generated == _checksum(current):
        return True
    if generated == _checksum(fresh):
        draft.notes.append(f"{shown_path(path)}: kept your edits to {what}; --force discards them")
        return False
    state = "was edited, and is now out of date" if found else "does not bear buildaudit's stamp"
    raise InputError(path, f"{what} {state}; `--diff --force` shows what --force would overwrite")
