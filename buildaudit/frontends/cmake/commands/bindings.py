"""Python extension modules. pybind11 and nanobind strip them, in files that are often absent."""

import re

from buildaudit.frontends.cmake.commands.keywords import by_keyword
from buildaudit.frontends.cmake.commands.targets import new_target
from buildaudit.frontends.cmake.graph import CMakeTarget, CustomCommand
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.common.traced_string import uncertainty, with_origin

_OPTIMIZED = "$<CONFIG:Release,MinSizeRel>"
_SMALL = "$<$<CONFIG:Release,MinSizeRel,RelWithDebInfo>:$<$<COMPILE_LANGUAGE:CXX>:-Os>>"


def _module(cm: Interpreter, arguments: list[str]) -> CMakeTarget:
    """The options are upper-case words, and what else there is names sources."""
    name, *rest = arguments
    kind = next((word for word in rest if word in ("STATIC", "SHARED")), "MODULE")
    sources = [word for word in rest if not re.fullmatch(r"[A-Z_]+", word)]
    target = new_target(cm, name, f"{kind}_LIBRARY", sources)
    target.properties["PREFIX"] = ""
    return target


def _swig_add_library(cm: Interpreter, arguments: list[str]) -> None:
    sources = by_keyword(arguments, "SOURCES").get("SOURCES", [])
    _module(cm, [arguments[0], cm.directory.binary_path(f"{arguments[0]}_wrap.cxx"), *sources])


def _pybind11_add_module(cm: Interpreter, arguments: list[str]) -> None:
    target = _module(cm, arguments)
    for language in ("CXX", "CUDA"):
        target.properties.setdefault(f"{language}_VISIBILITY_PRESET", "hidden")
    if "NO_EXTRAS" in arguments:
        return
    if cm.variables.get("CMAKE_INTERPROCEDURAL_OPTIMIZATION") is None:
        lto = "$<$<NOT:$<CONFIG:Debug,RelWithDebInfo>>:-flto=auto;-fno-fat-lto-objects>"
        only_cxx = f"$<$<COMPILE_LANGUAGE:CXX>:{lto}>"
        cm.append_property(target.properties, "COMPILE_OPTIONS", [only_cxx])
        cm.append_property(target.properties, "LINK_OPTIONS", [lto])
    if "OPT_SIZE" in arguments:
        cm.append_property(target.properties, "COMPILE_OPTIONS", [_SMALL])
    build_type = cm.variables.get("CMAKE_BUILD_TYPE")
    if build_type is not None and not re.search("DEBUG|RELWITHDEBINFO|NONE", build_type.upper()):
        _strip_after_link(cm, target, build_type)


def _pybind11_strip(cm: Interpreter, arguments: list[str]) -> None:
    if target := cm.target(arguments[0]):
        _strip_after_link(cm, target, "")


def _strip_after_link(cm: Interpreter, target: CMakeTarget, build_type: str) -> None:
    if cm.variables.is_on("CMAKE_STRIP"):
        place = cm.place()._replace(
            unresolved_condition=cm.unresolved_condition or uncertainty(build_type)
        )
        words = [*cm.variables["CMAKE_STRIP"].split(";"), f"$<TARGET_FILE:{target.name}>"]
        line = [with_origin(str(word), place) for word in words]
        target.after_link.append(CustomCommand([line], place, cm.directory, verbatim=True))


def _nanobind_add_module(cm: Interpreter, arguments: list[str]) -> None:
    groups = by_keyword(arguments, "NB_DOMAIN")
    target = _module(cm, groups[""] + groups.get("NB_DOMAIN", [])[1:])
    target.properties["CXX_VISIBILITY_PRESET"] = "hidden"
    if "PROTECT_STACK" not in arguments:
        unprotected = f"$<{_OPTIMIZED}:-fno-stack-protector>"
        cm.append_property(target.properties, "COMPILE_OPTIONS", [unprotected])
    if "NOMINSIZE" not in arguments:
        _nanobind_opt_size(cm, arguments)
    if "NOSTRIP" not in arguments:
        _nanobind_strip(cm, arguments)


def _nanobind_opt_size(cm: Interpreter, arguments: list[str]) -> None:
    if target := cm.target(arguments[0]):
        cm.append_property(target.properties, "COMPILE_OPTIONS", [_SMALL])


def _nanobind_strip(cm: Interpreter, arguments: list[str]) -> None:
    if target := cm.target(arguments[0]):
        cm.append_property(target.properties, "LINK_OPTIONS", [f"$<{_OPTIMIZED}:-Wl,-s>"])


COMMANDS: dict[str, Handler] = {
    "pybind11_add_module": _pybind11_add_module,
    "pybind11_strip": _pybind11_strip,
    "nanobind_add_module": _nanobind_add_module,
    "nanobind_opt_size": _nanobind_opt_size,
    "nanobind_strip": _nanobind_strip,
    "swig_add_library": _swig_add_library,
    "python_add_library": _module,
    "python3_add_library": _module,
}
