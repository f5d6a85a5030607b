"""buildaudit compare: whether two builds hold the same code."""

import click

from buildaudit.cli.console import (
    color_option,
    emit,
    emit_json,
    format_option,
    print_error,
    progress_bar,
)
from buildaudit.cli.options import debug_dirs_option
from buildaudit.compare.builds import compare
from buildaudit.report import compare_json, compare_text


@click.command("compare")
@click.argument("first", metavar="A", type=click.Path(readable=False))
@click.argument("second", metavar="B", type=click.Path(readable=False))
@debug_dirs_option
@format_option
@color_option
def command(first: str, second: str, debug_dirs: tuple[str, ...], output_format: str) -> int:
    """Say whether two artifacts, or two build directories, hold the same code.

    Exits 1 on drift: a difference that profiling flags do not account for.
    """
    with progress_bar("Reading") as progress:
        comparison = compare(first, second, debug_dirs, progress)
    if output_format == "json":
        emit_json(compare_json.document(comparison))
    elif comparison.pairs:
        emit(compare_text.render(comparison))
    for error in comparison.errors:
        print_error(error)
    return 2 if comparison.errors else int(comparison.drift)
