"""Finds the project's own script that a command runs, if that script could strip."""

import re
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.flags.programs import COMPILERS, program_named
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.shell.runs import SHELLS
from buildaudit.frontends.shell.text import Text
from buildaudit.frontends.shell.tree import Tree, resolve
from buildaudit.model.build import Word
from buildaudit.model.place import Location

MAX_SCRIPT_BYTES = 1 << 20
MAX_FOLLOWED_LENGTH = 20_000

# They mention strip, and never run it on what a build makes.
_AUTOTOOLS = ("configure", "config.status", "ltmain.sh", "missing", "autogen.sh")
_HARMLESS = (*_AUTOTOOLS, ".buildaudit/launch.sh")
_STRIPS = r"(?<![$.])(?<!\$\()\b(?:strip|objcopy)\b(?![(-])|\$\{?(?:STRIP|OBJCOPY)\b|install .*-s\b"
BUILD_TOOL = (
    rf"{_STRIPS}|(?<![\w.-])(?:g?cc|[gc]\+\+|clang|nvcc|hipcc|gfortran|make)(?![\w.-])"
    r"|\$\{?(?:CC|CXX|NVCC)\b"
)
_STRIPS_IN_OTHER_LANGUAGES = r"""["'`/](?:llvm-|eu-)?(?:strip|objcopy)["'` ]"""
_INTERPRETERS = ("python", "perl", "ruby")


class ScriptFile(NamedTuple):
    arguments: list[Word]  # its name first
    text: Text  # empty if it may strip, and cannot be followed


def find_script(words: list[Word], directory: str, tree: Tree) -> ScriptFile | None:
    runner = words[0].text.rpartition("/")[2]
    if runner in SHELLS or runner.startswith(_INTERPRETERS):
        start = next((i for i, word in enumerate(words) if i and word.text[:1] != "-"), len(words))
        words = words[start:]
    elif "/" not in words[0].text:
        return None
    # Some scripts are known by name, and one in front of a compiler is a wrapper.
    kinds = [program_named(word.text) for word in words[:4]]
    if not words or words[0].text.endswith(_HARMLESS):
        return None
    if kinds[0] != "unknown" or not set(kinds).isdisjoint(COMPILERS):
        return None
    path = resolve(directory, words[0].text)
    try:
        source = filesystem.read_text(path, MAX_SCRIPT_BYTES) if tree.has(path) else None
    except InputError:
        source = None
    if source is None:
        is_named_so = re.search(r"(?<![a-z])strip[\w-]*\.(?:sh|py|pl)$", path)
        return ScriptFile(words, ()) if is_named_so else None
    has_sh_header = re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", source)
    if runner in SHELLS or has_sh_header or (path.endswith(".sh") and source[:2] != "#!"):
        if not re.search(_STRIPS, re.sub(r"(?m)^\s*#.*", "", source)):
            return None
        if len(source) > MAX_FOLLOWED_LENGTH:
            return ScriptFile(words, ())
        lines = enumerate(source.splitlines(keepends=True), 1)
        return ScriptFile(words, [Word(line, Location(path, number)) for number, line in lines])
    return ScriptFile(words, ()) if re.search(_STRIPS_IN_OTHER_LANGUAGES, source) else None
