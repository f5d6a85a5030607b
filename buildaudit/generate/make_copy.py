"""Which files a Make project's profiling build copies, and where the copy goes."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import read_text
from buildaudit.flags.compiler import resolve
from buildaudit.generate import release
from buildaudit.generate.draft import Draft
from buildaudit.model.build import Build
from buildaudit.wording import listed

_PLAIN = re.compile(r"[\w./+@,-]+", re.ASCII)  # needs no quoting in make or in the shell
_UPWARD = re.compile(r"(?:\.\./)+(?!\.\.)[\w.+-]+")
_OPTION = re.compile(r"^(-I|-L|-isystem|-iquote|-include|--include-path=|-o|@)")
_ABSOLUTE = re.compile(r"""(?:^|[\s="']|-[IL])(/[\w.+-]+/[\w.+-]+)""")
_QUOTED_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"/\n][^"\n]*)"', re.MULTILINE)
_MAX_SOURCE_BYTES = 16 << 20
_COMPILED = re.compile(r"\.(a|o|so[\d.]*|cubin|fatbin|ptx)$")
# A search of the makefile's own directory and all below it. A variable may name that directory.
_SEARCH = re.compile(
    r"""(?:\$[({]shell\b|!=|`).*?\bfind\s+(?:-L\s+)?(\S+)|\$[({]call\s+r\w*wildcard,([^,]*),"""
    r"""|\$[({](?:wildcard|shell\s+ls)\s[^)]*?(?<![\w/)])(?:\./)?\*/(?:\*/|\.?[\s)])()"""
)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")


class SourceCopy(NamedTuple):
    directory: str
    sources: tuple[str, ...]  # ".", and all that the build reaches through ".."
    prebuilt: tuple[str, ...]  # patterns to copy, relative to the sources' common directory
    stamps: tuple[str, ...]  # patterns to leave out, relative to the same
    top: str  # that common directory

    def path_of(self, path: str) -> str:
        """Where the copy has the file at this absolute path."""
        return f"{self.directory}/tree/{os.path.relpath(path, self.top)}"


def is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word))


def plan(draft: Draft, directory: str, texts: Mapping[str, str], build: Build | None) -> SourceCopy:
    here = draft.directory
    # What the build itself names counts even if it is not there yet: the build may make it.
    outside = {_outside_entry(path, here) for path in _used_paths(build, texts)}
    mentioned = {_outside_entry(path, here) for path in _mentioned_paths(texts)}
    outside.update(path for path in mentioned if os.path.exists(f"{here}/{path}"))
    outside.update(_output_places(build, here))
    sources = _outermost({".", *filter(is_plain, outside)}, here)
    top = os.path.commonpath([os.path.normpath(f"{here}/{source}") for source in sources])
    prebuilt = sorted(
        os.path.relpath(path, top)
        for path in _prebuilt(build)
        if any(_contains(f"{here}/{source}", path) for source in sources)
        if not _has_rule(os.path.basename(path).rstrip("*"), texts)
    )
    if prebuilt:
        draft.notes.append(
            f"{listed(prebuilt)}: no rule was seen to build this, so it is used as it is"
        )
    _note_shared_outputs(draft, build, top)
    return SourceCopy(
        directory,
        tuple(sources),
        tuple(map(_pattern, prebuilt)),
        tuple(sorted(_pattern(os.path.relpath(path, top)) for path in _stamps(build))),
        top,
    )


def searches_whole_tree(text: str) -> bool:
    """Whether the release build would find a copy in the tree, and take it for its own sources."""
    for found in _SEARCH.finditer(text):
        start = _VARIABLE.sub(lambda name: _value(name[1], text), found[found.lastindex or 0])
        start = start.strip("\"' ")
        if start.startswith(("-", "*", "\\", "$")) or os.path.normpath(start) == ".":
            return True
    return False


def _value(name: str, text: str) -> str:
    found = re.search(rf"^\s*{name}\s*[:?]*=[ \t]*(\S*)", text, re.MULTILINE)
    return "." if name in ("CURDIR", "PWD") else found[1] if found else name


def _used_paths(build: Build | None, texts: Mapping[str, str]) -> Iterator[str]:
    steps = release.compilations(build)
    for step in steps:
        yield from (step.command.directory, *step.sources)
    yield from _included_files({source for step in steps for source in step.sources})
    # An absolute path that no makefile spells was made from the makefile's own, as by $(abspath).
    spelled = tuple({path for text in texts.values() for path in _ABSOLUTE.findall(text)})
    for command in build.commands if build else ():
        for word in command.words:
            path = _OPTION.sub("", word.text)
            moves_with_copy = not path.startswith(spelled) if path[:1] == "/" else ".." in path
            if moves_with_copy and not word.unknown:
                yield resolve(command, path)


