"""Chooses, for each finding, the first of its edits that is seen to work and to do no harm."""

from collections import Counter
from collections.abc import Sequence

from buildaudit.audit.run import Audit, audit
from buildaudit.config import Config
from buildaudit.engine.outcomes import Violation
from buildaudit.engine.rules import all_rules
from buildaudit.files import edited_in_memory, read_bytes, shown_path
from buildaudit.fix.edits import edited_files, overlap
from buildaudit.fix.trial import BuildState, ProjectState, state_after, symptoms_of
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.model.build import Project
from buildaudit.model.fix import Edit, Fix
from buildaudit.model.generation import Change
from buildaudit.model.report import Position, ProposedFix

_MOST_PASSES = 4  # one fix can uncover another: optimised code needs frame pointers
_MOST_CANDIDATES = 6


def fix_in_memory(
    paths: Sequence[str], config: Config, unsafe: bool
) -> tuple[list[Change], list[ProposedFix]]:
    """The changes to make, and the fixes that they are made of."""
    config = config._replace(cache=False)
    contents: dict[str, bytes] = {}
    applied: list[ProposedFix] = []
    for _ in range(_MOST_PASSES):
        with edited_in_memory(contents):
            proposals = propose_fixes(audit(paths, config), config, unsafe)
            contents |= edited_files(edit for each in proposals for edit in each.fix.edits)
        applied += proposals
        if not proposals:
            break
    return [
        Change(path, read_bytes(path), data) for path, data in sorted(contents.items())
    ], applied


def propose_fixes(result: Audit, config: Config, unsafe: bool) -> list[ProposedFix]:
    """Fixes that work together. Their positions are all in the files as they read now."""
    allowed = ("safe", "unsafe") if unsafe else ("safe",)
    violations = [
        violation
        for group in result.groups
        for violation in group.violations
        if violation.fix_safety in allowed
    ]
    violations.sort(key=_order)
    planner = _Planner([outcome.project for outcome in result.projects], config)
    proposals = []
    mended_for_profiling: set[object] = set()
    for violation in violations:
        cause = (violation.rule.name, violation.project and violation.project.root)
        if violation.role == "release" and cause in mended_for_profiling:
            continue  # the release build is excused now, and the next pass will show if it is not
        if fix := planner.choose(violation):
            if violation.role == "profile" and violation.rule.met_by_profile:
                mended_for_profiling.add(cause)
            path, line = violation.fault.location
            place = Position(path=shown_path(path), line=line)
            is_safe = violation.fix_safety == "safe"
            proposals.append(
                ProposedFix(rule=violation.rule.name, place=place, fix=fix, is_safe=is_safe)
            )
    return proposals


def _order(violation: Violation) -> tuple[bool, ...]:
    """Mending a flag that is written often supplies one that is missing."""
    is_unsafe = violation.fix_safety != "safe"
    return is_unsafe, violation.fault.is_missing_flag, violation.role != "profile"


class _Planner:
    def __init__(self, projects: list[Project], config: Config) -> None:
        self._projects = projects
        self._config = config
        self._edits: list[Edit] = []
        self._states: dict[str, ProjectState] = {}  # by root, with the edits so far
        self._tried: set[tuple[str, tuple[Edit, ...]]] = set()

    def choose(self, violation: Violation) -> Fix | None:
        project = violation.project
        if project is None or not (before := _occurrences(violation, self._state(project))):
            return None
        fallback = None
        for fix in [each for each in violation.fault.fixes if each.edits][:_MOST_CANDIDATES]:
            after = self._try(fix, project)
            if after is None or _occurrences(violation, after[project.root]) >= before:
                continue
            harm = max(_harm(violation, self._states[root], after[root]) for root in after)
            if harm == _NONE:
                return self._accept(fix, after)
            if harm == _PROFILING_FLAGS_ADDED:
                fallback = fallback or (fix, after)
        return self._accept(*fallback) if fallback else None

    def _state(self, project: Project) -> ProjectState:
        if project.root not in self._states:
            self._states[project.root] = state_after(self._edits, project, self._config) or {}
        return self._states[project.root]

    def _try(self, fix: Fix, project: Project) -> dict[str, ProjectState] | None:
        """The states of all the projects that read the edited files."""
        collides = any(overlap(new, old) for new in fix.edits for old in self._edits)
        if collides or (project.root, fix.edits) in self._tried:
            return None
        self._tried.add((project.root, fix.edits))
        paths = {edit.path for edit in fix.edits}
        after = {}
        for other in self._projects:
            if other.root in (project.root, *paths) or not paths.isdisjoint(other.files):
                self._state(other)
                state = state_after([*self._edits, *fix.edits], other, self._config)
                if state is None:
                    return None
                after[other.root] = state
        return after

    def _accept(self, fix: Fix, after: dict[str, ProjectState]) -> Fix:
        self._edits += fix.edits
        self._states |= after
        return fix


# What an edit does to the builds that did not have the fault, from the least to the worst.
_NONE, _PROFILING_FLAGS_ADDED, _OTHER_CHANGES = range(3)


def _occurrences(violation: Violation, state: ProjectState) -> int:
    symptoms = symptoms_of(violation.fault)
    builds = (build for (name, _), build in state.items() if name == violation.build)
    return sum(build.symptoms[symptom] for build in builds for symptom in symptoms)


def _harm(violation: Violation, before: ProjectState, after: ProjectState) -> int:
    if not before.keys() <= after.keys():
        return _OTHER_CHANGES
    return max((_harm_to(violation, old, after[key]) for key, old in before.items()), default=_NONE)


def _harm_to(violation: Violation, old: BuildState, new: BuildState) -> int:
    # A fault that is only hidden behind an unknown has not been mended.
    if new.held_back - old.held_back or len(new.commands) != len(old.commands):
        return _OTHER_CHANGES
    rules = {symptom.rule for symptom in new.symptoms} - {symptom.rule for symptom in old.symptoms}
    if any("release" not in all_rules()[rule].severity for rule in rules):  # drift
        return _OTHER_CHANGES
    if new.commands == old.commands or any(
        each.rule == violation.rule.name for each in old.symptoms
    ):
        return _NONE
    for was, now in zip(old.commands, new.commands, strict=True):
        added = Counter(now) - Counter(was)
        if Counter(was) - Counter(now) or not all(map(is_profiling_flag, added)):
            return _OTHER_CHANGES
    return _PROFILING_FLAGS_ADDED
