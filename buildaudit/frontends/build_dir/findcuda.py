"""The nvcc command inside a script that FindCUDA generated. No compile database has these."""

from collections.abc import Mapping

from buildaudit.errors import InputError
from buildaudit.frontends.cmake.language.arguments import expand
from buildaudit.frontends.cmake.language.syntax import CMakeCall, ListFile
from buildaudit.frontends.cmake.language.text import split_list
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.model.build import Word


def nvcc_words(script: ListFile, defines: Mapping[str, str]) -> list[Word] | None:
    """None if `script` is not one of FindCUDA's. `defines` are those of its cmake command line."""
    settings: dict[str, list[Word]] = {}
    for call in script.body:
        if call.name == "set" and (words := _words(call)):
            settings.setdefault(words[0].text, [value for value in words[1:] if value.text])
    if not settings.get("CUDA_NVCC_EXECUTABLE") or not settings.get("source_file"):
        return None

    def of(*names: str) -> list[Word]:
        return [word for name in names for word in settings.get(name, ())]

    configuration = (defines.get("build_configuration") or "Debug").upper()  # FindCUDA's default
    host_flags = of("CMAKE_HOST_FLAGS", f"CMAKE_HOST_FLAGS_{configuration}")
    return [
        *of("CUDA_NVCC_EXECUTABLE", "source_file", "cuda_language_flag", "format_flag"),
        Word("-o"),
        Word(defines.get("generated_file", "")),
        *of("nvcc_flags"),
        *(word._replace(text=f"-D{word.text}") for word in of("CUDA_NVCC_COMPILE_DEFINITIONS")),
        *(word for flag in host_flags for word in (flag._replace(text="-Xcompiler"), flag)),
        *of("CUDA_NVCC_FLAGS", f"CUDA_NVCC_FLAGS_{configuration}"),
    ]


def _words(call: CMakeCall) -> list[Word]:
    try:
        values = [expand(each.parts, lambda _kind, _name: "", {}) for each in call.arguments]
    except (ValueError, LimitExceeded) as error:  # arguments are parsed when first used
        raise InputError(call.location.path, str(error), call.location.line) from None
    return [
        Word(str(item), call.location) for value in values for item in split_list(value) or [""]
    ]
