"""Reads a makefile into a Project: one build for each goal that a user would type."""

import contextlib
import posixpath
import re
import sys
from collections.abc import Iterator

from buildaudit.flags.words import split_word
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.make.commands import FOR_ANOTHER_SYSTEM, gpu_compilers
from buildaudit.frontends.make.dialects import kind_of_fragment
from buildaudit.frontends.make.goal_selection import GoalSelection
from buildaudit.frontends.make.goals import is_port
from buildaudit.frontends.make.invocation import (
    MakeArgument,
    MakeRun,
    with_make_flags,
)
from buildaudit.frontends.make.limits import PYTHON_FRAMES, MakeError, MakeStopped, NotABuild
from buildaudit.frontends.make.loader import MakeLoader
from buildaudit.frontends.make.lost import LostFlags
from buildaudit.frontends.make.makefile import MakeFiles
from buildaudit.frontends.make.related import ParentBuilds, alternative_includes, referenced_files
from buildaudit.frontends.make.trials import gpu_switches, profiling_switches
from buildaudit.frontends.shell.machine import ASSUMPTION
from buildaudit.frontends.shell.text import PLACEHOLDER
from buildaudit.frontends.shell.tree import as_one_word
from buildaudit.model.build import Build, Project, Request, Word
from buildaudit.model.place import Location, Skipped, Unknown
from buildaudit.roles import purpose_of_goal, reason_to_skip


def read_project(makefile: str, request: Request) -> Project:
    """A makefile that cannot be audited, but is not damaged, gives no builds and says why."""
    workspace = MakeFiles(makefile, posixpath.dirname(makefile))
    unknowns: tuple[Unknown, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    try:
        _reject_other_platforms(makefile, workspace, request)
        with _deep_recursion():
            return _project(makefile, MakeLoader(workspace, request))
    except NotABuild as error:
        skipped = (Skipped(*error.unknown[:2]),)
    except MakeStopped as error:
        unknowns = (error.unknown,)
    except MakeError as error:
        if not _variant(makefile):
            raise
        # Makefile.x may well be for another make, or a part of another makefile.
        reason = f"GNU make cannot run this as it stands: {error.cause}"
        skipped = (Skipped(Location(error.path, error.line), reason),)
    except RecursionError:
        raise workspace.budget.error("evaluation exceeds the limit on nesting") from None
    files = frozenset((makefile, *workspace.scripts))
    return Project(makefile, "make", (), unknowns, files=files, skipped=skipped)


def first_invocation(makefile: str, request: Request) -> MakeRun:
    directory, name = posixpath.split(makefile)
    environment = {"PWD": as_one_word(directory), **request.env}
    settings = [
        MakeArgument(key.rstrip("+:"), "+=" if key.endswith("+") else "=", (Word(value),))
        for key, value in request.defines.items()
    ]
    run = MakeRun(
        directory,
        (name,),
        settings=tuple(settings),
        environment=tuple(sorted((key, (Word(value),)) for key, value in environment.items())),
    )
    flags = " ".join(request.env.get(key, "") for key in ("GNUMAKEFLAGS", "MAKEFLAGS"))
    return with_make_flags(run, split_word(Word(flags)))


def _variant(makefile: str) -> str:
    """`gcc` for makefile.gcc; empty for a makefile of a usual name."""
    match = re.fullmatch(f"(?:{'|'.join(MAKEFILE_NAMES)})[._-](.+)", posixpath.basename(makefile))
    return match[1] if match else ""


def _reject_other_platforms(makefile: str, workspace: MakeFiles, request: Request) -> None:
    if is_port(workspace.directory, workspace.tree):
        raise NotABuild(Location(makefile), FOR_ANOTHER_SYSTEM)
    purpose = purpose_of_goal(_variant(makefile))
    if purpose == "foreign" and (
        why := reason_to_skip(posixpath.basename(makefile), purpose, request)
    ):
        raise NotABuild(Location(makefile), why)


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
    above = ParentBuilds(workspace.directory, loader.request, workspace.tree)
    default = GoalSelection(loader, first_invocation(root, loader.request), above)
    selections: dict[tuple[str, ...], GoalSelection] = {(): default}
    for switch in gpu_switches(loader, default):
        selections[(str(switch),)] = GoalSelection(loader, switch.applied_to(default.invocation))
    builds = tuple(_builds(root, selections, workspace))
    notes = [note for selection in selections.values() for note in selection.notes]
    skipped = [each for selection in selections.values() for each in selection.skipped]
    if not builds and not notes and (kind := kind_of_fragment(workspace.script(root).source)):
        skipped = [Skipped(Location(root), f"this is {kind}")]
    makefiles = [each for selection in selections.values() for each in selection.makefiles()]
    files = frozenset(path for makefile in makefiles for path in makefile.files)
    switches = tuple(profiling_switches(loader, list(selections.values())[-1]))
    referenced = referenced_files(default.top.makefile, default.left_out)
    referenced.update(alternative_includes(workspace), workspace.scripts)
    return Project(
        root,
        "make",
        builds,
        tuple(reversed({note.location: note for note in reversed(notes)}.values())),  # one a line
        (ASSUMPTION,) if builds else (),
        switches,
        files,
        frozenset(referenced - files),
        frozenset(default.covered.get(root, ())),
        tuple(dict.fromkeys(skipped)),
    )


def _builds(
    root: str, selections: dict[tuple[str, ...], GoalSelection], workspace: MakeFiles
) -> Iterator[Build]:
    walks = [goal.walk for selection in selections.values() for goal in selection.goals]
    lost = LostFlags(walks, workspace)
    # Makefile.debug and Makefile.profile say in their names what all their goals are for.
    variant = _variant(root)
    suffix = f" ({variant})" if purpose_of_goal(variant) in ("debug", "profile", "test") else ""
    for settings, selection in selections.items():
        for goal in selection.goals:
            if settings and not gpu_compilers(goal.walk.commands):
                continue
            yield Build(
                goal.name.replace(PLACEHOLDER, "*") + suffix,
                goal.location,
                tuple(goal.walk.commands),
                goal.default and not suffix,
                settings=settings,
                lost=lost.in_walk(goal.walk),
                unknown_flag_sources=tuple(dict.fromkeys(goal.walk.unknown_flag_sources)),
                forced=goal.default and not suffix,
            )
