"""Runs the command, and audits what it compiled."""

import os
import shlex
import shutil
import signal
from collections.abc import Sequence
from dataclasses import replace

from buildaudit import tools
from buildaudit.audit.run import audit_projects
from buildaudit.build import outputs, reach
from buildaudit.build.caches import ProfilingObjects, without_built_wheels
from buildaudit.build.foreign_files import find_foreign_files
from buildaudit.build.jobs import FinishedBuild, is_older, job_of, without_probes
from buildaudit.build.project import commands_of
from buildaudit.build.records import read_records
from buildaudit.build.session import COMPILER_BACK_ENDS, open_session
from buildaudit.config import Config
from buildaudit.errors import ToolError, UsageError
from buildaudit.frontends.generated.builds import LAUNCHER
from buildaudit.frontends.registry import ANY_BUILD_COMMAND
from buildaudit.generate.scripts import render
from buildaudit.model.build import Build, Project
from buildaudit.model.place import Location, Unknown
from buildaudit.model.report import Report
from buildaudit.wording import counted

_OBSERVING_LAUNCHER = 'exec "$@"\n'
_IN_PLACE = (
    "Clean this build before you make a release in the same place, which would reuse these files."
)
_NOTHING_COMPILED = (
    "nothing to audit: the command compiled nothing. An installer may have found the package "
    "installed (try `--force-reinstall --no-deps`), and a compiler under "
    "sudo, in a container or on another machine is out of reach (run `buildaudit build` there)"
)
_ONLY_PROBES = (
    "nothing to audit: the command only tested the compiler, as a configure step does; "
    "run the build itself under `buildaudit build`"
)


class BuildStopped(Exception):
    """A signal asked for the build to stop, and it has."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def run_build(argv: Sequence[str], *, observe: bool) -> FinishedBuild:
    program = next((word for word in argv if "=" not in word or os.path.isfile(word)), argv[0])
    if not shutil.which(program) and not argv[0].startswith("PATH="):
        cause = "it is not executable" if os.path.exists(program) else "it was not found"
        raise ToolError(f"cannot run {program}: {cause}")
    launcher = _OBSERVING_LAUNCHER if observe else render(LAUNCHER, {}, split=False)
    with open_session(launcher) as session:
        earlier = None if observe else ProfilingObjects(session, launcher)
        command, settings = (argv, {}) if observe else without_built_wheels(argv, session)
        # env starts the command, so that it is intercepted too if it is a compiler.
        outcome = tools.run_attached(["env", "--", *command], session.environment | settings)
        failed = bool(outcome.status or outcome.stop_signal)
        records = read_records(session.records, skip_damaged=failed)
        jobs = [job_of(recorded) for recorded in records.commands]
        # A compiler that fails leaves an earlier result in place.
        jobs = [job for job in jobs if not any(is_older(p, session.start_ns) for p in job.outputs)]
        reused = []
        if earlier:
            used = (*records.old_files, *(path for job in jobs for path in job.inputs))
            old = [path for path in dict.fromkeys(used) if is_older(path, session.start_ns)]
            reused = [job_of(recorded) for recorded in earlier.commands_of(old)]
            earlier.remember(jobs)  # also after a failure, so that the next run goes on from there
    if outcome.stop_signal:
        raise BuildStopped(outcome.stop_signal)
    if outcome.status:
        raise ToolError(f"{program} {_failure(outcome.status)}, so nothing was audited")
    real = without_probes([*reused, *jobs], session.start_ns)
    files_here = outputs.compiled_files_here()
    return FinishedBuild(
        argv,
        os.path.basename(program),
        "release" if observe else "profile",
        session.start_ns,
        real,
        reused=len(reused),
        probes=len(reused) + len(jobs) - len(real),
        made={path for job in (*reused, *jobs) for path in job.outputs},
        old_files=records.old_files,
        files_here=files_here,
        outputs=outputs.find_outputs(outputs.results_of(real), files_here, argv, session.start_ns),
    )


def _failure(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def audit_build(build: FinishedBuild, config: Config) -> Report:
    here = os.getcwd()
    sealed = reach.sealed_builds(build.jobs)
    stale, prebuilt = find_foreign_files(build)
    unreached = [*sealed, *reach.missed_compilers(build.jobs), *stale]
    if build.role == "profile":
        unreached += reach.stripped_outputs(build.outputs, outputs.results_of(build.jobs))
    if not unreached and not build.compiles:
        raise UsageError(_ONLY_PROBES if build.probes else _NOTHING_COMPILED)
    jobs = [job for job in build.jobs if job.program not in COMPILER_BACK_ENDS]
    recorded = Build(
        build.name, Location(here), commands_of(jobs), default=True, unreached=tuple(unreached)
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


def _made_specific(report: Report, build: FinishedBuild, is_complete: bool) -> Report:
    """Put the real command and program into the advice, and promise nothing of unseen code."""
    command = shlex.join(build.argv)
    programs = [p for p in report.outputs if os.access(p, os.X_OK) and ".so" not in p]
    program = shlex.quote(os.path.join(os.curdir, programs[0])) if len(programs) == 1 else "PROGRAM"
    overview = report.overview
    next_command = overview.next_command.replace("PROGRAM", program)
    answers = dict(overview.answers)
    if not is_complete:
        answers = {key: "no" if answer == "no" else "unknown" for key, answer in answers.items()}
        next_command = "buildaudit explain not-reached"
    findings = (
        replace(f, help=f.help.replace(ANY_BUILD_COMMAND, command)) for f in report.findings
    )
    next_command = next_command.replace(ANY_BUILD_COMMAND, command)
    in_place = [_IN_PLACE] if build.role == "profile" and build.compiles else []
    return replace(
        report,
        findings=tuple(findings),
        overview=replace(overview, answers=answers, next_command=next_command),
        notices=(*report.notices, *in_place),
    )


def _notes(build: FinishedBuild) -> tuple[str, ...]:
    notes = []
    if build.reused:
        notes.append(f"{counted(build.reused, 'compilation')} of an earlier run needed no repeat")
    if build.probes:
        notes.append(f"left out as configure probes or helpers: {counted(build.probes, 'command')}")
    return tuple(notes)
