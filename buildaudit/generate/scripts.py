"""The files under .buildaudit/, which are made from the templates beside this module."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from importlib import resources

from buildaudit.frontends.generated.builds import (
    CMAKE_FILE,
    DIRECTORY,
    MAKE_FILE,
    STAMP,
    scripts_directory,
)
from buildaudit.generate.draft import Draft, TextFile
from buildaudit.generate.stamp import may_replace, stamp_of

_OPTIONAL_PART = re.compile(r"^@IF (\w+)@\n(.*?)^@END@\n", re.MULTILINE | re.DOTALL)
_PLACEHOLDER = re.compile(r"@([A-Z_]+)@")


def existing(directory: str, name: str) -> TextFile:
    return TextFile(os.path.join(directory, DIRECTORY, name))


def home(draft: Draft) -> str:
    """The directory whose .buildaudit/ has this project's launcher. An earlier choice stays."""
    texts = (existing(draft.directory, name).text for name in (MAKE_FILE, CMAKE_FILE))
    earlier = next(filter(None, texts), None)
    if earlier is None:
        return draft.top
    chosen = os.path.dirname(scripts_directory(draft.directory, earlier))
    return chosen if os.path.isdir(os.path.join(chosen, DIRECTORY)) else draft.top


def add_build_file(
    draft: Draft, name: str, values: Mapping[str, str], split: bool, needs: Sequence[str]
) -> None:
    """Add profile.cmake or profile.mk, and the scripts that it `needs`."""
    shared = home(draft)
    for script in needs:
        _add(draft, existing(shared, script), render(script, {}))
    scripts = os.path.relpath(os.path.join(shared, DIRECTORY), draft.directory)
    fresh = render(name, {**values, "SCRIPTS": scripts}, ["SPLIT"] if split else [])
    _add(draft, existing(draft.directory, name), fresh)
    _add(draft, existing(shared, ".gitattributes"), render("gitattributes", {}))


def is_split(draft: Draft, name: str) -> bool:
    """Whether the split layout is asked for or, if none is, the one that `name` has now."""
    if draft.layout:
        return draft.layout == "split"
    return "buildaudit split" in existing(draft.directory, name).text


def render(name: str, values: Mapping[str, str], parts: Collection[str] = ()) -> str:
    """A template with `values` for its @NAME@s, and those of its @IF NAME@ `parts` named."""
    template = (resources.files(__package__) / "templates" / name).read_text("utf-8")
    template = _OPTIONAL_PART.sub(lambda part: part[2] if part[1] in parts else "", template)
    return _PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _add(draft: Draft, file: TextFile, fresh: str) -> None:
    stamp, _, rest = file.text.partition("\n")
    current = rest if re.search(STAMP, stamp) else file.text
    if file.data is None or may_replace(draft, file.path, "this file", stamp, current, fresh):
        draft.edit(file, f"# Written by `buildaudit generate` {stamp_of(fresh)}.\n{fresh}")
    elif file.path.endswith(".sh"):
        draft.edit(file, file.text.replace("\r\n", "\n"))  # bash cannot run it otherwise
