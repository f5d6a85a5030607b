"""Inline `# buildaudit: ignore[rule]` comments."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from buildaudit.engine.outcomes import Fault
from buildaudit.engine.rules import all_rules
from buildaudit.engine.source_text import SourceText
from buildaudit.files import shown_path
from buildaudit.model.place import Location
from buildaudit.model.report import Finding
from buildaudit.wording import suggestion

_COMMENT = re.compile(r"#\s*buildaudit\s*:\s*ignore\b(?:\s*\[([^\]]*)\])?")


class _Ignore(NamedTuple):
    location: Location
    rule: str


class InlineIgnores:
    """A comment covers its own line or, on a line of its own, the statement after it."""

    def __init__(self, paths: Iterable[str], text: SourceText) -> None:
        self._covering: dict[tuple[str, int, str], _Ignore] = {}
        self._unused: dict[_Ignore, None] = {}
        for path in sorted(paths):
            lines = text.lines(path)
            for index, line in enumerate(lines):
                if "buildaudit" in line and (match := _COMMENT.search(line)):
                    self._add(Location(path, index + 1), match[1] or "", _covered(lines, index))

    def _add(self, location: Location, rules: str, lines: range) -> None:
        for rule in rules.replace(",", " ").split() or [""]:
            ignore = _Ignore(location, rule)
            self._unused[ignore] = None
            for line in lines:
                self._covering[shown_path(location.path), line, rule] = ignore

    def hides(self, finding: Finding) -> bool:
        ignore = self._covering.get((finding.path, finding.line or 0, finding.rule))
        if ignore:
            self._unused.pop(ignore, None)
        return ignore is not None

    def unused(self, reported_as: str, rules_run: Collection[str]) -> Iterable[Fault]:
        for location, rule in self._unused:
            if not rule:
                yield Fault(
                    reported_as, location, "this comment names no rule, as in `ignore[stripped]`"
                )
            elif rule not in all_rules():
                message = f"`{rule}` is not a rule; {suggestion(rule, all_rules())}"
                yield Fault(reported_as, location, message, flag=rule)
            elif rule in rules_run:
                yield Fault(
                    reported_as, location, f"there is no `{rule}` finding here to ignore", flag=rule
                )


def _covered(lines: list[str], index: int) -> range:
    """Line numbers. A statement goes on after a backslash, and while a parenthesis is open."""
    if not lines[index].lstrip(" \t@").startswith("#"):
        first = index
        while first and lines[first - 1].endswith("\\"):
            first -= 1
        return range(first + 1, index + 2)
    depth = 0
    for last in range(index + 1, len(lines)):
        code = lines[last].partition("#")[0]
        depth += code.count("(") - code.count(")")
        if (
            (code.strip(" \t@") or not lines[last].strip())
            and depth <= 0
            and not code.endswith("\\")
        ):
            return range(index + 2, last + 2)
    return range(index + 2, index + 3)
