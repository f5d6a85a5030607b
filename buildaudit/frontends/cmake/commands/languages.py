"""project() and enable_language(): toolchain files, compilers and CMake's default flags."""

import posixpath

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands.keywords import by_keyword
from buildaudit.frontends.cmake.commands.structure import include, run_script
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import computed, join, split_list
from buildaudit.frontends.common import filesystem, platform
from buildaudit.frontends.common.traced_string import part, stripped, unknown_in
from buildaudit.model.build import Language

_VERSION_PARTS = ("MAJOR", "MINOR", "PATCH", "TWEAK")
_STANDARDS = {"C": (90, 99, 11, 17, 23), "CXX": (98, 11, 14, 17, 20, 23)}


def _project(cm: Interpreter, arguments: list[str]) -> None:
    name, variables = arguments[0], cm.variables
    groups = by_keyword(arguments[1:], "VERSION DESCRIPTION HOMEPAGE_URL LANGUAGES")
    _include_all(cm, "CMAKE_PROJECT_INCLUDE_BEFORE", f"CMAKE_PROJECT_{name}_INCLUDE_BEFORE")
    is_top = cm.directory is cm.top
    facts = {"SOURCE_DIR": cm.directory.source, "BINARY_DIR": cm.directory.binary}
    facts["IS_TOP_LEVEL"] = "ON" if is_top else "OFF"
    for fact, value in facts.items():
        variables.write(variables.cache, f"{name}_{fact}", value)
    for keyword in ("VERSION", "DESCRIPTION", "HOMEPAGE_URL"):
        facts[keyword] = join(groups.get(keyword, [])[:1])
    numbers = [*facts["VERSION"].split("."), "", "", ""]
    for kind, number in zip(_VERSION_PARTS, numbers, strict=False):
        facts[f"VERSION_{kind}"] = computed(number, facts["VERSION"])
    for prefix in ("PROJECT", name, *["CMAKE_PROJECT"] * is_top):
        variables.update({f"{prefix}_{fact}": value for fact, value in facts.items()})
    variables["PROJECT_NAME"] = name
    if is_top:
        variables.write(variables.cache, "CMAKE_PROJECT_NAME", name)
    enable_language(cm, groups[""] + groups.get("LANGUAGES", []) or ["C", "CXX"])
    _include_all(cm, "CMAKE_PROJECT_INCLUDE", f"CMAKE_PROJECT_{name}_INCLUDE")


def _include_all(cm: Interpreter, *names: str) -> None:
    for name in names:
        for path in split_list(cm.variables[name]):
            include(cm, [path])


def _choose_system(cm: Interpreter) -> None:
    variables = cm.variables
    cm.graph.project_location = cm.call.location
    _read_toolchain_file(cm)
    system = variables["CMAKE_SYSTEM_NAME"]
    facts = {
        **toolchain.TARGET_VARIABLES,
        **toolchain.SYSTEM_VARIABLES.get(system or platform.SYSTEM, {}),
    }
    facts["CMAKE_CROSSCOMPILING"] = "TRUE" if system else "FALSE"
    facts["CMAKE_SYSTEM_NAME"] = facts["CMAKE_SYSTEM"] = system or platform.SYSTEM
    facts["CMAKE_SYSTEM_PROCESSOR"] = (
        variables["CMAKE_SYSTEM_PROCESSOR"] if system else platform.PROCESSOR
    )
    variables.update(facts)
    for name, tool in toolchain.TOOLS.items():
        variables.declare(name, f"/usr/bin/{tool}", "FILEPATH")
    variables.declare("CMAKE_INSTALL_PREFIX", "/usr/local", "PATH")
    if "Multi-Config" in variables["CMAKE_GENERATOR"]:
        variables.declare("CMAKE_CONFIGURATION_TYPES", "Debug;Release;RelWithDebInfo")
        cm.graph.global_properties["GENERATOR_IS_MULTI_CONFIG"] = "1"
    else:
        variables.declare("CMAKE_BUILD_TYPE", variables.environment.get("CMAKE_BUILD_TYPE", ""))
    _include_all(cm, "CMAKE_PROJECT_TOP_LEVEL_INCLUDES")


def _read_toolchain_file(cm: Interpreter) -> None:
    name = cm.variables["CMAKE_TOOLCHAIN_FILE"] or cm.variables.lookup(
        "ENV", "CMAKE_TOOLCHAIN_FILE"
    )
    if not name:
        return
    path = cm.top.source_path(name)
    if not unknown_in(name) and filesystem.is_file(path):  # named on purpose, so wherever it is
        run_script(cm, path)
    elif posixpath.basename(path) != "vcpkg.cmake":  # which only finds packages
        cm.add_unknown_flags(f"the toolchain file {posixpath.basename(path)} was not found")


def enable_language(cm: Interpreter, arguments: list[str]) -> None:
    if cm.graph.project_location is None:
        _choose_system(cm)
    for language in toolchain.LANGUAGES:
        if language in arguments:
            cm.graph.languages.setdefault(language, cm.call.location)
            if cm.variables.normal.get(f"CMAKE_{language}_COMPILER_LOADED") != "1":
                _identify_compiler(cm, language)
                _default_flags(cm, language)
                cm.record_reset(f"CMAKE_{language}_FLAGS_INIT")


