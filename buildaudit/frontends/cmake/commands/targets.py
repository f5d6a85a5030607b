"""Commands that make targets, and give them or their directory flags and libraries."""

import posixpath
import re
from functools import partial

from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.graph import DEFINE_FLAGS, DIRECTORY_LIBRARIES, CMakeTarget
from buildaudit.frontends.cmake.language.arguments import InvalidCall
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import VERDICT_FLAG, join
from buildaudit.frontends.common.traced_string import concat, part, replaced, unknown_in

_SCOPES = {
    "PRIVATE": ("",),
    "PUBLIC": ("", "INTERFACE_"),
    "INTERFACE": ("INTERFACE_",),
    "LINK_PRIVATE": ("",),
    "LINK_PUBLIC": ("", "INTERFACE_"),
    "LINK_INTERFACE_LIBRARIES": ("INTERFACE_",),
}
_TARGET_POLICIES = ("CMP0069", "CMP0099", "CMP0115", "CMP0128", "CMP0210")
_LIBRARY_KINDS = ("STATIC", "SHARED", "MODULE", "OBJECT", "INTERFACE", "UNKNOWN")
_TARGET_KEYWORDS = frozenset(
    (*_LIBRARY_KINDS, "IMPORTED", "GLOBAL", "EXCLUDE_FROM_ALL", "WIN32", "MACOSX_BUNDLE")
)
# Target properties that start as the variable CMAKE_<name>.
_PER_LANGUAGE = """STANDARD STANDARD_REQUIRED EXTENSIONS VISIBILITY_PRESET COMPILER_LAUNCHER
    LINKER_LAUNCHER"""
_PER_CONFIG = "INTERPROCEDURAL_OPTIMIZATION RUNTIME_OUTPUT_DIRECTORY LIBRARY_OUTPUT_DIRECTORY"
_OTHERS = """POSITION_INDEPENDENT_CODE VISIBILITY_INLINES_HIDDEN ARCHIVE_OUTPUT_DIRECTORY
    CUDA_ARCHITECTURES CUDA_SEPARABLE_COMPILATION HIP_ARCHITECTURES Fortran_COMPILER_LAUNCHER
    LINKER_TYPE"""
_CONFIGS = ("", "_DEBUG", "_RELEASE", "_RELWITHDEBINFO", "_MINSIZEREL")
_FROM_VARIABLES = {
    name: f"CMAKE_{name}"
    for name in (
        *(
            f"{lang}_{name}"
            for lang in ("C", "CXX", "CUDA", "HIP")
            for name in _PER_LANGUAGE.split()
        ),
        *(name + config for name in _PER_CONFIG.split() for config in _CONFIGS),
        *_OTHERS.split(),
    )
}


def new_target(cm: Interpreter, name: str, kind: str, arguments: list[str]) -> CMakeTarget:
    directory = cm.directory
    target = CMakeTarget(name, kind, directory, cm.call.location)
    target.unresolved_condition = cm.unresolved_condition
    target.imported = "IMPORTED" in arguments
    if earlier := cm.graph.targets.get(name):  # made by both arms of an undecided if()
        if earlier.unresolved_condition is cm.unresolved_condition:
            target.unresolved_condition = None
        is_certain = not (
            earlier.unresolved_condition or cm.unresolved_condition or unknown_in(name)
        )
        if is_certain and earlier.is_compiled:
            cm.note(f"the target `{name}` is made twice, and only the second is audited")
        if earlier in earlier.directory.targets:
            earlier.directory.targets.remove(earlier)
    cm.graph.targets[name] = target
    properties = target.properties
    if target.imported:
        return target
    directory.targets.append(target)
    properties["SOURCES"] = join([word for word in arguments if word not in _TARGET_KEYWORDS])
    if "EXCLUDE_FROM_ALL" in arguments or directory.is_excluded:
        properties["EXCLUDE_FROM_ALL"] = "TRUE"
    if not target.is_compiled:
        return target
    target.new_policies = cm.scope.new_among(_TARGET_POLICIES)
    scope, cache = cm.variables.normal, cm.variables.cache
    for key, variable in _FROM_VARIABLES.items():
        if variable in scope or variable in cache:
            properties[key] = cm.variables[variable]
    if kind in ("SHARED_LIBRARY", "MODULE_LIBRARY"):
        properties["POSITION_INDEPENDENT_CODE"] = "True"
    for key in ("COMPILE_OPTIONS", "LINK_OPTIONS", "INCLUDE_DIRECTORIES"):
        if key in directory.properties:
            properties[key] = directory.properties[key]
    if libraries := directory.properties.get(DIRECTORY_LIBRARIES):
        properties["LINK_LIBRARIES"] = properties["INTERFACE_LINK_LIBRARIES"] = libraries
    return target


def add_executable(cm: Interpreter, arguments: list[str]) -> None:
    name, *rest = arguments
    if rest[:1] == ["ALIAS"]:
        cm.graph.aliases[name] = cm.graph.aliases.get(rest[1], rest[1])
    else:
        new_target(cm, name, "EXECUTABLE", rest)


def add_library(cm: Interpreter, arguments: list[str]) -> None:
    name, *rest = arguments
    if rest[:1] == ["ALIAS"]:
        add_executable(cm, arguments)
        return
    default = "SHARED" if cm.variables.is_on("BUILD_SHARED_LIBS") else "STATIC"
    kind = next((word for word in rest[:3] if word in _LIBRARY_KINDS), default)
    new_target(cm, name, f"{kind}_LIBRARY", rest)


