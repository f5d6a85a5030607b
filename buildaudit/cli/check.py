"""`buildaudit check`."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

import click

from buildaudit.cli import console
from buildaudit.cli.options import absolute, build_options
from buildaudit.cli.reporting import PATH, report_options, take_output_choice, write_report
from buildaudit.errors import UsageError
from buildaudit.files import absolute_path, shown_path
from buildaudit.model.report import ProposedFix, Report
from buildaudit.wording import counted, listed

if TYPE_CHECKING:
    from buildaudit.audit.run import Audit
    from buildaudit.config import Config

_LINE_INFO_SHIPS = (
    "Line info ships in the binary: GPU images grow, and hold the paths of their sources. "
    "To leave the release build alone, use `buildaudit generate` instead."
)


@click.command("check", short_help="Audit sources, build directories and built files.")
@click.argument("paths", nargs=-1, type=PATH, callback=absolute, metavar="[PATH]...")
@build_options
@click.option(
    "--role",
    type=click.Choice(["release", "profile", "debug"]),
    help="Judge everything in this role, whatever its name says.",
)
@click.option(
    "--debug-dir",
    "debug_dirs",
    type=PATH,
    metavar="DIR",
    multiple=True,
    callback=absolute,
    help="Also look for debug files here.",
)
@click.option(
    "--debuginfod", is_flag=True, help="Also ask the servers in DEBUGINFOD_URLS for them."
)
@click.option("--full", is_flag=True, help="Read every function and kernel of large files.")
@click.option("--fix", is_flag=True, help="Make the safe edits, then audit what is left.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix, also those that change host code.")
@click.option(
    "--diff", is_flag=True, help="Only show the edits, as a patch. Exit 1 if there are any."
)
@click.option(
    "--cache", is_flag=True, help="Reuse the results for build files that have not changed."
)
@click.option("--tracked-only", is_flag=True, help="Leave out the files that git does not track.")
@click.option("--allow-empty", is_flag=True, help="Exit 0 if there is nothing to audit.")
@click.option(
    "--write-baseline",
    type=PATH,
    metavar="[FILE]",
    is_flag=False,
    flag_value="",
    help="Accept all present findings, in FILE or else in the --baseline file.",
)
@report_options
def command(
    paths: list[str],
    write_baseline: str | None,
    full: bool,
    fix: bool,
    unsafe_fixes: bool,
    diff: bool,
    **options: Any,
) -> int:
    """Audit source trees, build directories, compile databases and built files.

    Runs none of the project's code. Exits 0 if all passed, 1 on a finding, and 2 if something
    could not be read, or there was nothing to audit.
    """
    from buildaudit.audit.run import audit
    from buildaudit.audit.settings import settle

    choice = take_output_choice(options)
    if unsafe_fixes and not (fix or diff):
        raise UsageError("--unsafe-fixes goes with --fix or --diff")
    if write_baseline and os.path.isdir(write_baseline):  # as in `--write-baseline .`
        paths, write_baseline = [*paths, absolute_path(write_baseline)], ""
    paths = paths or [absolute_path(".")]
    config = settle(paths, **options)
    if write_baseline is not None:
        write_baseline = write_baseline or config.baseline or "buildaudit-baseline.json"
        config = config._replace(baseline=None)
    notices = _fix(paths, config, unsafe_fixes) if fix and not diff else []
    with console.progress_bar("Reading") as progress:
        kernels = choice.output_format == "html"
        result = audit(paths, config, full=full, kernels=kernels, progress=progress)
    if diff and not result.report.errors:
        has_edits = _show_diff(paths, config, unsafe_fixes, choice.output)
        return int(has_edits and not choice.exit_zero)
    report = dataclasses.replace(result.report, notices=(*result.report.notices, *notices))
    if write_baseline and not report.errors:
        report = _accept(result, write_baseline)
    elif choice.output_format == "sarif":
        from buildaudit.fix.planning import propose_fixes

        report = dataclasses.replace(
            report, fixes=tuple(propose_fixes(result, config, unsafe=True))
        )
    return write_report(report, choice, show_notes=bool(options["select"]))


def _fix(paths: list[str], config: "Config", unsafe: bool) -> list[str]:
    """Make the edits, and return what there is to say about them."""
    from buildaudit.changes import write_all
    from buildaudit.fix.planning import fix_in_memory

    changes, fixes = fix_in_memory(paths, config, unsafe)
    write_all(changes)
    if not changes:
        return ["There was no edit to make." + ("" if unsafe else " `--unsafe-fixes` allows more.")]
    files = listed([shown_path(change.path) for change in changes])
    rules = listed(sorted({each.rule for each in fixes}))
    return [f"Made {counted(len(fixes), 'fix', 'fixes')} ({rules}) in {files}.", *_warnings(fixes)]


def _show_diff(paths: list[str], config: "Config", unsafe: bool, output: str | None) -> bool:
    from buildaudit.changes import unified_diff
    from buildaudit.fix.planning import fix_in_memory

    changes, fixes = fix_in_memory(paths, config, unsafe)
    console.emit_bytes(b"".join(map(unified_diff, changes)), output)
    for warning in _warnings(fixes):
        click.echo(warning, err=True)
    return bool(changes)


def _warnings(fixes: list[ProposedFix]) -> list[str]:
    return [_LINE_INFO_SHIPS] if any(each.is_safe for each in fixes) else []


def _accept(result: "Audit", path: str) -> Report:
    from buildaudit.engine.baseline import write_baseline

    findings = [group.finding for group in result.groups]
    write_baseline(path, findings)
    return dataclasses.replace(
        result.report,
        findings=(),
        suppressed=result.report.suppressed + len(findings),
        notices=(f"{shown_path(path)} now accepts {counted(len(findings), 'finding')}.",),
    )
