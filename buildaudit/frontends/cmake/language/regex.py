"""CMake's regular expressions, in terms of Python's."""

import functools
import re
import signal
from collections.abc import Callable
from typing import TypeVar

from buildaudit.frontends.cmake.limits import MAX_REGEX_SECONDS
from buildaudit.frontends.common.budget import LimitExceeded

_Result = TypeVar("_Result")


@functools.lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str]:
    """Raises ValueError where cmake would not compile it either."""
    translated = re.sub(r"\\.|\[\^?\]?[^]]*\]|[*+?(][*+?]|[{}$]", _translate, pattern, flags=re.S)
    try:
        return re.compile(translated, re.DOTALL)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"bad regular expression: {error}") from None


def _translate(match: re.Match[str]) -> str:
    token = match[0]
    if token == "$":
        return r"\Z"
    if token[0] == "[":  # a backslash is an ordinary character in a set
        start = 2 if token[1] == "^" else 1
        members = "".join(c if c == "-" else re.escape(c) for c in token[start:-1])
        return token[:start] + members.replace("--", r"-\-") + "]"
    if token[0] in "*+?(":
        raise ValueError("bad regular expression: nothing to repeat")
    return re.escape(token[-1])


def bounded(matching: Callable[[], _Result]) -> _Result:
    """Run `matching`, but refuse a pattern that backtracks without end."""

    def give_up(*_: object) -> None:
        raise LimitExceeded(f"a regular expression exceeds the limit of {MAX_REGEX_SECONDS:g} s")

    try:
        previous = signal.signal(signal.SIGVTALRM, give_up)
    except (ValueError, AttributeError):  # only the main thread of a Unix process has timers
        return matching()
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_REGEX_SECONDS)
    try:
        return matching()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous or signal.SIG_DFL)


def search(pattern: str, text: str) -> re.Match[str] | None:
    regex = compiled(pattern)
    if "*" not in pattern and "+" not in pattern and len(pattern) < 40:
        return regex.search(text)
    return bounded(lambda: regex.search(text))


def find_all(pattern: str, text: str, anchors_once: bool) -> list[re.Match[str]]:
    """Before CMake 4.1, `^` matches again wherever the previous match ended."""
    if not anchors_once and pattern.startswith("^") and "|" not in pattern:
        return bounded(lambda: _run_of_matches(compiled(pattern[1:]), text))
    matches = bounded(lambda: list(compiled(pattern).finditer(text)))
    return [match for match in matches if match[0] or match.start() < len(text) or not text]


def _run_of_matches(regex: re.Pattern[str], text: str) -> list[re.Match[str]]:
    matches: list[re.Match[str]] = []
    position = 0
    while match := regex.match(text, position):
        if match[0] or not matches:
            matches.append(match)
        if match.end() in (position, len(text)):
            break
        position = match.end()
    return matches


def substitute(matches: list[re.Match[str]], replacement: str, text: str) -> list[str]:
    """The parts of `text` with each match replaced; \\1 in `replacement` is the first group."""
    template = re.split(r"\\(.)", replacement, flags=re.DOTALL)
    parts, end = [], 0
    for match in matches:
        parts.append(text[end : match.start()])
        for index, item in enumerate(template):
            if index % 2 == 0:
                parts.append(item)
            elif item in "0123456789":
                parts.append(match[int(item)] or "")
            else:
                parts.append("\n" if item == "n" else item)
        end = match.end()
    return [*parts, text[end:]]
