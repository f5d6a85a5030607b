"""_Assignment and getting properties of targets, sources, directories, the cache and the whole."""

from functools import partial

from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.graph import CMakeTarget, Directory, Properties
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import join
from buildaudit.frontends.common.traced_string import TracedString, concat

_FLAG_PROPERTIES = ("COMPILE_FLAGS", "COMPILE_OPTIONS", "LINK_FLAGS", "LINK_OPTIONS")


def _directory(cm: Interpreter, name: str) -> Directory:
    directory = cm.graph.directories.get(cm.directory.source_path(name))
    if directory is None:
        raise ValueError(name)
    return directory


def _source_tables(cm: Interpreter, words: list[str]) -> list[Properties]:
    groups = by_keyword(words, "DIRECTORY TARGET_DIRECTORY")
    directories = [_directory(cm, name) for name in groups.get("DIRECTORY", [])]
    directories += [t.directory for t in map(cm.target, groups.get("TARGET_DIRECTORY", [])) if t]
    return [
        directory.source_properties.setdefault(cm.directory.source_path(source), {})
        for directory in directories or [cm.directory]
        for source in groups[""]
    ]


def _tables(cm: Interpreter, kind: str, words: list[str]) -> list[Properties]:
    if kind == "GLOBAL":
        return [cm.graph.global_properties]
    if kind == "DIRECTORY":
        return [_directory(cm, words[0] if words else ".").properties]
    if kind == "TARGET":
        return [target.properties for target in map(cm.target, words) if target]
    if kind == "SOURCE":
        return _source_tables(cm, words)
    return (
        [cm.graph.cache_properties.setdefault(name, {}) for name in words]
        if kind == "CACHE"
        else []
    )


def _replace(cm: Interpreter, properties: Properties, name: str, value: str) -> None:
    old = properties.get(name)
    if (
        name in _FLAG_PROPERTIES
        and isinstance(old, TracedString)
        and old not in value
        and not cm.unresolved_condition
    ):
        cm.diagnostics.overwrites.append(Overwrite(old, name, "", cm.call.location))
    cm.set_property(properties, name, value)


def _set_property(cm: Interpreter, arguments: list[str]) -> None:
    split = arguments.index("PROPERTY")
    kind, *words = [word for word in arguments[:split] if word not in ("APPEND", "APPEND_STRING")]
    name, *values = arguments[split + 1 :]
    if kind == "CACHE" and name == "VALUE":
        cm.variables.read.add(words[0])
        cm.variables.write(cm.variables.cache, words[0], join(values))
    for properties in _tables(cm, kind, words):
        if "APPEND" in arguments[:split]:
            cm.append_property(properties, name, values)
        elif "APPEND_STRING" in arguments[:split]:
            cm.set_property(properties, name, concat(properties.get(name, ""), join(values)))
        elif values:
            _replace(cm, properties, name, join(values))
        else:
            properties.pop(name, None)


def _from_old_form(arguments: list[str]) -> list[str]:
    """set_source_files_properties(FILES GENERATED COMPILE_FLAGS -O0) needs no PROPERTIES."""
    groups = by_keyword(arguments, "ABSTRACT COMPILE_FLAGS GENERATED OBJECT_DEPENDS WRAP_EXCLUDE")
    sources = groups.pop("")
    pairs = ((name, join(values) or "1") for name, values in groups.items())
    return [*sources, "PROPERTIES", *(word for pair in pairs for word in pair)]


def _set_pairs(kind: str, cm: Interpreter, arguments: list[str]) -> None:
    if kind == "SOURCE" and "PROPERTIES" not in arguments:
        arguments = _from_old_form(arguments)
    split = arguments.index("PROPERTIES")
    pairs = arguments[split + 1 :]
    for properties in _tables(cm, kind, arguments[:split]):
        for name, value in zip(pairs[::2], pairs[1::2], strict=False):
            _replace(cm, properties, name, value)


def target_property(target: CMakeTarget, name: str) -> str | None:
    built_in = {
        "NAME": target.name,
        "TYPE": target.kind,
        "IMPORTED": "TRUE" if target.imported else "FALSE",
        "SOURCE_DIR": target.directory.source,
        "BINARY_DIR": target.directory.binary,
    }
    return built_in.get(name, target.properties.get(name))


