"""What a target gets from the libraries that it links, and from theirs."""

import posixpath
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands.unresolved import sounds_like_flags
from buildaudit.frontends.cmake.generator.context import ConfiguredTree
from buildaudit.frontends.cmake.generator.expressions import OBJECTS_OF, Expressions, GenexScope
from buildaudit.frontends.cmake.generator.options import with_linker_prefix
from buildaudit.frontends.cmake.graph import CMakeTarget
from buildaudit.frontends.cmake.language.text import as_word, is_false, join, shell_words
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import (
    mark_conditional,
    placeholder,
    uncertainty,
    unknown_in,
)
from buildaudit.model.build import Language, Word
from buildaudit.model.place import Unknown

_OTHER_LANGUAGES = (".ispc", ".swift", ".rs", ".sycl", ".cs", ".d")
_Leaf = TypeVar("_Leaf", bound=Hashable)
_Dependency = tuple[
    CMakeTarget, Unknown | None
]  # a library, and why it may not be linked after all


class _Closure(Generic[_Leaf]):
    """The leaves under a link, depth first and each once. Memoised, so long chains stay cheap."""

    def __init__(
        self, expand: Callable[[_Dependency], tuple[Sequence[_Leaf], list[_Dependency]]]
    ) -> None:
        self._expand = expand
        self._expanded: dict[_Dependency, tuple[Sequence[_Leaf], list[_Dependency]]] = {}
        self._complete: dict[_Dependency, list[_Leaf]] = {}

    def under(self, links: list[_Dependency]) -> list[_Leaf]:
        for link in reversed([link for link in self._walk(links) if link not in self._complete]):
            self._complete[link] = self._leaves([link])
        return self._leaves(links)

    def _leaves(self, links: list[_Dependency]) -> list[_Leaf]:
        groups = (self._complete.get(link, self._expanded[link][0]) for link in self._walk(links))
        return list(dict.fromkeys(leaf for group in groups for leaf in group))

    def _walk(self, links: list[_Dependency]) -> Iterator[_Dependency]:
        pending, seen = links[::-1], set()
        while pending:
            link = pending.pop()
            if link in seen:
                continue
            seen.add(link)
            if link not in self._expanded:
                self._expanded[link] = self._expand(link)
            if link not in self._complete:
                pending += self._expanded[link][1][::-1]
            yield link


