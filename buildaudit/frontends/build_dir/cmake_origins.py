"""Traces the flags of a CMake build directory to the project's files, or to the cache.

The sources are evaluated with the directory's own cache. Where that gives the same target and
file the same flag, the flag has the origin that the evaluation found.
"""

import posixpath
from collections.abc import Mapping

from buildaudit.errors import BuildauditError
from buildaudit.flags.programs import base_name, find_program
from buildaudit.frontends.build_dir.cache import Cache
from buildaudit.frontends.build_dir.origins import builds_code, compiled_language, sources
from buildaudit.frontends.cmake.language.text import FLAG
from buildaudit.frontends.common.traced_string import from_pieces
from buildaudit.model.build import Build, Command, Language, LostFlag, Request, Word

_LINKER_FLAGS = tuple(f"CMAKE_{kind}_LINKER_FLAGS" for kind in ("EXE", "SHARED", "MODULE"))
_LINKING_LANGUAGES = ("CXX", "C", "CUDA", "HIP", "Fortran")  # their flags reach the link too
_TO_HOST_COMPILER = "-Xcompiler="


class CMakeTracer:
    def __init__(self, cache: Cache, configuration: str) -> None:
        self.lost: tuple[LostFlag, ...] = ()
        self._cache = cache
        self._configuration = configuration
        self._models: dict[tuple[str, str], list[Command]] = {}

    def evaluate(self, source: str, env: Mapping[str, str]) -> None:
        """Learn what the project in the directory `source` would run."""
        build = self._configure(source, env, self._configuration)
        if build is None:
            return
        self.lost = tuple(each for each in build.lost if not self._is_default(each.word))
        for command in build.commands:
            for subject in _subjects(command):
                for target in (command.target, ""):
                    self._models.setdefault((target, subject), []).append(command)

    def is_default_type(self, source: str, env: Mapping[str, str]) -> bool:
        """Whether the project takes this build type when none is asked for."""
        build = self._configure(source, env, "")
        return build is not None and build.build_type.upper() == self._configuration.upper()

    def _configure(self, source: str, env: Mapping[str, str], build_type: str) -> Build | None:
        from buildaudit.frontends.cmake.project import configure

        defines = {
            name: from_pieces([Word(value, place)]) if _makes_flags(name, value) else value
            for name, (value, kind, place) in self._cache.entries.items()
            if kind != "STATIC" and not (kind == "INTERNAL" and name.startswith("CMAKE_"))
        }
        defines["CMAKE_GENERATOR"] = self._cache.value("CMAKE_GENERATOR")
        request = Request({**defines, "CMAKE_BUILD_TYPE": build_type}, env)
        cmakelists = posixpath.join(source, "CMakeLists.txt")
        try:
            return configure(cmakelists, request, posixpath.dirname(self._cache.path)).builds[0]
        except BuildauditError:  # the generated lines are still there to name
            return None

    def _is_default(self, word: Word) -> bool:
        """The cache also holds CMake's own flags for each build type, which nobody asked for."""
        entries = self._cache.entries.items()
        name = next((name for name, entry in entries if entry.location == word.origin), "")
        return word.text == "-g" and name.endswith(("_DEBUG", "_RELWITHDEBINFO"))

    def traced(self, command: Command) -> Command:
        subject = _subjects(command)[0]
        models = self._models.get((command.target, subject), [])
        if not models and len(self._models.get(("", subject), ())) == 1:
            models = self._models["", subject]  # a custom command, which has no target's name
        if models:
            texts = {_plain(word) for word in command.words}
            model = max(models, key=lambda m: len(texts.intersection(map(_plain, m.words))))
            return _like(command, model)
        return self._from_cache(command) if builds_code(command) else command

    def _from_cache(self, command: Command) -> Command:
        """With no sources to go by, a flag that just one of CMake's variables holds is from it."""
        names = _flag_variables(compiled_language(command))
        names += [f"{name}_{self._configuration.upper()}" for name in names]
        entries = [self._cache.entries[name] for name in names if name in self._cache.entries]
        flags = [(entry.value.replace(";", " ").split(), entry.location) for entry in entries]
        words = []
        for word in command.words:
            places = [place for texts, place in flags if word.text in texts]
            words.append(word._replace(origin=places[0]) if len(places) == 1 else word)
        fix_location = entries[0].location if entries else None
        return command._replace(words=tuple(words), fix_location=fix_location)


def _makes_flags(name: str, value: str) -> bool:
    return bool(FLAG.search(value)) or name.endswith("_ARCHITECTURES")


def _flag_variables(language: Language | None) -> list[str]:
    if language is None:
        return [*_LINKER_FLAGS, *(f"CMAKE_{name}_FLAGS" for name in _LINKING_LANGUAGES)]
    return [f"CMAKE_{language}_FLAGS", *["CUDA_NVCC_FLAGS"] * (language == "CUDA")]


def _subjects(command: Command) -> list[str]:
    """What tells a command from the others of its target: a source, or else the kind of step."""
    if not builds_code(command):
        launched = find_program(command)
        return [
            base_name(launched.word.text) if launched.program == "unknown" else launched.program
        ]
    if any(word.text in ("-dlink", "--device-link") for word in command.words):
        return ["device link"]
    return [base_name(source) for source in sources(command)] or ["link"]


def _plain(word: Word) -> str:
    """The text by which a word is matched: the evaluation does not know where tools are."""
    text = word.text.removeprefix(_TO_HOST_COMPILER)
    return text if text.startswith("-") else base_name(text)


def _like(command: Command, model: Command) -> Command:
    known: dict[str, list[Word]] = {}
    for word in model.words:
        known.setdefault(_plain(word), []).append(word)
    words = []
    for word in reversed(command.words):  # of a repeated flag, the last is the one that counts
        twins = known.get(_plain(word))
        twin = twins.pop() if twins else None
        if twin and twin.origin and not twin.unknown:
            word = word._replace(origin=twin.origin, condition=twin.condition, via=twin.via)
        words.append(word)
    words.reverse()
    if not builds_code(command):  # the program may be spelt otherwise: llvm-strip for strip
        own, twin = find_program(command).word, find_program(model).word
        placed = Word(own.text, twin.origin or model.location, twin.condition, twin.via)
        words = [placed if word.text == own.text else word for word in words]
    return command._replace(
        words=tuple(words),
        location=model.location,
        fix_location=model.fix_location,
        language=model.language,
        fix_variable=model.fix_variable,
        fix_anchor=model.fix_anchor,
    )
