"""Audits a build that has ended: its commands, and what they do not account for."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from buildaudit.audit.run import audit_projects
from buildaudit.build import outputs, reach
from buildaudit.build.caches import installer_of
from buildaudit.build.foreign_files import find_foreign_files
from buildaudit.build.jobs import FinishedBuild
from buildaudit.build.project import commands_of
from buildaudit.config import Config
from buildaudit.errors import UsageError
from buildaudit.frontends.registry import ANY_BUILD_COMMAND
from buildaudit.model.build import Build, Project
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Report
from buildaudit.wording import counted

_IN_PLACE = (
    "Clean this build before you make a release in the same place, which would reuse these files."
)
_REINSTALL = (
    "If the package is installed already, give pip `--force-reinstall --no-deps`, or uv "
    "`--reinstall`."
)
_IN_PROGRAM = (
    "CuPy, Numba, Triton and NVRTC compile inside the program: `buildaudit check` names their "
    "switches."
)
_ELSEWHERE = (
    "If the compiler runs under sudo, in a container or on another machine, run "
    "`buildaudit build` there."
)
_ONLY_PROBES = (
    "nothing to audit: the command only tested the compiler, as a configure step does; "
    "run the build itself under `buildaudit build`"
)


def audit_build(build: FinishedBuild, config: Config) -> Report:
    here = os.getcwd()
    sealed = reach.sealed_builds(build.jobs)
    stale, prebuilt = find_foreign_files(build)
    unreached = [*sealed, *reach.missed_compilers(build.jobs), *stale]
    if build.role == "profile":
        unreached += reach.stripped_outputs(build.outputs, outputs.results_of(build.jobs))
    if not unreached and not build.compiles:
        nothing = f"nothing to audit: the command compiled nothing. {_why_idle(build)}"
        raise UsageError(_ONLY_PROBES if build.probes else nothing)
    recorded = Build(
        build.name,
        Location(here),
        commands_of(build.jobs),
        default=True,
        unreached=tuple(unreached),
    )
    unknown = Unknown(Location(here), "the flags of what was not reached are not known", False)
    project = Project(
        here,
        "recorded",
        (recorded,),
        unknowns=(unknown,) if unreached else (),
        assumptions=_notes(build),
        skipped=(*sealed, *prebuilt),
    )
    config = config._replace(roles_by_build={"*": build.role})
    report = audit_projects([project], config, build.outputs)
    if not unreached and not report.builds:
        reasons = "; ".join(each.reason for each in report.unknown)
        raise UsageError(f"nothing to audit: {reasons or 'no command was understood'}")
    return _made_specific(report, build, is_complete=not unreached)


def _why_idle(build: FinishedBuild) -> str:
    if installer_of(build.argv):
        return _REINSTALL
    return _IN_PROGRAM if any(word.endswith(".py") for word in build.argv) else _ELSEWHERE


def _made_specific(report: Report, build: FinishedBuild, is_complete: bool) -> Report:
    """Put the real command and program into the advice, and promise nothing of unseen code."""
    command = shlex.join(build.argv)
    overview = report.overview
    next_command = overview.next_command.replace("PROGRAM", _program_among(report.outputs))
    answers = dict(overview.answers)
    if not is_complete:
        answers = {key: "no" if answer == "no" else "unknown" for key, answer in answers.items()}
        next_command = "buildaudit explain not-reached"
    findings = (
        replace(f, help=f.help.replace(ANY_BUILD_COMMAND, command)) for f in report.findings
    )
    next_command = next_command.replace(ANY_BUILD_COMMAND, command)
    if build.compiles:
        notices = [_IN_PLACE] if build.role == "profile" else []
    else:
        notices = [_REINSTALL] if installer_of(build.argv) else []
    return replace(
        report,
        findings=tuple(findings),
        overview=replace(overview, answers=answers, next_command=next_command),
        notices=(*report.notices, *notices),
    )


def _program_among(outputs: Sequence[str]) -> str:
    programs = [path for path in outputs if os.access(path, os.X_OK) and ".so" not in path]
    if len(programs) == 1:
        return shlex.quote(os.path.join(os.curdir, programs[0]))
    is_python = any(re.search(r"\.(whl$|cpython-|abi3\.)", path) for path in outputs)
    return "python SCRIPT.py" if is_python else "PROGRAM"


def _notes(build: FinishedBuild) -> tuple[str, ...]:
    notes = []
    if build.reused:
        notes.append(f"{counted(build.reused, 'compilation')} of an earlier run needed no repeat")
    if build.probes:
        notes.append(f"left out as configure probes or helpers: {counted(build.probes, 'command')}")
    return tuple(notes)
