"""`buildaudit profile`: record a CUDA program, and diagnose it."""

import os
import shlex
import signal
from typing import Any

import click

from buildaudit import tools
from buildaudit.cli.diagnose import report_options, show
from buildaudit.cli.options import debug_dirs_option
from buildaudit.errors import ToolError, UsageError
from buildaudit.model.recording import RecordRequest
from buildaudit.wording import counted, printable

MAX_SECONDS = 365 * 86_400

_DEFAULTS = RecordRequest(())


def _seconds(_ctx: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= MAX_SECONDS:  # click's ranges let "nan" through
        raise click.BadParameter("must be from 0 seconds to a year")
    return value


@click.command(
    "profile",
    short_help="Record a CUDA program, and diagnose it.",
    context_settings={"allow_interspersed_args": False, "show_default": True},
)
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    metavar="DIR",
    help="Record into this new or empty directory.  [default: buildaudit-profile, then -2, ...]",
)
@click.option(
    "--counters",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="Then run COMMAND again, for Nsight Compute to measure its N costliest kernels.",
)
@click.option(
    "--delay",
    type=float,
    default=_DEFAULTS.delay,
    callback=_seconds,
    metavar="SECONDS",
    help="Record nothing for this long after COMMAND starts.",
)
@click.option(
    "--duration",
    type=float,
    callback=_seconds,
    metavar="SECONDS",
    help="Record for this long. COMMAND then runs on.",
)
@click.option(
    "--period",
    type=click.IntRange(5, 31),
    default=_DEFAULTS.period,
    metavar="N",
    help="Sample each multiprocessor every 2^N cycles.",
)
@click.option("--no-samples", is_flag=True, help="Record only the timeline.")
@click.option("--serialize", is_flag=True, help="Sample one kernel at a time. This is slow.")
@click.option(
    "--max-size",
    type=click.IntRange(4, 1 << 20),
    default=_DEFAULTS.max_mebibytes,
    metavar="MIB",
    help="Stop recording a process when its file is this large.",
)
@click.option("--no-jit-lines", is_flag=True, help="Leave JIT compilers and their caches alone.")
@debug_dirs_option
@report_options
def command(
    argv: tuple[str, ...],
    output: str | None,
    counters: int,
    delay: float,
    duration: float | None,
    period: int,
    no_samples: bool,
    serialize: bool,
    max_size: int,
    no_jit_lines: bool,
    debug_dirs: tuple[str, ...],
    **report_choice: Any,
) -> int:
    """Record COMMAND's CUDA timeline and PC samples, then say what limits it.

    COMMAND is unmodified: `./app`, `python train.py`, `torchrun ...`, `mpirun ...`. Its output
    goes to standard error. `buildaudit diagnose DIR` prints the result again, on any machine.

    Exits 2 if COMMAND fails or nothing can be recorded.
    """
    from buildaudit.diagnose.run import diagnose
    from buildaudit.profile import record
    from buildaudit.profilers import ncu

    if duration == 0:
        raise UsageError("--duration must be above 0")
    if serialize and no_samples:
        raise UsageError("--serialize is a way to sample, so it cannot go with --no-samples")
    if counters:
        ncu.find_program()  # a missing one shows now, and not after a long run
    period = 0 if no_samples else period
    request = RecordRequest(
        argv, delay, duration, period, serialize, max_size, not no_jit_lines, debug_dirs
    )
    directory, outcome, why_empty = record.record(request, output)
    failure = _failure(argv, outcome)
    if not directory:
        problem = "; ".join(filter(None, (failure, f"nothing was recorded: {why_empty}")))
    else:
        _tell(f"to see this recording again: buildaudit diagnose {shlex.quote(directory)}")
        problem = failure
        if counters and not failure and not outcome.stop_signal:
            outcome, problem = _measure(directory, request, counters)
        show(diagnose([directory]), **report_choice)
    if outcome.stop_signal:
        return 128 + outcome.stop_signal
    if problem:
        raise ToolError(problem)
    return 0


def _measure(
    directory: str, request: RecordRequest, count: int
) -> tuple[tools.AttachedOutcome, str]:
    """How the second run ended, and what went wrong. The recording is diagnosed either way."""
    from buildaudit.profile import counters
    from buildaudit.profiles.recording import open_processes

    outcome = tools.AttachedOutcome(0, 0)
    launches = counters.costliest_kernels(open_processes(directory), count)
    if not launches:
        return outcome, "--counters: no kernel that can be measured was recorded"
    kernels = counted(len(launches), "kernel")
    _tell(f"running the command again, for Nsight Compute to measure {kernels}")
    try:
        outcome = counters.measure(directory, request, launches)
    except ToolError as error:
        return outcome, f"--counters: {error}"
    failure = _failure(request.command, outcome)
    return outcome, f"--counters: {failure}" if failure else ""


def _failure(argv: tuple[str, ...], outcome: tools.AttachedOutcome) -> str:
    name = os.path.basename(argv[0])
    if outcome.status < 0:
        return f"{name} was ended by signal {-outcome.status} ({signal.strsignal(-outcome.status)})"
    return f"{name} failed with exit status {outcome.status}" if outcome.status else ""


def _tell(text: str) -> None:
    click.echo(f"buildaudit: {printable(text)}", err=True)
