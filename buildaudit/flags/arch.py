"""GPU architectures: which ones a command builds for, and which code runs on which GPU."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from buildaudit.errors import UsageError
from buildaudit.flags.tokenizer import Option

Support = Literal["native", "jit", "none"]

_NVIDIA = re.compile(r"(sm|compute|lto)_(\d{2,3})([af]?)")
_AMD = re.compile(r"gfx[0-9a-f]{3,4}")
_AMD_GENERIC = {  # https://llvm.org/docs/AMDGPUUsage.html, "AMDGPU Generic Processors"
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9(42|50)",
    "gfx10-1-generic": "gfx101.",
    "gfx10-3-generic": "gfx103.",
    "gfx11-generic": "gfx11..",
    "gfx12-generic": "gfx120.",
}


class GpuCode(NamedTuple):
    arch: str  # "sm_90a", "gfx906"
    ptx: bool = False  # the driver must compile it first


def parse_arch(text: str) -> str:
    """The usual name of a GPU that a user wrote as sm_90, sm90, 90, 9.0 or gfx90a."""
    name = text.strip().lower()
    if match := re.fullmatch(r"(?:sm_?|compute_?)?([1-9]\d?)\.?(\d)([af]?)", name):
        return f"sm_{match[1]}{match[2]}{match[3]}"
    if _AMD.fullmatch(name):
        return name
    raise UsageError(f"`{text}` is not a GPU architecture; write it as sm_90 or gfx90a")


def same_vendor(first: str, second: str) -> bool:
    return first.startswith("gfx") == second.startswith("gfx")


def support(codes: Iterable[GpuCode], gpu: str) -> Support:
    """The best way in which any of `codes` runs on `gpu`."""
    running = [code for code in codes if runs_on(code, gpu)]
    if not running:
        return "none"
    return "jit" if all(code.ptx for code in running) else "native"


def runs_on(code: GpuCode, gpu: str) -> bool:
    built, device = _NVIDIA.fullmatch(code.arch), _NVIDIA.fullmatch(gpu)
    if not built or not device:
        processor = code.arch.partition(":")[0]  # gfx90a:xnack+
        return bool(re.fullmatch(_AMD_GENERIC.get(processor, re.escape(processor)), gpu))
    number, suffix, wanted = int(built[2]), built[3], int(device[2])
    if suffix == "a":
        return number == wanted
    if code.ptx and not suffix:
        return number <= wanted
    # Machine code, and an `f` target's PTX, run on later minor versions of one major version.
    # sm_101 (later renamed sm_110) is a family of its own.
    same_family = number // 10 == wanted // 10 and (number == 101) == (wanted == 101)
    return same_family and number <= wanted


def built_for(options: Iterable[Option]) -> dict[GpuCode, Option]:
    """The code that a compiler's options ask for. `native` and `all` stay as they are."""
    codes: dict[GpuCode, Option] = {}
    arch = None
    names: list[tuple[str, Option]] = []
    clang: list[Option] = []
    explicit = False
    for option in options:
        if option.meaning == "arch":
            arch = option
        elif option.meaning in ("offload-arch", "no-offload-arch", "include-ptx", "no-include-ptx"):
            clang.append(option)
        elif option.spelling.startswith(("-gpu=", "-ta=", "-Mcuda")):
            if option.meaning == "gpu-code":  # nvc++ embeds machine code and PTX
                name = f"sm_{option.value}" if option.value[:1].isdigit() else option.value
                names += [(name, option), (name.replace("sm_", "compute_"), option)]
        elif option.meaning in ("gpu-code", "gencode"):
            value = option.value.partition("code=")[2] if option.meaning == "gencode" else None
            value = (value or option.value).partition("arch=")[0]
            names += [(name, option) for name in re.findall(r"[\w:+<>-]+", value)]
            explicit = explicit or option.meaning == "gpu-code"
    if arch and not explicit:  # -arch=sm_90 is short for its machine code and its PTX
        names += [(arch.value, arch), (arch.value.replace("sm_", "compute_"), arch)]
        if arch.value.startswith("sm_") and arch.value.endswith(("a", "f")):
            names.append((arch.value.replace("sm_", "compute_")[:-1], arch))
    for name, option in names + _offloaded(clang):
        match = _NVIDIA.fullmatch(name)
        if match:
            codes.setdefault(GpuCode(f"sm_{match[2]}{match[3]}", match[1] == "compute"), option)
        else:
            codes.setdefault(GpuCode(name), option)
    return codes


def _offloaded(options: list[Option]) -> list[tuple[str, Option]]:
    """clang builds each architecture that is named and not taken back, by default with its PTX."""
    chosen: dict[str, Option] = {}
    for option in options:
        names = option.value.split(",")
        if option.meaning == "offload-arch":
            chosen |= dict.fromkeys(names, option)
        elif option.meaning == "no-offload-arch":
            chosen = {n: o for n, o in chosen.items() if n not in names and "all" not in names}
    built = list(chosen.items())
    for name, option in chosen.items():
        asked = [o.meaning for o in options if "ptx" in o.meaning and o.value in (name, "all")]
        if name.startswith("sm_") and asked[-1:] != ["no-include-ptx"]:
            built.append((name.replace("sm_", "compute_"), option))
    return built


def is_named(code: GpuCode) -> bool:
    """False for `native`, `all` and unknown text, whose meaning depends on the machine."""
    return bool(_NVIDIA.fullmatch(code.arch)) or code.arch.startswith("gfx")


def describe(code: GpuCode) -> str:
    return f"{code.arch} PTX" if code.ptx else code.arch
