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
    """Add a profiling build to each CMake or Make project under PATH.

    It is the release build plus line tables, -lineinfo, frame pointers and a build-id, with no
    stripping and no -G. It builds without buildaudit, and the release build stays as it is.
    CONTRIBUTING.md gets a section on which build to use for what. For Python, Cargo, Meson and
    Autotools, that section gives the `buildaudit build` command.
    """
    from buildaudit.changes import write_all
    from buildaudit.generate.project import plan
    from buildaudit.report import generation

    result = plan(path, _find_build_files, **options)
    if not diff:
        write_all(result.changes)
    if output_format == "json":
        console.emit_json(generation.to_json(result, written=not diff))
    elif diff:
        _show_diff(result)
    else:
        console.emit(generation.render(result))
    return int(diff and bool(result.changes))


def _find_build_files(directory: str) -> list[str]:
    """The same ones as `check` finds."""
    from buildaudit.audit.discover import Discovery
    from buildaudit.audit.settings import settle

    return Discovery([directory], settle([directory])).found


def _show_diff(result: "Generation") -> None:
    """Standard output holds the patch alone, so that it can be applied."""
    from buildaudit.changes import unified_diff
    from buildaudit.report.generation import note_lines
    from buildaudit.wording import printable

    patch = b"".join(map(unified_diff, result.changes))
    if console.use_color():
        lines = patch.decode(errors="surrogateescape").split("\n")[:-1]
        shown = (printable(line.rstrip("\r").expandtabs()) for line in lines)
        console.emit("\n".join(click.style(line, fg=_DIFF_COLORS.get(line[:1])) for line in shown))
    else:
        console.emit_bytes(patch)
    for line in note_lines(result):
        click.echo(line, err=True)
