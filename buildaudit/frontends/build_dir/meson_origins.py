"""Traces the flags of a Meson build directory to the command line, or to a meson.build."""

import os
import re
from collections.abc import Iterable, Mapping

from buildaudit.flags.programs import base_name, find_program
from buildaudit.frontends.build_dir.meson_info import strings
from buildaudit.frontends.build_dir.origins import builds_code, compiled_language
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_TOKEN = re.compile(r"#.*|'''.*?'''|'((?:[^'\\\n]|\\.)*)'|^\s*(project)\s*\(")
_OPTION_NAMES = {"C": "c", "CXX": "cpp", "CUDA": "cuda", "Fortran": "fortran"}


class MesonTracer:
    """A flag is traced only if one line spells it and Meson does not add it by itself."""

    def __init__(self, directory: str, files: Iterable[str], options: Mapping[str, object]) -> None:
        self._options = options
        self._spelt: dict[str, list[Location]] = {}  # the lines that hold each string
        self._defaults: dict[str, Location] = {}  # of default_options
        self._given: dict[str, Location] = {}  # to `meson setup`
        self._project: Location | None = None
        for path in filter(filesystem.is_file, files):
            self._scan(path)
        self.command_line = os.path.join(directory, "meson-private", "cmd_line.txt")
        text = (
            filesystem.read_text(self.command_line) if filesystem.is_file(self.command_line) else ""
        )
        for number, line in enumerate(text.split("\n"), 1):
            self._given[line.partition(" = ")[0]] = Location(self.command_line, number)
        self._mesons_own = {f"-O{options.get('optimization')}"}
        if options.get("debug"):
            self._mesons_own |= {"-g", "-G", "-lineinfo"}

    def option_place(self, name: str) -> Location | None:
        return self._given.get(name) or self._defaults.get(name)

    def traced(self, command: Command) -> Command:
        if not builds_code(command):
            program = find_program(command).word
            places = self._spelt.get(base_name(program.text), ())
            if len(places) != 1:
                return command
            return command._replace(
                words=tuple(w._replace(origin=places[0]) for w in command.words), location=places[0]
            )
        language = compiled_language(command)
        names = [_OPTION_NAMES.get(language, "")] if language else _OPTION_NAMES.values()
        options = [f"{name}_args" if language else f"{name}_link_args" for name in names]
        flags = {flag: name for name in options for flag in strings(self._options.get(name))}
        words = tuple(self._traced_word(word, flags) for word in command.words)
        return command._replace(words=words, fix_location=self._project)

    def _traced_word(self, word: Word, from_options: Mapping[str, str]) -> Word:
        places = self._spelt.get(word.text, ())
        place = None
        if word.text in from_options:  # or from CFLAGS, which Meson keeps no line of
            place = self.option_place(from_options[word.text])
        elif word.text.startswith("-fsanitize="):
            place = self.option_place("b_sanitize")
        elif word.text == "-O0" and word.text in self._mesons_own and not places:
            place = self.option_place("optimization")
        if not place and len(places) == 1 and word.text not in {*self._mesons_own, *from_options}:
            place = places[0]
        return word._replace(origin=place) if place and word.text.startswith("-") else word

    def _scan(self, path: str) -> None:
        for number, line in enumerate(filesystem.read_text(path).split("\n"), 1):
            for match in _TOKEN.finditer(line):
                place = Location(path, number)
                if match[2]:
                    self._project = self._project or place
                elif match[1] and place not in self._spelt.setdefault(match[1], [])[-1:]:
                    self._spelt[match[1]].append(place)
                    if "=" in match[1] or line[match.end() :].lstrip().startswith(":"):
                        self._defaults.setdefault(match[1].partition("=")[0].strip(), place)