class UsageRequirements:
    def __init__(self, context: ConfiguredTree) -> None:
        self._context = context
        self._cm = context.cm
        self.expressions = Expressions(context, self.inherited)
        self._closures: dict[tuple[str, bool], _Closure[_Dependency]] = {}
        self._links: dict[tuple[CMakeTarget, str, bool], tuple[list[str], list[_Dependency]]] = {}
        self._sources: dict[CMakeTarget, dict[Language, list[str]]] = {}
        self._objects: dict[CMakeTarget, list[CMakeTarget]] = {}
        self._resolving: set[tuple[CMakeTarget, str]] = set()
        self.unseen_sources: dict[CMakeTarget, Unknown] = {}
        self.other_sources: dict[CMakeTarget, str] = {}  # one in a language that is not audited
        self._link_flags = _Closure(self._flags_of)
        self._link_languages = _Closure(self._languages_of)

    def _libraries(
        self, target: CMakeTarget, name: str, linking: bool
    ) -> tuple[list[str], list[_Dependency]]:
        """The items of a list of libraries: those that are no target, and those that are."""
        key = target, name, linking
        if key not in self._links:
            others, links = self._links[key] = [], []
            scope = GenexScope(target.directory, target, "", linking)
            for item in self.expressions.items(target.properties.get(name, ""), scope):
                if library := self._cm.target(item):
                    unresolved = uncertainty(item)
                    links.append(
                        (library, None if unresolved is target.unresolved_condition else unresolved)
                    )
                else:
                    others.append(item)
        return self._links[key]

    def _onward(self, link: _Dependency, linking: bool) -> list[_Dependency]:
        links = self._libraries(link[0], "INTERFACE_LINK_LIBRARIES", linking)[1]
        if "INTERFACE_LINK_LIBRARIES_DIRECT" in link[0].properties:
            links = self._libraries(link[0], "INTERFACE_LINK_LIBRARIES_DIRECT", linking)[1] + links
        return [(library, link[1] or unresolved) for library, unresolved in links]

    def linked(self, target: CMakeTarget, linking: bool = True) -> list[_Dependency]:
        return self._libraries(target, "LINK_LIBRARIES", linking)[1]

    def inherited(self, target: CMakeTarget, name: str, scope: GenexScope) -> str:
        """The property `name`, evaluated, followed by the INTERFACE_ form of it from libraries."""
        if (target, name) in self._resolving:
            raise LimitExceeded(f"the property {name} of {target.name} refers to itself")
        interface = name if name.startswith("INTERFACE_") else f"INTERFACE_{name}"
        is_link_options = interface == "INTERFACE_LINK_OPTIONS"
        linking = is_link_options and "CMP0099" in (scope.target or target).new_policies
        if (interface, linking) not in self._closures:
            self._closures[interface, linking] = _Closure(
                lambda link: (
                    [link] * (interface in link[0].properties),
                    self._onward(link, linking),
                )
            )
        links = (
            self._onward((target, None), linking)
            if name == interface
            else self.linked(target, is_link_options)
        )
        self._resolving.add((target, name))
        values = [self.expressions.evaluate(target.properties.get(name, ""), scope)]
        for library, unresolved in self._closures[interface, linking].under(links):
            values.append(
                mark_conditional(
                    self.expressions.evaluate(library.properties[interface], scope), unresolved
                )
            )
        self._resolving.remove((target, name))
        return join(list(filter(None, values)))

    def unread_libraries(self, target: CMakeTarget) -> list[Word]:
        """Gaps for libraries of flags, such as `project_options`, that are defined out of sight."""
        unknowns = []
        for item in self._libraries(target, "LINK_LIBRARIES", False)[0]:
            package = item.partition("::")[0].upper()
            is_named = item[0] not in "-/{" and (
                "::" not in item or package not in self._cm.presumed.packages
            )
            if is_named and sounds_like_flags(item):
                reason = f"the target {item} is not defined in any file that was found"
                where = as_word(item).origin or target.location
                unknowns.append(as_word(placeholder(item, Unknown(where, reason))))
        return unknowns

    def sources(self, target: CMakeTarget) -> dict[Language, list[str]]:
        """The absolute paths of the sources that `target` compiles, by language."""
        if target not in self._sources:
            directory = target.directory
            found = self._sources.setdefault(target, {})
            objects = self._objects.setdefault(target, [])
            value = self.inherited(target, "SOURCES", GenexScope(directory, target))
            for item in dict.fromkeys(self.expressions.items(value, GenexScope(directory, target))):
                path = self._with_suffix(target, directory.source_path(item))
                if item.startswith(OBJECTS_OF):
                    objects += filter(None, [self._cm.target(item.removeprefix(OBJECTS_OF))])
                elif language := self._language(target, path):
                    found.setdefault(language, []).append(path)
                elif unknown := unknown_in(item):
                    self.unseen_sources.setdefault(target, unknown)
                elif path.endswith(_OTHER_LANGUAGES):
                    self.other_sources.setdefault(target, path)
        return self._sources[target]

    def _with_suffix(self, target: CMakeTarget, path: str) -> str:
        """Under the old policy, `add_executable(app main)` finds main.c."""
        if "CMP0115" in target.new_policies or "." in path.rpartition("/")[2]:
            return path
        guesses = (f"{path}.{s}" for s in toolchain.SOURCE_LANGUAGES)
        return (
            next(filter(filesystem.is_file, guesses), path)
            if self._cm.is_project_file(path)
            else path
        )

    def objects(self, target: CMakeTarget) -> list[CMakeTarget]:
        self.sources(target)
        return self._objects[target]

    def _language(self, target: CMakeTarget, path: str) -> Language | None:
        properties = target.directory.source_properties.get(path, {})
        if not is_false(properties.get("HEADER_FILE_ONLY", "")):
            return None
        chosen = next(
            (name for name in toolchain.LANGUAGES if name == properties.get("LANGUAGE")), None
        )
        language = chosen or toolchain.SOURCE_LANGUAGES.get(posixpath.splitext(path)[1][1:])
        return language if language in self._cm.graph.languages else None

    def _flags_of(self, link: _Dependency) -> tuple[list[Word], list[_Dependency]]:
        others = self._libraries(link[0], "INTERFACE_LINK_LIBRARIES", True)[0]
        return _flag_words([mark_conditional(item, link[1]) for item in others]), self._onward(
            link, True
        )

    def library_flags(self, target: CMakeTarget) -> list[Word]:
        """The flags, such as -s, that are listed among libraries."""
        others, links = self._libraries(target, "LINK_LIBRARIES", True)
        return _flag_words(others) + self._link_flags.under(links)

    def own_languages(self, target: CMakeTarget) -> list[Language]:
        """Those of its sources, and of the object libraries that it names itself."""
        linked = (each for each, _ in self.linked(target) if each.kind == "OBJECT_LIBRARY")
        owners = (target, *self.objects(target), *linked)
        return [language for owner in owners for language in self.sources(owner)]

    def _languages_of(self, link: _Dependency) -> tuple[list[Language], list[_Dependency]]:
        passes_on = link[0].kind == "STATIC_LIBRARY"
        return self.own_languages(link[0]) if passes_on else [], self._onward(link, True)

    def library_languages(self, target: CMakeTarget) -> list[Language]:
        return self._link_languages.under(self.linked(target))


def _flag_words(items: list[str]) -> list[Word]:
    """An unknown item is a library, unless the unknown could well be flags."""
    return [
        word
        for item in items
        if item.startswith(("-", "LINKER:"))
        or getattr(unknown_in(item), "could_supply_flags", False)
        for word in with_linker_prefix(shell_words(item))
        if not word.text.startswith(("-l", "-L"))
    ]
