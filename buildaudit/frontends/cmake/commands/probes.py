"""Commands that ask the machine. Probes are taken to succeed; what programs print is unknown."""

import posixpath
import re
from functools import partial

from buildaudit.frontends.cmake.commands.keywords import by_keyword, value_after
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import join
from buildaudit.frontends.common import filesystem, platform
from buildaudit.frontends.common.traced_string import UnknownNonEmpty, placeholder, unknown_in

# What a probe cannot find with GCC on x86-64 Linux, however well the machine is equipped.
_FOREIGN = (
    r"^/[A-Za-z]|^-(?:Q|X(?:clang|preprocessor)|arch |mfpu|mcpu|mfloat|maltivec|mvsx|mpower|mlsx"
    r"|mlasx|mmsa|mrvv|msimd128|march=(?:arm|rv|z1)|stdlib=|flto=thin|Weverything|Wthread-safety"
    r"|gline-tables|gcodeview|fcolor-diag|fobjc|Wl,-dead_strip|Wl,-x$)"
    r"|\b(?:windows|winsock2?|intrin|arm_\w+|altivec|riscv_\w+|mach/\w+|sys/event)\.h"
    r"|\b__(?:aarch64|arm|powerpc\w*|riscv|s390x?)(?:__)?\b.{0,40}#\s*error"
)
_PRINTS_NO_FLAGS = (
    r"git|svn|hg|date|nproc|getconf|hostname|whoami|which|lsb_release|nvidia-smi|pkg-?conf\w*"
    r"|rocm_agent\w*|rocminfo|hipconfig|--?(?:dump)?version|-dump|-print-|sysconfig|import "
)
_UNAME = {f"-{letter}": platform.UNAME[letter] for letter in "smpo"}
_TYPE_SIZES = {"char": "1", "short": "2", "int": "4", "float": "4", "wchar_t": "4", "bool": "1"}
_FIND_KEYWORDS = (
    "NAMES HINTS PATHS PATH_SUFFIXES DOC REQUIRED NO_DEFAULT_PATH NO_CACHE NAMES_PER_DIR ENV"
)


def _check(output_index: int, cm: Interpreter, arguments: list[str]) -> None:
    cm.diagnostics.probes += 1
    output = arguments[output_index]
    if cm.variables.get(output) is None or output in cm.presumed.maybe_set:
        asked = [*arguments[:output_index], cm.variables["CMAKE_REQUIRED_FLAGS"].strip()]
        native = cm.variables["CMAKE_SYSTEM_PROCESSOR"] == platform.PROCESSOR
        native = native and cm.variables["CMAKE_CXX_COMPILER_ID"] in ("GNU", "")
        fails = native and any(re.search(_FOREIGN, text, re.DOTALL) for text in asked)
        cm.variables.declare(output, "" if fails else "1", "INTERNAL")


