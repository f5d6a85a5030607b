"""Reads a makefile into a Project: one build for each goal that a user would type."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from buildaudit.errors import InputError
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.commands import gpu_compilers
from buildaudit.frontends.make.dialects import kind_of_fragment
from buildaudit.frontends.make.expression import parse
from buildaudit.frontends.make.goal_selection import GoalSelection
from buildaudit.frontends.make.invocation import MakeArgument, MakeRun, is_make, with_arguments
from buildaudit.frontends.make.limits import PYTHON_FRAMES, NotAudited
from buildaudit.frontends.make.loader import MakeLoader
from buildaudit.frontends.make.lost import lost_flags
from buildaudit.frontends.make.makefile import Makefile, MakeFiles
from buildaudit.frontends.make.switches import (
    VariableOverride,
    flags_of,
    gpu_overrides,
    profiling_overrides,
)
from buildaudit.frontends.make.walk import Walk
from buildaudit.frontends.shell.machine import ASSUMPTION
from buildaudit.frontends.shell.script import trace
from buildaudit.frontends.shell.text import PLACEHOLDER, Text, plain
from buildaudit.frontends.shell.tree import Tree, as_one_word, resolve
from buildaudit.model.build import Build, Command, Project, Request, Switch, Word
from buildaudit.model.place import Location, Unknown

MAX_TRIALS = 4  # switches tried for GPU code, and again for profiling flags

_LEFT_OUT = "Make goals for tests, debugging or other platforms are left out"


def read_project(makefile: str, request: Request) -> Project:
    """A makefile that cannot be audited, but is not damaged, gives no builds and says why."""
    workspace = MakeFiles(makefile, os.path.dirname(makefile))
    try:
        with _deep_recursion():
            return _project(makefile, MakeLoader(workspace, request))
    except NotAudited as error:
        files = frozenset((makefile, *workspace.scripts))
        return Project(makefile, "make", (), (error.unknown,), files=files)
    except RecursionError:
        raise workspace.budget.error("evaluation exceeds the limit on nesting") from None


def first_invocation(makefile: str, request: Request) -> MakeRun:
    directory, name = os.path.split(makefile)
    environment = {"PWD": as_one_word(directory), **request.env}
    return MakeRun(
        directory,
        (name,),
        settings=tuple(_setting(name, value) for name, value in request.defines.items()),
        environment=tuple(sorted((name, (Word(value),)) for name, value in environment.items())),
    )


def _setting(name: str, value: str) -> MakeArgument:
    return MakeArgument(name.rstrip("+:"), "+=" if name.endswith("+") else "=", (Word(value),))


@contextlib.contextmanager
def _deep_recursion() -> Iterator[None]:
    """Make's only loop over words is often a function that calls itself."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _project(root: str, loader: MakeLoader) -> Project:
    workspace = loader.workspace
    invocation = first_invocation(root, loader.request)
    default = _default_selection(loader, invocation)
    selections: dict[tuple[str, ...], GoalSelection] = {(): default}
    for switch in _gpu_switches(loader, default):
        selections[(str(switch),)] = GoalSelection(loader, _with(invocation, switch))
    commands = [
        c
        for selection in selections.values()
        for goal in selection.goals
        for c in goal.walk.commands
    ]
    builds = [
        Build(
            goal.name.replace(PLACEHOLDER, "*"),
            goal.location,
            tuple(goal.walk.commands),
            goal.default,
            settings=settings,
            lost=tuple(lost_flags(goal.walk, commands, workspace)),
            unknown_flag_sources=tuple(dict.fromkeys(goal.walk.unknown_flag_sources)),
        )
        for settings, selection in selections.items()
        for goal in selection.goals
        if not settings or gpu_compilers(goal.walk.commands)
    ]
    notes = [note for selection in selections.values() for note in selection.notes]
    if not builds and not notes and (kind := kind_of_fragment(workspace.script(root).source)):
        notes = [Unknown(Location(root), f"this is {kind}, so it is not audited", False)]
    makefiles = [
        makefile for selection in selections.values() for makefile in _makefiles(selection)
    ]
    files = frozenset(path for makefile in makefiles for path in makefile.files)
    referenced = referenced_files(default.top.makefile, default.left_out)
    return Project(
        root,
        "make",
        tuple(builds),
        _one_per_line(notes),
        (ASSUMPTION, _LEFT_OUT)[: 1 + bool(default.left_out)] if builds else (),
        tuple(_profiling_switches(loader, list(selections.values())[-1])),
        files,
        frozenset(referenced - files),
        frozenset(default.covered),
        tuple(default.skipped),
    )


def _default_selection(loader: MakeLoader, invocation: MakeRun) -> GoalSelection:
    """A makefile that only runs an audited build above it, and packs the result, has no goals."""
    above = ParentBuilds(invocation.directory, loader.request, loader.workspace.tree)
    selection = GoalSelection(loader, invocation, above.covers)
    return GoalSelection(loader, invocation) if selection.goals and above.was_met else selection


def _one_per_line(notes: list[Unknown]) -> tuple[Unknown, ...]:
    return tuple(reversed({note.location: note for note in reversed(notes)}.values()))