def _of_target(cm: Interpreter, target_name: str, name: str) -> str | None:
    target = cm.target(target_name)
    if name == "ALIASED_TARGET":
        return cm.graph.aliases.get(target_name)
    if target is None:
        return cm.unknown(name, f"the target {target_name} comes from a package")
    return target_property(target, name)


def _of_directory(directory: Directory, name: str) -> str | None:
    if name == "SUBDIRECTORIES":
        return join([child.source for child in directory.children])
    if name == "BUILDSYSTEM_TARGETS":
        return join([target.name for target in directory.targets])
    parent = directory.parent.source if directory.parent else ""
    built_in = {"SOURCE_DIR": directory.source, "BINARY_DIR": directory.binary}
    return {**built_in, "PARENT_DIRECTORY": parent}.get(name, directory.properties.get(name))


def _of_whole(cm: Interpreter, name: str) -> str | None:
    if name == "ENABLED_LANGUAGES":
        return join(sorted(cm.graph.languages))
    if name in ("VARIABLES", "CACHE_VARIABLES"):
        return join(sorted(cm.variables.snapshot() if name == "VARIABLES" else cm.variables.cache))
    defaults = {"GENERATOR_IS_MULTI_CONFIG": "0", "CMAKE_ROLE": "PROJECT"}
    defaults["TARGET_SUPPORTS_SHARED_LIBS"] = "TRUE"
    return cm.graph.global_properties.get(name, defaults.get(name))


def _get(cm: Interpreter, kind: str, words: list[str], name: str) -> str | None:
    if kind == "GLOBAL" or name in ("VARIABLES", "CACHE_VARIABLES"):
        return _of_whole(cm, name)
    if kind == "TARGET":
        return _of_target(cm, words[0], name)
    if kind == "DIRECTORY":
        return _of_directory(_directory(cm, words[0] if words else "."), name)
    if kind == "VARIABLE":
        return cm.variables.get(name)
    if kind == "CACHE" and name in ("TYPE", "VALUE") and words[0] in cm.variables.cache:
        declared = cm.variables.cache_types.get(words[0], "UNINITIALIZED")
        return declared if name == "TYPE" else cm.variables.lookup("CACHE", words[0])
    if kind == "SOURCE" and name == "LOCATION":
        return cm.directory.source_path(words[0])
    return next((properties.get(name) for properties in _tables(cm, kind, words)), None)


def _get_property(cm: Interpreter, arguments: list[str]) -> None:
    split = arguments.index("PROPERTY")
    output, kind, *words = arguments[:split]
    value = _get(cm, kind, words, arguments[split + 1])
    if arguments[split + 2 :] in (["SET"], ["DEFINED"]):
        value = "0" if value is None else "1"
    cm.variables[output] = value


def _get_target_property(cm: Interpreter, arguments: list[str]) -> None:
    output, target, name = arguments
    value = _of_target(cm, target, name)
    cm.variables[output] = f"{output}-NOTFOUND" if value is None else value


def _get_or_notfound(kind: str, cm: Interpreter, arguments: list[str]) -> None:
    value = _get(cm, kind, arguments[1:-1], arguments[-1])
    cm.variables[arguments[0]] = "NOTFOUND" if value is None else value


def _get_directory_property(cm: Interpreter, arguments: list[str]) -> None:
    where = value_after(arguments, "DIRECTORY", ".")
    if name := value_after(arguments, "DEFINITION"):
        value = _directory(cm, where).variables.get(name, cm.variables[name])
    else:
        value = _get(cm, "DIRECTORY", [where], arguments[-1]) or ""
    cm.variables[arguments[0]] = value


COMMANDS: dict[str, Handler] = {
    "set_property": _set_property,
    "set_target_properties": partial(_set_pairs, "TARGET"),
    "set_source_files_properties": partial(_set_pairs, "SOURCE"),
    "set_directory_properties": partial(_set_pairs, "DIRECTORY"),
    "get_property": _get_property,
    "get_target_property": _get_target_property,
    "get_source_file_property": partial(_get_or_notfound, "SOURCE"),
    "get_cmake_property": partial(_get_or_notfound, "GLOBAL"),
    "get_directory_property": _get_directory_property,
}
