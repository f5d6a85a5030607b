"""Missing includes and undefined commands: decides whether each could supply a flag."""

import posixpath
import re

from buildaudit.frontends.cmake.language.arguments import InvalidCall
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.text import FLAG
from buildaudit.frontends.common.traced_string import UnknownNonEmpty, placeholder, unknown_in
from buildaudit.model.place import Unknown

_ABOUT_FLAGS = r"flag|option|compil|profil|debug|optimi|symbol|setting|toolchain|build_?type|strip"
_HARMLESS = (
    r"warn|werror|test|catch|doc|doxy|sphinx|install|export|format|tidy|lint|cppcheck|version|git"
    r"|pack|cpm|fetch|download|find|print|summary|message|log|licen[cs]e|qt|proto|grpc|stub"
    r"|resource|embed|header|rpath|folder|source_group|depend|link_libr|include_dir|coverage"
    r"|rapids|cmakerc|cmrc|hunter|thrust|buildinfo"
)
_LOOKALIKES = r"warn|test|gflags|program_options|optional|compiler_flag$"
_FETCHES = r"cpm|fetch|download|external|hunter"  # flags given to these are for a dependency
_ABOUT_STRIPPING = r"strip|separate_debug|split_(?:debug|symbols)"
_ONLY_READS = r"discover_tests|add_test|format|tidy|lint|doxy|cppcheck|stub"
_SOURCE = r"\.(?:c|cc|cpp|cxx|cu|hip)$"


def sounds_like_flags(name: str) -> bool:
    return bool(re.search(_ABOUT_FLAGS, name, re.I)) and not re.search(_LOOKALIKES, name, re.I)


def _could_supply_flags(name: str) -> bool:
    return sounds_like_flags(name) or not re.search(_HARMLESS, name, re.I)


def absent_include(cm: Interpreter, name: str) -> None:
    base = posixpath.basename(name)
    reason = f"`{cm.call.written()}` names a file that was not found"
    # A package's own module serves that package: it does not set how this project is built.
    of_package = isinstance(unknown_in(name, cm.variables["CMAKE_MODULE_PATH"]), UnknownNonEmpty)
    if sounds_like_flags(base) or (_could_supply_flags(base) and not of_package):
        cm.add_unknown_flags(reason)
    else:
        cm.note(reason, topic=f"includes of {cm.call.location.path}")


def _refuse_misspelling(cm: Interpreter) -> None:
    """A name that is nearly one of cmake's, where no unread file could have defined it."""
    if cm.presumed.packages or cm.diagnostics.unknowns or cm.diagnostics.unknown_flag_sources:
        return
    import difflib

    for name in difflib.get_close_matches(cm.call.name, cm.commands, 1, cutoff=0.95):
        raise InvalidCall(f"there is no such command; did you mean `{name}`?")


def unknown_command(cm: Interpreter, arguments: list[str]) -> None:
    name = cm.call.name
    reason = f"`{name}()` is not defined in any file that was found"
    targets = [target for target in map(cm.target, arguments[:2]) if target]
    has_flags = any(FLAG.match(word) and word[1:2] not in "DIWL" for word in arguments)
    names_flags = any(word.startswith("CMAKE_") and "_FLAGS" in word for word in arguments)
    _refuse_misspelling(cm)
    if re.search(_FETCHES, name):
        return
    if targets and (has_flags or _could_supply_flags(name)):
        # One that is named for stripping and given no flag leaves the compiler's flags alone.
        only_strips = not has_flags and re.search(_ABOUT_STRIPPING, name)
        rules = ("stripped",) if only_strips else ()
        unknown = placeholder(name, Unknown(cm.call.location, reason, True, rules))
        cm.append_property(targets[0].properties, "COMPILE_OPTIONS", [unknown])
    elif any(re.search(_SOURCE, word) for word in arguments):
        cm.note(f"{reason}, so what it builds is not audited")
    elif has_flags or names_flags or (sounds_like_flags(name) and not targets):
        cm.add_unknown_flags(reason)
    elif _could_supply_flags(name) or (targets and not re.search(_ONLY_READS, name)):
        cm.note(reason)
    for word in arguments:
        if word.isidentifier() and not cm.target(word) and cm.variables.get(word) is None:
            why = f"`{word}` may be set by `{name}()`, whose definition was not found"
            cm.presumed.maybe_set[word] = cm.unknown(word, why, _could_supply_flags(name))
