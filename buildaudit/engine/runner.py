"""Applies the policy to what the rules found: roles, scopes, and what a profiling build excuses."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from buildaudit.config import Config
from buildaudit.engine.builds import is_source_tree, project_directory
from buildaudit.engine.evaluation import fault_of
from buildaudit.engine.outcomes import BuildOutcome, Fault, ProjectOutcome, Violation
from buildaudit.engine.overview import OverviewBuilder
from buildaudit.engine.results import Context
from buildaudit.engine.rules import all_rules, predicate
from buildaudit.engine.scopes import Scopes
from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Project, Role
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Scope, Severity
from buildaudit.model.rule import Rule


class RuleRunner:
    """Collects violations, and for each unknown the rules that it holds back."""

    def __init__(self, rules: Sequence[Rule], config: Config, scopes: Scopes) -> None:
        self.violations: list[Violation] = []
        self.unknowns: defaultdict[Unknown, set[str]] = defaultdict(set)
        self.ignored: set[tuple[str, str]] = set()  # by rule and path
        self.overview = OverviewBuilder(rules)
        self.scopes = scopes
        self._alike: dict[tuple[str, str], Unknown] = {}
        self._rules = {rule.name: rule for rule in rules}
        self._config = config

    def judge_projects(self, outcomes: Iterable[ProjectOutcome]) -> None:
        by_directory: defaultdict[str, list[ProjectOutcome]] = defaultdict(list)
        for outcome in outcomes:
            by_directory[project_directory(outcome.project)].append(outcome)
            self.note(outcome.project.unknowns)
        for neighbours in by_directory.values():
            met = self._met_by_profiling_builds(neighbours)
            for project, builds in neighbours:
                in_release = {_identity(f) for b in builds if b.role == "release" for f in b.faults}
                for build in builds:
                    self._judge_build(project, build, met, in_release)

    def judge_artifact(self, artifact: Artifact, role: Role, group_key: str) -> None:
        """`group_key` is the library or directory that holds it, if it is an object file."""
        name = posixpath.basename(artifact.path.rpartition("!")[2])
        scope = self.scopes.of_file(artifact.path)
        holder = artifact.package or group_key
        counts = scope == "own" and role != "debug"
        if counts:
            self.overview.add_artifact(artifact)
        for unknown in artifact.unknowns if role != "debug" else ():
            self._note_of_artifact(unknown, "", holder, counts)
        for rule in self._rules.values():
            if not rule.in_artifacts or role not in rule.severity:
                continue
            context = Context(self._config.arch, rule=rule.name)
            for verdict in predicate(rule.in_artifacts)(artifact, context):
                if isinstance(verdict, Unknown):
                    self._note_of_artifact(verdict, rule.name, holder, counts)
                    continue
                fault = fault_of(rule, verdict)
                severity = self._severity(rule, fault, role, scope)
                self._add(Violation(rule, fault, severity, scope, name, role, None, group_key))

    def note(self, unknowns: Iterable[Unknown], held_back: str = "") -> None:
        """List those that concern a rule that is run."""
        for unknown in unknowns:
            if any(map(unknown.concerns, self._rules)):
                self.unknowns[unknown].update(filter(None, [held_back]))

    def _note_of_artifact(self, unknown: Unknown, rule: str, holder: str, counts: bool) -> None:
        """What is unknown of many files in one package, library or directory is said once."""
        if counts:
            self.overview.add_unknown([rule] if rule else filter(unknown.concerns, self._rules))
        first = self._alike.setdefault((holder, unknown.reason), unknown) if holder else unknown
        if first != unknown:
            self.unknowns.pop(first, None)
            reason = f"of several files in it: {unknown.reason}"
            unknown = unknown._replace(location=Location(holder), reason=reason)
        self.note([unknown], rule)

    def _met_by_profiling_builds(self, outcomes: list[ProjectOutcome]) -> dict[str, str]:
        """The rules that a profiling build passes, each with that build's name."""
        met = {}
        for project, builds in outcomes:
            for build in builds if is_source_tree(project) else ():
                if build.role != "profile":
                    continue
                failed = {
                    fault.rule
                    for fault in build.faults
                    if self.scopes.of_fault(project, build, fault) != "vendored"
                }
                failed |= {
                    rule
                    for unknown, rule in build.unknowns
                    if not self.scopes.is_vendored(unknown.location.path)
                }
                for rule in all_rules().values():
                    if (
                        rule.met_by_profile
                        and rule.applies_to in build.parts
                        and rule.name not in failed
                    ):
                        met[rule.name] = build.name
        return met

    def _judge_build(
        self, project: Project, build: BuildOutcome, met: dict[str, str], in_release: set[object]
    ) -> None:
        counts = build.role != "debug" and not self.scopes.is_extra(project, build)
        if counts:
            self.overview.add_build(build, met)
        for unknown, name in build.unknowns:
            if not name:
                self.note([unknown])
            elif name in self._rules and not (name in met and build.role == "release"):
                self.note([unknown], name)
                if counts and name not in met:
                    self.overview.add_unknown([name], project)
        for fault in build.faults:
            rule = self._rules.get(fault.rule)
            if rule is None:
                continue
            role = self._strictness(project, build, fault)
            if role == "release" and (fault.rule in met or fault.beside in met):
                continue
            # `generate` copies the release build's faults faithfully. They are reported there.
            if build.is_generated and _identity(fault) in in_release:
                continue
            scope = self.scopes.of_fault(project, build, fault)
            if self._main_build_speaks_for(project, build, fault):
                continue
            ships = scope == "vendored" and not self.scopes.is_extra(project, build)
            judged_as = "own" if ships and rule.report_in_vendored else scope
            severity = self._severity(rule, fault, role, judged_as)
            violation = Violation(rule, fault, severity, scope, build.name, build.role, project)
            self._add(violation, shows_in_profile=fault.rule not in met)

    def _strictness(self, project: Project, build: BuildOutcome, fault: Fault) -> Role:
        """The role whose severity applies. A GPU profiler asks nothing of the host code."""
        is_of_host = all_rules()[fault.beside or fault.rule].applies_to == "host"
        if build.role == "profile" and build.only_profiles_gpu and is_of_host:
            return self._config.role_of(build.name, project.root) or "release"
        return build.role

    def _main_build_speaks_for(self, project: Project, build: BuildOutcome, fault: Fault) -> bool:
        """An example that compiles the project's library says nothing new of that library."""
        return (
            fault.is_missing_flag
            and not self.scopes.is_in_main_build(project.root)
            and self.scopes.is_in_main_build(fault.command_path)
            and self.scopes.is_extra(project, build)
        )

    def _severity(self, rule: Rule, fault: Fault, role: Role, scope: Scope) -> Severity:
        if scope != "own" and not self._config.strict:
            return "note"
        configured = self._config.severity.get((rule.name, role))
        return configured or fault.severity or rule.severity.get(role) or rule.severity["profile"]

    def _add(self, violation: Violation, shows_in_profile: bool = True) -> None:
        name, path = violation.rule.name, violation.fault.location.path
        if violation.project and self._config.excludes(path):
            return
        if shows_in_profile and violation.role != "debug":
            self.overview.add_violation(violation)
        if self._config.ignores(name, path):
            self.ignored.add((name, path))
        else:
            self.violations.append(violation)


def _identity(fault: Fault) -> object:
    return fault.rule, fault.location, fault.flag
