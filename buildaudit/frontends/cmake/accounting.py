"""Accounts for what an audit of a CMake project saw and did not evaluate."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.arguments import QUOTED
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.syntax import nested_calls
from buildaudit.frontends.cmake.language.text import is_false
from buildaudit.frontends.common import filesystem
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.wording import shortened

_WENT_ON = "cmake would stop here, yet the audit went on"
# What a word processor or a web page puts in place of a space, a quote or a hyphen.
_LOOKALIKES = {"\u00a0": "a no-break space", "\u200b": "a zero-width space"}
_LOOKALIKES |= dict.fromkeys("\u201c\u201d", "a curly quote") | dict.fromkeys(
    "\u2013\u2014", "a dash"
)


def unknowns_of(cm: Interpreter) -> Iterator[Unknown]:
    yield from cm.diagnostics.unknowns.values()
    for place, text in list(cm.diagnostics.fatal_errors.items())[:1]:
        yield Unknown(place, f"{_WENT_ON}: {shortened(text, 120)}", False)
    for path in sorted(cm.diagnostics.files):
        for call in cm.sources.scripts[path].calls:
            if call.source.isascii() or call.name == "message":
                continue
            unquoted = re.sub(rf"(?s){QUOTED}|\[(=*)\[.*?\]\1\]|#[^\n]*", "", call.source)
            if name := next((v for k, v in _LOOKALIKES.items() if k in unquoted), None):
                reason = f"`{call.name}()` holds {name}, which cmake takes as part of a word"
                yield Unknown(call.location, reason, False)


def skipped_parts(evaluations: Sequence[Interpreter]) -> tuple[list[Skipped], set[str]]:
    """What no evaluation ran, and every list file under the directories among that."""
    first = evaluations[0]
    skipped, files = [], set()
    evaluated = {path for cm in evaluations for path in cm.graph.directories}
    for top, reason in sorted(dict(_unevaluated_directories(evaluations)).items()):
        cmakelists = f"{top}/CMakeLists.txt"
        is_inner = first.sources.holds(top) and not pathnames.is_under(first.top.source, top)
        if top in evaluated or not is_inner or not filesystem.is_file(cmakelists):
            continue
        skipped.append(Skipped(Location(cmakelists), reason))
        walk = filesystem.walk(top)
        files |= {
            posixpath.join(path, "CMakeLists.txt")
            for path, _, names in walk
            if "CMakeLists.txt" in names
        }
    if repeats := max((cm.diagnostics.sampled_out for cm in evaluations), key=len):
        reason = (
            f"to stay quick, {len(repeats)} calls that make tests or examples as earlier ones do, "
            "with no flags of their own, were not run; `buildaudit flags` runs them all"
        )
        skipped.append(Skipped(repeats[0], reason))
    if not is_false(first.top.variables.get("CPACK_STRIP_FILES", "")):
        reason = "cpack strips what it packages (CPACK_STRIP_FILES); check the packages themselves"
        skipped.append(Skipped(Location(first.sources.cmakelists), reason))
    return skipped, files


def _unevaluated_directories(evaluations: Sequence[Interpreter]) -> Iterator[tuple[str, str]]:
    untaken = {arm: where for cm in evaluations for arm, where in cm.diagnostics.untaken.items()}
    for arm, directory in untaken.items():
        for call in nested_calls(arm.body):
            if call.name == "add_subdirectory":
                reason = f"it is added only under `{shortened(call.guard, 100)}`"
                for path in _directories(evaluations[0], directory.source, call.source):
                    yield path, reason
    for cm in evaluations:
        for path in cm.diagnostics.modelled_files:
            yield posixpath.dirname(path), "this library's functions are known by name"


def _directories(cm: Interpreter, directory: str, arguments: str) -> list[str]:
    """A name that a variable completes may be any directory at that place."""
    name = "".join(arguments.split()[:1]).strip('"')
    name = re.sub(r"^\$\{CMAKE_CURRENT_(?:SOURCE|LIST)_DIR\}", ".", name)
    top = re.match(r"\$\{\w*(?:SOURCE_DIR|ROOT)\}/", name)
    fixed, variable, _ = name[top.end() if top else 0 :].partition("$")
    path = posixpath.join(cm.top.source if top else directory, fixed)
    if not variable:
        return [pathnames.resolved(path)]
    folder, start = posixpath.split(path)
    folder = pathnames.resolved(folder)
    return [posixpath.join(folder, n) for n in filesystem.list_dir(folder) if n.startswith(start)]