def _included_files(sources: set[str]) -> Iterator[str]:
    """The headers that are found from the including file, as by `#include "../common.h"`."""
    pending, seen = list(sources), set(sources)
    while pending:
        path = pending.pop()
        with contextlib.suppress(InputError):  # it is generated, or found through -I
            names = _QUOTED_INCLUDE.findall(read_text(path, _MAX_SOURCE_BYTES))
            headers = {os.path.normpath(os.path.join(os.path.dirname(path), n)) for n in names}
            pending += headers - seen
            seen |= headers
            yield path


def _mentioned_paths(texts: Mapping[str, str]) -> Iterator[str]:
    for path, text in texts.items():
        yield path
        for mention in _UPWARD.findall(re.sub(r"#.*", "", text)):
            yield os.path.normpath(f"{os.path.dirname(path)}/{mention}")


def _output_places(build: Build | None, here: str) -> Iterator[str]:
    """The places outside its directory that the build writes to, also through symlinks."""
    here = os.path.realpath(here)
    for step in release.compilations(build):
        output = os.path.realpath(step.output or here)
        folder = os.path.dirname(output)
        if _outside_entry(output, here):
            yield os.path.relpath(output if _contains(folder, here) else folder, here)


def _outside_entry(path: str, here: str) -> str:
    """`../../common` for `../../common/include/x.h`; nothing for what needs no copying."""
    steps = os.path.relpath(path, here).split("/")
    ups = steps.count("..")
    sibling = "/".join(steps[: ups + 1])
    reaches_root = ups >= here.count("/")
    return sibling if ups and not reaches_root else ""


def _outermost(sources: set[str], here: str) -> list[str]:
    return sorted(
        source
        for source in sources
        if not any(_contains(f"{here}/{other}", f"{here}/{source}") for other in sources - {source})
    )


def _contains(directory: str, path: str) -> bool:
    return (os.path.normpath(path) + "/").startswith(os.path.normpath(directory) + "/")


def _prebuilt(build: Build | None) -> set[str]:
    """Compiled files that a link reads, and that are not the result of any other command."""
    steps = release.compilations(build)
    links = {id(step.command): step.command for step in steps if step.link}
    read: set[str] = set()
    made = {os.path.basename(step.output) for step in steps}
    for command in build.commands if build else ():
        texts = [word.text for word in command.words]
        made.add(os.path.basename(command.target))
        if id(command) not in links:
            made.update(os.path.splitext(os.path.basename(text))[0] + ".o" for text in texts)
            made.update(map(os.path.basename, texts))
            continue
        folders = [text[2:] for text in texts if text.startswith("-L")]
        libraries = [text[2:] for text in texts if text.startswith("-l")]
        texts += [
            f"{f}/lib{name}.{end}" for f in folders for name in libraries for end in ("a", "so")
        ]
        read.update(resolve(command, text) for text in texts if _COMPILED.search(text))
    found = {path for path in read if os.path.basename(path) not in made and os.path.isfile(path)}
    return {path + "*" * path.endswith(".so") for path in found}  # with its versioned names


def _has_rule(name: str, texts: Mapping[str, str]) -> bool:
    rule = re.compile(rf"^(?:[^\t#=:\n]*[ /])?{re.escape(name)}(?: [^#=:\n]*)?:(?!=)", re.MULTILINE)
    return any(map(rule.search, texts.values()))


def _stamps(build: Build | None) -> set[str]:
    """Targets such as app.tar whose recipes link. If copied, make would skip those links."""
    steps = release.compilations(build)
    outputs = {os.path.basename(step.output) for step in steps}
    targets = {resolve(step.command, step.command.target) for step in steps if step.link}
    return {
        path
        for path in targets
        if "." in (name := os.path.basename(path)) and name not in outputs
        if is_plain(name) and not _COMPILED.search(name) and not os.path.isdir(path)
    }


def _pattern(path: str) -> str:
    """A glob for `path` that needs no quoting: odd characters become `?`, save a final `*`."""
    return re.sub(r"(?!\*$)[^\w./+@,-]", "?", path)


def _note_shared_outputs(draft: Draft, build: Build | None, top: str) -> None:
    outputs = (step.output for step in release.compilations(build) if step.output)
    stray = next((path for path in outputs if not _contains(top, path) and path != "/dev/null"), "")
    if stray:
        draft.notes.append(
            f"{stray} is outside the project, so both builds would write it; "
            "make its path relative, or give the profiling build another on the command line"
        )
