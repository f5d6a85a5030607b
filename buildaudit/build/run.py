"""Runs the command, and gathers what it compiled."""

import os
import shutil
import signal
from collections.abc import Sequence

from buildaudit import tools
from buildaudit.build import outputs
from buildaudit.build.caches import ProfilingObjects, without_built_wheels
from buildaudit.build.jobs import FinishedBuild, has_failed, is_older, job_of
from buildaudit.build.probes import without_probes
from buildaudit.build.records import read_records
from buildaudit.build.session import open_session
from buildaudit.errors import ToolError
from buildaudit.frontends.generated.builds import LAUNCHER
from buildaudit.generate.scripts import render

_OBSERVING_LAUNCHER = 'exec "$@"\n'


class BuildStopped(Exception):
    """A signal asked for the build to stop, and it has."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


def run_build(argv: Sequence[str], *, observe: bool) -> FinishedBuild:
    program = next((word for word in argv if "=" not in word or os.path.isfile(word)), argv[0])
    if not shutil.which(program) and not argv[0].startswith("PATH="):
        cause = "it is not executable" if os.path.exists(program) else "it was not found"
        if " " in program and not os.path.exists(program):
            cause += "; for a line of shell, use `sh -c 'LINE'`"
        raise ToolError(f"cannot run {program}: {cause}")
    launcher = _OBSERVING_LAUNCHER if observe else render(LAUNCHER, {}, ["LINES_ONLY"])
    with open_session(launcher) as session:
        earlier = None if observe else ProfilingObjects(session, launcher)
        command, settings = (argv, {}) if observe else without_built_wheels(argv, session)
        # env starts the command, so that it is intercepted too if it is a compiler.
        outcome = tools.run_attached(["env", "--", *command], session.environment | settings)
        failed = bool(outcome.status or outcome.stop_signal)
        records = read_records(session.records, skip_damaged=failed)
        jobs = [job_of(recorded) for recorded in records.commands]
        jobs = [job for job in jobs if not has_failed(job, session.start_ns)]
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
