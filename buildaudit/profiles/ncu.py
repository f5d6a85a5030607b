"""A profile from Nsight Compute: its report, read through `ncu`, or its CSV."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from buildaudit.model.device import Kernel
from buildaudit.model.profile import KernelProfile, LaunchShape, Profile
from buildaudit.profilers import ncu_import
from buildaudit.profilers.ncu import kernel_pattern
from buildaudit.profilers.ncu_report import source_rows, split_row
from buildaudit.profiles import ncu_source
from buildaudit.profiles.names import is_library_kernel, kernel_name
from buildaudit.profiles.ncu_csv import MeasuredLaunch, read_launches

TOOL = "Nsight Compute"

_RAW = ("raw", "--print-units", "base")
_SESSION = ("session",)
_SOURCE = ("source", "--print-source", "cuda,sass")
_MACHINE_CODE = ("source", "--print-source", "sass", "--kernel-name")
_SMALL_REPORT_BYTES = 1 << 25
_CONTROL = re.compile(r"--(clock|cache)-control[= ]+([\w-]+)")
_BOOSTS_BY_DEFAULT = (2026, 1)


def read_csv(path: str, text: str) -> Profile:
    launches = read_launches(path, text)
    kernels = tuple(_kernel(launches, group) for group in _groups(launches))
    return _profile(path, launches, kernels)


def read_report(path: str) -> Profile:
    is_small = os.path.getsize(path) <= _SMALL_REPORT_BYTES
    pages = ncu_import.print_pages(
        path, (_RAW, _SESSION, _SOURCE) if is_small else (_RAW, _SESSION)
    )
    launches = read_launches(path, "".join(pages[0]))
    last = max(_usual_launches(launches, group)[0] for group in _groups(launches))
    as_far_as_needed = ("--launch-count", str(last + 1))
    if not is_small:
        pages += ncu_import.print_pages(path, [(*_SOURCE, *as_far_as_needed)])
    source = pages[2]
    # ncu leaves out a kernel that has no lines, though its code still shows what limits it.
    bare = [name for name in _without_lines(source) if not is_library_kernel(kernel_name(name))]
    if bare:
        page = (*_MACHINE_CODE, kernel_pattern(bare), *as_far_as_needed)
        source += ncu_import.print_pages(path, [page])[0]
    return read_pages(path, launches, session=pages[1], source=source)


def _without_lines(source: Iterable[str]) -> set[str]:
    symbols: set[str] = set()
    list(source_rows((line for line in source if line.startswith("==")), symbols))
    return symbols


def read_pages(
    path: str, launches: Sequence[MeasuredLaunch], session: Iterable[str], source: Sequence[str]
) -> Profile:
    listings = ncu_source.split_launches(source, {launch.name for launch in launches})
    bare = map(kernel_name, _without_lines(source))
    lineinfo = dict.fromkeys(listings, True) | dict.fromkeys(bare, False)
    kernels = []
    sources: dict[str, dict[int, str]] = defaultdict(dict)
    for group in _groups(launches):
        kernel = _kernel(launches, group)
        if kernel.name in lineinfo:
            kernel = kernel._replace(code=Kernel(kernel.name, lineinfo=lineinfo[kernel.name]))
        wanted = group.index(_usual_launches(launches, group)[0])
        if wanted < len(listings.get(kernel.name, ())):
            listing = ncu_source.read_listing(listings[kernel.name][wanted])
            kernel = kernel._replace(instructions=listing.instructions)
            for file, texts in listing.texts.items():
                sources[file].update(texts)
        kernels.append(kernel)
    profile = _profile(path, launches, tuple(kernels))
    attributes = {row[0]: row[1] for row in map(split_row, session) if len(row) == 2}
    command = _program(attributes, profile.command)
    return profile._replace(sources=dict(sources), command=command, settings=_settings(attributes))


def _profile(
    path: str, launches: Sequence[MeasuredLaunch], kernels: tuple[KernelProfile, ...]
) -> Profile:
    gpus = dict(enumerate(dict.fromkeys(launch.gpu for launch in launches)))
    notes = []
    if not all(map(_duration, launches)):
        notes.append("it lacks the durations of launches; collect `--section SpeedOfLight`")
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