def _check_type_size(cm: Interpreter, arguments: list[str]) -> None:
    name, output = arguments[:2]
    bits = re.search(r"int(\d{1,3})", name)
    size = str(int(bits[1]) // 8) if bits else _TYPE_SIZES.get(name.removeprefix("unsigned "), "8")
    cm.variables.declare(output, size, "INTERNAL")
    cm.variables.declare(f"HAVE_{output}", "TRUE", "INTERNAL")


def _check_ipo_supported(cm: Interpreter, arguments: list[str]) -> None:
    if output := value_after(arguments, "RESULT"):
        cm.variables[output] = "YES"


def _try_compile(cm: Interpreter, arguments: list[str]) -> None:
    cm.diagnostics.probes += 1
    results = ["0", "TRUE"] if cm.call.name == "try_run" else ["TRUE"]
    for name, result in zip(arguments, results, strict=False):
        cm.variables.write(cm.variables.cache, name, result)
    for keyword in ("OUTPUT_VARIABLE", "RUN_OUTPUT_VARIABLE", "COMPILE_OUTPUT_VARIABLE"):
        if name := value_after(arguments, keyword):
            cm.variables[name] = cm.unknown(name, f"what {cm.call.name}() prints is not known")
    if copy := value_after(arguments, "COPY_FILE"):
        cm.presumed.written[cm.directory.binary_path(copy)] = None


def _execute_process(cm: Interpreter, arguments: list[str]) -> None:
    keywords = "COMMAND WORKING_DIRECTORY TIMEOUT OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_QUIET"
    keywords += " ERROR_QUIET RESULT_VARIABLE RESULTS_VARIABLE OUTPUT_VARIABLE ERROR_VARIABLE"
    groups = by_keyword(arguments, f"{keywords} OUTPUT_FILE ERROR_STRIP_TRAILING_WHITESPACE")
    command = groups.get("COMMAND") or [""]
    shown = " ".join([posixpath.basename(command[0]), *command[1:]])
    could_supply_flags = not re.search(rf"(?<![a-z])(?:{_PRINTS_NO_FLAGS})", shown, re.IGNORECASE)
    reason = f"the output of `{' '.join(shown.split())[:60]}` is not known"
    for name in groups.get("RESULT_VARIABLE", [])[:1] + groups.get("RESULTS_VARIABLE", [])[:1]:
        cm.variables[name] = "0"
    for name in groups.get("ERROR_VARIABLE", [])[:1]:
        cm.variables[name] = cm.unknown(name, reason)
    for name in groups.get("OUTPUT_VARIABLE", [])[:1]:
        answer = _UNAME.get("".join(command[1:]) or "-s") if shown.startswith("uname") else None
        ending = "" if "OUTPUT_STRIP_TRAILING_WHITESPACE" in groups else "\n"
        unknown = cm.unknown(name, reason, could_supply_flags)
        cm.variables[name] = answer + ending if answer else unknown
    for path in groups.get("OUTPUT_FILE", [])[:1]:
        cm.presumed.written[cm.directory.binary_path(path)] = None


def _exec_program(cm: Interpreter, arguments: list[str]) -> None:
    renamed = {"ARGS": "COMMAND", "RETURN_VALUE": "RESULT_VARIABLE"}
    words = [renamed.get(word, word) for word in arguments]
    _execute_process(cm, ["COMMAND", *words, "OUTPUT_STRIP_TRAILING_WHITESPACE"])


def _find(cm: Interpreter, arguments: list[str]) -> None:
    """find_program(), find_library(), find_path() and find_file()."""
    output, variables = arguments[0], cm.variables
    known = variables.normal.get(output, variables.cache.get(output))
    if known is not None and not known.endswith("NOTFOUND"):
        return
    groups = by_keyword(arguments[1:], _FIND_KEYWORDS)
    name = (groups.get("NAMES") or groups[""])[0]
    if cm.call.name == "find_program" and not unknown_in(name):
        folders = groups[""][1:] + groups.get("HINTS", []) + groups.get("PATHS", [])
        paths = [cm.directory.source_path(posixpath.join(folder, name)) for folder in folders]
        own = (path for path in paths if cm.is_project_file(path) and filesystem.is_file(path))
        value = next(own, posixpath.join("/usr/bin", name))
        cm.presumed.found.add(value)
    else:
        reason = f"where {name} is found depends on the machine"
        value = placeholder(output, UnknownNonEmpty(cm.call.location, reason, False))
    if "NO_CACHE" in groups or output in variables.normal:
        variables[output] = value
    if "NO_CACHE" not in groups:
        variables.write(variables.cache, output, value)
        variables.cache_types[output] = "FILEPATH"


def _machine_fact(cm: Interpreter, arguments: list[str]) -> None:
    name = value_after(arguments, "RESULT", arguments[0])
    cm.variables[name] = cm.unknown(name, f"the result of {cm.call.name}() depends on the machine")


def _push_check_state(cm: Interpreter, arguments: list[str]) -> None:
    saved = cm.variables["CMAKE_REQUIRED_FLAGS"]
    cm.variables["__SAVED_FLAGS"] = join([f"={saved}", cm.variables["__SAVED_FLAGS"]], "\n")
    if arguments == ["RESET"]:
        _reset_check_state(cm, arguments)


def _pop_check_state(cm: Interpreter, _: list[str]) -> None:
    saved, _newline, cm.variables["__SAVED_FLAGS"] = cm.variables["__SAVED_FLAGS"].partition("\n")
    cm.variables["CMAKE_REQUIRED_FLAGS"] = saved[1:]


def _reset_check_state(cm: Interpreter, _: list[str]) -> None:
    cm.variables["CMAKE_REQUIRED_FLAGS"] = ""


def _test_big_endian(cm: Interpreter, arguments: list[str]) -> None:
    cm.variables[arguments[0]] = "0"


# The check_*() commands, by the place of the result variable among their arguments.
_RESULT_AT = {
    1: "include_file include_files include_file_cxx function_exists variable_exists"
    " fortran_function_exists cxx_accepts_flag",
    2: "compiler_flag linker_flag source_compiles source_runs symbol_exists cxx_symbol_exists",
    3: "library_exists struct_has_member",
    4: "prototype_definition",
}
_CHECKS = {f"check_{name}": index for index, names in _RESULT_AT.items() for name in names.split()}
_CHECKS |= {
    f"check_{language}_{what}": 1
    for language in ("c", "cxx", "fortran", "objc", "objcxx")
    for what in ("compiler_flag", "source_compiles", "source_runs")
}
COMMANDS: dict[str, Handler] = {
    **{name: partial(_check, index) for name, index in _CHECKS.items()},
    **dict.fromkeys(("find_program", "find_library", "find_path", "find_file"), _find),
    **dict.fromkeys(
        ("cmake_host_system_information", "processorcount", "site_name"), _machine_fact
    ),
    "check_type_size": _check_type_size,
    "check_ipo_supported": _check_ipo_supported,
    "try_compile": _try_compile,
    "try_run": _try_compile,
    "execute_process": _execute_process,
    "exec_program": _exec_program,
    "cmake_push_check_state": _push_check_state,
    "cmake_pop_check_state": _pop_check_state,
    "cmake_reset_check_state": _reset_check_state,
    "test_big_endian": _test_big_endian,
}
