"""Runs the rules' predicates on one project, or on one artifact."""

from collections.abc import Collection, Iterator

from buildaudit.engine.builds import Plan, PlannedBuild
from buildaudit.engine.outcomes import BuildOutcome, Fault, ProjectOutcome
from buildaudit.engine.remedies import Remedies
from buildaudit.engine.results import CheckResult, Context
from buildaudit.engine.rules import all_rules, predicate
from buildaudit.flags.programs import base_name
from buildaudit.flags.steps import FileChange, Opaque, Profiling
from buildaudit.model.place import Unknown
from buildaudit.model.rule import PARTS, Rule

_GPU_PROFILERS = ("ncu", "nv-nsight", "nsys", "nvprof", "rocprof")
_SHARED_FIELDS = [name for name in CheckResult._fields if name in Fault._fields]


def evaluate_project(
    plan: Plan, selected: Collection[str], arch: tuple[str, ...]
) -> ProjectOutcome:
    remedies = Remedies(plan.project)
    builds = (
        _evaluate_build(build, selected, Context(arch, plan.builds), remedies)
        for build in plan.builds
    )
    return ProjectOutcome(plan.project._replace(builds=()), tuple(builds))


def fault_of(rule: Rule, result: CheckResult) -> Fault:
    return Fault(
        rule.name,
        is_missing_flag=result.lacking is not None,
        command_path=result.command.location.path if result.command else "",
        **{name: getattr(result, name) for name in _SHARED_FIELDS},
    )


def _evaluate_build(
    planned: PlannedBuild, selected: Collection[str], context: Context, remedies: Remedies
) -> BuildOutcome:
    build = planned.build
    faults: list[Fault] = []
    unknowns = {(unknown, ""): None for unknown in _unknown_inputs(planned)}
    for rule in all_rules().values():
        # What a profiling build passes silences the release build, whichever rules are shown.
        is_needed = rule.name in selected or (rule.met_by_profile and planned.role == "profile")
        if not (is_needed and rule.in_builds and planned.role in rule.severity):
            continue
        results = []
        for verdict in predicate(rule.in_builds)(planned, context._replace(rule=rule.name)):
            if isinstance(verdict, Unknown):
                unknowns[verdict, rule.name] = None
            else:
                results.append(verdict)
        faults += _joined(rule, results, planned, remedies)
    return BuildOutcome(
        name=build.name,
        role=planned.role,
        is_default=build.default,
        is_generated=build.generated,
        is_goal=not build.build_type,
        settings=build.settings,
        targets=len({step.command.target for step in planned.compilations}),
        parts=_parts(planned),
        only_profiles_gpu=_only_profiles_gpu(planned),
        faults=tuple(faults),
        unknowns=tuple(unknowns),
    )


def _joined(
    rule: Rule, results: list[CheckResult], planned: PlannedBuild, remedies: Remedies
) -> Iterator[Fault]:
    """One fault for all the commands that break a rule in the same way."""
    steps = {id(step.command): step for step in planned.compilations} if results else {}
    alike: dict[tuple[object, ...], list[CheckResult]] = {}
    for result in results:
        step = steps.get(id(result.command))
        where = result.command and result.command.location.path
        key = (result.location, result.message, result.details, where, step and step.language)
        alike.setdefault(key, []).append(result)
    for same in alike.values():
        first = same[0]
        step = steps.get(id(first.command))
        yield fault_of(rule, first)._replace(
            targets=tuple(dict.fromkeys(target for each in same for target in each.targets)),
            language=step.language if step else None,
            fixes=remedies.fixes(rule, first, planned.build, step),
            switches=remedies.switches(rule, first),
        )


def _parts(build: PlannedBuild) -> frozenset[str]:
    parts = {part for part in PARTS if any(getattr(step, part) for step in build.compilations)}
    strips = any(isinstance(step, FileChange) and step.strips for step in build.steps)
    if strips or (build.compilations and not parts):
        parts.add("link")
    return frozenset(parts)


def _only_profiles_gpu(build: PlannedBuild) -> bool:
    runs = [step.command for step in build.steps if isinstance(step, Profiling)]
    return bool(runs) and all(
        any(base_name(word.text).startswith(_GPU_PROFILERS) for word in run.words) for run in runs
    )


def _unknown_inputs(build: PlannedBuild) -> Iterator[Unknown]:
    """Unknown text could hold a -G or a -s, even where it holds no finding back."""
    if build.role == "debug":
        return
    yield from build.build.unknown_flag_sources
    for step in build.steps:
        if isinstance(step, Opaque) and step.unknown:
            yield step.unknown
    # Commands with the same flags share their options.
    for options in {id(step.options): step.options for step in build.compilations}.values():
        yield from options.unknowns()
