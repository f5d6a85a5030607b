"""A profile from Nsight Compute: its report, read through `ncu`, or its CSV."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from buildaudit.model.device import Kernel
from buildaudit.model.profile import Instruction, KernelProfile, LaunchShape, Profile
from buildaudit.profilers import ncu_import
from buildaudit.profilers.ncu_report import split_row
from buildaudit.profiles import ncu_source
from buildaudit.profiles.names import is_library_kernel
from buildaudit.profiles.ncu_csv import MeasuredLaunch, read_launches

TOOL = "Nsight Compute"

_RAW = ("raw", "--print-units", "base")
_SASS = ("source", "--print-source", "sass")
_LINES = ("source", "--print-source", "cuda,sass")
_CONTROL = re.compile(r"--(clock|cache)-control[= ]+([\w-]+)")
_BOOSTS_BY_DEFAULT = (2026, 1)


def read_csv(path: str, text: str) -> Profile:
    launches = read_launches(path, text)
    kernels = tuple(_kernel(launches, group) for group in _groups(launches))
    return _profile(path, launches, kernels)


def read_report(path: str) -> Profile:
    raw, session = ncu_import.print_pages(path, (_RAW, ("session",)))
    launches = read_launches(path, "".join(raw))
    groups = _groups(launches)
    # The source page is large, so it is printed only as far as the last launch that is needed.
    needed = [_usual_launches(launches, group)[0] for group in groups]
    limit = ("--launch-count", str(max(needed) + 1))
    sass, lines = ncu_import.print_pages(path, ((*_SASS, *limit), (*_LINES, *limit)))
    table = ncu_source.read_line_table(lines)
    listings = ncu_source.split_listings(sass)
    if len(listings) != max(needed) + 1:
        listings = []  # they cannot be matched with the launches
    kernels = []
    for group, index in zip(groups, needed, strict=True):
        kernel = _kernel(launches, group)
        instructions = ncu_source.read_instructions(listings[index], table) if listings else ()
        kernels.append(kernel._replace(instructions=instructions, code=_code(kernel, instructions)))
    profile = _profile(path, launches, tuple(kernels))
    attributes = {row[0]: row[1] for row in map(split_row, session) if len(row) == 2}
    return profile._replace(
        sources=table.texts,
        command=_program(attributes, profile.command),
        settings=_settings(attributes),
    )


def _profile(
    path: str, launches: Sequence[MeasuredLaunch], kernels: tuple[KernelProfile, ...]
) -> Profile:
    gpus = dict(enumerate(dict.fromkeys(launch.gpu for launch in launches)))
    notes = []
    if any(launch.counters.get("dropped_sample_bytes") for launch in launches):
        notes.append("Nsight Compute dropped samples; raise its `--warp-sampling-buffer-size`")
    program = launches[0].process_name.strip()
    command = shlex.quote(program) if program else ""
    return Profile(path, TOOL, gpus, kernels=kernels, command=command, notes=tuple(notes))


def _groups(launches: Sequence[MeasuredLaunch]) -> list[list[int]]:
    by_name = defaultdict(list)
    for index, launch in enumerate(launches):
        by_name[launch.name].append(index)
    return list(by_name.values())


def _duration(launch: MeasuredLaunch) -> float:
    return launch.counters.get("duration", 0)


def _usual_launches(launches: Sequence[MeasuredLaunch], group: Iterable[int]) -> list[int]:
    """The launches of the shape in which the kernel spends the most time."""
    by_shape: dict[LaunchShape | None, list[int]] = defaultdict(list)
    for index in group:
        by_shape[launches[index].shape].append(index)
    return max(by_shape.values(), key=lambda same: sum(_duration(launches[i]) for i in same))


def _kernel(launches: Sequence[MeasuredLaunch], group: Sequence[int]) -> KernelProfile:
    usual = sorted((launches[index] for index in _usual_launches(launches, group)), key=_duration)
    median = usual[len(usual) // 2]
    total = round(sum(_duration(launches[index]) for index in group))
    return KernelProfile(
        median.name, len(group), total, median.shape, median.counters, gpu=median.gpu
    )


def _code(kernel: KernelProfile, instructions: Sequence[Instruction]) -> Kernel | None:
    if not instructions or is_library_kernel(kernel.name):
        return None
    return Kernel(kernel.name, lineinfo=any(each.place for each in instructions))


def _program(attributes: Mapping[str, str], process: str) -> str:
    """The end of ncu's own command line, from the program on."""
    words = attributes.get("Profiler Command Line", "").split()
    name = process.rpartition("/")[2]
    for index, word in enumerate(words[1:], 1):
        is_output = words[index - 1] in ("-o", "--export", "-k", "--kernel-name")
        is_program = word.startswith("./") or (name and word.rpartition("/")[2] == name)
        if is_program and not is_output:
            return shlex.join(words[index:])
    return process


def _settings(attributes: Mapping[str, str]) -> dict[str, str]:
    command = attributes.get("Profiler Command Line")
    if not command:
        return {}
    numbers = re.findall(r"\d{1,6}", attributes.get("Nsight Compute Target", ""))
    boosts = tuple(map(int, numbers[:2])) >= _BOOSTS_BY_DEFAULT
    controls = {"clock": "boost" if boosts else "base", "cache": "all"}
    controls |= _CONTROL.findall(command)
    return {f"{name} control": value for name, value in controls.items()}
