"""Runs the stages of an audit, and puts their results into one report."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from buildaudit.audit import accounting
from buildaudit.audit.built_files import judge_built_files, start_reading
from buildaudit.audit.discover import Discovery
from buildaudit.audit.findings import unsuppressed_findings
from buildaudit.audit.settings import chosen_rules
from buildaudit.audit.sources import evaluate_one, evaluate_projects
from buildaudit.config import Config
from buildaudit.engine.grouping import FindingGroup
from buildaudit.engine.merging import merge_findings
from buildaudit.engine.outcomes import ProjectOutcome
from buildaudit.engine.runner import RuleRunner
from buildaudit.engine.scopes import Scopes
from buildaudit.errors import InputError
from buildaudit.files import absolute_path, shown_path
from buildaudit.model.build import Project
from buildaudit.model.place import Location
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions
from buildaudit.model.report import AuditedBuild, Remark, Report


class Audit(NamedTuple):
    report: Report
    groups: list[FindingGroup]  # its findings before merging, which baselines and fixes work on
    projects: list[ProjectOutcome]


def audit(
    paths: Sequence[str],
    config: Config,
    *,
    full: bool = False,
    kernels: bool = False,
    progress: Progress = no_progress,
) -> Audit:
    """`paths` are absolute."""
    inputs = Discovery(paths, config)
    options = ReadOptions(config.debug_dirs, full, kernels, debuginfod=config.debuginfod)
    names = {rule.name for rule in chosen_rules(config)}
    with start_reading(inputs.artifacts, options, progress) as reading:
        outcomes, errors = evaluate_projects(inputs, config, names)
        result = _judge(paths, inputs, outcomes, errors, reading(), config)
    report = result.report
    if report.builds or report.artifacts or report.errors or config.allow_empty:
        return result
    return result._replace(
        report=dataclasses.replace(report, errors=_nothing_audited(report, paths))
    )


def audit_projects(projects: Sequence[Project], config: Config, outputs: Sequence[str]) -> Report:
    """Audit builds that are known already, such as the commands that really ran."""
    names = {rule.name for rule in chosen_rules(config)}
    outcomes = [evaluate_one(project, config, names) for project in projects]
    report = _judge(
        [absolute_path(".")], Discovery([], config), outcomes, [], Reading(), config
    ).report
    return dataclasses.replace(report, outputs=tuple(map(shown_path, outputs)))


def _judge(
    paths: Sequence[str],
    inputs: Discovery,
    outcomes: list[ProjectOutcome],
    errors: list[InputError],
    reading: Reading,
    config: Config,
) -> Audit:
    rules = chosen_rules(config)
    unread = (each.location.path for each in inputs.unread)
    scopes = Scopes(paths, outcomes, unread, inputs.path_filter.is_vendored)
    runner = RuleRunner(rules, config, scopes)
    runner.judge_projects(outcomes)
    built = judge_built_files(runner, inputs.artifacts, reading, outcomes, config)
    groups, suppressed = unsuppressed_findings(runner, outcomes, rules, config, paths)

    skipped = (*accounting.skipped_build_files(inputs, outcomes, errors), *built.skipped)
    unknown = (
        (each.location, each.reason + _not_judged(held_back))
        for each, held_back in runner.unknowns.items()
    )
    errors = errors + built.errors
    is_incomplete = bool(errors) or accounting.main_build_is_unread(inputs, outcomes, scopes)
    problems = (Remark(path=shown_path(e.path), line=e.line, reason=e.cause) for e in errors)
    report = Report(
        findings=tuple(merge_findings(groups, scopes)),
        unknown=_remarks(unknown),
        skipped=_remarks(skipped),
        errors=tuple(dict.fromkeys(problems)),
        builds=tuple(_audited_builds(outcomes)),
        artifacts=tuple(each._replace(path=shown_path(each.path)) for each in built.artifacts),
        assumptions=tuple(dict.fromkeys((*_assumptions(outcomes), *built.notes))),
        rules=tuple(rule.text() for rule in rules),
        suppressed=suppressed,
        fail_on=config.fail_on,
        overview=runner.overview.finish(paths, is_incomplete),
        notices=tuple(inputs.path_filter.notices),
    )
    return Audit(report, groups, outcomes)


def _nothing_audited(report: Report, paths: Sequence[str]) -> tuple[Remark, ...]:
    if report.unknown:
        why = "what is here is listed as unknown"
    elif report.skipped:
        why = f"{report.skipped[0].path} is skipped, as {report.skipped[0].reason}"
        why = why if len(report.skipped) == 1 else "what is here is listed as skipped"
    else:
        why = "no build file and no built file was found"
    reason = f"nothing to audit: {why}"
    return tuple(Remark(path=shown_path(path), line=None, reason=reason) for path in paths)


def _audited_builds(outcomes: list[ProjectOutcome]) -> Iterator[AuditedBuild]:
    for project, builds in outcomes:
        path = shown_path(project.root)
        for build in builds:
            if build.parts:
                yield AuditedBuild(
                    path=path,
                    system=project.system,
                    name=build.name,
                    role=build.role,
                    targets=build.targets,
                )


def _not_judged(rules: set[str]) -> str:
    return f"; not judged: {', '.join(sorted(rules))}" if rules else ""


def _remarks(items: Iterable[tuple[Location, str]]) -> tuple[Remark, ...]:
    remarks = {Remark(path=shown_path(path), line=line, reason=why) for (path, line), why in items}
    return tuple(sorted(remarks, key=lambda each: (each.path, each.line or 0, each.reason)))


def _assumptions(outcomes: list[ProjectOutcome]) -> Iterator[str]:
    for outcome in outcomes:
        project = outcome.project
        if outcome.does_work:
            yield from project.assumptions
        for settings in filter(None, dict.fromkeys(build.settings for build in outcome.builds)):
            yield f"{shown_path(project.root)} was also audited with {' '.join(settings)}"
        for location, reason in project.secondary:
            yield f"{shown_path(location.path)} is not the package's build: {reason}"
