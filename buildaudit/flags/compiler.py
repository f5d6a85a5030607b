"""The effective settings of one run of a compiler driver or a linker."""

import os
import re

from buildaudit.flags.facts import NO, YES, Fact, all_of, any_of, decide, votes
from buildaudit.flags.programs import Launched, base_name, is_windows_nvcc
from buildaudit.flags.routing import Routed, route
from buildaudit.flags.steps import Compilation, GpuSettings, HostSettings, LinkSettings
from buildaudit.flags.tables import LINKER
from buildaudit.flags.tokenizer import Option, Tokenizer
from buildaudit.model.build import Command, Family, Language

_SUFFIXES: dict[Language, str] = {
    "CUDA": "cu",
    "HIP": "hip",
    "CXX": "cc cp cpp cxx c++ C CPP ii cppm ixx mm",
    "C": "c i m",
    "Fortran": "f for f77 f90 f95 f03 f08 F F90 F95 F03 F08",
    "ASM": "s S sx asm",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_X_OPTION: dict[str, Language] = {
    "c": "C",
    "c++": "CXX",
    "cu": "CUDA",
    "cuda": "CUDA",
    "hip": "HIP",
    "assembler": "ASM",
    "assembler-with-cpp": "ASM",
}
_NOT_SOURCES = re.compile(r"\.(o|obj|lo|la|a|lib|so[\d.]*|h|hh|hpp|hxx|cuh|ptx|cubin|ld|map)$")
# Their ABIs have the compilers keep frame pointers unless told otherwise.
_KEEPS_FRAME_POINTERS = re.compile(r"aarch64|arm64|armv[89]|neoverse|powerpc|ppc64|apple|darwin")

_DEBUG_INFO = votes(debug_info=True, no_debug_info=False)
_FRAME_POINTERS = votes(frame_pointers=True, no_frame_pointers=False)
_KEEPS_SYMBOLS = votes(strip_all=False, strip_debug=False)


def source_language(path: str) -> Language | None:
    return _BY_SUFFIX.get(path.rpartition(".")[2]) if "." in path else None


def resolve(command: Command, path: str) -> str:
    return os.path.normpath(os.path.join(command.directory, path))


def read_compilation(family: Family, launched: Launched, command: Command) -> Compilation | None:
    """None if the command builds nothing: `gcc -E`, `nvcc --version`."""
    options = route(family, launched.arguments, command)
    meanings = {option.meaning for option in options.driver}
    if "no-output" in meanings or not meanings & {"input", "unknown-text"}:
        return None
    compile_only = bool(meanings & {"no-link", "device-only"})
    sources = _sources(family, options.driver, command, compile_only)
    language = next((name for name in _SUFFIXES if name in sources.values()), None)
    compiles = language not in (None, "ASM")
    gnu_host = not is_windows_nvcc(launched)
    host = compiles and gnu_host and "device-only" not in meanings
    links = gnu_host and not compile_only and not meanings & {"device-link", "partial-link"}
    if not compiles and not links:
        return None
    return Compilation(
        command,
        family,
        language,
        sources=tuple(resolve(command, path) for path in sources),
        output=_output(options.driver, command, "a.out" if links else ""),
        host=_host_code(family, options, launched) if host else None,
        device=_device_code(family, options) if language in ("CUDA", "HIP") else None,
        link=_link(options.linker, build_id_by_default=YES) if links else None,
        options=options,
    )


def read_link(launched: Launched, command: Command) -> Compilation | None:
    options = Tokenizer(command.directory, command.location).options(launched.arguments, LINKER)
    meanings = {option.meaning for option in options}
    if meanings & {"no-output", "partial-link"} or "input" not in meanings:
        return None
    output = _output(options, command, "a.out")
    link = _link(options, build_id_by_default=NO)
    return Compilation(
        command, None, None, (), output, None, None, link, Routed(options, [], [], [], options)
    )


def _sources(
    family: Family, options: list[Option], command: Command, compile_only: bool
) -> dict[str, Language]:
    stated = [_BY_X_OPTION.get(o.value) for o in options if o.meaning == "language"]
    forced = stated[-1] if family == "nvcc" and stated else None  # nvcc's -x is not positional
    sources: dict[str, Language] = {}
    for option in options:
        if option.meaning == "language" and family != "nvcc":
            forced = _BY_X_OPTION.get(option.value)
        elif option.meaning == "input" and not _NOT_SOURCES.search(option.value):
            language = source_language(option.value)
            if language or (compile_only and (forced or command.language)):
                language = forced or command.language or language
            elif compile_only and option.word.unknown:
                language = "CUDA" if family == "nvcc" else "CXX"
            if family == "hipcc" and not forced and language in ("CXX", "CUDA"):
                language = "HIP"
            if language:
                sources[option.value] = language
    return sources


def _output(options: list[Option], command: Command, default: str) -> str:
    name = next((o.value for o in reversed(options) if o.meaning == "output"), default)
    return resolve(command, name) if name else ""


def _optimizes(option: Option) -> bool | None:
    if option.meaning != "optimize":
        return None
    return option.value != "0"


def _host_code(family: Family, options: Routed, launched: Launched) -> HostSettings:
    optimized = decide(options.host, _optimizes, YES if family == "hipcc" else NO)
    instrumentation = _instrumentation(options.host)
    target = [base_name(launched.word.text)]
    target += [o.value for o in options.host if o.meaning in ("target", "code")]
    for_gprof = any(option.word.text == "-pg" for option in instrumentation)
    if for_gprof or _KEEPS_FRAME_POINTERS.search(" ".join(target)):
        by_default = YES
    elif optimized.holds is None:
        by_default = Fact(None, unknown=optimized.unknown)
    else:
        by_default = NO if optimized.holds else YES
    return HostSettings(
        optimized,
        decide(options.host, _DEBUG_INFO, NO),
        decide(options.host, _FRAME_POINTERS, by_default),
        instrumentation,
    )


def _instrumentation(options: list[Option]) -> tuple[Option, ...]:
    found: list[Option] = []
    for option in options:
        if option.meaning == "instrument":
            found.append(option)
        elif option.meaning == "no-instrument":
            off = set(option.value.split(","))
            found = [
                earlier
                for earlier in found
                if "-fsanitize=" not in earlier.spelling
                or not ("all" in off or off.issuperset(earlier.value.split(",")))
            ]
    return tuple(found)


def _device_code(family: Family, options: Routed) -> GpuSettings:
    device = options.device
    if family == "nvcc":
        without_g = decide(device, votes(device_debug=False), YES, unknown_may_help=False)
        dopt = decide(device, votes(device_optimize=True), NO, unknown_may_help=False)
        optimized = all_of(any_of(without_g, dopt), _not_fast_compiled(device))
        lineinfo = decide(device, votes(lineinfo=True, device_debug=True), NO)
    else:
        lineinfo = decide(device, _DEBUG_INFO, NO)
        optimized = decide(device, _optimizes, YES if family == "hipcc" else NO)
        if lineinfo.holds:  # without -g, clang ignores --cuda-noopt-device-debug
            vote = votes(device_debug=False, device_optimize=True)
            optimized = all_of(optimized, decide(device, vote, YES, unknown_may_help=False))
    ptxas = options.ptxas
    for by_ptxas in (
        decide(ptxas, _optimizes, YES),
        decide(ptxas, votes(device_debug=False), YES, unknown_may_help=False),
        _not_fast_compiled(ptxas),
    ):
        optimized = all_of(optimized, by_ptxas)
    kept = decide(ptxas, votes(no_lineinfo=False), YES, unknown_may_help=False)
    return GpuSettings(optimized, all_of(lineinfo, kept))


def _not_fast_compiled(options: list[Option]) -> Fact:
    def vote(option: Option) -> bool | None:
        return option.value != "max" if option.meaning == "fast-compile" else None

    return decide(options, vote, YES, unknown_may_help=False)


def _link(options: list[Option], build_id_by_default: Fact) -> LinkSettings:
    def adds_build_id(option: Option) -> bool | None:
        if option.meaning != "build-id":
            return None
        return option.value != "none" and option.word.text != "--no-build-id"

    return LinkSettings(
        decide(options, _KEEPS_SYMBOLS, YES, unknown_may_help=False),
        decide(options, adds_build_id, build_id_by_default),
    )
