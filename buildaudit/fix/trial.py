"""Tries edits in memory, and says what they do to a project's faults and to its commands."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from buildaudit.audit.settings import request_of
from buildaudit.config import Config
from buildaudit.engine.builds import Plan, plan_builds
from buildaudit.engine.evaluation import evaluate_project
from buildaudit.engine.outcomes import Fault
from buildaudit.engine.rules import all_rules
from buildaudit.errors import BuildauditError
from buildaudit.files import edited_in_memory
from buildaudit.fix.edits import edited_files
from buildaudit.frontends import registry
from buildaudit.frontends.projects import read_project, read_together
from buildaudit.model.build import Project
from buildaudit.model.fix import Edit


class Symptom(NamedTuple):
    """A fault without its line, which edits move."""

    rule: str
    flag: str
    language: str | None
    target: str


class BuildState(NamedTuple):
    symptoms: Counter[Symptom]
    held_back: frozenset[str]  # the rules that could not be judged
    commands: list[list[str]]


ProjectState = dict[tuple[str, tuple[str, ...]], BuildState]  # by a build's name and settings


def symptoms_of(fault: Fault) -> list[Symptom]:
    return [Symptom(fault.rule, fault.flag, fault.language, target) for target in fault.targets]


def state_after(edits: Iterable[Edit], project: Project, config: Config) -> ProjectState | None:
    """Of every build, the debug ones too. None if the edited files no longer read."""
    try:
        with edited_in_memory(edited_files(edits)):
            plans = [plan_builds(each, config.role_of) for each in _read_again(project, config)]
            return {key: state for plan in plans for key, state in _states(plan, config).items()}
    except BuildauditError:
        return None


def _read_again(project: Project, config: Config) -> Sequence[Project]:
    request = request_of(config, every_build=True)._replace(preset=None)
    reader = registry.reader_of(project)
    if not reader.file_suffix:
        return [read_project(project.root, request)]
    paths = sorted(path for path in project.files if path.endswith(reader.file_suffix))
    return read_together(reader, config.directory, paths, request)


def _states(plan: Plan, config: Config) -> ProjectState:
    outcome = evaluate_project(plan, all_rules(), config.arch)
    states = {}
    for planned, build in zip(plan.builds, outcome.builds, strict=True):
        states[build.name, build.settings] = BuildState(
            Counter(symptom for fault in build.faults for symptom in symptoms_of(fault)),
            frozenset(rule for _, rule in build.unknowns),
            [[word.text for word in command.words] for command in planned.build.commands],
        )
    return states
