"""The result of `split`, as a table of sizes and as JSON."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator

from buildaudit.files import shown_path
from buildaudit.model.split import SplitReport, SplitResult
from buildaudit.wording import byte_size, counted, listed, printable, table

_HEADER = ("file", "before", "after", "debug", "debug file")


def to_json(report: SplitReport) -> dict[str, object]:
    return {
        "schema": 1,
        "dry_run": report.options.dry_run,
        "files": [_file_to_json(result) for result in report.with_members()],
        "manifests": [shown_path(path) for path in report.manifests],
        "commands": dict(_commands(report)),
    }


def render(report: SplitReport) -> str:
    """Failures are counted here, and spelled out on standard error by the caller."""
    parts = [_sizes(report), "\n".join(_remarks(report)), _summary(report)]
    if commands := [f"  {printable(command)}" for _, command in _commands(report)]:
        heading = "gdb and perf must be told of the debug files (perf before it records):"
        parts.append("\n".join([heading, *commands]))
    return "\n\n".join(filter(None, parts))


def _file_to_json(result: SplitResult) -> dict[str, object]:
    return {
        "path": shown_path(result.path),
        "status": result.status,
        "reason": result.reason or None,
        "output": result.output and shown_path(result.output),
        "debug_file": result.debug_file and shown_path(result.debug_file),
        "build_id": result.build_id,
        "size_before": result.size_before,
        "size_after": result.size_after,
        "debug_size": result.debug_size,
        "tool": result.tool,
        "notes": list(result.notes),
        "stored": [shown_path(path) for path in result.stored],
    }


def _sizes(report: SplitReport) -> str:
    rows = []
    for result in (result for result in report.results if result.is_split):
        rows.append(_row(shown_path(result.output or ""), result))
        for member in (member for member in result.members if member.is_split):
            rows.append(
                _row(
                    f"  {_member_name(member, result)}",
                    member if report.options.store else member._replace(debug_file=None),
                )
            )
    new = [result for result in report.results if result.status == "split"]
    if len(new) > 1:
        debug_sizes = {result.debug_file or result.path: result.debug_size or 0 for result in new}
        before, after = sum(r.size_before or 0 for r in new), sum(r.size_after or 0 for r in new)
        rows.append(("total", *map(byte_size, (before, after, sum(debug_sizes.values()))), ""))
    return table(_HEADER, rows, right=(1, 2, 3)) if rows else ""


def _member_name(member: SplitResult, wheel: SplitResult) -> str:
    return member.path.removeprefix(f"{wheel.path}!")


def _row(name: str, result: SplitResult) -> tuple[str, ...]:
    directory = os.path.dirname(result.output or "")
    debug_directory, debug_name = os.path.split(result.debug_file or "")
    return (
        name,
        byte_size(result.size_before or 0) if result.status == "split" else "already split",
        byte_size(result.size_after or 0),
        byte_size(result.debug_size or 0),
        debug_name if debug_directory == directory else shown_path(result.debug_file or ""),
    )


def _remarks(report: SplitReport) -> Iterator[str]:
    """Each refusal has its line. A note that many files share is given once."""
    noted: dict[str, list[str]] = {}
    skipped: dict[str, list[str]] = {}
    for result in report.results:
        for note in result.notes:
            noted.setdefault(note, []).append(shown_path(result.path))
        if result.status == "skipped":
            skipped.setdefault(result.reason, []).append(shown_path(result.path))
        for member in result.members:  # by their short names, as the table has them
            for note in member.notes:
                noted.setdefault(note, []).append(_member_name(member, result))
            if member.status == "skipped":
                skipped.setdefault(member.reason, []).append(_member_name(member, result))
    for label, paths_by_text in ("note", noted), ("skipped", skipped):
        for text, paths in paths_by_text.items():
            names = list(dict.fromkeys(paths))
            each = "each " if len(names) > 1 else ""
            yield printable(f"{label}: {listed(names, 3)}: {each}{text}")
    for result in report.with_members():
        if result.status == "refused":
            yield printable(f"refused: {shown_path(result.path)}: {result.reason}")


def _summary(report: SplitReport) -> str:
    counts = Counter(result.status for result in report.results)
    counts.update(m.status for r in report.results for m in r.members if not m.is_split)
    if not counts:
        return ""
    split = "would be split" if report.options.dry_run else "split"
    parts = [f"{counted(counts['split'], 'file')} {split}"]
    for status in ("already-split", "refused", "failed", "skipped"):
        if counts[status]:
            parts.append(f"{counts[status]:,} {status.replace('-', ' ')}")
    lines = [", ".join(parts) + "."]
    if report.options.dry_run:
        lines.append("Nothing was written.")
    if report.manifests:
        lines.append(f"Manifest: {listed([shown_path(path) for path in report.manifests])}")
    return printable(" ".join(lines))


def _commands(report: SplitReport) -> Iterator[tuple[str, str]]:
    """What makes each tool use a .build-id tree, which none of them finds unasked."""
    directory = report.options.debug_dir
    binaries = [result for result in report.results if result.is_split]
    if not directory or not binaries or report.options.dry_run:
        return
    program = shown_path(binaries[0].output or "") if binaries[0].build_id else "PROGRAM"
    program = os.path.join(os.curdir, program) if program.startswith("-") else program
    setting = shlex.quote(f"set debug-file-directory {directory}:/usr/lib/debug")
    gdb = f"gdb -iex {setting}"
    if sources := _source_tree(report):
        gdb += f" -iex {shlex.quote(f'directory {sources}')}"
    yield "gdb", f"{gdb} {shlex.quote(program)}"
    tree = shlex.quote(os.path.join(directory, ".build-id"))
    yield "perf", f"find {tree} -name '*.debug' -exec perf buildid-cache -u {{}} \\;"


def _source_tree(report: SplitReport) -> str | None:
    """Where the store has the sources of the first binary."""
    first = next(result for result in report.with_members() if result.stored)
    return next((path for path in first.stored if os.path.basename(path) == first.build_id), None)
