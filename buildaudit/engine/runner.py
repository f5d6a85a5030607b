"""Applies the rules and the policy to builds and artifacts, and gathers what stays unknown."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from buildaudit.config import Config
from buildaudit.engine.builds import Plan, PlannedBuild, is_source_tree, project_directory
from buildaudit.engine.results import CheckResult, CheckResults, Context, Violation
from buildaudit.engine.rules import all_rules, predicate
from buildaudit.flags.steps import Opaque
from buildaudit.model.artifact import Artifact
from buildaudit.model.build import Project, Role
from buildaudit.model.place import Location, Unknown
from buildaudit.model.rule import Rule


class RuleRunner:
    """Collects violations, and for each unknown the rules that it holds back."""

    def __init__(
        self, rules: Sequence[Rule], config: Config, is_vendored: Callable[[str], bool]
    ) -> None:
        self.violations: list[Violation] = []
        self.unknowns: defaultdict[Unknown, set[str]] = defaultdict(set)
        self.ignored: set[tuple[str, str]] = set()  # by rule and path
        self._alike: dict[tuple[str, str], Unknown] = {}
        self._rules = rules
        self._config = config
        self._is_vendored = is_vendored

    def judge_projects(self, plans: Iterable[Plan]) -> None:
        by_directory: defaultdict[str, list[Context]] = defaultdict(list)
        for project, builds in plans:
            by_directory[project_directory(project)].append(Context(self._config.arch, builds))
            self.note(project.unknowns)
        for contexts in by_directory.values():
            met = self._met_by_profiling_builds(contexts)
            for context in contexts:
                for build in context.builds:
                    self._judge_build(build, context, met if build.role == "release" else set())

    def judge_artifact(self, artifact: Artifact, role: Role, group_key: str) -> None:
        if role == "debug":
            return
        for unknown in artifact.unknowns:
            self.unknowns.setdefault(self._first_alike(unknown, group_key), set())
        name = os.path.basename(artifact.path.rpartition("!")[2])
        for rule in self._rules:
            if rule.in_artifacts:
                verdicts = predicate(rule.in_artifacts)(artifact, Context(self._config.arch))
                for cause in self._causes(rule, verdicts):
                    self._add_violation(rule, cause, name, role, None, group_key)

    def _first_alike(self, unknown: Unknown, group_key: str) -> Unknown:
        """What is unknown of many objects in one archive or directory is said once, of that."""
        if not group_key:
            return unknown
        first = self._alike.setdefault((group_key, unknown.reason), unknown)
        if first is unknown:
            return unknown
        self.unknowns.pop(first, None)
        return Unknown(Location(group_key), f"of several objects: {unknown.reason}")

    def _met_by_profiling_builds(self, contexts: list[Context]) -> set[str]:
        return {
            rule.name
            for context in contexts
            for build in context.builds
            if build.role == "profile" and is_source_tree(build.project)
            for rule in all_rules().values()
            if rule.met_by_profile
            and any(getattr(step, rule.applies_to) for step in build.compilations)
            and not any(map(self._is_ours, predicate(rule.in_builds)(build, context)))
        }

    def _judge_build(self, build: PlannedBuild, context: Context, met: set[str]) -> None:
        if build.role == "debug":
            return
        self.note(_unknown_inputs(build))
        for rule in self._rules:
            if not rule.in_builds or rule.name in met or build.role not in rule.severity:
                continue
            for cause in self._causes(rule, predicate(rule.in_builds)(build, context)):
                if cause.beside not in met and (rule.report_in_vendored or self._is_ours(cause)):
                    self._add_violation(rule, cause, build.build.name, build.role, build.project)

    def _is_ours(self, verdict: CheckResult | Unknown) -> bool:
        if not self._is_vendored(verdict.location.path):
            return True
        command = verdict.command if isinstance(verdict, CheckResult) else None
        return command is not None and not self._is_vendored(command.location.path)

    def _causes(self, rule: Rule, verdicts: CheckResults) -> Iterable[CheckResult]:
        for verdict in verdicts:
            if isinstance(verdict, CheckResult):
                yield verdict
            elif self._is_ours(verdict):
                self.unknowns[verdict].add(rule.name)

    def note(self, unknowns: Iterable[Unknown]) -> None:
        for unknown in unknowns:
            if self._is_ours(unknown):
                self.unknowns.setdefault(unknown, set())

    def _add_violation(
        self,
        rule: Rule,
        cause: CheckResult,
        build: str,
        role: Role,
        project: Project | None,
        group_key: str = "",
    ) -> None:
        config, path = self._config, cause.location.path
        if project and config.excludes(path):
            return
        if config.ignores(rule.name, path):
            self.ignored.add((rule.name, path))
            return
        severity = config.severity.get((rule.name, role)) or cause.severity or rule.severity[role]
        self.violations.append(Violation(rule, cause, severity, build, role, project, group_key))


def _unknown_inputs(build: PlannedBuild) -> Iterable[Unknown]:
    """Unknown text could hold a -G or a -s, even where it holds no finding back."""
    yield from build.build.unknown_flag_sources
    for step in build.steps:
        if isinstance(step, Opaque) and step.unknown:
            yield step.unknown
    for step in build.compilations:
        for option in step.options.driver:
            if option.meaning == "unknown-text" and option.word.unknown:
                yield option.word.unknown
