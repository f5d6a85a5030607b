"""One diagnosis, from paths to the result."""

import math
import os
from collections.abc import Iterator, Sequence

from buildaudit.diagnose.build_findings import code_findings, is_unoptimized, link_to_check
from buildaudit.diagnose.kernels import diagnose_kernel
from buildaudit.diagnose.measures import WARP, KernelMeasures
from buildaudit.diagnose.merge import merge_kernels
from buildaudit.diagnose.program import empty_kernel_finding, program_findings, time_split
from buildaudit.diagnose.sources import SourceFiles
from buildaudit.diagnose.timeline import ProcessTimeline, pack
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.model.diagnosis import Diagnosis, KernelDiagnosis, ProgramFinding, TimeSplit
from buildaudit.model.profile import Profile
from buildaudit.model.report import Remark
from buildaudit.profilers.ncu_import import collect_command
from buildaudit.profiles import kineto, ncu, nsys_sqlite
from buildaudit.profiles.names import is_communication_kernel
from buildaudit.profiles.read import read_profiles
from buildaudit.report.diagnosis_wording import duration

_EMPTY_KERNEL_NS = 1500  # an empty kernel takes about a microsecond
_EMPTY_KERNEL_INSTRUCTIONS = 4  # for each warp; storing a value takes more
_EMPTY_KERNEL_REGISTERS = 4  # an address and a value take more
_LONG_IDLE_NS = 10_000_000
_HOW_TO_GET_SITES = {
    kineto.TOOL: "profile with `with_stack=True`",
    nsys_sqlite.TOOL: "record with `--cudabacktrace=all:0`, or with `buildaudit profile`",
}


def diagnose(paths: Sequence[str], link: bool = True) -> Diagnosis:
    """Several paths are parts of one program: its ranks, or its timeline and its counters.

    With `link`, what is wrong with the build is looked up in the working directory.
    """
    distinct = {os.path.realpath(path): path for path in paths}.values()
    profiles = [profile for path in distinct for profile in read_profiles(path)]
    return diagnose_profiles(profiles, link)


def diagnose_profiles(profiles: Sequence[Profile], link: bool = False) -> Diagnosis:
    packed = [pack(profile) for profile in profiles]
    for profile, (timelines, _) in zip(profiles, packed, strict=True):
        if not timelines and not profile.kernels:
            cause = "; ".join(("holds no GPU work: no kernel or copy was recorded", *profile.notes))
            raise InputError(profile.path, cause)
    processes = [process for timelines, _ in packed for process in timelines]
    merged = merge_kernels(profiles, [times for _, times in packed])
    measures = list(map(KernelMeasures, merged))
    sources = SourceFiles(profiles)
    kernels = tuple(_diagnosed(each, sources, profiles) for each in measures)
    used = [kernel.gpu for kernel in merged if kernel.gpu]
    gpus = tuple(dict.fromkeys(used or (gpu for each in profiles for gpu in each.gpus.values())))
    arch = gpus[0].arch if gpus else ""
    findings = [_placed(each, sources, arch) for each in _findings(processes, measures, sources)]
    time = time_split(processes)
    first = max(kernels, key=lambda kernel: kernel.gain_ns, default=None)
    return Diagnosis(
        paths=tuple(shown_path(profile.path) for profile in profiles),
        tools=tuple(dict.fromkeys(profile.tool for profile in profiles)),
        gpus=gpus,
        settings=tuple(item for profile in profiles for item in profile.settings.items()),
        time=time,
        kernels=kernels,
        first_kernel=first.name if first and not first.at_limit else None,
        findings=tuple(link_to_check(findings, arch) if link else findings),
        unknown=tuple(dict.fromkeys(_unknowns(profiles, time, findings))),
        dropped_samples=sum(profile.dropped_samples for profile in profiles),
        dropped_events=sum(profile.dropped_events for profile in profiles),
    )


