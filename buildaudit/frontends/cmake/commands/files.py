"""file() and its relatives. The project's files are read; what cmake would write is remembered."""

import fnmatch
import posixpath
import re

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.commands.paths import derived_path
from buildaudit.frontends.cmake.commands.strings import configured
from buildaudit.frontends.cmake.graph import ConfiguredFile
from buildaudit.frontends.cmake.language import pathnames, regex
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import appended, join
from buildaudit.frontends.cmake.limits import MAX_GLOB_ENTRIES
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import (
    MAX_VALUE_LENGTH,
    UnknownNonEmpty,
    concat,
    from_pieces,
    part,
    placeholder,
    replaced,
    unknown_in,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location

_SOURCE_SUFFIXES = (".c", ".C", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip", ".m", ".mm")


def contents(cm: Interpreter, path: str) -> str | None:
    """What the file would hold during the configure, if that can be known."""
    if path in cm.presumed.written:
        text = cm.presumed.written[path]
        if not isinstance(text, ConfiguredFile):
            return text
        source = contents(cm, text.path) if text.path != path else None
        if source is None or text.variables is None:
            return source
        return configured(source, text.variables, text.only_at)
    try:
        return filesystem.read_text(path, MAX_VALUE_LENGTH) if cm.is_project_file(path) else None
    except InputError:
        return None


def _lines(cm: Interpreter, name: str) -> list[str] | None:
    path = cm.directory.source_path(name)
    text = None if unknown_in(name) else contents(cm, path)
    if text is None:
        return None
    lines = text.splitlines(keepends=True)
    cm.budget.steps += len(lines) >> 6
    if path in cm.presumed.written or not re.search(r"(?m)^\s*-\w", text):
        return lines
    return [from_pieces([Word(line, Location(path, n))]) for n, line in enumerate(lines, 1)]


def _unreadable(cm: Interpreter, name: str, output: str) -> str:
    if isinstance(unknown := unknown_in(name), UnknownNonEmpty):
        return placeholder(output, unknown)
    could_supply_flags = "flag" in (name + output).lower()
    return cm.unknown(output, f"{posixpath.basename(name)} cannot be read", could_supply_flags)


def _read(cm: Interpreter, arguments: list[str]) -> None:
    name, output = arguments[:2]
    lines = None if "HEX" in arguments[2:] else _lines(cm, name)
    if lines is None:
        cm.variables[output] = _unreadable(cm, name, output)
        return
    start = int(value_after(arguments, "OFFSET", "0"))
    limit = value_after(arguments, "LIMIT")
    cm.variables[output] = part(concat(*lines), start, start + int(limit) if limit else None)


def _strings(cm: Interpreter, arguments: list[str]) -> None:
    name, output = arguments[:2]
    lines = _lines(cm, name)
    if lines is None:
        cm.variables[output] = _unreadable(cm, name, output)
        return
    matches = regex.compiled(value_after(arguments, "REGEX")).search
    shortest = int(value_after(arguments, "LENGTH_MINIMUM", "0"))
    bare = [part(line, 0, len(line.rstrip("\n"))) for line in lines]
    kept = regex.bounded(lambda: [ln for ln in bare if len(ln) >= shortest and matches(ln)])
    kept = kept[: int(value_after(arguments, "LIMIT_COUNT", "0")) or None]
    cm.variables[output] = join([replaced(line, ";", "\\;") for line in kept])


def _matching(top: str, pattern: str, recurse: bool, with_directories: bool) -> list[str]:
    """A bracket in the path of the project itself, `top`, is no wildcard."""
    *folders, last = pattern.split("/")
    literal = top.count("/") + 1 if pathnames.is_under(pattern, top) else 0
    wild = (i for i, name in enumerate(folders) if i >= literal and re.search(r"[*?[]", name))
    fixed = next(wild, len(folders))
    pending = [("/".join(folders[:fixed]) or "/", fixed)]
    found, seen = [], 0
    while pending:
        directory, depth = pending.pop()
        wanted = folders[depth] if depth < len(folders) else last
        if wanted in (".", ".."):
            pending += [(f"{directory}/{wanted}", depth + 1)] if depth < len(folders) else []
            continue
        names = filesystem.list_dir(directory)
        seen += len(names)
        if seen > MAX_GLOB_ENTRIES:
            raise LimitExceeded(f"file(GLOB) exceeds the limit of {MAX_GLOB_ENTRIES:,} files")
        matching = set(fnmatch.filter(names, wanted))
        is_last = depth == len(folders)
        for name in names if recurse and is_last else matching:
            path = posixpath.join(directory, name)
            if not is_last:
                pending.append((path, depth + 1))
            elif recurse and filesystem.is_dir(path) and not filesystem.is_link(path):
                pending.append((path, depth))
                found += [path] * with_directories
            elif name in matching and (with_directories or recurse or not filesystem.is_dir(path)):
                found.append(path)
    return found


def _glob(cm: Interpreter, arguments: list[str], recurse: bool) -> None:
    output, *rest = arguments
    base = value_after(rest, "RELATIVE")
    listing = value_after(rest, "LIST_DIRECTORIES", "OFF" if recurse else "ON")
    with_directories = listing.upper() in ("ON", "TRUE", "1", "YES")
    found: set[str] = set()
    unknowns = []
    for before, pattern in zip(["", *rest], rest, strict=False):
        if {before, pattern} & {"RELATIVE", "LIST_DIRECTORIES"} or pattern == "CONFIGURE_DEPENDS":
            continue
        full = posixpath.join(cm.directory.source, pattern)
        if unknown_in(pattern):
            unknowns.append(derived_path(pattern, pattern))
        elif cm.is_project_file(pathnames.resolved(full)):
            key = re.sub("/+", "/", full), recurse, with_directories
            if key not in cm.sources.globs:
                cm.sources.globs[key] = _matching(cm.sources.top, *key)
            found.update(cm.sources.globs[key])
    cm.budget.steps += len(found) >> 4
    paths = sorted(posixpath.relpath(path, base) if base else path for path in found)
    cm.variables[output] = join(paths + unknowns)


def _write(cm: Interpreter, path: str, text: str | ConfiguredFile | None) -> None:
    cm.presumed.written[path] = text
    while (path := posixpath.dirname(path)) not in cm.presumed.written and not cm.is_project_file(
        path
    ):
        cm.presumed.written[path] = None


def _file(cm: Interpreter, arguments: list[str]) -> None:
    action, *rest = arguments
    variables, directory = cm.variables, cm.directory
    if action == "READ":
        _read(cm, rest)
    elif action == "STRINGS":
        _strings(cm, rest)
    elif action in ("GLOB", "GLOB_RECURSE"):
        _glob(cm, rest, action == "GLOB_RECURSE")
    elif action in ("WRITE", "APPEND"):
        path = directory.source_path(rest[0])
        old = contents(cm, path) if action == "APPEND" else ""
        _write(cm, path, None if unknown_in(*rest) else concat(old or "", *rest[1:]))
    elif action in ("MAKE_DIRECTORY", "TOUCH"):
        for path in map(directory.source_path, rest):
            if cm.exists(path) is not True:
                _write(cm, path, None)
    elif action in ("GENERATE", "CONFIGURE"):
        text = value_after(rest, "CONTENT")
        if action == "CONFIGURE":
            text = configured(text, variables.snapshot(), "@ONLY" in rest)
        is_known = text and "$<" not in text and not unknown_in(text)
        _write(cm, directory.binary_path(value_after(rest, "OUTPUT")), text if is_known else None)
    elif action == "DOWNLOAD":
        groups = by_keyword(rest, "STATUS LOG TIMEOUT EXPECTED_HASH EXPECTED_MD5 SHOW_PROGRESS")
        for path in groups[""][1:2]:
            _write(cm, directory.binary_path(path), None)
        for name in groups.get("STATUS", [])[:1]:
            variables[name] = '0;"No error"'
    elif action == "RELATIVE_PATH":
        relative = posixpath.relpath(directory.source_path(rest[2]), directory.source_path(rest[1]))
        variables[rest[0]] = derived_path("" if relative == "." else relative, *rest[1:])
    elif action == "REAL_PATH":
        base = value_after(rest, "BASE_DIRECTORY", directory.source)
        variables[rest[1]] = derived_path(pathnames.resolved(base, rest[0]), rest[0])
    elif action in ("TO_CMAKE_PATH", "TO_NATIVE_PATH"):
        variables[rest[1]] = replaced(rest[0], ":", ";") if action == "TO_CMAKE_PATH" else rest[0]
    elif action.startswith(("MD5", "SHA", "SIZE", "TIMESTAMP", "READ_SYMLINK")):
        variables[rest[1]] = cm.unknown(rest[1], f"the result of file({action}) is not known")


def _configure_file(cm: Interpreter, arguments: list[str]) -> None:
    source, output = cm.directory.source_path(arguments[0]), cm.directory.binary_path(arguments[1])
    template = None
    if (
        output.endswith((".cmake", ".txt", ".sh", ".rsp")) and source not in cm.presumed.written
    ):  # it may be run later
        variables = None if "COPYONLY" in arguments else cm.variables.snapshot()
        template = ConfiguredFile(source, variables, "@ONLY" in arguments)
    _write(cm, output, template)


def _aux_source_directory(cm: Interpreter, arguments: list[str]) -> None:
    folder, output = arguments
    path = cm.directory.source_path(folder)
    names = filesystem.list_dir(path) if cm.is_project_file(path) else []
    found = [f"{folder}/{name}" for name in names if name.endswith(_SOURCE_SUFFIXES)]
    cm.variables[output] = appended(cm.variables[output], found)


COMMANDS: dict[str, Handler] = {
    "file": _file,
    "configure_file": _configure_file,
    "aux_source_directory": _aux_source_directory,
}
