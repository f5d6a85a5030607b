"""A project's builds, each with its commands interpreted and its role settled."""

import posixpath
from collections.abc import Callable, Sequence
from typing import NamedTuple

from buildaudit.flags.interpret import interpret
from buildaudit.flags.steps import Compilation, FileChange, Opaque, Profiling, Step
from buildaudit.frontends.registry import reader_of
from buildaudit.model.build import Build, Command, Project, Role, Word
from buildaudit.roles import role_of_name

RoleOverride = Callable[[str, str], Role | None]  # from a build's name and path

_FILES = ("input", "output", "no-link")


class PlannedBuild(NamedTuple):
    project: Project
    build: Build
    role: Role
    steps: tuple[Step, ...]
    compilations: tuple[Compilation, ...]


class Plan(NamedTuple):
    project: Project
    builds: tuple[PlannedBuild, ...]  # the default one first


def plan_builds(project: Project, override: RoleOverride) -> Plan:
    builds = sorted(project.builds, key=lambda build: not build.default)
    meanings: dict[int, Sequence[Step]] = {}  # goals share commands, and those are slow to hash

    def steps_of(command: Command) -> Sequence[Step]:
        if id(command) not in meanings:
            meanings[id(command)] = interpret(command)
        return meanings[id(command)]

    all_steps = [[s for command in build.commands for s in steps_of(command)] for build in builds]
    instrumented = any(
        b.default and _is_instrumented(s) for b, s in zip(builds, all_steps, strict=True)
    )
    planned = []
    for build, own_steps in zip(builds, all_steps, strict=True):
        steps = (*_profiled_elsewhere(own_steps, all_steps), *own_steps)
        role = override(build.name, project.root) or _role(build, steps, instrumented)
        compilations = tuple(step for step in steps if isinstance(step, Compilation))
        planned.append(PlannedBuild(project, build, role, steps, compilations))
    return Plan(project, tuple(planned))


def _role(build: Build, steps: Sequence[Step], default_is_instrumented: bool) -> Role:
    """What a build runs counts for more than its name."""
    if not build.default and not default_is_instrumented and _is_instrumented(steps):
        return "debug"
    if any(isinstance(step, Profiling) for step in steps):
        return "profile"
    role = role_of_name(build.name, build.build_type)
    if role == "debug" and build.forced:
        return "release"
    # profile-use and its like are the optimised half of profile-guided optimisation.
    return "release" if role == "profile" and _uses_training_profile(steps) else role


def _is_instrumented(steps: Sequence[Step]) -> bool:
    return any(isinstance(s, Compilation) and s.host and s.host.instrumentation for s in steps)


def _uses_training_profile(steps: Sequence[Step]) -> bool:
    return any(
        option.spelling.startswith(("-fprofile-use", "-fprofile-instr-use"))
        for step in steps
        if isinstance(step, Compilation)
        for option in step.options.host
    )


def _profiled_elsewhere(own: list[Step], builds: list[list[Step]]) -> list[Step]:
    """For a goal that profiles a program without building it, the steps that do build it."""
    if any(isinstance(step, Compilation) for step in own):
        return []
    programs = {path for step in own if isinstance(step, Profiling) for path in step.files}
    for steps in builds if programs else ():
        targets = {
            step.command.target
            for step in steps
            if isinstance(step, Compilation) and step.link and step.output in programs
        }
        if targets:
            return [s for s in steps if s.command.target in targets and not s.command.installs]
    return []


def is_source_tree(project: Project) -> bool:
    return reader_of(project).is_source_tree


def project_directory(project: Project) -> str:
    is_directory = reader_of(project).directory_marks or project.system == "recorded"
    return project.root if is_directory else posixpath.dirname(project.root)


def effective_commands(build: PlannedBuild) -> list[tuple[Command, list[Word]]]:
    """The commands that matter to a profile, each with all the flags that its tool receives."""
    shown: dict[int, tuple[Command, list[Word]]] = {}
    for step in build.steps:
        if isinstance(step, Compilation):
            options = step.options.driver
            flags = [o.word._replace(text=o.spelling) for o in options if o.meaning not in _FILES]
        elif isinstance(step, FileChange) and (step.strips or step.saves_debug_info):
            flags = [step.strips.word._replace(text=step.strips.spelling)] if step.strips else []
        elif isinstance(step, Profiling) or (isinstance(step, Opaque) and step.unknown):
            flags = []
        else:
            continue
        shown.setdefault(id(step.command), (step.command, flags))
    return list(shown.values())
