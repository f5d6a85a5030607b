"""The functions that look outside the makefile: at files, and at what programs print."""

import posixpath
import re

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.make.functions import each_word, flagless
from buildaudit.frontends.make.limits import MAX_MAKEFILE_BYTES
from buildaudit.frontends.shell.runs import Environment, ExitStatus
from buildaudit.frontends.shell.script import capture
from buildaudit.frontends.shell.text import (
    Text,
    cut,
    mark_conditional,
    placeholder,
    plain,
    retext,
    spaced,
    words,
)
from buildaudit.frontends.shell.tree import Tree, as_one_word, has_wildcard, resolve, restored
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

_READS_NEARBY = (
    r"\b(?:pwd|ls|find|cat|realpath|readlink)\b|(?:test|\[|!|-[ao]) +-[defrsx] (?!/)"
    r"|(?<!\.)\*|(?<!\$)\?"
)

Probes = dict[tuple[str, tuple[Word, ...]], tuple[Text, ExitStatus]]


class ExternalFunctions:
    def __init__(
        self,
        directory: str,
        tree: Tree,
        budget: StepBudget,
        probes: Probes,
    ) -> None:
        self.directory = directory
        self.tree = tree
        self.environment: Environment = {}
        self._budget = budget
        self._probes = probes

    def shell(self, script: Text) -> tuple[Text, ExitStatus]:
        reads_environment = re.search(r"\$[A-Za-z_{]", plain(script))
        probes = {} if reads_environment else self._probes
        key = (self.directory if re.search(_READS_NEARBY, plain(script)) else "", tuple(script))
        if key not in probes:
            location = self._budget.location
            self._budget.spend(100 + len(plain(script)))
            output, status = capture(script, self.directory, location, self.environment, self.tree)
            output = cut(output, 0, len(plain(output).rstrip("\n")))
            probes[key] = [retext(piece, piece.text.replace("\n", " ")) for piece in output], status
        return probes[key]

    def wildcard(self, patterns: Text) -> Text:
        found: list[Word] = []
        for word in words(patterns):
            path = resolve(self.directory, word.text)
            if word.unknown:
                products = (".d", ".o")  # of which a clean tree has none
                found += () if word.text.endswith(products) else flagless(word.unknown)
            elif self.tree.is_system(path) or word.text.startswith("~"):
                found += self._on_the_system(word, path)
            else:
                self._budget.spend(20 + len(self.tree.listing(posixpath.dirname(path))) // 4)
                found += [retext(word, name) for name in self.tree.glob(self.directory, word.text)]
        return spaced(found)

    def _on_the_system(self, word: Word, path: str) -> Text:
        exists = self.tree.exists(path) if self.tree.is_system(path) else None
        if exists is False:
            return ()
        unknown = Unknown(
            word.origin or self._budget.location, f"`{word.text}` may not exist", False
        )
        if has_wildcard(path):
            return flagless(unknown)
        return mark_conditional([word], None if exists else unknown)

    def abspath(self, names: Text) -> Text:
        return each_word(names, lambda name: as_one_word(resolve(self.directory, name)))

    def realpath(self, names: Text) -> Text:
        """Symlinks are left alone, so that files keep the names that the user knows them by."""
        paths = self.abspath(names)
        return each_word(
            paths, lambda path: None if self.tree.exists(restored(path)) is False else path
        )

    def file(self, operation: Text, content: Text = ()) -> Text:
        request = plain(operation).strip()
        path = resolve(self.directory, request[1:].strip())
        if not request.startswith("<") or self.tree.exists(path) is False:
            return ()
        try:
            if self.tree.has(path):
                lines = (
                    filesystem.read_text(path, MAX_MAKEFILE_BYTES)
                    .removesuffix("\n")
                    .splitlines(True)
                )
                return [Word(line, Location(path, number)) for number, line in enumerate(lines, 1)]
        except InputError:
            pass  # it is there but cannot be read, which is as good as not known
        return [placeholder(Unknown(self._budget.location, f"`{request[1:]}` was not read"))]
