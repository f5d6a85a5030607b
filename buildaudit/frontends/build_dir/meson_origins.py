"""Traces the flags of a Meson build directory to the command line, or to a meson.build."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from buildaudit.flags.programs import base_name, find_program
from buildaudit.frontends.build_dir.meson_info import strings
from buildaudit.frontends.build_dir.origins import builds_code, compiled_language
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location

_TOKEN = re.compile(r"#.*|'''.*?'''|'((?:[^'\\\n]|\\.)*)'|^\s*(project)\s*\(")
LANGUAGE_NAMES: dict[str, str] = {"C": "c", "CXX": "cpp", "CUDA": "cuda", "Fortran": "fortran"}
# How reports name each option for which Meson adds flags by itself.
OWN_OPTIONS = {
    name: f"Meson's `{name}` option"
    for name in ("buildtype", "optimization", "debug", "b_sanitize", "b_coverage", "strip")
}


class MesonTracer:
    """A flag is traced to the option that brought it, or to the one line that spells it."""

    def __init__(self, directory: str, files: Iterable[str], options: Mapping[str, object]) -> None:
        self._options = options
        self._spelt: dict[str, list[Location]] = {}  # the lines that hold each string
        self._defaults: dict[str, Location] = {}  # of default_options
        self._given: dict[str, Location] = {}  # to `meson setup`
        self._project: Location | None = None
        for path in filter(filesystem.is_file, files):
            self._scan(path)
        self.command_line = posixpath.join(directory, "meson-private", "cmd_line.txt")
        text = (
            filesystem.read_text(self.command_line) if filesystem.is_file(self.command_line) else ""
        )
        for number, line in enumerate(text.split("\n"), 1):
            self._given[line.partition(" = ")[0]] = Location(self.command_line, number)

    def option_place(self, name: str) -> Location | None:
        return self._given.get(name) or self._defaults.get(name)

    def chooses_build_type(self) -> bool:
        """Whether the user did, and not the project or Meson's default."""
        return not self._given.keys().isdisjoint(("buildtype", "optimization"))

    def _option_behind(self, flag: str) -> str | None:
        """`buildtype` sets `optimization` and `debug`, unless they are given themselves."""
        level = self._options.get("optimization")
        if flag.startswith("-fsanitize=") and self._options.get("b_sanitize") not in ("none", []):
            return "b_sanitize"
        if flag == "--coverage" and self._options.get("b_coverage"):
            return "b_coverage"
        is_debug_type = self._options.get("buildtype") == "debug"
        if flag == f"-O{level}" or (flag == "-G" and (level == "0" or is_debug_type)):
            own = "optimization"
        elif flag in ("-g", "-lineinfo") and self._options.get("debug"):
            own = "debug"
        else:
            return None
        return own if self.option_place(own) else "buildtype"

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
        names = [LANGUAGE_NAMES.get(language, "")] if language else LANGUAGE_NAMES.values()
        options = [f"{name}_args" if language else f"{name}_link_args" for name in names]
        flags = {flag: name for name in options for flag in strings(self._options.get(name))}
        words = tuple(self._traced_word(word, flags) for word in command.words)
        return command._replace(words=words, fix_location=self._project)

    def _traced_word(self, word: Word, from_options: Mapping[str, str]) -> Word:
        if not word.text.startswith("-"):
            return word
        places = self._spelt.get(word.text, ())
        if name := from_options.get(word.text):  # or from CFLAGS, which Meson keeps no line of
            place = self.option_place(name) or word.origin
            return word._replace(origin=place, via=f"Meson's `{name}` option")
        if name := self._option_behind(word.text):
            place = self.option_place(name) or self._project or word.origin
            return word._replace(origin=place, via=OWN_OPTIONS[name])
        return word._replace(origin=places[0]) if len(places) == 1 else word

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
