"""Reads a makefile into a Project: one build for each goal that a user would type."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

from buildaudit.errors import InputError
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.above import AuditedAbove
from buildaudit.frontends.make.claims import claimed_by
from buildaudit.frontends.make.dialects import kind_of_fragment
from buildaudit.frontends.make.invocation import Invocation, Setting
from buildaudit.frontends.make.limits import PYTHON_FRAMES, NotAudited
from buildaudit.frontends.make.loader import Loader
from buildaudit.frontends.make.lost import lost_flags
from buildaudit.frontends.make.makefile import Makefile, Workspace
from buildaudit.frontends.make.survey import Survey
from buildaudit.frontends.make.switches import Flip, flags_of, gpu_flips, profiling_flips
from buildaudit.frontends.make.telling import gpu_compilers
from buildaudit.frontends.make.walk import Walk
from buildaudit.frontends.shell.machine import ASSUMPTION
from buildaudit.frontends.shell.text import PLACEHOLDER
from buildaudit.frontends.shell.tree import as_one_word
from buildaudit.model.build import Build, Command, Project, Request, Switch, Word
from buildaudit.model.place import Location, Unknown

MAX_TRIALS = 4  # switches tried for GPU code, and again for profiling flags

_LEFT_OUT = "Make goals for tests, debugging or other platforms are left out"


def read_project(makefile: str, request: Request) -> Project:
    """A makefile that cannot be audited, but is not damaged, gives no builds and says why."""
    workspace = Workspace(makefile, os.path.dirname(makefile))
    try:
        with _deep_recursion():
            return _project(makefile, Loader(workspace, request))
    except NotAudited as error:
        files = frozenset((makefile, *workspace.scripts))
        return Project(makefile, "make", (), (error.unknown,), files=files)
    except RecursionError:
        raise workspace.budget.refusal("evaluation runs away: it nests too deep") from None


def first_invocation(makefile: str, request: Request) -> Invocation:
    directory, name = os.path.split(makefile)
    environment = {"PWD": as_one_word(directory), **request.env}
    return Invocation(
        directory,
        (name,),
        settings=tuple(_setting(name, value) for name, value in request.defines.items()),
        environment=tuple(sorted((name, (Word(value),)) for name, value in environment.items())),
    )


def _setting(name: str, value: str) -> Setting:
    return Setting(name.rstrip("+:"), "+=" if name.endswith("+") else "=", (Word(value),))


@contextlib.contextmanager
def _deep_recursion() -> Iterator[None]:
    """Make's only loop over words is often a function that calls itself."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _project(root: str, loader: Loader) -> Project:
    workspace = loader.workspace
    invocation = first_invocation(root, loader.request)
    plain = _plain_survey(loader, invocation)
    surveys: dict[tuple[str, ...], Survey] = {(): plain}
    for flip in _gpu_switches(loader, plain):
        surveys[(str(flip),)] = Survey(loader, _with(invocation, flip))
    commands = [
        c for survey in surveys.values() for goal in survey.goals for c in goal.walk.commands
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
        for settings, survey in surveys.items()
        for goal in survey.goals
        if not settings or gpu_compilers(goal.walk.commands)
    ]
    notes = [note for survey in surveys.values() for note in survey.notes]
    makefiles = [makefile for survey in surveys.values() for makefile in _makefiles(survey)]
    files = frozenset(path for makefile in makefiles for path in makefile.files)
    claimed = claimed_by(plain.top.makefile, plain.left_out)
    return Project(
        root,
        "make",
        tuple(builds),
        _one_per_line(notes if builds or notes else _why_nothing(root, workspace)),
        (ASSUMPTION, _LEFT_OUT)[: 1 + bool(plain.left_out)] if builds else (),
        tuple(_profiling_switches(loader, list(surveys.values())[-1])),
        files,
        frozenset(claimed - files),
        frozenset(plain.covered),
    )


def _plain_survey(loader: Loader, invocation: Invocation) -> Survey:
    """A makefile that only runs an audited build above it, and packs the result, has no goals."""
    above = AuditedAbove(invocation.directory, loader.request, loader.workspace.tree)
    survey = Survey(loader, invocation, above.covers)
    return Survey(loader, invocation) if survey.goals and above.was_met else survey


def _one_per_line(notes: list[Unknown]) -> tuple[Unknown, ...]:
    return tuple(reversed({note.location: note for note in reversed(notes)}.values()))


def _why_nothing(root: str, workspace: Workspace) -> list[Unknown]:
    kind = kind_of_fragment(workspace.script(root).source)
    return [Unknown(Location(root), f"this is {kind}, so it is not audited", False)] if kind else []


def _makefiles(survey: Survey) -> list[Makefile]:
    reached = [survey.top, *(loaded for walk in survey.walks for loaded in walk.makefiles)]
    return list({id(loaded): loaded.makefile for loaded in reached}.values())


def _with(invocation: Invocation, flip: Flip) -> Invocation:
    return invocation._replace(settings=(*invocation.settings, _setting(flip.name, flip.value)))


def _commands(loader: Loader, invocation: Invocation) -> Sequence[Command]:
    """A setting that breaks the build gives none."""
    walk = Walk(loader)
    try:
        walk.run(invocation)
    except (NotAudited, InputError):
        return ()
    return walk.commands


def _main_invocation(survey: Survey) -> Invocation:
    goals = [goal for goal in survey.goals if "/" not in goal.name]
    typed = (goals[0].name,) if goals and not goals[0].default else ()
    return survey.invocation._replace(goals=typed)


def _gpu_switches(loader: Loader, survey: Survey) -> Iterator[Flip]:
    flips = gpu_flips(_makefiles(survey))
    present = gpu_compilers(survey.goals[0].walk.commands) if flips and survey.goals else set()
    for flip in flips[:MAX_TRIALS]:
        is_for_amd = any(name in str(flip).lower() for name in ("hip", "rocm", "amd"))
        if "nvcc" in present and not is_for_amd:
            continue
        added = gpu_compilers(_commands(loader, _with(_main_invocation(survey), flip))) - present
        if added:
            present |= added
            yield flip


def _profiling_switches(loader: Loader, survey: Survey) -> Iterator[Switch]:
    """Each is tried on the makefile that has it, which may be a small part of the project."""
    found = [(flip, each) for each in _makefiles(survey) for flip in profiling_flips(each)]
    trials = {str(flip): (flip, makefile) for flip, makefile in reversed(found)}
    for flip, makefile in list(reversed(trials.values()))[: MAX_TRIALS if survey.goals else 0]:
        invocation = makefile.invocation if makefile.invocation.level else _main_invocation(survey)
        before = flags_of(_commands(loader, invocation))
        after = flags_of(_commands(loader, _with(invocation, flip)))
        adds = tuple(flag for flag in after if flag not in before)
        if any(map(is_profiling_flag, adds)):
            yield Switch(str(flip), flip.location, adds, tuple(f for f in before if f not in after))
