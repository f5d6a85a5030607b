"""Reads a compile database: compile_commands.json, whichever tool or machine wrote it."""

import shlex
from collections import defaultdict
from collections.abc import Mapping

from buildaudit.frontends.build_dir.arguments import without
from buildaudit.frontends.build_dir.entries import value_lines
from buildaudit.frontends.build_dir.groups import Group, needs_shell, read_groups
from buildaudit.frontends.build_dir.layout import DatabaseLayout
from buildaudit.frontends.build_dir.origins import builds_code
from buildaudit.frontends.build_dir.shared_origins import SharedOrigins
from buildaudit.frontends.cmake.shell_line import with_environment
from buildaudit.frontends.cmake.toolchain import configuration_name
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown


def read_compile_database(path: str, request: Request) -> Project:
    text = filesystem.read_text(path)
    layout = DatabaseLayout(path)
    readers: defaultdict[str, _ConfigurationReader] = defaultdict(
        lambda: _ConfigurationReader(text, path, request.env)
    )
    groups = read_groups(text, path, exact=request.every_build)
    for group in groups:
        directory = layout.local_directory(group.first.directory)
        readers[group.configuration].add(group, directory)
    name = layout.build_name([(group.first.directory, group.first.file) for group in groups])
    builds = tuple(
        Build(
            configuration_name(name, configuration) if configuration else name,
            Location(path),
            tuple(reader.commands),
            default=len(readers) == 1,
            build_type=configuration or layout.build_type(),
        )
        for configuration, reader in readers.items()
    )
    unknowns = (_not_visible(path, layout),) if builds else ()
    return Project(path, "compile-database", builds, unknowns, files=frozenset([path]))


class _ConfigurationReader:
    """Makes the commands of one configuration."""

    def __init__(self, text: str, path: str, env: Mapping[str, str]) -> None:
        self.commands: list[Command] = []
        self._text = text
        self._path = path
        self._env = env
        self._origins = SharedOrigins()
        self._unaudited: dict[str, Location] = {}

    def add(self, group: Group, directory: str) -> None:
        place = Location(self._path, group.first.line)
        read = self._through_shell if needs_shell(group.arguments) else self._directly
        for command in read(group, Command((), directory, place, group.target)):
            if not builds_code(command):  # so that a compiler that is not audited is named once
                first = self._unaudited.setdefault(command.words[0].text, place)
                command = command._replace(location=first, fix_location=None)
            self.commands.append(command)

    def _directly(self, group: Group, blank: Command) -> list[Command]:
        lines: list[int] = []

        def word_at(index: int) -> Word:
            if not lines:
                lines.extend(value_lines(self._text, group.first))
            line = lines[index if group.first.arguments else 0]
            return Word(group.arguments[index], Location(self._path, line))

        words = self._origins.words(group.arguments, word_at)
        if len(group.sources) > 1:
            words = without(words, group.per_source) + group.sources
        command = blank._replace(words=tuple(words), fix_location=word_at(0).origin)
        return with_environment([command], self._env)

    def _through_shell(self, group: Group, blank: Command) -> list[Command]:
        from buildaudit.frontends.shell.script import read_script  # slow to import, seldom needed

        first = Location(self._path, value_lines(self._text, group.first)[0])
        script = [Word(group.first.command or shlex.join(group.arguments), first)]
        commands = read_script(script, blank.directory, blank.location, blank.target, self._env)
        return [self._origins.shared(command) for command in commands]


def _not_visible(path: str, layout: DatabaseLayout) -> Unknown:
    reason = (
        "a compile database holds no link or post-build commands, launchers or FindCUDA files, "
        "so whether symbols are stripped is not visible"
    )
    if layout.in_build_directory:
        reason += "; name its directory to have them read"
    return Unknown(Location(path), reason, False, ("stripped",))
