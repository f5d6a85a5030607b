"""The options and the output that `check` and `build` share."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import click

from buildaudit.cli import console
from buildaudit.cli.options import absolute, comma_separated, complete_rule
from buildaudit.errors import InputError
from buildaudit.model.report import SEVERITIES, Report

_Command = TypeVar("_Command", bound=Callable[..., object])

PATH = click.Path(readable=False)  # our own errors say more than click's
_RENDERERS = {"json": "json_report", "sarif": "sarif", "github": "github", "html": "html"}

# The first are arguments of `audit.settings.settle`; the last four make an `OutputChoice`.
_OPTIONS = (
    click.option(
        "--arch",
        metavar="ARCH",
        multiple=True,
        callback=comma_separated,
        help="A GPU that the code must run on, such as sm_90.",
    ),
    click.option(
        "--select",
        metavar="RULE,...",
        multiple=True,
        callback=comma_separated,
        shell_complete=complete_rule,
        help="Run only these rules.",
    ),
    click.option(
        "--ignore",
        metavar="RULE,...",
        multiple=True,
        callback=comma_separated,
        shell_complete=complete_rule,
        help="Do not run these rules.",
    ),
    click.option(
        "--fail-on",
        type=click.Choice(SEVERITIES),
        help="Exit 1 on a finding this severe or worse.  [default: error]",
    ),
    click.option(
        "--baseline",
        type=PATH,
        metavar="FILE",
        callback=absolute,
        help="Leave out the findings that this file accepts.",
    ),
    click.option(
        "--strict", is_flag=True, help="Judge examples, tests and vendored code like the rest."
    ),
    click.option("--exit-zero", is_flag=True, help="Exit 0 on findings. Trouble still exits 2."),
    click.option(
        "-v", "--verbose", is_flag=True, help="List notes, unknowns and what was skipped."
    ),
    click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", *_RENDERERS]),
        default="text",
        help="How to write the report.",
    ),
    click.option(
        "-o", "--output", type=PATH, metavar="FILE", help="Write the report to this file."
    ),
    console.color_option,
)


class OutputChoice(NamedTuple):
    exit_zero: bool
    verbose: bool
    output_format: str
    output: str | None


def report_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def take_output_choice(options: dict[str, Any]) -> OutputChoice:
    """Takes them out of a command's keyword arguments, which leaves those of `settle`."""
    return OutputChoice(*map(options.pop, OutputChoice._fields))


def write_report(report: Report, choice: OutputChoice, show_notes: bool = False) -> int:
    """Write the report, and return the exit status."""
    for error in report.errors:
        console.print_error(InputError(error.path, error.reason, error.line))
    has_more = report.builds or report.artifacts or report.unknown or report.skipped
    if choice.output_format != "text":
        module = f"buildaudit.report.{_RENDERERS[choice.output_format]}"
        console.emit(importlib.import_module(module).render(report), choice.output)
    elif has_more or choice.output or not report.errors:
        from buildaudit.report.text import render

        color = console.use_color() and not choice.output
        console.emit(render(report, color, choice.verbose, show_notes), choice.output)
    return 0 if choice.exit_zero and report.exit_status == 1 else report.exit_status
