"""The result of an audit. Paths here are relative to the working directory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Role
from buildaudit.model.fix import Fix
from buildaudit.model.severity import SEVERITIES as SEVERITIES
from buildaudit.model.severity import Severity as Severity

Scope = Literal["own", "extra", "vendored"]
SCOPES: tuple[Scope, ...] = ("own", "extra", "vendored")
Answer = Literal["yes", "no", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Position:
    path: str
    line: int | None


@dataclass(frozen=True, kw_only=True)
class Finding:
    rule: str
    severity: Severity
    path: str
    line: int | None
    build: str
    role: Role
    message: str
    help: str
    loses: str = ""  # what the profile loses
    flag: str = ""  # the offending flag, where there is one
    condition: str = ""  # the guards around it
    targets: tuple[str, ...] = ()  # what it reaches
    source: str = ""  # the text of the line
    columns: tuple[int, int] | None = None  # the flag in that text: from 1, end exclusive
    notes: tuple[str, ...] = ()
    fingerprint: str = ""  # survives moved lines and rebuilt binaries
    scope: Scope = "own"
    other_builds: tuple[str, ...] = ()
    also: tuple[Position, ...] = ()  # the other files or members that have the same cause


@dataclass(frozen=True, kw_only=True)
class Remark:
    """Something that could not be known or read, or that was skipped."""

    path: str
    line: int | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class AuditedBuild:
    path: str
    system: str
    name: str
    role: Role
    targets: int


@dataclass(frozen=True, kw_only=True)
class RuleText:
    """A rule's own words, for the formats that describe their rules."""

    name: str
    summary: str
    why: str
    fix: str
    severity: Severity  # in a release build; for a rule that is silent there, in a profiling one


@dataclass(frozen=True, kw_only=True)
class Overview:
    """What a profile of the audited code would have."""

    answers: Mapping[str, Answer] = field(default_factory=dict)  # by the keys of rule.ASPECTS
    builds: tuple[str, ...] = ()  # the profiling builds that the answers count on
    distorted_by: tuple[str, ...] = ()  # the rules whose errors make it measure other code
    next_command: str = ""


@dataclass(frozen=True, kw_only=True)
class ProposedFix:
    """Edits that were seen to mend `rule` at `place`. Their own paths are absolute."""

    rule: str
    place: Position
    fix: Fix
    is_safe: bool


@dataclass(frozen=True, kw_only=True)
class Report:
    findings: tuple[Finding, ...] = ()  # worst first, then by place
    unknown: tuple[Remark, ...] = ()
    errors: tuple[Remark, ...] = ()  # inputs that are damaged or cannot be read
    builds: tuple[AuditedBuild, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    assumptions: tuple[str, ...] = ()  # what was assumed, switched on or sampled
    rules: tuple[RuleText, ...] = ()  # the rules that ran
    suppressed: int = 0  # findings hidden by an ignore or the baseline
    fail_on: Severity = "error"
    skipped: tuple[Remark, ...] = ()  # seen, and not audited
    overview: Overview = field(default_factory=Overview)
    notices: tuple[str, ...] = ()  # about the run itself, and always shown
    fixes: tuple[ProposedFix, ...] = ()  # only where they were asked for
    outputs: tuple[str, ...] = ()  # what `build` built

    @property
    def exit_status(self) -> int:
        """0 passed, 1 a finding at or above `fail_on`, 2 an input could not be read."""
        if self.errors:
            return 2
        failing = SEVERITIES[: SEVERITIES.index(self.fail_on) + 1]
        return int(any(finding.severity in failing for finding in self.findings))
