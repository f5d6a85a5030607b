"""Sanitizers, coverage and profiling hooks, which make a profile one of other code."""

import re

from buildaudit.binary.elf import go
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.runtime_names import RUNTIME_LIBRARY

_SANITIZERS = {
    "hwasan": "HWAddressSanitizer",
    "asan": "AddressSanitizer",
    "msan": "MemorySanitizer",
    "tsan": "ThreadSanitizer",
    "memprof": "MemProfiler",
    "lsan": "LeakSanitizer",
    "ubsan": "UndefinedBehaviorSanitizer",
}
_BY_IMPORT = {
    **{f"__{short}_init": name for short, name in _SANITIZERS.items()},
    "__ubsan_handle_*": _SANITIZERS["ubsan"],
    "__sanitizer_cov_*": "SanitizerCoverage",
    **dict.fromkeys(("__gcov_init", "llvm_gcov_init"), "gcov"),
    **dict.fromkeys(
        ("mcount", "_mcount", "__fentry__", "__gnu_mcount_nc", "__monstartup"), "gprof"
    ),
    "__cyg_profile_func_enter": "-finstrument-functions",
    "__cyg_profile_func_enter_bare": "-finstrument-function-entry-bare",
}
_HOOK_FAMILY = re.compile(r"^(__ubsan_handle_|__sanitizer_cov_).*")


def find_instrumentation(linkage: Linkage) -> tuple[str, ...]:
    if RUNTIME_LIBRARY.match(linkage.soname):  # it defines the hooks, and does not use them
        return ()
    hooks = (name for name in linkage.imports if name.startswith(("__", "_mc", "mc", "llvm_")))
    found = {_BY_IMPORT.get(_HOOK_FAMILY.sub(r"\1*", name), "") for name in hooks}
    if linkage.has_sanitizer_runtime:
        # Each reads its own options. The larger ones contain the last two, so the first decides.
        linked = (s for s in _SANITIZERS if linkage.has_text(f"{s.upper()}_OPTIONS".encode()))
        found.add(_SANITIZERS.get(next(linked, ""), ""))
    if linkage.elf.section("__llvm_prf_cnts"):
        found.add("LLVM profile counters")
    elif linkage.has_coverage_runtime:
        found.add("gcov")
    if linkage.is_static and linkage.has_text(b"_mcleanup: "):
        found.add("gprof")
    found.update(f"go build {option}" for option in go.instrumentation(linkage.elf))
    return tuple(sorted(found - {""}))
