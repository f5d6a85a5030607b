"""The steps of a build that CMake's Makefile generators wrote.

Those files use so little of make, and are so large, that they are not worth a full evaluation.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from buildaudit.frontends.build_dir.arguments import split_posix
from buildaudit.frontends.build_dir.layout import target_of
from buildaudit.frontends.build_dir.order import needed_first
from buildaudit.frontends.build_dir.steps import ShellStep
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Word
from buildaudit.model.place import Location

TOP_MAKEFILE = posixpath.join("CMakeFiles", "Makefile2")

_VARIABLE = re.compile(r"(\w+) =(.*)")
_RULE = re.compile(r"((?:[^\s:#\\]|\\.)+) ?:(.*)")
_REFERENCE = re.compile(r"\$\((\w+)\)|\$\$")
_COMPILES = re.compile(r"\$\(\w+_FLAGS\)")
_BOOKKEEPING = re.compile(r" -E cmake_(?:echo_color|depends|progress_\w+) |cmake_clean_target")
_BUILD_GOAL = "/build"


class _GeneratedRule(NamedTuple):
    needs: list[str]
    recipe: list[Word]


class _GeneratedMakefile(NamedTuple):
    variables: dict[str, Word]
    rules: dict[str, _GeneratedRule]

    def recipes(self, *goals: str) -> Iterator[Word]:
        for rule in needed_first(goals, self.rules):
            yield from rule.recipe


def default_steps(directory: str, files: list[str]) -> tuple[list[ShellStep], list[str]]:
    """What a plain `make` runs, and the targets with code of their own that it leaves out.

    The makefiles that are read are added to `files`.
    """
    top = _read(posixpath.join(directory, TOP_MAKEFILE), files)
    built = _target_folders(top.recipes("all"))
    steps = []
    for folder in built:
        makefile = _read(posixpath.join(directory, folder, "build.make"), files)
        flags = posixpath.join(directory, folder, "flags.make")
        if filesystem.exists(flags):
            makefile.variables.update(_read(flags, files).variables)
        target = _target(folder)
        for line in makefile.recipes(f"{folder}/depend", folder + _BUILD_GOAL):
            if line.origin and not _BOOKKEEPING.search(line.text):
                text = _expanded(line, makefile.variables)
                steps.append(
                    ShellStep(text, line.origin, target, bool(_COMPILES.search(line.text)))
                )
    left_out = [
        _target(folder)
        for folder in _target_folders(top.recipes(*top.rules))
        if folder not in built and filesystem.exists(posixpath.join(directory, folder, "link.txt"))
    ]
    return steps, left_out


def _target_folders(recipes: Iterator[Word]) -> dict[str, None]:
    """Of lines such as `$(MAKE) -f a.dir/build.make a.dir/build`."""
    goals = (split_posix(line.text)[-1] for line in recipes if "/build.make" in line.text)
    return dict.fromkeys(
        goal.removesuffix(_BUILD_GOAL) for goal in goals if goal.endswith(_BUILD_GOAL)
    )


def _target(folder: str) -> str:
    return target_of(folder) or posixpath.basename(folder)


def _read(path: str, files: list[str]) -> _GeneratedMakefile:
    files.append(path)
    makefile = _GeneratedMakefile({}, {})
    rule = _GeneratedRule([], [])
    for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
        if line.startswith("\t"):
            rule.recipe.append(Word(line.lstrip("\t@+"), Location(path, number)))
        elif match := _VARIABLE.match(line):
            value = match[2].strip().replace("\\#", "#")
            makefile.variables[match[1]] = Word(value, Location(path, number))
        elif match := _RULE.match(line):
            rule = makefile.rules.setdefault(_unescaped(match[1]), _GeneratedRule([], []))
            rule.needs.append(_unescaped(match[2].strip()))  # CMake writes one to a line
    return makefile


def _unescaped(name: str) -> str:
    return name.replace("\\", "").replace("$(EQUALS)", "=")


def _expanded(line: Word, variables: dict[str, Word]) -> list[Word]:
    pieces = []
    position = 0
    for match in _REFERENCE.finditer(line.text):
        pieces.append(Word(line.text[position : match.start()] + "$" * (not match[1]), line.origin))
        if value := variables.get(match[1]):
            pieces.append(Word(value.text.replace("$$", "$"), value.origin))
        position = match.end()
    return [*pieces, Word(line.text[position:], line.origin)]
