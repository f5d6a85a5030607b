"""The settings of a configured tree, looked up by directory and configuration."""

import posixpath
from typing import NamedTuple

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.graph import CMakeTarget, Directory
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.text import as_word, shell_words, split_list
from buildaudit.model.build import Family, Word
from buildaudit.model.place import Location


class Compiler(NamedTuple):
    words: list[Word]
    identity: str
    family: Family | None


class ConfiguredTree:
    def __init__(self, cm: Interpreter, build_type: str | None) -> None:
        """`build_type` stands in for CMAKE_BUILD_TYPE, where the configure never looked at it."""
        self.cm = cm
        self._build_type = build_type
        self._shared: dict[str, bool] = {}
        self._words: dict[int, tuple[str, list[Word]]] = {}

    def variable(self, directory: Directory, name: str) -> str:
        value = directory.variables.get(name)
        return self.cm.variables.cache.get(name, "") if value is None else value

    def config(self, directory: Directory) -> str:
        if self._build_type is None:
            return self.variable(directory, "CMAKE_BUILD_TYPE")
        return self._build_type

    def per_config(self, directory: Directory, name: str) -> list[str]:
        """`name`, and its variant for this configuration."""
        config = self.config(directory).upper()
        return [name, f"{name}_{config}"] if config else [name]

    def target_setting(self, target: CMakeTarget, name: str) -> str:
        """A property that its variant for this configuration overrides."""
        names = self.per_config(target.directory, name)
        return target.properties.get(names[-1], target.properties.get(name, ""))

    def split(self, flags: str) -> list[Word]:
        """Many directories share one value, so each is split only once."""
        if id(flags) not in self._words:
            self._words[id(flags)] = flags, shell_words(flags)
        return self._words[id(flags)][1]

    def flags(self, directory: Directory, name: str) -> list[Word]:
        """The words of a variable such as CMAKE_C_FLAGS, then of its variant."""
        names = self.per_config(directory, name)
        return [word for each in names for word in self.split(self.variable(directory, each))]

    def compiler(self, directory: Directory, language: str) -> Compiler:
        value = self.variable(directory, f"CMAKE_{language}_COMPILER")
        words = [as_word(item) for item in split_list(value)] or [Word("cc")]
        if len(words) == 1 and not posixpath.isabs(value):  # "ccache gcc -m64"
            words = shell_words(value) or words
        arguments = self.variable(directory, f"CMAKE_{language}_COMPILER_ARG1")
        words += self.split(arguments)
        identity = self.variable(directory, f"CMAKE_{language}_COMPILER_ID")
        return Compiler(words, identity, toolchain.family(value + arguments, identity))

    def rule_launcher(self, name: str, directory: Directory, target: CMakeTarget | None) -> str:
        tables = [target.properties] if target else []
        tables += [
            *(each.properties for each in directory.lineage()),
            self.cm.graph.global_properties,
        ]
        return next((table[name] for table in tables if name in table), "")

    def _is_shared(self, flags: str) -> bool:
        """Whether one line that edits the variable `flags` serves every directory that builds."""
        if flags not in self._shared:
            built = (t for t in self.cm.graph.targets.values() if t.is_compiled)
            edits = {target.directory.flag_edits.get(flags) for target in built}
            self._shared[flags] = len(edits) == 1
        return self._shared[flags]

    def fix_location(self, directory: Directory, flags: str, language: str) -> Location | None:
        """Where a flag that `directory` lacks in the variable `flags` is best added."""
        for name in self.per_config(directory, flags):
            edit = directory.flag_edits.get(name)
            if edit and (edit.overwrites or edit.directory is self.cm.top or self._is_shared(name)):
                return edit.location
        return self.cm.graph.languages.get(language) or self.cm.graph.project_location

    def fix_anchor(
        self, directory: Directory, language: str, shown: Location | None
    ) -> Location | None:
        """The command after which a flag that is appended for this configuration lasts.

        That is `shown`, where the finding points, unless a later command resets the variable.
        """
        names = self.per_config(directory, f"CMAKE_{language}_FLAGS")
        resets = (directory.resets.get(name) for name in (f"{names[0]}_INIT", names[-1]))
        edits = filter(None, map(directory.flag_edits.get, names))
        anchors = [*filter(None, resets), *(e.anchor for e in edits if e.location == shown)]
        return max(anchors, key=lambda anchor: anchor.step).location if anchors else shown
