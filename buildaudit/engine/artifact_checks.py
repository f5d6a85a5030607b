"""The checks on built files."""

from collections.abc import Callable, Sequence

from buildaudit.binary.device.names import demangle, is_runtime
from buildaudit.binary.facts import some_places
from buildaudit.engine import artifact_advice
from buildaudit.engine.flag_checks import lacks_arch
from buildaudit.engine.results import CheckResult, CheckResults, Context
from buildaudit.files import shown_path
from buildaudit.flags.arch import GpuCode, same_vendor
from buildaudit.model.artifact import Artifact, Host
from buildaudit.model.device import Image, Kernel
from buildaudit.model.place import Location, Unknown
from buildaudit.wording import counted, listed, shortened

_NAMES_SHOWN = 3
_NVCC_DEFAULT = "nvcc compiles host code at `-O0` unless it is given `-O2` or `-O3`"
_NAMES_REMAIN = ("host-symbols",)
_FEW_FUNCTIONS_SHARE = 0.05  # of the code, by size
_MISSING_FILES = ("shared-dwarf", "split-dwarf")  # the kinds of fault that lie in another file
_ELSEWHERE_HELP = "put that file beside it, or name its directory with `--debug-dir`"


def stripped(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if not host or host.kind == "object" or host.symbols is not False or host.debug_file:
        return
    message = "it is stripped, and no debug file has its symbols"
    advice = artifact_advice.for_host(host, "symbols")
    if host.debug_link:
        message = f"it is stripped, and its debug file {host.debug_link} was not found"
        advice = _ELSEWHERE_HELP
    elif host.format == "pe":
        message = "it has no symbols, and names no PDB"
    yield _cause(artifact, message)._replace(help=advice)


def no_debug_info(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if not host or host.lines is not False or (host.debug_file and host.debug_file.problem):
        return
    if host.symbols is False and host.kind != "object":  # one cause, which `stripped` reports
        return
    if any(fault.kind not in ("split-dwarf", "source-path") for fault in host.debug_faults):
        return  # they are there, and another rule says why they cannot be used
    if host.line_coverage:
        message = f"only {host.line_coverage:.0%} of its host code has line tables"
        notes = [f"none in {some_places(host.without_lines)}"] if host.without_lines else []
        yield _host_cause(artifact, "lines", message, *notes)
    elif host.mini_debuginfo and host.debug_link:
        missing = f"its debug file {host.debug_link} was not found"
        message = f"its MiniDebugInfo has names but no lines, and {missing}"
        yield _cause(artifact, message)._replace(help=_ELSEWHERE_HELP)
    else:
        yield _host_cause(artifact, "lines", "its host code has no line tables")


def bad_debug_file(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if host and host.debug_file and host.debug_file.problem:
        path, problem = host.debug_file
        message = f"its debug file {shown_path(path)} {problem}"
        spares = _NAMES_REMAIN if host.symbols else ()
        yield _host_cause(artifact, "debug file", message)._replace(spares=spares)
    if host and host.missing_dwo:
        files = counted(len(host.missing_dwo), "`.dwo` file")
        message = f"{files} that it needs cannot be found: {listed(host.missing_dwo)}"
        yield _cause(artifact, message)._replace(spares=_NAMES_REMAIN)
    yield from _debug_faults(artifact, in_other_files=True)


def unusable_debug_info(artifact: Artifact, context: Context) -> CheckResults:
    return _debug_faults(artifact, in_other_files=False)


def debug_info_compatibility(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if host and host.debug_compression == "zstd":
        message = "its debug sections are compressed with zstd, which older profilers cannot read"
        advice = "use zlib: `-gz=zlib`, or `objcopy --compress-debug-sections=zlib`"
        yield _cause(artifact, message)._replace(help=advice, flag="zstd")
    if host and host.lacks_aranges:
        message = "clang left it out of `.debug_aranges`, so older elfutils finds no lines in it"
        for_lto = "-Wl,-plugin-opt=-generate-arange-section"
        advice = f"add `-gdwarf-aranges`; with LTO, link with `{for_lto}`"
        yield _cause(artifact, message)._replace(help=advice, flag="aranges")


def no_unwind_tables(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if host and host.not_unwindable_share:
        places = _in_places(host.not_unwindable)
        message = f"it has host code with neither unwind tables nor frame pointers{places}"
        cause = _host_cause(artifact, "unwind tables", message)
        is_little = host.not_unwindable_share < _FEW_FUNCTIONS_SHARE
        yield cause._replace(severity="note", spares=("stacks",)) if is_little else cause


def untyped_functions(artifact: Artifact, context: Context) -> CheckResults:
    host = artifact.host
    if host and host.untyped_symbols:
        names = some_places(host.untyped_symbols)
        yield _cause(artifact, f"it has assembly functions with no `.type` or `.size`: {names}")


def no_frame_pointers(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if not host or host.frame_pointers not in ("absent", "mixed"):
        return
    share = host.frame_pointer_share
    whose = "its host code" if host.frame_pointers == "absent" else "part of its host code"
    notes = [f"{share:.1%} of the functions with a frame keep the pointer"] if share else []
    message = f"{whose} omits frame pointers{_in_places(host.without_frame_pointers)}"
    yield _host_cause(artifact, "frame pointers", message, *notes)


def unoptimized(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if host and host.optimized is False:
        message = f"it has host code built at `-O0`{_in_places(host.unoptimized_sources)}"
        is_cuda = any(image.arch.startswith("sm_") for image in artifact.images)
        notes = [_NVCC_DEFAULT] if is_cuda and host.compiler != "rustc" else []
        yield _host_cause(artifact, "optimisation", message, *notes)


def instrumented(artifact: Artifact, context: Context) -> CheckResults:
    host = _program(artifact)
    if host and host.instrumentation:
        message = f"it is instrumented for {listed(host.instrumentation)}"
        yield _host_cause(artifact, "plain code", message)


def no_build_id(artifact: Artifact, context: Context) -> CheckResults:
    host = artifact.host
    linked = host and host.format == "elf" and host.kind in ("executable", "shared-library")
    if host and linked and not host.build_id:
        yield _host_cause(artifact, "build-id", "it has no build-id")


def device_debug(artifact: Artifact, context: Context) -> CheckResults:
    images = judged_images(artifact)
    if debug := [image for image in images if image.debug]:
        message = f"{_some_of(debug, images)} unoptimised code, as `-G` builds it"
        advice = artifact_advice.for_images(artifact.path, debug, "device-debug")
        yield _cause(artifact, message + _among(_sources(debug)))._replace(help=advice)
    yield from _undecided(artifact, [image for image in images if image.debug is None])


def no_lineinfo(artifact: Artifact, context: Context) -> CheckResults:
    images = judged_images(artifact)
    if bare := [image for image in images if image.lineinfo is False]:
        lacking = _kernels(bare, lambda kernel: kernel.lineinfo is False)
        lacking += sorted({name for image in bare for name in image.functions_without_lines})
        partial = any(kernel.lineinfo for image in images for kernel in image.kernels or ())
        message = f"{_some_of(bare, images)} code without line info"
        message += _among(_names(lacking) if partial else ())
        advice = artifact_advice.for_images(artifact.path, bare, "no-lineinfo")
        yield _cause(artifact, message)._replace(help=advice)
    yield from _undecided(artifact, [image for image in images if image.lineinfo is None])


def missing_arch(artifact: Artifact, context: Context) -> CheckResults:
    images = judged_images(artifact)
    for gpu in context.arch:
        own = [image for image in images if same_vendor(image.arch, gpu)]
        codes = {GpuCode(image.arch, image.kind == "ptx") for image in own if image.kind != "lto"}
        lack = lacks_arch(list(codes), gpu) if own else None
        if lack and any(image.kind == "lto" for image in own):
            reason = f"whether its LTO-IR is linked for {gpu} is decided by a later step"
            yield Unknown(Location(artifact.path), reason)
        elif lack:
            advice = f"rebuild with `{_flag_for(gpu)}` as well"
            yield _cause(artifact, lack[0])._replace(severity=lack[1], flag=gpu, help=advice)


def device_printf(artifact: Artifact, context: Context) -> CheckResults:
    return _per_kernel(artifact, lambda kernel: bool(kernel.printf), "device `printf` in")


def register_spills(artifact: Artifact, context: Context) -> CheckResults:
    return _per_kernel(artifact, lambda kernel: bool(kernel.spills), "registers spill in")


def judged_images(artifact: Artifact) -> list[Image]:
    """The images that hold code. Before the device link, an object has only relocatable ones."""
    unlinked = artifact.host is not None and artifact.host.kind == "object"
    return [i for i in artifact.images if i.has_code is not False and (i.loadable or unlinked)]


def _per_kernel(
    artifact: Artifact, is_at_fault: Callable[[Kernel], bool], lead: str
) -> CheckResults:
    images = [image for image in judged_images(artifact) if image.kind in ("cubin", "amdgpu")]
    if symbols := _kernels(images, is_at_fault):
        message = f"{lead} {counted(len(symbols), 'kernel')}{_among(_names(symbols))}"
        yield _cause(artifact, message)._replace(targets=tuple(symbols))
    if any(image.skimmed for image in images):
        reason = "it is large, so not all of its kernels were read (`--full` reads them)"
        yield Unknown(Location(artifact.path), reason)


def _program(artifact: Artifact) -> Host | None:
    host = artifact.host
    return host if host and host.kind != "debug-file" and host.has_code else None


def _cause(artifact: Artifact, message: str, *notes: str) -> CheckResult:
    return CheckResult(Location(artifact.path), message, notes=notes)


def _host_cause(artifact: Artifact, lacking: str, message: str, *notes: str) -> CheckResult:
    """A result whose remedy depends on the file's format and compiler."""
    advice = artifact_advice.for_host(artifact.host, lacking) if artifact.host else ""
    return _cause(artifact, message, *notes)._replace(help=advice)


def _debug_faults(artifact: Artifact, in_other_files: bool) -> CheckResults:
    host = _program(artifact)
    for kind, detail in host.debug_faults if host else ():
        if (kind in _MISSING_FILES) == in_other_files:
            advice = artifact_advice.DEBUG_FAULT_ADVICE[kind]
            yield _cause(artifact, detail)._replace(help=advice, flag=kind, spares=_NAMES_REMAIN)


def _flag_for(gpu: str) -> str:
    if not gpu.startswith("sm_"):
        return f"--offload-arch={gpu}"
    return f"-gencode arch=compute_{gpu.removeprefix('sm_')},code={gpu}"


def _in_places(places: Sequence[str]) -> str:
    return f": {some_places(places)}" if places else ""


def _among(names: Sequence[str]) -> str:
    return f": {listed(names, _NAMES_SHOWN)}" if names else ""


def _some_of(some: list[Image], images: list[Image]) -> str:
    archs = listed(sorted({image.arch for image in some}, key=lambda arch: (len(arch), arch)))
    if len(images) == 1:
        return f"its GPU image ({archs}) has"
    if len(some) == len(images):
        return f"all {len(some):,} GPU images ({archs}) have"
    verb = "has" if len(some) == 1 else "have"
    return f"{len(some):,} of {len(images):,} GPU images ({archs}) {verb}"


def _sources(images: list[Image]) -> list[str]:
    return sorted({image.source for image in images if image.source})


def _kernels(images: list[Image], wanted: Callable[[Kernel], bool]) -> list[str]:
    symbols = {k.symbol for image in images for k in image.kernels or () if wanted(k)}
    return sorted(symbol for symbol in symbols if not is_runtime(symbol))


def _names(symbols: Sequence[str]) -> list[str]:
    """Only the first few are ever shown."""
    return [
        *(shortened(demangle(each), 80) for each in symbols[:_NAMES_SHOWN]),
        *symbols[_NAMES_SHOWN:],
    ]


def _undecided(artifact: Artifact, images: list[Image]) -> CheckResults:
    for problem in sorted({image.problem for image in images}):
        count = counted(sum(image.problem == problem for image in images), "GPU image")
        yield Unknown(Location(artifact.path), f"{count}: {problem or 'not decoded'}")