def _makefiles(selection: GoalSelection) -> list[Makefile]:
    reached = [selection.top, *(loaded for walk in selection.walks for loaded in walk.makefiles)]
    return list({id(loaded): loaded.makefile for loaded in reached}.values())


def _with(invocation: MakeRun, switch: VariableOverride) -> MakeRun:
    return invocation._replace(settings=(*invocation.settings, _setting(switch.name, switch.value)))


def _commands(loader: MakeLoader, invocation: MakeRun) -> Sequence[Command]:
    """A setting that breaks the build gives none."""
    walk = Walk(loader)
    try:
        walk.run(invocation)
    except (NotAudited, InputError):
        return ()
    return walk.commands


def _main_invocation(selection: GoalSelection) -> MakeRun:
    goals = [goal for goal in selection.goals if "/" not in goal.name]
    typed = (goals[0].name,) if goals and not goals[0].default else ()
    return selection.invocation._replace(goals=typed)


def _gpu_switches(loader: MakeLoader, selection: GoalSelection) -> Iterator[VariableOverride]:
    switches = gpu_overrides(_makefiles(selection))
    present = (
        gpu_compilers(selection.goals[0].walk.commands) if switches and selection.goals else set()
    )
    for switch in switches[:MAX_TRIALS]:
        is_for_amd = any(name in str(switch).lower() for name in ("hip", "rocm", "amd"))
        if "nvcc" in present and not is_for_amd:
            continue
        added = (
            gpu_compilers(_commands(loader, _with(_main_invocation(selection), switch))) - present
        )
        if added:
            present |= added
            yield switch


def _profiling_switches(loader: MakeLoader, selection: GoalSelection) -> Iterator[Switch]:
    """Each is tried on the makefile that has it, which may be a small part of the project."""
    found = [
        (switch, each) for each in _makefiles(selection) for switch in profiling_overrides(each)
    ]
    trials = {str(switch): (switch, makefile) for switch, makefile in reversed(found)}
    for switch, makefile in list(reversed(trials.values()))[: MAX_TRIALS if selection.goals else 0]:
        invocation = (
            makefile.invocation if makefile.invocation.level else _main_invocation(selection)
        )
        before = flags_of(_commands(loader, invocation))
        after = flags_of(_commands(loader, _with(invocation, switch)))
        adds = tuple(flag for flag in after if flag not in before)
        if any(map(is_profiling_flag, adds)):
            yield Switch(
                str(switch), switch.location, adds, tuple(f for f in before if f not in after)
            )


class ParentBuilds:
    def __init__(self, directory: str, request: Request, tree: Tree) -> None:
        self.was_met = False
        self._tree = tree
        self._given = {**request.env, **request.defines}
        self._goals = {
            makefile: goals
            for makefile, goals in request.audited.items()
            if directory.startswith(os.path.dirname(makefile) + os.sep)
        }

    def covers(self, submake: MakeRun) -> bool:
        names = submake.find_makefiles(self._tree) if self._goals else ()
        if len(names) != 1 or submake.options or submake.include_directories:
            return False
        makefile = resolve(submake.directory, names[0])
        variables = [*((each.name, each.value) for each in submake.settings), *submake.environment]
        is_covered = (
            os.path.dirname(makefile) == submake.directory
            and set(submake.goals or ("",)) <= self._goals.get(makefile, frozenset())
            and all(self._changes_no_flag(name, value) for name, value in variables)
        )
        self.was_met |= is_covered
        return is_covered

    def _changes_no_flag(self, name: str, value: Text) -> bool:
        is_place = re.fullmatch(r"PWD|PREFIX|(BUILD|DEST|OBJ|OUT)_?DIR", name)
        return bool(is_place) or self._given.get(name) == plain(value)


def referenced_files(makefile: Makefile, goals: Iterable[str]) -> set[str]:
    """What the recipes of `goals`, and the lines that conditionals left out, would read."""
    lines = [line for _, line in makefile.skipped]
    for goal in goals:
        rules = makefile.rules.explicit.get(goal, ())
        lines += [line.written for rule in rules for line in rule.recipe]
    wanted = (line for line in dict.fromkeys(lines) if "make" in line.lower())
    return {path for line in wanted for path in _makefiles_of(line, makefile)}


def _makefiles_of(line: str, makefile: Makefile) -> Iterator[str]:
    expander = makefile.expander
    directory, tree = expander.external.directory, expander.external.tree
    include = re.match(r"\s*[s-]?include\s+", line)
    if "eval" in line or not (include or re.search(r"MAKE[)}]|\bmake\b", line)):
        return
    location = Location(makefile.files[0])
    expander.budget.start_line(location)
    try:
        text = plain(expander.expand(parse([Word(line[include.end() if include else 0 :])])))
    except (InputError, NotAudited):  # make would not have expanded it
        return
    if include:
        yield from (resolve(directory, name) for name in text.split())
        return
    for run in trace([Word(text.lstrip("@-+ \t"))], directory, location, {}, tree):
        if is_make(run.words[0].text):
            submake = with_arguments(MakeRun(run.directory), run.words[1:])
            if not any("clean" in goal for goal in submake.goals):
                yield from (resolve(submake.directory, n) for n in submake.find_makefiles(tree))