def _identify_compiler(cm: Interpreter, language: Language) -> None:
    variables, prefix = cm.variables, f"CMAKE_{language}"
    from_environment, _, usual = toolchain.LANGUAGES[language]
    if not variables[f"{prefix}_COMPILER"]:  # CC="gcc -m32" names a program, then its arguments
        command = stripped(variables.environment.get(from_environment, "")) or usual
        program = command.partition(" ")[0]
        variables.cache[f"{prefix}_COMPILER"] = str(program)
        variables.cache[f"{prefix}_COMPILER_ARG1"] = part(command, len(program))
    compiler = variables[f"{prefix}_COMPILER"] + variables[f"{prefix}_COMPILER_ARG1"]
    identity = toolchain.compiler_id(compiler)
    if language == "CUDA" and identity != "Clang":
        identity = "NVIDIA"
    facts = {
        f"{prefix}_COMPILER_ID": identity,
        f"{prefix}_COMPILER_VERSION": toolchain.COMPILER_VERSIONS.get(identity, "2025.0"),
        f"{prefix}_COMPILER_WORKS": "TRUE",
        f"{prefix}_COMPILER_FRONTEND_VARIANT": "MSVC" if identity == "MSVC" else "GNU",
        f"{prefix}_OUTPUT_EXTENSION": ".o",
        f"{prefix}_BYTE_ORDER": "LITTLE_ENDIAN",
        f"{prefix}_COMPILE_FEATURES": join(
            [
                f"{language.lower()}_std_{year}"
                for year in _STANDARDS.get(language, _STANDARDS["CXX"])
            ]
        ),
    }
    if identity == "GNU":
        facts[f"CMAKE_COMPILER_IS_GNU{'CC' if language == 'C' else language}"] = "1"
    if identity == "MSVC":
        facts |= {"MSVC": "1", "MINGW": ""}
    if language == "CUDA":
        facts["CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES"] = f"{platform.CUDA_ROOT}/include"
        facts["CMAKE_CUDA_ARCHITECTURES_ALL"] = join(platform.CUDA_ARCHITECTURES)
        facts["CMAKE_CUDA_ARCHITECTURES_NATIVE"] = cm.unknown("native", "the GPU is not known")
        cm.presumed.found.add(platform.CUDA_ROOT)
        default = platform.DEFAULT_CUDA_ARCHITECTURE if cm.scope.is_new("CMP0104") else ""
        if architectures := variables.environment.get("CUDAARCHS", default):
            variables.cache.setdefault("CMAKE_CUDA_ARCHITECTURES", architectures)
            variables.cache_types["CMAKE_CUDA_ARCHITECTURES"] = "STRING"
    variables.cache.update(facts)  # past the journal: if it is enabled at all, these hold
    variables[f"{prefix}_COMPILER_LOADED"] = "1"


def _default_flags(cm: Interpreter, language: Language) -> None:
    variables, flags = cm.variables, f"CMAKE_{language}_FLAGS"
    identity = variables[f"CMAKE_{language}_COMPILER_ID"]
    for config, text in toolchain.build_type_flags(language, identity).items():
        name = f"{flags}_{config}_INIT"
        variables.normal[name] = join([variables[name], text], " ")
    _include_all(cm, "CMAKE_USER_MAKE_RULES_OVERRIDE", f"CMAKE_USER_MAKE_RULES_OVERRIDE_{language}")
    _initialize(cm, flags, toolchain.LANGUAGES[language][1])
    for kind in ("EXE", "SHARED", "MODULE"):
        _initialize(cm, f"CMAKE_{kind}_LINKER_FLAGS", "LDFLAGS")
    for launcher in (f"CMAKE_{language}_COMPILER_LAUNCHER", f"CMAKE_{language}_LINKER_LAUNCHER"):
        if launcher in variables.environment:
            variables.declare(launcher, variables.environment[launcher])


def _initialize(cm: Interpreter, flags: str, from_environment: str) -> None:
    """Make the cache entries for `flags` and each of its configurations, from their _INIT."""
    variables = cm.variables
    for config in ("", *toolchain.STANDARD_BUILD_TYPES):
        name = f"{flags}_{config.upper()}" if config else flags
        first = "" if config else variables.environment.get(from_environment, "")
        value = join([first, variables[f"{name}_INIT"]], " ")
        variables.cache.setdefault(name, stripped(value))
        variables.cache_types[name] = "STRING"


def _check_language(cm: Interpreter, arguments: list[str]) -> None:
    for language, (from_environment, _, usual) in toolchain.LANGUAGES.items():
        if language == arguments[0]:
            compiler = cm.variables.environment.get(from_environment, usual)
            cm.variables.declare(f"CMAKE_{language}_COMPILER", compiler, "FILEPATH")


COMMANDS: dict[str, Handler] = {
    "project": _project,
    "enable_language": enable_language,
    "check_language": _check_language,
}