def _scoped(arguments: list[str], default: tuple[str, ...] = ()) -> list[tuple[str, list[str]]]:
    """Each run of values, once for every property prefix that its scope keyword stands for."""
    runs: list[tuple[tuple[str, ...], list[str]]] = [(default, [])]
    for word in arguments:
        if word in _SCOPES:
            runs.append((_SCOPES[word], []))
        else:
            runs[-1][1].append(word)
    return [(prefix, values) for prefixes, values in runs for prefix in prefixes if values]


def target_to_change(cm: Interpreter, arguments: list[str]) -> CMakeTarget | None:
    """The target that a command names first. If there is none, the user hears of its flags."""
    target = cm.target(arguments[0])
    if target is None and any(re.search(VERDICT_FLAG, word) for word in arguments):
        reason = f"the target `{arguments[0]}` was not found, so its flags are not audited"
        cm.note(reason)
    return target


def _add_to_target(key: str, cm: Interpreter, arguments: list[str]) -> None:
    before = arguments[1:2] == ["BEFORE"]
    values = arguments[1 + before :]
    if values and values[0] not in _SCOPES and not unknown_in(values[0]):
        raise InvalidCall(f"expected PRIVATE, PUBLIC or INTERFACE, found `{values[0]}`")
    target = target_to_change(cm, arguments)
    if target is None:
        return
    for prefix, run in _scoped(values):
        name = prefix + key
        ignores_before = name == "COMPILE_OPTIONS" and not cm.scope.is_new("CMP0101")
        run = _without_d(run) if key == "COMPILE_DEFINITIONS" else run
        cm.append_property(target.properties, name, run, before and not ignores_before)


def _without_d(definitions: list[str]) -> list[str]:
    return [part(word, 2) if word.startswith("-D") else word for word in definitions]


def _target_sources(cm: Interpreter, arguments: list[str]) -> None:
    if target := cm.target(arguments[0]):
        for prefix, values in _scoped(arguments[1:]):
            if target.directory is not cm.directory or prefix:
                values = [_absolute(cm, value) for value in values]
            cm.append_property(target.properties, f"{prefix}SOURCES", values)


def _absolute(cm: Interpreter, source: str) -> str:
    if source.startswith("$<") or posixpath.isabs(source) or unknown_in(source):
        return source
    return concat(cm.directory.source, "/", source)


def _by_configuration(libraries: list[str]) -> list[str]:
    guards = {"debug": "$<$<CONFIG:Debug>:", "optimized": "$<$<NOT:$<CONFIG:Debug>>:"}
    return [
        concat(guards[before], word, ">") if before in guards else word
        for before, word in zip(["", *libraries], libraries, strict=False)
        if word not in ("debug", "optimized", "general")
    ]


def link_libraries(cm: Interpreter, arguments: list[str]) -> None:
    target = target_to_change(cm, arguments)
    if target is None:
        return
    runs = _scoped(arguments[1:], default=_SCOPES["PUBLIC"])
    for prefix, values in runs:
        libraries = _by_configuration(values)
        cm.append_property(target.properties, f"{prefix}LINK_LIBRARIES", libraries)
        private = not prefix and not any(other and same is values for other, same in runs)
        if private and target.kind in ("STATIC_LIBRARY", "OBJECT_LIBRARY"):
            only_linked = [concat("$<LINK_ONLY:", join(libraries), ">")]
            cm.append_property(target.properties, "INTERFACE_LINK_LIBRARIES", only_linked)


def _add_to_directory(key: str, cm: Interpreter, arguments: list[str]) -> None:
    values = _by_configuration(arguments) if key == DIRECTORY_LIBRARIES else arguments
    cm.append_property(cm.directory.properties, key, values)
    if key == "COMPILE_OPTIONS" and cm.directory.targets:
        how = "add_compile_options() only reaches targets that are made after it"
        cm.diagnostics.overwrites.append(Overwrite(join(values), key, how, cm.call.location))


def _add_definitions(cm: Interpreter, arguments: list[str]) -> None:
    for word in arguments:
        if re.fullmatch(r"[-/]D[A-Za-z_]\w*(?:=.*)?", word):
            cm.append_property(cm.directory.properties, "COMPILE_DEFINITIONS", [part(word, 2)])
        else:
            cm.append_property(cm.directory.properties, DEFINE_FLAGS, [word])


def _remove_definitions(cm: Interpreter, arguments: list[str]) -> None:
    properties = cm.directory.properties
    for word in arguments:
        for key, gone in (("COMPILE_DEFINITIONS", word[2:]), (DEFINE_FLAGS, word)):
            if key in properties:
                rest = replaced(concat(";", properties[key], ";"), f";{gone};", ";")
                properties[key] = part(rest, 1, max(1, len(rest) - 1))


def _add_dependencies(cm: Interpreter, arguments: list[str]) -> None:
    if target := cm.target(arguments[0]):
        target.dependencies += arguments[1:]


COMMANDS: dict[str, Handler] = {
    "add_executable": add_executable,
    "add_library": add_library,
    "target_sources": _target_sources,
    "target_compile_options": partial(_add_to_target, "COMPILE_OPTIONS"),
    "target_compile_definitions": partial(_add_to_target, "COMPILE_DEFINITIONS"),
    "target_compile_features": partial(_add_to_target, "COMPILE_FEATURES"),
    "target_link_options": partial(_add_to_target, "LINK_OPTIONS"),
    "target_link_libraries": link_libraries,
    "add_compile_options": partial(_add_to_directory, "COMPILE_OPTIONS"),
    "add_compile_definitions": partial(_add_to_directory, "COMPILE_DEFINITIONS"),
    "add_link_options": partial(_add_to_directory, "LINK_OPTIONS"),
    "link_libraries": partial(_add_to_directory, DIRECTORY_LIBRARIES),
    "add_definitions": _add_definitions,
    "remove_definitions": _remove_definitions,
    "add_dependencies": _add_dependencies,
}
