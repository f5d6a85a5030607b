"""Each build's effective commands, with where each flag comes from."""

import itertools
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit.files import shown_path, shown_place
from buildaudit.model.build import Build, Command, Project, Role, Word
from buildaudit.wording import counted, listed, printable

_FLAG_COLUMN = 44


class ShownBuild(NamedTuple):
    project: Project
    build: Build
    role: Role
    commands: Sequence[tuple[Command, Sequence[Word]]]  # each with its flags, response files read


def as_json(builds: Sequence[ShownBuild]) -> dict[str, object]:
    return {
        "schema": 1,
        "builds": [
            {
                "path": shown_path(shown.project.root),
                "system": shown.project.system,
                "name": shown.build.name,
                "role": shown.role,
                "settings": shown.build.settings,
                "commands": [_command_json(command, flags) for command, flags in shown.commands],
            }
            for shown in builds
        ],
    }


def _command_json(command: Command, flags: Sequence[Word]) -> dict[str, object]:
    return {
        "target": command.target,
        "path": shown_path(command.location.path),
        "line": command.location.line,
        "directory": shown_path(command.directory),
        "arguments": [word.text for word in command.words],
        "flags": [
            {
                "flag": word.text,
                "path": shown_path(word.origin.path) if word.origin else None,
                "line": word.origin.line if word.origin else None,
                "via": word.via,
                "condition": word.condition,
                "unknown": gap.reason
                if (gap := word.unknown or word.unresolved_condition)
                else None,
            }
            for word in flags
        ],
    }


def render(builds: Sequence[ShownBuild]) -> str:
    return "\n\n".join("\n".join(map(printable, _build_lines(shown))) for shown in builds)


def _build_lines(shown: ShownBuild) -> Iterator[str]:
    settings = f", with {' '.join(shown.build.settings)}" if shown.build.settings else ""
    yield f"{shown_path(shown.project.root)}: {shown.build.name} ({shown.role}{settings})"
    # Commands that differ only in their files are shown once.
    alike: dict[tuple[str, tuple[Word, ...]], list[Command]] = {}
    for command, flags in shown.commands:
        alike.setdefault((command.words[0].text, tuple(flags)), []).append(command)
    for (_, flags), commands in alike.items():
        targets = listed(list(dict.fromkeys(command.target for command in commands)), 3)
        more = f", and {counted(len(commands) - 1, 'more command')} like it" if commands[1:] else ""
        yield ""
        yield f"  {targets} ({shown_place(commands[0].location)}){more}"
        yield f"  $ {shlex.join(word.text for word in commands[0].words)}"
        for source, words in itertools.groupby(flags, _source):
            yield f"      {' '.join(word.text for word in words):{_FLAG_COLUMN}}  {source}"


def _source(word: Word) -> str:
    parts = [shown_place(word.origin) if word.origin else "", word.via]
    if word.condition:
        parts.append(f"under {word.condition}")
    if gap := word.unknown or word.unresolved_condition:
        parts.append(f"unknown: {gap.reason}")
    return ", ".join(filter(None, parts)) or "a default"
