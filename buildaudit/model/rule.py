"""A rule, as its TOML file gives it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from buildaudit.model.build import Role
from buildaudit.model.report import RuleText, Severity

PARTS = ("host", "device", "link")
# What a profile can have, and the part of a build that it comes from.
ASPECTS = {"gpu-lines": "device", "host-symbols": "link", "host-lines": "host", "stacks": "host"}
FIX_TITLES = {
    "release": "In a release build",  # replaces the next three there
    "cmake": "CMake",
    "make": "Make",
    "other": "Any build system",
    "artifact": "A built file",
}


class Example(NamedTuple):
    verdict: str  # "bad" or "good"
    file: str
    text: str
    arguments: Sequence[str] = ()  # for `buildaudit check`
    built: bool = False  # the verdict is on what make builds from it


class Rule(NamedTuple):
    name: str
    summary: str
    why: str
    loses: str
    severity: Mapping[Role, Severity]  # a role that is absent is not judged
    fix: Mapping[str, str]  # by the keys of FIX_TITLES
    examples: tuple[Example, ...]
    in_builds: str = ""  # its predicate, as `module.function` in the engine package
    in_artifacts: str = ""
    in_ignores: bool = False  # it reports on inline ignore comments
    applies_to: str = ""  # the part of a compilation that it judges: host, device or link
    flag_meaning: str = ""  # the kind of flag that satisfies it, as in flags/tables.py
    add: Mapping[str, str] | None = None  # the missing flag, by compiler family
    replace_with: Mapping[str, str] | None = None  # what takes a bad flag's place, if not that
    # Whether `--fix` may mend a "missing" flag or a "written" one: "safe" or "unsafe".
    auto_fix: Mapping[str, str] | None = None
    provides: Sequence[str] = ()  # the ASPECTS that a profile lacks when the rule is broken
    distorts: bool = False  # a profile then measures other code than what should ship
    met_by_profile: bool = False  # silent for release if a profiling build passes it
    report_in_vendored: bool = False

    def text(self) -> RuleText:
        fixes = (
            f"{title}: {self.fix[key]}" for key, title in FIX_TITLES.items() if key in self.fix
        )
        return RuleText(
            name=self.name,
            summary=self.summary,
            why=self.why,
            fix="\n".join(fixes),
            severity=self.severity.get("release") or self.severity["profile"],
        )
