"""`buildaudit split`."""

import os
import signal
from collections.abc import Collection, Iterator
from typing import Any

import click

from buildaudit.cli import console
from buildaudit.config import find_config, load_config
from buildaudit.errors import InputError, UsageError
from buildaudit.model.split import SourceRoot, SplitOptions

_DIRECTORY = click.Path(file_okay=False, readable=False)


class _RuleNames(Collection[str]):
    """Loading the rules is a fifth of a small split's time, and only some configs name a rule."""

    def __iter__(self) -> Iterator[str]:
        from buildaudit.engine.rules import all_rules

        return iter(all_rules())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in list(self)


def _source_roots(
    _ctx: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> tuple[SourceRoot, ...]:
    roots = []
    for text in texts:
        built, _, here = ("", "", text) if os.path.isdir(text) else text.partition("=")
        if not os.path.isdir(here):
            raise click.BadParameter(f"{here or text!r} is not a directory")
        roots.append(SourceRoot(os.path.normpath(built or os.path.abspath(here)), here))
    return tuple(roots)


@click.command("split", short_help="Move symbols into debug files.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--debug-dir", type=_DIRECTORY, metavar="DIR", help="Put debug files in DIR/.build-id."
)
@click.option(
    "--store",
    type=_DIRECTORY,
    metavar="DIR",
    help="As --debug-dir, and leave nothing but what ships beside the inputs.",
)
@click.option("--sources", is_flag=True, help="Keep the project's sources in the store too.")
@click.option(
    "--source-root",
    "source_roots",
    multiple=True,
    metavar="[BUILT=]DIR",
    callback=_source_roots,
    help="The project's sources are under DIR, and were under BUILT when they were compiled. "
    "May be repeated.  [default: the repository, or the working directory]",
)
@click.option(
    "--output-dir", type=_DIRECTORY, metavar="DIR", help="Write to DIR, and leave the inputs alone."
)
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Leave these files out. May be repeated."
)
@click.option("--dry-run", is_flag=True, help="Split and prove copies, and write nothing.")
@click.option("--keep-symbols", is_flag=True, help="Keep function names in the shipped file.")
@click.option(
    "--mini-debuginfo", is_flag=True, help="Keep function names in the shipped file, compressed."
)
@click.option("--compress", is_flag=True, help="Compress the DWARF in debug files, with zlib.")
@click.option("--objcopy", metavar="PROGRAM", help="Use this objcopy, and no other.")
@click.option(
    "--manifest", metavar="FILE", help="Record the result here, not in buildaudit-split.json."
)
@click.option("-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Files at a time.")
@click.option("--config", "config_file", metavar="FILE", help="Use this config file's `exclude`.")
@click.option("--isolated", is_flag=True, help="Use no config file.")
@console.format_option
def command(
    paths: tuple[str, ...],
    output_format: str,
    config_file: str | None,
    isolated: bool,
    **options: Any,
) -> int:
    """Move the symbols of binaries, wheels and tar files into debug files.

    NAME is stripped in place and NAME.debug is put beside it; X.whl gets X.debug.zip. Nothing is
    replaced until the result is proven to load and resolve as before.

    Exits 0 if all is split, 1 if a file was refused and left as it was, and 2 on an error.
    """
    from buildaudit.report import split as split_report
    from buildaudit.split.run import split

    # An unset shell variable must not mean "here".
    if "" in (*paths, *options.values(), *options["exclude"]):
        raise UsageError("an empty string is not a path")
    config = None
    if config_file:
        config = load_config(os.path.abspath(config_file), _RuleNames())
    elif not isolated:
        config = find_config([os.path.abspath(path) for path in paths], _RuleNames())
    for number in (signal.SIGTERM, signal.SIGHUP):  # clear up as after Ctrl-C
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with console.progress_bar("Splitting") as progress:
        report = split(paths, SplitOptions(**options), progress, config)
    if output_format == "json":
        console.emit_json(split_report.to_json(report))
    else:
        console.emit(split_report.render(report))
    results = list(report.with_members())
    for result in results:
        if result.status == "failed":
            console.print_error(InputError(result.path, result.reason))
    if all(result.status == "skipped" for result in results):
        raise UsageError(
            "nothing to split: no ELF executables or shared libraries, loose or in archives"
        )
    return report.exit_status
