"""Finds how a makefile chooses its debug builds, so that an edit can leave them alone."""

import functools
import re
from collections.abc import Iterator

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.model.fix import FixRequest
from buildaudit.model.place import Location
from buildaudit.roles import purpose_of_goal

_CONDITIONAL = re.compile(
    r"(?m)^[ \t]*(?:else )?(?:ifn?def +(\w+)|ifn?eq *\( *([^,\s]*) *, *([^,\s]*) *\)) *(?:#.*)?$"
)
_RULE = re.compile(r".*(?:\n\t.*)*")
_OFF = ("", "0", "n", "no", "off", "false")


def is_debug_condition(condition: str) -> bool:
    """Whether a conditional chooses between a debug build and a release build."""
    return any(
        _says_debug(word) or word.lower() == "release" for word in re.findall(r"\w+", condition)
    )


def guarded(release_text: str, debug_text: str, request: FixRequest, place: Location) -> str:
    """Text for the line at `place` that is `debug_text` in debug builds, if there are any."""
    if place.path not in request.project.files:  # a shell script
        return release_text
    places = (request.command.location, place)
    texts = [text_of(path) for path in sorted({request.project.root, *(p.path for p in places)})]
    tests = [test for text in texts for test in _variable_tests(text)]
    goals = list(_debug_goals(request, place, only_with_own_flags=not debug_text))
    tests += [f"$(filter {' '.join(dict.fromkeys(goals))},$(MAKECMDGOALS))"] if goals else []
    if not tests or "," in release_text + debug_text:
        return release_text
    return f"$(if {''.join(dict.fromkeys(tests))},{debug_text},{release_text})"


def _says_debug(word: str) -> bool:
    return purpose_of_goal(word) == "debug"


def text_of(path: str) -> str:
    try:
        return filesystem.read_text(path)
    except InputError:
        return ""


@functools.lru_cache(maxsize=16)  # every fix asks about the top makefile
def _conditionals(text: str) -> list[tuple[str, str, str]]:
    return _CONDITIONAL.findall(text)


def _variable_tests(text: str) -> Iterator[str]:
    """Expressions that are not empty where a variable asks for a debug build."""
    for name, left, right in _conditionals(text):
        if not name:
            subject, value = sorted((left, right), key=lambda side: "$" not in side)
            reference = re.fullmatch(r"\$[({](\w+)[)}]", subject)
            if not reference or not re.fullmatch(r"\w*", value):
                continue
            name = reference[1]
        else:
            value = ""
        if not (_says_debug(name) or _says_debug(value)) or _is_on_by_default(name, value, text):
            continue
        if value.lower() not in _OFF:
            yield f"$(filter {value},$({name}))"
        else:
            yield f"$(filter-out {value},$({name}))" if value else f"$({name})"


def _is_on_by_default(name: str, value: str, text: str) -> bool:
    """Then a guard would keep the flag from the very build that lacks it."""
    default = re.search(rf"(?m)^{name} *[:?]?= *(\S*)", text)
    if not default:
        return False
    return default[1] not in ("", value) if value.lower() in _OFF else default[1] == value


def _debug_goals(request: FixRequest, place: Location, only_with_own_flags: bool) -> Iterator[str]:
    """Those whose commands come from the line at `place`, in the same run of make."""
    release: set[tuple[str, ...]] = set()
    for build in request.project.builds:
        if build is request.build or build.default or not _says_debug(build.name):
            continue
        release = release or {tuple(w.text for w in each.words) for each in request.build.commands}
        path, line = build.location
        rule = _RULE.match("\n".join(text_of(path).split("\n")[(line or 1) - 1 :][:20]))
        if rule and "MAKE" in rule[0]:  # a sub-make does not know the goal
            continue
        for command in build.commands:
            # `valgrind: app` only runs the release build, and should get what that gets.
            if only_with_own_flags and tuple(word.text for word in command.words) in release:
                continue
            origins = (word.origin for word in command.words)
            if place in (command.location, command.fix_location) or place in origins:
                yield build.name.rpartition("/")[2]
                break
