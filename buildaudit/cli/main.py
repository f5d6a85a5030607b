"""The entry point: finds the command, and turns every way it can end into an exit status."""

import gc
import importlib
import os
import sys
from typing import NoReturn

import click

from buildaudit import __version__
from buildaudit.errors import BuildauditError, UsageError

COMMANDS = (
    "check",
    "flags",
    "inspect",
    "compare",
    "generate",
    "build",
    "split",
    "verify",
    "profile",
    "diagnose",
    "export",
    "doctor",
    "explain",
)
_LINUX_ONLY = ("generate", "build", "split", "verify", "profile", "doctor")


class LazyGroup(click.Group):
    """Imports a command only when it runs, since a hook's start-up time is most of its time."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name in _LINUX_ONLY and sys.platform != "linux":
            return _needs_linux(cmd_name)
        command: click.Command = importlib.import_module(f"buildaudit.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            status = super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:  # click would make this exit 1, which means "findings"
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        return status


def _needs_linux(name: str) -> click.Command:
    """Stands in for a command whose module may not even import here."""

    def refuse(**_: object) -> None:
        raise UsageError(f"`buildaudit {name}` needs Linux")

    anything = click.Argument(["arguments"], nargs=-1, type=click.UNPROCESSED)
    settings = {"ignore_unknown_options": True}
    return click.Command(name, settings, refuse, [anything], help="Needs Linux.")


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", message="buildaudit %(version)s")
def cli() -> None:
    """Make native and CUDA builds profilable, and prove it."""


def main() -> NoReturn:
    # The readers make millions of small objects and few cycles: collecting often is all cost.
    gc.set_threshold(1_000_000, 20, 100)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        status = _run()
    except OSError:  # standard error itself cannot be written
        status = 2
    _flush_or_discard()
    gc.freeze()  # spares one more collection, at exit
    sys.exit(status)


def _flush_or_discard() -> None:
    """Python would otherwise try again at exit, fail, and change the status to 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run() -> int:
    try:
        return int(cli.main(prog_name="buildaudit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except (click.Abort, KeyboardInterrupt):
        return 130
    except Exception as error:
        from buildaudit.cli.console import print_error

        if isinstance(error, MemoryError):
            print_error("out of memory")
        elif isinstance(error, BuildauditError | OSError):
            print_error(error)
        elif os.environ.get("BUILDAUDIT_TRACEBACK"):
            raise
        else:
            print_error(
                f"a bug in buildaudit: {error!r}. "
                "Please report it, with the output under BUILDAUDIT_TRACEBACK=1"
            )
    return 2
