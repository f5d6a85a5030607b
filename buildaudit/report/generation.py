"""What `generate` tells its user, as text and as JSON."""

import difflib
import io
import os
import shlex

from buildaudit.files import decode, shown_path
from buildaudit.model.generation import Change, Generation
from buildaudit.wording import printable


def render(result: Generation) -> str:
    lines = [f"{_action(change)}d {shown_path(change.path)}" for change in result.changes]
    lines = lines or ["Nothing to change: the profiling build is up to date."]
    here = shown_path(result.directory)
    enter = "" if here == os.curdir else f"cd {shlex.quote(here)} && "
    for build in result.builds:
        uses = (
            (f"To build for profiling, into {build.directory}/:", build.command),
            (
                f"To make what ships and its debug files, in {build.directory}/ship/:",
                build.split_command,
            ),
            ("To build a wheel for profiling:", build.wheel_command),
        )
        for purpose, command in uses:
            lines += ["", purpose, f"  {enter}{command}"] if command else []
    notes = note_lines(result)
    return "\n".join([*map(printable, lines), *([""] if notes else []), *notes])


def note_lines(result: Generation) -> list[str]:
    return [f"note: {printable(note)}" for note in dict.fromkeys(result.notes)]


def to_json(result: Generation, written: bool) -> dict[str, object]:
    return {
        "schema": 1,
        "written": written,
        "changes": [
            {"path": shown_path(c.path), "action": _action(c), "diff": unified_diff(c)}
            for c in result.changes
        ],
        "builds": [
            {
                "system": build.system,
                "name": build.name,
                "directory": shown_path(os.path.join(result.directory, build.directory)),
                "command": build.command,
                "split_command": build.split_command or None,
                "wheel_command": build.wheel_command or None,
            }
            for build in result.builds
        ],
        "notes": list(dict.fromkeys(result.notes)),
    }


def _action(change: Change) -> str:
    return "create" if change.before is None else "update"


def unified_diff(change: Change) -> str:
    """In the form that `git apply` and `patch -p1` take."""
    name = shown_path(change.path)
    tab = "\t" if " " in name else ""
    old_name = "/dev/null" if change.before is None else f"a/{name}{tab}"
    before = io.StringIO(decode(change.before or b"", change.path)).readlines()
    after = io.StringIO(decode(change.after, change.path)).readlines()
    lines = difflib.unified_diff(before, after, old_name, f"b/{name}{tab}")
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines
    )
