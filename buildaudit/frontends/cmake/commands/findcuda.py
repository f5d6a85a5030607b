"""The macros of the legacy FindCUDA module, and their twins in FindHIP."""

import posixpath
import re
from functools import partial

from buildaudit.frontends.cmake.commands.targets import add_executable, add_library
from buildaudit.frontends.cmake.graph import NvccRule
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import as_word, join, split_list
from buildaudit.frontends.common import platform
from buildaudit.frontends.common.traced_string import unknown_in, with_origin

_TARGET_OPTIONS = ("WIN32", "MACOSX_BUNDLE", "EXCLUDE_FROM_ALL", "STATIC", "SHARED", "MODULE")
_OPTION_KEYWORDS = ("OPTIONS", "HIPCC_OPTIONS", "CLANG_OPTIONS", "NVCC_OPTIONS", "HCC_OPTIONS")
_NAMED_ARCHITECTURES = {
    "Kepler": "3.0 3.5+PTX",
    "Maxwell": "5.0 5.2+PTX",
    "Pascal": "6.0 6.1+PTX",
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere": "8.0+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
}


def _wrap(
    cm: Interpreter, name: str, mode: str, arguments: list[str]
) -> tuple[list[str], list[str]]:
    """Make the rule for the GPU sources in `arguments`. Returns its outputs, and the rest."""
    language = "HIP" if cm.call.name.startswith("hip") else "CUDA"
    split = next((i for i, w in enumerate(arguments) if w in _OPTION_KEYWORDS), len(arguments))
    kinds = [word for word in arguments if word in _TARGET_OPTIONS]
    options = [w for w in arguments[split:] if w not in (*_TARGET_OPTIONS, *_OPTION_KEYWORDS)]
    sources, rest = [], list(kinds)
    for word in arguments[:split]:
        path = cm.directory.source_path(word)
        properties = cm.directory.source_properties.get(path, {})
        marked = f"{language}_SOURCE_PROPERTY_FORMAT" in properties
        wanted = marked or (language == "CUDA" and word.endswith(".cu"))
        if wanted and "HEADER_FILE_ONLY" not in properties:
            sources.append(path)
        elif word not in kinds:
            rest.append(word)
    if mode == "-c" and language == "CUDA" and cm.variables.is_on("CUDA_SEPARABLE_COMPILATION"):
        mode = "-dc"
    by_default = cm.call.name.endswith("library") and cm.variables.is_on("BUILD_SHARED_LIBS")
    shared = bool(by_default or {"SHARED", "MODULE"} & set(kinds)) and "STATIC" not in kinds
    if sources:
        variables = cm.variables.snapshot()
        rule = NvccRule(
            name, language, sources, mode, options, shared, variables, cm.directory, cm.place()
        )
        cm.graph.nvcc_rules.append(rule)
    suffix = ".o" if mode in ("-c", "-dc") else f".{mode[1:]}"
    outputs = [f"{name}_generated_{posixpath.basename(source)}{suffix}" for source in sources]
    return list(map(cm.directory.binary_path, outputs)), rest


def _add_target(make: Handler, cm: Interpreter, arguments: list[str]) -> None:
    name = arguments[0]
    objects, rest = _wrap(cm, name, "-c", arguments[1:])
    make(cm, [name, *rest, *objects])
    if target := cm.target(name):
        target.properties["LINKER_LANGUAGE"] = "CXX"


def _compile(mode: str, cm: Interpreter, arguments: list[str]) -> None:
    name = f"{cm.call.name}_{len(cm.graph.nvcc_rules) + 1}"
    cm.variables[arguments[0]] = join(_wrap(cm, name, mode, arguments[1:])[0])


def _wrap_sources(cm: Interpreter, arguments: list[str]) -> None:
    name, kind, output, *rest = arguments
    mode = "-c" if kind == "OBJ" else f"-{kind.lower()}"
    cm.variables[output] = join(_wrap(cm, name, mode, rest)[0])


def architecture_flags(cm: Interpreter, wanted: list[str]) -> list[str]:
    """nvcc's flags for a list such as `8.0 9.0+PTX` or `Ampere`."""
    value = join(wanted)
    names = " ".join(split_list(value)).split()
    if not names or unknown_in(*wanted) or {"Auto", "Common", "All"} & set(names):
        reason = f"the architectures depend on the GPU and on CUDA {platform.CUDA_VERSION[:2]}"
        return [join(["-gencode", cm.unknown("architectures", reason)], "=")]
    spelled = " ".join(_NAMED_ARCHITECTURES.get(name.removesuffix("+PTX"), name) for name in names)
    found = re.findall(r"(\d+[af]?)(\+PTX)?", spelled.replace(".", ""))
    codes = [f"arch=compute_{number},code=sm_{number}" for number, _ in found]
    codes += [f"arch=compute_{number},code=compute_{number}" for number, ptx in found if ptx]
    flags = [word for code in dict.fromkeys(codes) for word in ("-gencode", code)]
    place = as_word(value)
    return [with_origin(flag, place) for flag in flags] if place.origin else flags


def _select_arch_flags(cm: Interpreter, arguments: list[str]) -> None:
    cm.variables[arguments[0]] = join(architecture_flags(cm, arguments[1:]))


def _detect_gpus(cm: Interpreter, arguments: list[str]) -> None:
    cm.variables[arguments[0]] = cm.unknown("architectures", "the GPU is not known")


COMMANDS: dict[str, Handler] = {
    "cuda_add_executable": partial(_add_target, add_executable),
    "cuda_add_library": partial(_add_target, add_library),
    "hip_add_executable": partial(_add_target, add_executable),
    "hip_add_library": partial(_add_target, add_library),
    "cuda_compile": partial(_compile, "-c"),
    "cuda_compile_ptx": partial(_compile, "-ptx"),
    "cuda_compile_cubin": partial(_compile, "-cubin"),
    "cuda_compile_fatbin": partial(_compile, "-fatbin"),
    "cuda_wrap_srcs": _wrap_sources,
    "cuda_select_nvcc_arch_flags": _select_arch_flags,
    "cuda_detect_installed_gpus": _detect_gpus,
}
