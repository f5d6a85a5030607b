"""What `generate` tells its user, as text and as JSON."""

import os
import shlex

from buildaudit.changes import unified_diff
from buildaudit.files import shown_path
from buildaudit.model.generation import Change, Generation
from buildaudit.wording import printable

_MOST_NAMED = 2


def render(result: Generation) -> str:
    lines = [f"{_action(change)}d {shown_path(change.path)}" for change in result.changes]
    lines = lines or ["Nothing to change: the profiling build is up to date."]
    here = shown_path(result.directory)
    enter = "" if here == os.curdir else f"cd {shlex.quote(here)} && "
    uses: dict[str, list[str]] = {}
    for build in result.builds:
        # Among many builds, the guide gives each one's directory.
        is_named = build.directory and len(result.builds) <= _MOST_NAMED
        into = f", into {build.directory}/" if is_named else ""
        ship = f", in {build.directory}/ship/" if is_named else ""
        for purpose, command in (
            (f"To build for profiling{into}:", build.command),
            (f"To make what ships and its debug files{ship}:", build.split_command),
            ("To build a wheel for profiling:", build.wheel_command),
        ):
            if command:
                uses.setdefault(purpose, []).append(f"  {enter}{command}")
    for purpose, commands in uses.items():
        lines += ["", purpose, *commands]
    notes = note_lines(result)
    return "\n".join([*map(printable, lines), *([""] if notes else []), *notes])


def note_lines(result: Generation) -> list[str]:
    return [f"note: {printable(note)}" for note in dict.fromkeys(result.notes)]


def to_json(result: Generation, written: bool) -> dict[str, object]:
    return {
        "schema": 1,
        "written": written,
        "changes": [
            {"path": shown_path(c.path), "action": _action(c), "diff": os.fsdecode(unified_diff(c))}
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
