"""Runs the stages of an audit, and puts their results into one report."""

from collections.abc import Iterator, Sequence

from buildaudit.audit.built_files import judge_built_files, start_reading
from buildaudit.audit.discover import Discovery
from buildaudit.audit.findings import settle_findings
from buildaudit.audit.settings import chosen_rules, request_of
from buildaudit.config import Config
from buildaudit.engine.builds import Plan, PlannedBuild, plan_builds
from buildaudit.engine.runner import RuleRunner
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.flags.steps import FileChange
from buildaudit.frontends.projects import read_projects
from buildaudit.model.place import Unknown
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import ReadOptions
from buildaudit.model.report import AuditedBuild, Remark, Report

_NOTHING_NATIVE = "no native or GPU code is built here, and no built file was found"


def audit(
    paths: Sequence[str],
    config: Config,
    *,
    full: bool = False,
    kernels: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """`paths` are absolute."""
    rules = chosen_rules(config)
    inputs = Discovery(paths, config)
    options = ReadOptions(config.debug_dirs, full, kernels)
    runner = RuleRunner(rules, config, inputs.path_filter.is_vendored)
    with start_reading(inputs.artifacts, options, progress) as reading:
        plans, errors = plan_projects(inputs, config)
        runner.note(inputs.unknowns)
        runner.judge_projects(plans)
        built = judge_built_files(runner, inputs.artifacts, reading(), plans, config)
    findings, suppressed = settle_findings(runner, plans, rules, config)

    builds = [_audited(build) for plan in plans for build in plan.builds if _does_work(build)]
    errors += built.errors
    may_build = any(unknown.could_supply_flags for unknown in runner.unknowns)
    if not (builds or built.artifacts or errors or may_build):
        why = "what is here is listed as unknown" if runner.unknowns else _NOTHING_NATIVE
        errors = [InputError(path, f"nothing to audit: {why}") for path in paths]
    problems = (Remark(path=shown_path(e.path), line=e.line, reason=e.cause) for e in errors)
    remarks = {_remark(unknown, held_back) for unknown, held_back in runner.unknowns.items()}
    return Report(
        findings=tuple(findings),
        unknown=tuple(sorted(remarks, key=lambda r: (r.path, r.line or 0, r.reason))),
        errors=tuple(dict.fromkeys(problems)),
        builds=tuple(builds),
        artifacts=tuple(each._replace(path=shown_path(each.path)) for each in built.artifacts),
        assumptions=tuple(dict.fromkeys((*_assumptions(plans), *built.notes))),
        rules=tuple(rule.text() for rule in rules),
        suppressed=suppressed,
        fail_on=config.fail_on,
    )


def plan_projects(
    inputs: Discovery, config: Config, every_build: bool = False
) -> tuple[list[Plan], list[InputError]]:
    """The projects that could be read, and every error so far."""
    projects, errors = read_projects(inputs.found, inputs.named, request_of(config, every_build))
    plans = []
    for project in projects:
        try:
            plans.append(plan_builds(project, config.role_of))
        except InputError as error:  # from a response file
            errors.append(error)
    return plans, inputs.errors + errors


def _does_work(build: PlannedBuild) -> bool:
    strips = (isinstance(step, FileChange) and step.strips for step in build.steps)
    return bool(build.compilations) or any(strips)


def _audited(build: PlannedBuild) -> AuditedBuild:
    return AuditedBuild(
        path=shown_path(build.project.root),
        system=build.project.system,
        name=build.build.name,
        role=build.role,
        targets=len({step.command.target for step in build.compilations}),
    )


def _remark(unknown: Unknown, held_back: set[str]) -> Remark:
    rules = f"; not judged: {', '.join(sorted(held_back))}" if held_back else ""
    path, line = unknown.location
    return Remark(path=shown_path(path), line=line, reason=unknown.reason + rules)


def _assumptions(plans: list[Plan]) -> Iterator[str]:
    for project, builds in plans:
        if any(map(_does_work, builds)):
            yield from project.assumptions
        for settings in filter(None, dict.fromkeys(build.build.settings for build in builds)):
            yield f"{shown_path(project.root)} was also audited with {' '.join(settings)}"
