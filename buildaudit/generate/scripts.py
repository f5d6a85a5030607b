"""The files under .buildaudit/, which are made from the templates beside this module."""

import os
import re
from collections.abc import Mapping
from importlib import resources

from buildaudit.frontends.generated.builds import DIRECTORY, STAMP
from buildaudit.generate.draft import Draft, TextFile
from buildaudit.generate.stamp import may_replace, stamp_of

_SPLIT_ONLY = re.compile(r"^@IF SPLIT@\n(.*?)^@END@\n", re.MULTILINE | re.DOTALL)
_PLACEHOLDER = re.compile(r"@([A-Z_]+)@")


def existing(draft: Draft, name: str) -> TextFile:
    return TextFile(os.path.join(draft.directory, DIRECTORY, name))


def is_split(draft: Draft, name: str) -> bool:
    """Whether the split layout is asked for or, if none is, the one that `name` has now."""
    if draft.layout:
        return draft.layout == "split"
    return "buildaudit split" in existing(draft, name).text


def render(name: str, values: Mapping[str, str], split: bool) -> str:
    template = (resources.files(__package__) / "templates" / name).read_text("utf-8")
    template = _SPLIT_ONLY.sub(r"\1" if split else "", template)
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def add(
    draft: Draft, name: str, values: Mapping[str, str] | None = None, split: bool = False
) -> None:
    fresh = render(name, values or {}, split)
    file = existing(draft, name)
    stamp, _, rest = file.text.partition("\n")
    current = rest if re.search(STAMP, stamp) else file.text
    if file.data is None or may_replace(draft, file.path, "this file", stamp, current, fresh):
        draft.edit(file, f"# Written by `buildaudit generate` {stamp_of(fresh)}.\n{fresh}")
    elif name.endswith(".sh"):
        draft.edit(file, file.text.replace("\r\n", "\n"))  # bash cannot run it otherwise
