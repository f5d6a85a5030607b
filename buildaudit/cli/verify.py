"""`buildaudit verify`: have the real profilers resolve symbols and lines."""

import os
import signal

import click

from buildaudit.cli.console import color_option, emit, emit_json, format_option, use_color
from buildaudit.cli.options import comma_separated, debug_dirs_option
from buildaudit.errors import UsageError
from buildaudit.model.verify import TOOLS, Check, VerifyRequest
from buildaudit.report import verification
from buildaudit.wording import listed, suggestion

MAX_TIMEOUT_SECONDS = 86_400

_COMMAND = "buildaudit.command"


class _WithCommand(click.Command):
    """Takes the user's command only from after `--`, so that no stray argument is ever run."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_COMMAND] = tuple(args[end + 1 :])
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command("verify", cls=_WithCommand, short_help="Have the real profilers confirm a build.")
@click.argument("file", type=click.Path())
@click.option(
    "--with",
    "named",
    multiple=True,
    callback=comma_separated,
    metavar="TOOLS",
    help=f"Use only these of {','.join(TOOLS)}, and exit 2 if one cannot run.",
)
@debug_dirs_option
@click.option(
    "--timeout",
    type=float,
    default=VerifyRequest("").timeout,
    show_default=True,
    metavar="SECONDS",
    help="Stop COMMAND after this long, and judge what was recorded.",
)
@click.option(
    "--debuginfod", is_flag=True, help="Let the tools ask the servers in DEBUGINFOD_URLS."
)
@format_option
@color_option
@click.pass_context
def command(
    ctx: click.Context,
    file: str,
    named: list[str],
    debug_dirs: tuple[str, ...],
    timeout: float,
    debuginfod: bool,
    output_format: str,
) -> int:
    """Have perf, gdb, CUPTI and Nsight Compute resolve FILE's symbols and lines.

    FILE is a program, a shared library, a cubin or an Nsight Compute report. perf and ncu each
    run COMMAND once; without it nothing is run.
    """
    from buildaudit.verify.checks import verify

    chosen = _tools(named)
    if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        raise UsageError(f"--timeout must be above 0 and at most {MAX_TIMEOUT_SECONDS:,}")
    for number in (signal.SIGTERM, signal.SIGHUP):  # the user's command must not outlive us
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    request = VerifyRequest(
        os.path.abspath(file), ctx.meta[_COMMAND], timeout, debug_dirs, debuginfod
    )
    checks = verify(request, chosen)
    if output_format == "json":
        emit_json(verification.checks_document(checks))
    else:
        emit(verification.checks_text(checks, use_color()))
    return _exit_status(checks, bool(chosen))


def _tools(named: list[str]) -> list[str]:
    names = [name.lower() for name in named]
    for name in names:
        if name not in TOOLS:
            raise UsageError(f"--with: there is no tool `{name}`; {suggestion(name, TOOLS)}")
    return list(dict.fromkeys(names))


def _exit_status(checks: list[Check], all_required: bool) -> int:
    untested = [check.tool for check in checks if check.status == "not-tested"]
    if untested and all_required:
        raise UsageError(f"{listed(untested)} could not test the file")
    if len(untested) == len(checks):
        raise UsageError("nothing was tested")
    return int(any(check.status == "failed" for check in checks))
