"""What one run of a compiler driver or a linker builds, and from what."""

import posixpath
import re

from buildaudit.flags.device import gpu_settings, nvhpc_settings, offload_settings
from buildaudit.flags.drivers import Driver
from buildaudit.flags.facts import NO, YES, Fact, all_of, decide, votes
from buildaudit.flags.host import DEBUG_INFO, host_settings
from buildaudit.flags.programs import Launched, base_name, is_windows_nvcc
from buildaudit.flags.routing import Routed, host_driver
from buildaudit.flags.steps import Compilation, HostSettings, LinkSettings
from buildaudit.flags.tables import LINKER, NVCC_WRAPPER, RAW_FORMATS, Meaning
from buildaudit.flags.tokenizer import Option, Tokenizer
from buildaudit.model.build import Command, Language

_SUFFIXES: dict[Language, str] = {
    "CUDA": "cu cui ptx",
    "HIP": "hip hipi",
    "CXX": "cc cp cpp cxx c++ C CC CPP CXX C++ ii cppm ccm cxxm c++m ixx iim mm M mii",
    "C": "c i m mi",
    "Fortran": "f for ftn fpp f77 f90 f95 f03 f08 f18 cuf"
    " F FOR FTN FPP F77 F90 F95 F03 F08 F18 CUF",
    "Rust": "rs",
    "ASM": "s S sx asm",
}
_X_OPTIONS: dict[Language, str] = {
    "C": "c cpp-output objective-c",
    "CXX": "c++ c++-cpp-output c++-module objective-c++",
    "CUDA": "cu cuda",
    "HIP": "hip",
    "Fortran": "f77 f77-cpp-input f95 f95-cpp-input",
    "ASM": "assembler assembler-with-cpp",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_X_OPTION = {value: name for name, values in _X_OPTIONS.items() for value in values.split()}
_NOT_SOURCES = re.compile(r"\.(o|obj|lo|la|a|lib|so[\d.]*|h|hh|hpp|hxx|cuh|cubin|ld|map)$")
_SIDES = ("host-only", "device-only", "host-and-device")
_LINKED_CRATES = {"bin", "cdylib", "dylib"}


def source_language(path: str) -> Language | None:
    return _BY_SUFFIX.get(path.rpartition(".")[2]) if "." in path else None


def resolve(command: Command, path: str) -> str:
    return posixpath.normpath(posixpath.join(command.directory, path))


def read_compilation(
    driver: Driver, launched: Launched, options: Routed, command: Command
) -> Compilation | None:
    """None if the command builds nothing: `gcc -E`, `nvcc --version`."""
    meanings = {option.meaning for option in options.driver}
    if "no-output" in meanings or not meanings & {"input", "unknown-text"}:
        return None
    side = next((o.meaning for o in reversed(options.driver) if o.meaning in _SIDES), None)
    compile_only = "no-link" in meanings or side == "device-only" or driver.family == "ptxas"
    sources = _sources(driver, options.driver, command, compile_only)
    language = next((name for name in _SUFFIXES if name in sources.values()), None)
    from_ptx = bool(sources) and all(name.endswith(".ptx") for name in sources)
    gnu_host = not is_windows_nvcc(launched)
    host = device = link = None
    has_host_code = language not in (None, "ASM") and side != "device-only" and not from_ptx
    if has_host_code and gnu_host and driver.family != "ptxas":
        compiler, name = host_driver(driver, options.driver)
        program = base_name(name or launched.word.text)
        host = host_settings(compiler, program, options.host, list(sources), command)
    is_gpu_source = language in ("CUDA", "HIP")
    if driver.family == "nvhpc":
        is_cuda_fortran = any(name.lower().endswith(".cuf") for name in sources)
        if host and (is_gpu_source or is_cuda_fortran or "offload" in meanings):
            device = nvhpc_settings(options.device, host, command)
    elif is_gpu_source and side != "host-only":
        device = gpu_settings(driver, options, language, from_ptx)
    elif host and not is_gpu_source:
        device = offload_settings(options.driver, command)
    if gnu_host and not compile_only and not meanings & {"device-link", "partial-link"}:
        link = _link(options.linker, build_id_by_default=YES)
        host = host or (_link_time_code(options.host) if driver.family == "gcc" else None)
    if not (host or device or link or (has_host_code and not gnu_host)):
        return None
    paths = tuple(resolve(command, path) for path in sources)
    output = _output(options.driver, command, "a.out" if link else "")
    return Compilation(command, driver.family, language, paths, output, host, device, link, options)


def read_rustc(
    driver: Driver, launched: Launched, options: Routed, command: Command
) -> Compilation | None:
    """None for a probe, a check, or code that only runs during the build."""
    sources = [name for name in _values(options.driver, "input") if name.endswith(".rs")]
    kinds = set(_values(options.driver, "crate-type")) or {"bin"}
    emits = {each.partition("=")[0] for each in _values(options.driver, "emit")} or {"link"}
    is_build_script = any(word.text.startswith("build_script_") for word in launched.arguments)
    if is_build_script or "proc-macro" in kinds or _values(options.driver, "no-output"):
        return None
    if not sources or emits.isdisjoint(("link", "obj", "asm")):
        return None
    host = host_settings(driver, "rustc", options.host, sources, command)
    link = None
    if "link" in emits and kinds & _LINKED_CRATES:
        # Cargo passes strip=debuginfo where there is none but the standard library's.
        vote = votes(strip_all=False, strip_debug=not host.debug_info.holds, no_strip=True)
        own = decide(options.driver, vote, YES, unknown_may_help=False)
        link = _link(options.linker, build_id_by_default=YES)
        link = link and link._replace(keeps_symbols=all_of(own, link.keeps_symbols))
    paths = tuple(resolve(command, path) for path in sources)
    output = _output(options.driver, command, "")
    return Compilation(command, "rustc", "Rust", paths, output, host, None, link, options)


def read_link(launched: Launched, command: Command) -> Compilation | None:
    options = Tokenizer(command.directory, command.location).options(launched.arguments, LINKER)
    link = _link(options, build_id_by_default=NO)
    if not link or not _values(options, "input"):
        return None
    output = _output(options, command, "a.out")
    routed = Routed(options, [], [], [], options)
    return Compilation(command, None, None, (), output, None, None, link, routed)


def _values(options: list[Option], meaning: Meaning) -> list[str]:
    return [item for o in options if o.meaning == meaning for item in o.value.split(",")]


def _sources(
    driver: Driver, options: list[Option], command: Command, compile_only: bool
) -> dict[str, Language]:
    family = driver.family
    stated = [_BY_X_OPTION.get(o.value) for o in options if o.meaning == "language"]
    forced = stated[-1] if family == "nvcc" and stated else None  # nvcc's -x is not positional
    sources: dict[str, Language] = {}
    for option in options:
        if option.meaning == "language" and family != "nvcc":
            forced = _BY_X_OPTION.get(option.value)
        elif option.meaning == "input" and not _NOT_SOURCES.search(option.value):
            language = source_language(option.value)
            is_file = option.value not in ("-", "/dev/null") and not option.word.unknown
            if language or (forced and is_file) or (compile_only and (forced or command.language)):
                language = forced or command.language or language
            elif compile_only and option.word.unknown:
                language = "CUDA" if family in ("nvcc", "ptxas") else "CXX"
            if family == "hipcc" and not forced and language in ("CXX", "CUDA"):
                language = "HIP"
            elif driver.table is NVCC_WRAPPER and language == "CXX":
                language = "CUDA"
            if language:
                sources[option.value] = language
    return sources


def _output(options: list[Option], command: Command, default: str) -> str:
    name = next((o.value for o in reversed(options) if o.meaning == "output"), default)
    return resolve(command, name) if name else ""


def _link_time_code(options: list[Option]) -> HostSettings | None:
    """With -flto, gcc generates the code as it links, and a -g0 there drops the line tables."""
    debug_info = decide(options, DEBUG_INFO, YES)
    uses_lto = any(o.meaning == "code" and o.value.partition("=")[0] == "lto" for o in options)
    return HostSettings(YES, debug_info, YES, ()) if uses_lto and not debug_info.holds else None


def _link(options: list[Option], build_id_by_default: Fact) -> LinkSettings | None:
    """None if the result is no program or library."""

    def adds_build_id(option: Option) -> bool | None:
        if option.meaning != "build-id":
            return None
        return option.value != "none" and "no-build-id" not in option.word.text

    if any(option.meaning in ("no-output", "partial-link") for option in options):
        return None
    if not set(RAW_FORMATS).isdisjoint(_values(options, "raw-output")):
        return LinkSettings(YES, YES)  # a flat image has no place for symbols or a build-id
    tables = decide(options, votes(strip_all=False, strip_debug=False), YES, unknown_may_help=False)
    names = decide(
        options, votes(strip_locals=False, keep_locals=True), YES, unknown_may_help=False
    )
    return LinkSettings(all_of(tables, names), decide(options, adds_build_id, build_id_by_default))