def _diagnosed(
    kernel: KernelMeasures, sources: SourceFiles, profiles: Sequence[Profile]
) -> KernelDiagnosis:
    diagnosis = diagnose_kernel(kernel, sources, _counters_command(kernel.kernel.name, profiles))
    if is_unoptimized(kernel):
        reason = "it is debug code"
        advice = "rebuild with `-lineinfo` in place of `-G`, and profile again"
    elif _is_empty(kernel):
        reason, advice = "it does nothing", "store its result, or drop its launch"
    elif is_communication_kernel(kernel.kernel.name):
        reason = "its time includes waiting for other ranks"
        advice = "look at the rank that spends the least time in it, which the others wait for"
    else:
        return diagnosis
    return diagnosis._replace(
        limiter=None,
        at_limit=False,
        summary=f"cannot tell: {reason}",
        max_speedup=None,
        ceiling="",
        evidence=(),
        others=(),
        help=f"cannot tell, since {reason}; {advice}",
    )


def _counters_command(kernel: str, profiles: Sequence[Profile]) -> str:
    """In backquotes. Users of the recorder are told of its shorter way."""
    program = next((profile.command for profile in profiles if profile.command), "PROGRAM")
    if profiles[0].tool in (kineto.TOOL, ncu.TOOL, nsys_sqlite.TOOL):
        return f"`{collect_command(kernel, program)}`"
    return f"`buildaudit profile --counters 3 -- {program}`, which runs `ncu`"


def _findings(
    processes: Sequence[ProcessTimeline], kernels: Sequence[KernelMeasures], sources: SourceFiles
) -> list[ProgramFinding]:
    empty = list(filter(_is_empty, kernels))
    findings = program_findings(processes, {each.kernel.name for each in empty})
    if not processes:
        findings += (empty_kernel_finding(each.kernel, each.code.first_line) for each in empty)
    return sorted(findings + code_findings(kernels, sources), key=lambda finding: -finding.cost_ns)


def _is_empty(kernel: KernelMeasures) -> bool:
    profile = kernel.kernel
    if kernel.code.has_text:
        return kernel.code.has_no_effect()
    if kernel["instructions"]:
        warps = kernel["blocks"] * math.ceil(kernel["block_size"] / WARP)
        return kernel["instructions"] <= _EMPTY_KERNEL_INSTRUCTIONS * warps
    if profile.code and profile.code.registers is not None:
        return profile.code.registers <= _EMPTY_KERNEL_REGISTERS
    has_no_parameters = profile.name.endswith(("()", "(void)"))
    return has_no_parameters and 0 < profile.duration_ns <= _EMPTY_KERNEL_NS * profile.launches


def _placed(finding: ProgramFinding, sources: SourceFiles, arch: str) -> ProgramFinding:
    return finding._replace(
        place=sources.shown(finding.place),
        source=sources.text(finding.place),
        help=finding.help.replace("{sm}", arch.removeprefix("sm_") or "XY"),
    )


def _unknowns(
    profiles: Sequence[Profile],
    time: TimeSplit | None,
    findings: Sequence[ProgramFinding],
) -> Iterator[Remark]:
    lacks_sites = time and any(finding.place is None for finding in findings)
    for profile in profiles:
        reasons = list(profile.notes)
        for dropped, noun in (
            (profile.dropped_samples, "samples"),
            (profile.dropped_events, "events"),
        ):
            if dropped:
                reasons.append(f"{dropped:,} {noun} were dropped")
        if lacks_sites and profile.tool in _HOW_TO_GET_SITES:
            reasons.append(f"a finding has no call site; {_HOW_TO_GET_SITES[profile.tool]}")
        if not time and not any(kernel.code for kernel in profile.kernels):
            reasons.append("it holds no source lines; pass the `.ncu-rep` to get them")
        if profile is profiles[0] and time and _has_unexplained_idle_time(time, findings):
            reasons.append(
                f"the GPU is idle for {duration(time.parts['idle'])}, mostly for no habit of the "
                "host: the program may be shutting down, queued work may wait for another GPU, "
                "or events may be missing"
            )
        yield from (Remark(path=shown_path(profile.path), line=None, reason=r) for r in reasons)


def _has_unexplained_idle_time(time: TimeSplit, findings: Sequence[ProgramFinding]) -> bool:
    idle = time.parts["idle"]
    explained = sum(finding.cost_ns for finding in findings) / time.processes
    return idle >= max(time.wall_ns / 4, _LONG_IDLE_NS) and explained < idle / 2
