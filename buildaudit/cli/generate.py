"""`buildaudit generate`."""

from typing import TYPE_CHECKING, Any

import click

from buildaudit.cli import console

if TYPE_CHECKING:
    from buildaudit.model.generation import Generation

_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("generate", short_help="Add a profiling build beside the release build.")
@click.argument("path", default=".")
@click.option(
    "--diff", is_flag=True, help="Show the change, write nothing, exit 1 if there is one."
)
@click.option(
    "--layout",
    type=click.Choice(["separate", "split"]),
    help="Ship the release build (the default), or the profiling build with its symbols split off.",
)
@click.option("--release", metavar="NAME", help="The preset or goal that is the release build.")
@click.option("--force", is_flag=True, help="Overwrite edits to what was generated.")
@console.format_option
@console.color_option
def command(path: str, diff: bool, output_format: str, **options: Any) -> int:
    """Add a profiling build to the CMake or Make project in PATH.

    It is the release build plus line tables, -lineinfo, frame pointers and a build-id, with no
    stripping and no -G. It builds without buildaudit, and the release build stays as it is.
    CONTRIBUTING.md gets a section on which build to use for what.
    """
    from buildaudit.generate.draft import write
    from buildaudit.generate.project import plan
    from buildaudit.report import generation

    result = plan(path, **options)
    if not diff:
        write(result.changes)
    if output_format == "json":
        console.emit_json(generation.to_json(result, written=not diff))
    elif diff:
        _show_diff(result)
    else:
        console.emit(generation.render(result))
    return int(diff and bool(result.changes))


def _show_diff(result: "Generation") -> None:
    """Standard output holds the patch alone, so that it can be applied."""
    from buildaudit.report.generation import note_lines, unified_diff
    from buildaudit.wording import printable

    lines = "".join(map(unified_diff, result.changes)).split("\n")[:-1]
    if console.use_color():
        shown = (printable(line.rstrip("\r").expandtabs()) for line in lines)
        lines = [click.style(line, fg=_DIFF_COLORS.get(line[:1])) for line in shown]
    console.emit("\n".join(lines))
    for line in note_lines(result):
        click.echo(line, err=True)
