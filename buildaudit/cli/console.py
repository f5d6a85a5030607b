"""What the commands share: colour, output, errors and the progress bar."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO

import click

from buildaudit.errors import InputError
from buildaudit.files import shown_path, write_atomically
from buildaudit.model.progress import Progress, no_progress
from buildaudit.wording import printable

_COLOR = "buildaudit.color"
_QUIET_SECONDS = 0.5  # work shorter than this shows no bar
_BAR_STEPS = 1000


def _remember_color(ctx: click.Context, _option: click.Parameter, choice: str) -> None:
    ctx.meta[_COLOR] = choice


color_option = click.option(
    "--color",
    type=click.Choice(["auto", "always", "never"]),
    default="auto",
    expose_value=False,
    callback=_remember_color,
    help="When to colour the output.",
)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="How to write the result.",
)


def use_color(stream: TextIO | None = None) -> bool:
    ctx = click.get_current_context(silent=True)
    choice = ctx.meta.get(_COLOR, "auto") if ctx else "auto"
    if choice != "auto":
        return bool(choice == "always")
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"


def emit(text: str, output: str | None = None) -> None:
    """Write a result and a final newline to standard output, or to the file `output`."""
    text = text if text.endswith("\n") or not text else text + "\n"
    if output and output != "-":
        write_atomically(output, text.encode(errors="backslashreplace"))
        return
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(
        text.encode(encoding, "backslashreplace").decode(encoding), nl=False, color=use_color()
    )


def emit_bytes(data: bytes | Iterable[bytes], output: str | None = None) -> None:
    """For a patch or a trace, which must reach its reader byte for byte."""
    if output and output != "-":
        write_atomically(output, data)
    else:
        sys.stdout.buffer.writelines([data] if isinstance(data, bytes) else data)


def emit_json(document: object) -> None:
    import json

    emit(json.dumps(document, indent=2))


def print_error(error: Exception | str) -> None:
    if isinstance(error, OSError) and isinstance(error.filename, str):
        error = InputError.from_os_error(error.filename, error)
    if isinstance(error, InputError):
        error = InputError(shown_path(error.path), error.cause, error.line)
    label = click.style("error", fg="red", bold=True)
    click.echo(f"{label}: {printable(str(error))}", err=True, color=use_color(sys.stderr))


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal and the work turns out to be long."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield no_progress
        return
    bar = click.progressbar(length=_BAR_STEPS, label=label, file=sys.stderr)
    start = time.monotonic()

    def update(done: int, total: int) -> None:
        if time.monotonic() - start > _QUIET_SECONDS:
            bar.update(_BAR_STEPS * done // max(total, 1) - bar.pos)

    try:
        yield update
    finally:
        click.echo("\r\x1b[K\x1b[?25h", err=True, nl=False)  # erase the bar, show the cursor
