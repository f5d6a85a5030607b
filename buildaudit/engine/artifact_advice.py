"""Advice for a built file, where its rule's own, which is for gcc and nvcc, would not work."""

import os
import re
from collections.abc import Sequence

from buildaudit import jit
from buildaudit.model.artifact import Host
from buildaudit.model.device import Image

_SPLIT = "`buildaudit split` then moves them out of what you ship"
_PDB = (
    "compile with `/Z7` and link with `/DEBUG /OPT:REF /OPT:ICF` (MinGW: `-g`, and no `-s`), "
    "and keep the PDB of the file that ships"
)
_DSYM = "compile with `-g`, run `dsymutil` before `strip`, and keep the dSYM of the file that ships"

# By the file's format, or for ELF by its compiler; then by what the file lacks.
_HOST = {
    "pe": {"symbols": _PDB, "lines": _PDB, "debug file": _PDB},
    "mach-o": {"symbols": _DSYM, "lines": _DSYM, "debug file": _DSYM},
    "clang": {
        "lines": f"rebuild with `-gline-tables-only -gdwarf-aranges` for line tables; {_SPLIT}"
    },
    "rustc": {
        "symbols": "build with `strip = false` in the Cargo profile (rustc: `-C strip=none`), "
        f"which keeps the symbols; {_SPLIT}",
        "lines": 'rebuild with `debug = "line-tables-only"` in the Cargo profile (rustc: '
        f"`-C debuginfo=1`) for line tables; {_SPLIT}",
        "frame pointers": "rebuild with `-C force-frame-pointers=yes` (for Cargo, in RUSTFLAGS; "
        "its C dependencies need `-fno-omit-frame-pointer` in CFLAGS)",
        "optimisation": "rebuild with `cargo build --release` (rustc: `-C opt-level=3`)",
        "build-id": "relink with `-C link-arg=-Wl,--build-id` (for Cargo, in RUSTFLAGS)",
        "unwind tables": "rebuild with `-C force-unwind-tables=yes -C force-frame-pointers=yes`",
        "plain code": "rebuild without `-C instrument-coverage`, `-C profile-generate` and "
        "`-Z sanitizer`",
    },
    "go": {
        "symbols": f"build without `-s -w` in `-ldflags`, which keeps the symbols; {_SPLIT}",
        "lines": f"build without `-w` in `-ldflags`, which keeps the line tables; {_SPLIT}",
        "optimisation": "rebuild without `-N -l` in `-gcflags`",
        "build-id": "build with Go 1.24 or later, or with `-ldflags='-B gobuildid'` "
        "(before Go 1.22: `-B 0xHEX`, with a value that is unique to the build)",
        "plain code": "rebuild without `-race`, `-asan`, `-msan` and `-cover`",
    },
}
_AMD = {
    "no-lineinfo": "rebuild with `-gline-tables-only`, which leaves the machine code as it is",
    "device-debug": "rebuild with `-O2` or `-O3`, and `-gline-tables-only` for source lines",
}
# How these systems name their files, wherever the cache has been moved to.
_CACHED_FILE_NAMES = {
    jit.TRITON: r"/[A-Z2-7]{52}/[^/]+$",
    jit.CUPY: r"/[0-9a-f]{40}\.(cubin|hsaco)$",
}
DEBUG_FAULT_ADVICE = {
    "shared-dwarf": "ship the file that `dwz -m` wrote for this build, at the path in the link or "
    "in a `--debug-dir`",
    "split-dwarf": "keep the `.dwo` files of the very build that ships, and run `dwp` again after "
    "every link",
    "missing-section": "keep every `.debug_*` section or none: use `buildaudit split` in place of "
    "`objcopy --remove-section`",
    "line-table": "rebuild, and do not rewrite paths inside the file: conda's prefix replacement "
    "breaks DWARF 4, and not `-gdwarf-5` or paths mapped with `-ffile-prefix-map`",
    "source-path": "in `-fdebug-prefix-map=OLD=NEW` or `-ffile-prefix-map`, end both OLD and NEW "
    "with a slash, or neither",
}


def for_host(host: Host, lacking: str) -> str:
    """Empty where the rule's own advice fits."""
    maker = host.compiler if host.format == "elf" else host.format
    return _HOST.get(maker or "", {}).get(lacking, "")


def for_images(path: str, images: Sequence[Image], rule: str) -> str:
    """For `device-debug` and `no-lineinfo`. Empty where the rule's own advice fits."""
    system = _jit_system_of(path)
    if system and (steps := _jit_steps(system, rule)):
        return f"{system.name} compiled it: {'; or '.join(steps)}. Then empty its cache and rerun"
    return _AMD[rule] if all(image.kind == "amdgpu" for image in images) else ""


def _jit_system_of(path: str) -> jit.JitSystem | None:
    """The system whose cache holds the file."""
    path = path.replace(os.sep, "/")
    for system in jit.JIT_SYSTEMS:
        directory = system.cache_directory.removeprefix("~")
        if directory and f"{directory}/" in path:
            return system
    return next((each for each, name in _CACHED_FILE_NAMES.items() if re.search(name, path)), None)


def _jit_steps(system: jit.JitSystem, rule: str) -> list[str]:
    steps = [f"unset `{each.name}`" for each in system.harmful_variables if each.rule == rule]
    if rule == "no-lineinfo" and system.advice:
        steps.append(system.advice)
    elif rule == "device-debug" and steps:
        steps.append("remove the debug option that the program passes")
    return steps
