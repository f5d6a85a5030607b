"""buildaudit compare: whether two builds hold the same code, or two profiles the same speed."""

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


def _share(_ctx: click.Context, _option: click.Parameter, text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent < float("inf"):
        raise click.BadParameter(f"{text!r} is not a percentage, such as 5 or 5%")
    return percent / 100


@click.command("compare")
@click.argument("first", metavar="A", type=click.Path(readable=False))
@click.argument("second", metavar="B", type=click.Path(readable=False))
@click.option(
    "--threshold",
    metavar="PERCENT",
    default="5%",
    show_default=True,
    callback=_share,
    help="For profiles: how much slower a kernel may be in B.",
)
@debug_dirs_option
@format_option
@color_option
def command(
    first: str, second: str, threshold: float, debug_dirs: tuple[str, ...], output_format: str
) -> int:
    """Compare two artifacts, two build directories, or two profiles.

    Exits 1 on drift, a difference in code that profiling flags do not account for; and, for
    profiles, if a kernel is slower in B by more than the threshold.
    """
    from buildaudit.profiles.read import is_profile

    if is_profile(first) or is_profile(second):
        return _compare_profiles(first, second, threshold, output_format)
    return _compare_builds(first, second, debug_dirs, output_format)


def _compare_builds(
    first: str, second: str, debug_dirs: tuple[str, ...], output_format: str
) -> int:
    from buildaudit.compare.builds import compare
    from buildaudit.report import compare_json, compare_text

    with progress_bar("Reading") as progress:
        comparison = compare(first, second, debug_dirs, progress)
    if output_format == "json":
        emit_json(compare_json.document(comparison))
    elif comparison.pairs:
        emit(compare_text.render(comparison))
    for error in comparison.errors:
        print_error(error)
    return 2 if comparison.errors else int(comparison.drift)


def _compare_profiles(first: str, second: str, threshold: float, output_format: str) -> int:
    from buildaudit.diagnose.compare import compare_profiles
    from buildaudit.report import diagnosis_json, profile_comparison

    comparison = compare_profiles(first, second, threshold)
    if output_format == "json":
        emit_json(diagnosis_json.comparison_document(comparison))
    else:
        emit(profile_comparison.render(comparison))
    return int(bool(comparison.slower))
