"""What the rules found in one project, without its commands: small enough to cache."""

from typing import NamedTuple

from buildaudit import jit
from buildaudit.model.build import Language, Project, Role
from buildaudit.model.fix import Fix
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Scope, Severity
from buildaudit.model.rule import Rule


class Fault(NamedTuple):
    """The `CheckResult`s that differ only in their targets, and how to mend them."""

    rule: str
    location: Location
    message: str
    targets: tuple[str, ...] = ()
    flag: str = ""
    condition: str = ""
    notes: tuple[str, ...] = ()
    details: tuple[str, ...] = ()
    via: str = ""
    severity: Severity | None = None
    help: str = ""
    beside: str = ""
    spares: tuple[str, ...] = ()
    is_missing_flag: bool = False
    command_path: str = ""  # the file that holds the command
    language: Language | None = None
    fixes: tuple[Fix, ...] = ()  # the best first
    switches: tuple[str, ...] = ()  # advice to use one of the project's own options


class BuildOutcome(NamedTuple):
    name: str
    role: Role
    is_default: bool
    is_generated: bool
    is_goal: bool  # unlike a configuration, it may build only a part of the project
    settings: tuple[str, ...]
    targets: int
    parts: frozenset[str]  # what it has to judge: host, device, link
    only_profiles_gpu: bool  # it is a profiling build because it runs a GPU profiler
    faults: tuple[Fault, ...]
    unknowns: tuple[tuple[Unknown, str], ...]  # each with a rule that it holds back, or ""


class ProjectOutcome(NamedTuple):
    project: Project  # with no builds
    builds: tuple[BuildOutcome, ...]  # the default one first

    @property
    def does_work(self) -> bool:
        return any(build.parts for build in self.builds)

    @property
    def unknowns(self) -> list[Unknown]:
        in_builds = (unknown for build in self.builds for unknown, _ in build.unknowns)
        return [*self.project.unknowns, *in_builds]

    @property
    def is_unread(self) -> bool:
        """Whether it shows no work, and what could not be read may hide some."""
        return not self.does_work and any(each.could_supply_flags for each in self.unknowns)

    @property
    def may_do_work(self) -> bool:
        """Under other options, as a header-only library does, or in what could not be read."""
        return self.does_work or self.is_unread or bool(self.project.referenced_files)


class Violation(NamedTuple):
    """A fault, with the build that it was seen in and what the policy makes of it."""

    rule: Rule
    fault: Fault
    severity: Severity
    scope: Scope
    build: str
    role: Role
    project: Project | None = None  # None for an artifact
    group_key: str = ""  # the library or directory whose objects share one finding

    @property
    def jit_system(self) -> str:
        """Each has its own switch, so two that lack the same thing are two causes. torch's
        `load` has none: it takes a compiler's flags, often the very list that setup.py does."""
        is_jit = self.project is not None and self.project.system == "jit"
        return self.build if is_jit and self.build != jit.TORCH_LOAD.name else ""

    @property
    def fix_safety(self) -> str | None:
        """Whether its edits are "safe" or "unsafe", if `--fix` has any to try."""
        if self.severity == "note" and self.scope != "own":
            return None
        if self.scope == "vendored" or not any(fix.edits for fix in self.fault.fixes):
            return None
        return (self.rule.auto_fix or {}).get(
            "missing" if self.fault.is_missing_flag else "written"
        )
