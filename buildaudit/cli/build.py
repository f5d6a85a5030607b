"""`buildaudit build`."""

import os
import sys
from typing import Any

import click

from buildaudit.cli.options import absolute
from buildaudit.cli.reporting import PATH, report_options, take_output_choice, write_report
from buildaudit.errors import InputError, UsageError


@click.command(
    "build",
    short_help="Run any build command as a profiling build, and audit it.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("argv", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option(
    "--observe", is_flag=True, help="Change no flag, and audit the commands as a release build."
)
@click.option(
    "--commands", type=PATH, metavar="FILE", help="Save the commands as a compile database."
)
@click.option(
    "--config",
    "config_file",
    type=PATH,
    metavar="FILE",
    callback=absolute,
    help="Use this config file.",
)
@click.option("--isolated", is_flag=True, help="Use no config file.")
@report_options
def command(argv: tuple[str, ...], observe: bool, commands: str | None, **options: Any) -> int:
    """Run COMMAND as a profiling build, then audit the compilers that really ran.

    COMMAND is whatever builds the project: `pip install .`, `cargo build --release`, `make`, a
    script. Every compiler that it starts also gets line tables, -lineinfo and frame pointers, and
    nothing is stripped. No file of the project is edited. Its output goes to standard error.

    Exits 1 on a finding or on code that was not reached, and 2 if COMMAND fails.
    """
    if sys.platform != "linux":
        raise UsageError("`buildaudit build` needs Linux")
    from buildaudit.audit.settings import settle
    from buildaudit.build.audit import audit_build
    from buildaudit.build.project import compile_database
    from buildaudit.build.run import BuildStopped, run_build
    from buildaudit.cli.console import emit_bytes

    choice = take_output_choice(options)
    # Mistakes show now, not after a long build.
    config = settle([os.getcwd()], **options)
    for path in filter(None, (commands, choice.output)):
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or os.curdir):
            raise InputError(path, "is a directory, or is in one that does not exist")
    try:
        build = run_build(argv, observe=observe)
    except BuildStopped as stopped:
        return stopped.exit_status
    if commands and build.compiles:  # else an earlier database is the better one
        emit_bytes(compile_database(build.jobs), commands)
    return write_report(audit_build(build, config), choice, show_notes=bool(options["select"]))
