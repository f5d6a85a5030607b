"""Where a fact comes from, and what stands in for a fact that cannot be known."""

from typing import NamedTuple


class Location(NamedTuple):
    path: str  # absolute, symlinks not resolved; a member is "archive!member"
    line: int | None = None  # from 1; None in a binary


class Unknown(NamedTuple):
    location: Location
    reason: str  # one clause for the user: "the output of `$(shell ./flags.sh)` is not known"
    # False where it cannot plausibly hold a -g, -O, -s or the like: a version string,
    # a path, a library's include flags. Only True holds back a "missing flag" finding.
    could_supply_flags: bool = True
    rules: tuple[str, ...] = ()  # the rules whose verdict it could change; empty for any

    def concerns(self, rule: str) -> bool:
        return not self.rules or rule in self.rules


class Skipped(NamedTuple):
    """A build file, goal, package or binary that was seen and not audited."""

    location: Location
    reason: str
