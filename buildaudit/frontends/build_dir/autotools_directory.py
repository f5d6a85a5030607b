"""Reads a directory that an Autotools `configure` script set up, through its makefiles."""

import posixpath
import re

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.make.project import read_project
from buildaudit.model.build import Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown


def read_autotools_directory(directory: str, request: Request) -> Project:
    candidates = (posixpath.join(directory, name) for name in MAKEFILE_NAMES)
    makefile = next(filter(filesystem.is_file, candidates), None)
    if makefile is None:
        place = Location(posixpath.join(directory, "config.status"))
        unknown = Unknown(place, "`configure` wrote no makefile here; run it again", False)
        return Project(directory, "autotools", (), (unknown,))
    project = read_project(makefile, request)
    tracer = _TemplateTracer()
    is_among_sources = filesystem.exists(posixpath.join(directory, "configure"))
    builds = []
    for build in project.builds:
        if build.default and not is_among_sources:  # the directory's name sets the role
            build = build._replace(name=posixpath.basename(directory), forced=False)
        builds.append(build._replace(commands=tuple(map(tracer.traced, build.commands))))
    return project._replace(root=directory, system="autotools", builds=tuple(builds))


def makefile_variable(makefile: str, name: str) -> str | None:
    """What `configure` substituted for a variable, which it writes on one line."""
    match = re.search(rf"(?m)^{name}[ \t]*=[ \t]*(.*)$", "\n".join(_lines(makefile)))
    return match[1].strip() if match else None


def _lines(path: str) -> list[str]:
    try:
        return filesystem.read_text(path).split("\n")
    except InputError:
        return []


class _TemplateTracer:
    """Moves a flag from a generated makefile to the same line in Makefile.am or Makefile.in."""

    def __init__(self) -> None:
        self._moves: dict[str, dict[int | None, Location]] = {}

    def traced(self, command: Command) -> Command:
        return command._replace(words=tuple(map(self._traced_word, command.words)))

    def _traced_word(self, word: Word) -> Word:
        if word.origin is None:
            return word
        path, line = word.origin
        if path not in self._moves:
            self._moves[path] = _lines_in_template(path)
        place = self._moves[path].get(line)
        return word._replace(origin=place) if place else word


def _lines_in_template(makefile: str) -> dict[int | None, Location]:
    directory, name = posixpath.split(makefile)
    source = posixpath.normpath(
        posixpath.join(directory, makefile_variable(makefile, "srcdir") or "")
    )
    templates = (posixpath.join(source, name + suffix) for suffix in (".am", ".in"))
    template = next(filter(filesystem.is_file, templates), "")
    numbers: dict[str, list[int]] = {}
    for number, line in enumerate(_lines(template) if template else (), 1):
        numbers.setdefault(line.strip(), []).append(number)
    return {
        number: Location(template, found[0])
        for number, line in enumerate(_lines(makefile), 1)
        if len(found := numbers.get(line.strip(), [])) == 1
    }
