"""buildaudit inspect: the facts of an artifact, with no verdict."""

import shutil
import sys

import click

from buildaudit.binary.device.occupancy import DEFAULT_BLOCK_SIZE, MAX_BLOCK_SIZE
from buildaudit.binary.read import read_artifacts
from buildaudit.cli.console import (
    color_option,
    emit,
    emit_json,
    format_option,
    print_error,
    progress_bar,
)
from buildaudit.cli.options import debug_dirs_option
from buildaudit.compare.pairing import binaries_at, why_no_binary
from buildaudit.errors import UsageError
from buildaudit.flags.arch import parse_arch
from buildaudit.model.reading import ReadOptions
from buildaudit.report import inspect_json, inspect_text
from buildaudit.report.kernel_table import SORT_KEYS, KernelQuery


@click.command("inspect", short_help="Show the facts of a built file, with no verdict.")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False)
)
@click.option("--kernels", is_flag=True, help="List each kernel's resources and occupancy.")
@click.option(
    "--filter",
    "pattern",
    metavar="PATTERN",
    help="List only the kernels whose name holds this text or regular expression.",
)
@click.option(
    "--arch",
    "archs",
    metavar="ARCH",
    multiple=True,
    help="List only the kernels for this architecture, such as sm_90. May be repeated.",
)
@click.option(
    "--sort",
    type=click.Choice(list(SORT_KEYS)),
    help="The order of the kernels, worst first. By default their names'.",
)
@click.option(
    "--block-size",
    type=click.IntRange(1, MAX_BLOCK_SIZE),
    metavar="THREADS",
    help=f"For the occupancy. By default a kernel's launch bound, or else {DEFAULT_BLOCK_SIZE}.",
)
@debug_dirs_option
@click.option("--full", is_flag=True, help="Read all of a large file instead of sampling it.")
@format_option
@color_option
def command(
    files: tuple[str, ...],
    kernels: bool,
    pattern: str | None,
    archs: tuple[str, ...],
    sort: str | None,
    block_size: int | None,
    debug_dirs: tuple[str, ...],
    full: bool,
    output_format: str,
) -> int:
    """Show the facts of a binary, an archive or a wheel, with no verdict.

    --filter, --arch, --sort and --block-size each imply --kernels.
    """
    query = None
    if kernels or pattern or archs or sort or block_size:
        wanted = tuple(parse_arch(arch) for given in archs for arch in given.split(","))
        query = KernelQuery(pattern or "", wanted, sort or "name", block_size)
    paths = [path for given in files for path in binaries_at(given)]
    with progress_bar("Reading") as progress:
        options = ReadOptions(debug_dirs, full, kernels=query is not None)
        reading = read_artifacts(paths, options, progress)
    if not reading.artifacts and not reading.errors:
        raise UsageError(f"nothing to inspect: {why_no_binary(files, reading)}")
    if output_format == "json":
        emit_json(inspect_json.document(reading, query))
    else:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        emit(inspect_text.render(reading, query, width))
    for error in reading.errors:
        print_error(error)
    return 2 if reading.errors else 0
