"""Finds the other ways to configure an evaluated project: build types and options."""

import re
from collections.abc import Iterable, Iterator

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.language.interpreter import Interpreter
from buildaudit.frontends.cmake.language.syntax import CMakeCall, nested_calls
from buildaudit.frontends.cmake.language.text import is_false, split_list
from buildaudit.model.place import Location

_Assignment = tuple[str, str]

_STRIPS = r"(?<![\w-])-[sS](?![\w-])|--strip|\bstrip\b|_STRIP\b|_strip\b"
_ABOUT_BUILD_TYPE = r"(?i)BUILD_TYPE|CONFIG:|debug"
_COMPARISON = r"""(\w+)\}?"?\s+(?:STREQUAL|MATCHES)\s+"?\^?\(?([A-Za-z][\w|]*)"""
_STANDARD = {name.upper(): name for name in toolchain.STANDARD_BUILD_TYPES}
_OPTIMIZED_NAME = r"PROF|PERF|^REL|^OPT|FAST|BENCH|DIST|PROD"
_GPU_NAMES = {"CUDA": "CUDA|NVIDIA|NVCC|CUBLAS|GPU", "HIP": "HIP|ROCM|HIPBLAS"}
_RIVALS = {"CUDA": "HIP", "HIP": "CUDA"}
_NOT_A_SWITCH = r"NO_|DISABLE|WITHOUT|(?:^|_)FOUND(?:_|$)"
_UNOPTIMIZED = r"(?<![\w-])-(?:G|O0)\b"
_CHECKING = r"(?i)[atmlb]san|sanit|coverage|gcov|fuzz|disable"
_PROFILING_OPTION = r"LINE_?(?:INFO|NUM)|PROFIL|FRAME_?P|DEBUG_?(?:INFO|SYM)|(?:CUDA|GPU)_DEBUG"


def may_strip_when_debugging(cm: Interpreter, words: Iterable[str]) -> bool:
    """Whether a strip is among `words`, which other builds have, or depends on the build type."""
    conditional = (
        f"{call.name} {call.source}"
        for call in _calls(cm)
        if re.search(_ABOUT_BUILD_TYPE, call.guard + call.source)
    )
    return bool(re.search(_STRIPS, " ".join((*words, *conditional))))


def _calls(cm: Interpreter) -> Iterable[CMakeCall]:
    return (
        call for path in sorted(cm.diagnostics.files) for call in cm.sources.scripts[path].calls
    )


def _is_a_way_to_build(cm: Interpreter, name: str) -> bool:
    """Not so for ClangTidy, which only runs a tool, nor for the `Rel` of MATCHES "Rel"."""
    if any(name in standard for standard in _STANDARD):
        return name in _STANDARD
    flags = (_final(cm, f"CMAKE_{language}_FLAGS_{name}") for language in cm.graph.languages)
    return any(flags) or bool(re.search(_OPTIMIZED_NAME, name))


def build_types(cm: Interpreter) -> dict[str, Location]:
    """The build types that the project treats specially, with a line that does."""
    found: dict[str, tuple[str, Location]] = {}
    for name, location in (*_tested_types(cm), *_types_with_flags(cm)):
        if name.upper() not in ("", "NONE", "NOCONFIG"):
            found.setdefault(name.upper(), (_STANDARD.get(name.upper(), name), location))
    offered = cm.graph.cache_properties.get("CMAKE_BUILD_TYPE", {}).get("STRINGS", "")
    for name in split_list(f"{offered};{_final(cm, 'CMAKE_CONFIGURATION_TYPES') or ''}"):
        if name.upper() in found:  # spelled as the project would have it typed
            found[name.upper()] = name, found[name.upper()][1]
    return dict(found.values())


def _tested_types(cm: Interpreter) -> Iterator[tuple[str, Location]]:
    holders = {"CMAKE_BUILD_TYPE"}
    for call in _calls(cm):
        if call.name in ("string", "set") and "{CMAKE_BUILD_TYPE}" in call.source:
            holders.update(re.findall(r"\w+", call.source)[0 if call.name == "set" else -1 :][:1])
    for call in _calls(cm):
        names = []
        if "CONFIG:" in call.source:
            names = ",".join(re.findall(r"\$<CONFIG:([\w,]+)>", call.source)).split(",")
        if "LINK_FLAGS_" in call.source:
            suffixes = re.findall(r"\bLINK_FLAGS_([A-Z]+)", call.source)
            names += [name for name in suffixes if name in _STANDARD]
        if call.name in ("if", "elseif") and any(name in call.source for name in holders):
            pairs = re.findall(_COMPARISON, call.source)
            compared = "|".join(text for name, text in pairs if name in holders).split("|")
            names += [name for name in compared if _is_a_way_to_build(cm, name.upper())]
        yield from ((name, call.location) for name in names)


