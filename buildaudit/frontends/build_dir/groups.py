"""Gathers the entries of a compile database that are alike, so that each kind is judged once."""

import posixpath
import re
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.build_dir.arguments import (
    COMPILE_ONLY,
    has_open_quote,
    is_windows_path,
    per_source_places,
    split_posix,
    split_windows,
    without,
)
from buildaudit.frontends.build_dir.entries import DatabaseEntry, read_entries
from buildaudit.frontends.build_dir.layout import target_of
from buildaudit.model.build import Word
from buildaudit.model.place import Location
from buildaudit.wording import counted

# Some builds give each file a define of its own. No rule asks about one, so past this many
# groups, entries that differ only in those are alike too.
MAX_EXACT_GROUPS = 1_000

_DEFINE_OR_INCLUDE = re.compile(r"\0-[DI][^\0]+")
_CONFIGURATION = "\0-DCMAKE_INTDIR="  # how a multi-config generator marks each entry
_SHELL_OPERATORS = frozenset(("&&", "||", ";", "|"))
_SHELLS = frozenset(("sh", "bash", "env"))
_PLAIN_STEM = re.compile(r"\w[\w.+-]{2,}")  # too long to be part of `-o` or `-MF`
_STEM = "\ue000"
_ASSIGNMENT = re.compile(r"\w+=")


class Group(NamedTuple):
    """Entries that differ in nothing but their source and the files made from it."""

    first: DatabaseEntry
    arguments: list[str]
    configuration: str
    owner: str  # the target, where the object's path names one
    per_source: list[int]  # places in `arguments`
    sources: list[Word]  # empty unless it only compiles

    @property
    def target(self) -> str:
        folder, name = posixpath.split(self.first.file.replace("\\", "/"))
        if self.owner or len(self.sources) < 2:
            return self.owner or name
        files = counted(len(self.sources), f"{posixpath.splitext(name)[1]} file".lstrip())
        together = len({source.text.rpartition("/")[0] for source in self.sources}) == 1
        return f"{files} in {posixpath.basename(folder)}" if folder and together else files


def read_groups(text: str, path: str, exact: bool) -> list[Group]:
    groups: dict[object, Group] = {}
    # Most entries are an earlier one with another file name written in, and need no splitting.
    patterns: dict[tuple[str, str, str], tuple[Group, str]] = {}
    for entry in read_entries(text, path):
        folder, _, name = entry.file.rpartition("/")
        stem = name.rpartition(".")[0] or name or "\0"
        line = entry.command or "\0".join(entry.arguments)
        pattern = (entry.directory, folder, line.replace(stem, _STEM))
        if pattern in patterns and _PLAIN_STEM.fullmatch(stem):
            group, source = patterns[pattern]
            group.sources.append(Word(source.replace(_STEM, stem), Location(path, entry.line)))
        elif found := _add(groups, entry, path, exact):
            group, key = found
            if _PLAIN_STEM.fullmatch(stem) and stem not in key:
                patterns[pattern] = (group, group.sources[-1].text.replace(stem, _STEM))
    return list(groups.values())


def _add(
    groups: dict[object, Group], entry: DatabaseEntry, path: str, exact: bool
) -> tuple[Group, str] | None:
    """The group that `entry` joins and the text that its members share, if it can have others."""
    arguments = _arguments(entry)
    if not arguments or arguments[1:2] == ["-cc1"]:  # clang's own child, which bear may record
        return None
    source = _source_place(entry.file, arguments)
    if not source and not is_windows_path(entry.directory) and has_open_quote(entry.command):
        raise InputError(path, "a quote in this entry's `command` is never closed", entry.line)
    if not source or COMPILE_ONLY.isdisjoint(arguments) or needs_shell(arguments):
        configuration = _configuration("\0".join(arguments))
        groups[entry.start] = Group(entry, arguments, configuration, "", [], [])
        return None
    per_source = per_source_places(arguments, source)
    shared = "\0".join(without(arguments, per_source))
    configuration = _configuration(shared)
    owner = target_of(_output(arguments))
    folder, _, name = arguments[source].rpartition("/")
    if not exact and len(groups) >= MAX_EXACT_GROUPS:
        folder, shared = "", _DEFINE_OR_INCLUDE.sub("\0-D", shared)
    key = "\0".join((configuration, owner or folder, name.rpartition(".")[2], shared))
    group = groups.get((entry.directory, key))
    if group is None:
        group = Group(entry, arguments, configuration, owner, per_source, [])
        groups[entry.directory, key] = group
    group.sources.append(Word(arguments[source], Location(path, entry.line)))
    return group, key


def needs_shell(arguments: list[str]) -> bool:
    return (
        not _SHELL_OPERATORS.isdisjoint(arguments)
        or arguments[0].rpartition("/")[2] in _SHELLS
        or bool(_ASSIGNMENT.match(arguments[0]))
    )


def _arguments(entry: DatabaseEntry) -> list[str]:
    if not is_windows_path(entry.directory) and not is_windows_path(entry.command):
        return entry.arguments or split_posix(entry.command)
    return [text.replace("\\", "/") for text in entry.arguments or split_windows(entry.command)]


def _output(arguments: list[str]) -> str:
    after = arguments.index("-o") + 1 if "-o" in arguments else len(arguments)
    return arguments[after] if after < len(arguments) else ""


def _source_place(file: str, arguments: list[str]) -> int | None:
    if file in arguments:
        return arguments.index(file)
    name = file.replace("\\", "/").rpartition("/")[2]  # bear makes `file` absolute
    for place in range(len(arguments) - 1, 0, -1):
        if arguments[place].rpartition("/")[2] == name and arguments[place][:1] != "-":
            return place
    return None


def _configuration(joined: str) -> str:
    return joined.partition(_CONFIGURATION)[2].partition("\0")[0].strip('"')
