"""buildaudit diagnose: what limits each kernel and the program."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click

from buildaudit.cli import console

if TYPE_CHECKING:
    from buildaudit.model.diagnosis import Diagnosis

_Command = TypeVar("_Command", bound=Callable[..., object])
_DEFAULT_TOP = 10


def report_options(command: _Command) -> _Command:
    """Gives the command the arguments `output_format` and `top`."""
    output_format = click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", "html"]),
        default="text",
        help="How to write the diagnosis.",
    )
    top = click.option(
        "--top",
        type=click.IntRange(min=1),
        metavar="N",
        default=_DEFAULT_TOP,
        show_default=True,
        help="How many kernels the text shows.",
    )
    return output_format(top(console.color_option(command)))


def show(
    diagnosis: "Diagnosis", output_format: str, output: str | None = None, top: int = _DEFAULT_TOP
) -> None:
    if output_format == "json":
        import json

        from buildaudit.report.diagnosis_json import document

        text = json.dumps(document(diagnosis), indent=2)
    elif output_format == "html":
        from buildaudit.report import diagnosis_html

        text = diagnosis_html.render(diagnosis)
    else:
        from buildaudit.report import diagnosis_text

        text = diagnosis_text.render(diagnosis, console.use_color() and not output, top)
    console.emit(text, output)


@click.command("diagnose")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False)
)
@report_options
@click.option(
    "-o", "--output", type=click.Path(readable=False), metavar="FILE", help="Write it to this file."
)
def command(paths: tuple[str, ...], output_format: str, top: int, output: str | None) -> None:
    """Name what limits each kernel and the program.

    A PATH is a `profile` directory, an Nsight Compute report or its CSV, an Nsight Systems report
    or its SQLite export, or a PyTorch trace. Several are taken as parts of one program.
    """
    from buildaudit.diagnose.run import diagnose

    show(diagnose(paths), output_format, output, top)