def _types_with_flags(cm: Interpreter) -> Iterator[tuple[str, Location]]:
    """A suffix such as _SAVED is no build type, so the name has to sound like one."""
    for variable, location in cm.diagnostics.flag_variables.items():
        name = variable.partition("_FLAGS_")[2]
        if name in _STANDARD or (name.isalpha() and re.search(_OPTIMIZED_NAME, name)):
            yield name.capitalize(), location


def _final(cm: Interpreter, name: str) -> str | None:
    return cm.top.variables.get(name, cm.variables.cache.get(name))


def _is_off(cm: Interpreter, name: str) -> bool:
    value = _final(cm, name)
    return not name.startswith("CMAKE_") and (
        value is None or (name in cm.diagnostics.options and is_false(value))
    )


def _names_in(cm: Interpreter, arm: CMakeCall) -> list[str]:
    """The switches that an untaken arm tests, and that are off."""
    variables = re.sub(r"ENV\{\w*\}", "", arm.source)
    names = re.findall(r"(?<![\w\"/.-])[A-Za-z]\w*_\w+|(?<=[\s({])[A-Z]{3,}\b", f" {variables}")
    return [name for name in names if name in cm.variables.read and _is_off(cm, name)]


def gpu_settings(cm: Interpreter, language: str) -> list[_Assignment]:
    """Settings that may switch `language` on, the likeliest first. A name may be ENV{NAME}."""
    words = _GPU_NAMES[language]
    says_so = rf"(?i)(?:\w+_)?(?:{words})(?:_(?:ON|ENABLED?|SUPPORT|BACKEND|BUILD))?"
    chooses = rf'(\w+)\}}?"?\s+(?:STREQUAL|MATCHES)\s+"?((?i:{words}))\b'
    guarding: list[_Assignment] = []
    tested = [name for name in cm.diagnostics.options if _is_off(cm, name)]
    for arm in cm.diagnostics.untaken:
        if _enables(arm, language):
            guarding += [(name, "ON") for name in _names_in(cm, arm)]
        if re.search(words, arm.source.upper()):
            guarding += [
                pair
                for pair in re.findall(chooses, arm.source)
                if pair[0] in cm.diagnostics.options
            ]
            tested += _names_in(cm, arm)
    names = [name for name in tested if re.fullmatch(says_so, name)]
    names.sort(key=lambda name: (language not in name.upper(), len(name)))
    named = [(name, "ON") for name in names]
    environment = [
        (f"ENV{{{name}}}", "1")
        for call in _calls(cm)
        if "ENV{" in call.source
        for name in re.findall(r"ENV\{(\w+)\}", call.source)
        if re.fullmatch(says_so, name) and name not in cm.variables.environment
    ]
    # Every dependency is taken to be found, so a project may have picked the other vendor's.
    rivals = [
        (f"CMAKE_DISABLE_FIND_PACKAGE_{name}", "ON")
        for call in _calls(cm)
        if call.name == "find_package" and "REQUIRED" not in call.source
        for name in call.source.split()[:1]
        if name.upper() in cm.presumed.packages
        and name.upper().removesuffix("TOOLKIT") == _RIVALS[language]
        if any(
            _enables(arm, language) or language in arm.source.upper()
            for arm in cm.diagnostics.untaken
        )
    ]
    both = [setting for setting in named if setting in guarding]
    ranked = dict.fromkeys([*both, *guarding, *environment, *named])
    return [setting for setting in ranked if not re.search(_NOT_A_SWITCH, setting[0])] + rivals


def _enables(arm: CMakeCall, language: str) -> bool:
    return any(
        call.name in ("enable_language", "find_package", "project")
        and re.search(rf"\b{language}(?:TOOLKIT)?\b", call.source.upper())
        for call in arm.body
    )


def profiling_options(cm: Interpreter) -> dict[str, Location]:
    """Options that are off and may add profiling flags: those seen to, then those named so."""
    seen: dict[str, Location] = {}
    named: dict[str, Location] = {}
    for arm in cm.diagnostics.untaken:
        guarded = " ".join(f"{call.name} {call.source}" for call in nested_calls(arm.body))
        if re.search(_UNOPTIMIZED, guarded):
            continue  # not worth a configure: it makes a debug build
        adds = is_profiling_flag(guarded)
        for name in _names_in(cm, arm) if adds or re.search("(?i)flags|options", guarded) else ():
            says_so = re.search(_PROFILING_OPTION, name.upper())
            if says_so or (adds and name in cm.diagnostics.options):
                (seen if adds else named).setdefault(
                    name, cm.diagnostics.options.get(name, arm.location)
                )
    for call in _calls(cm):
        if "$<BOOL:" in call.source and is_profiling_flag(call.source):
            for name in re.findall(r"\$<BOOL:\$\{(\w+)\}", call.source):
                if name in cm.diagnostics.options and _is_off(cm, name):
                    seen.setdefault(name, cm.diagnostics.options[name])
    return {name: place for name, place in (seen | named).items() if not re.search(_CHECKING, name)}
