"""Says, from the facts about a machine, why its profiles would come back empty."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from buildaudit import jit
from buildaudit.files import shown_path
from buildaudit.flags.arch import GpuCode, describe, support
from buildaudit.model.artifact import Artifact
from buildaudit.model.verify import MachineCheck, Problem
from buildaudit.profilers import explain
from buildaudit.profilers.machine import InstalledGpu, Machine
from buildaudit.record.environment import INJECTION_VARIABLE
from buildaudit.wording import listed

_MISSING = {
    "perf": explain.NO_PERF,
    "addr2line": explain.NO_ADDR2LINE,
    "gdb": explain.NO_GDB,
    "cupti": explain.NO_CUPTI,
    "ncu": explain.NO_NCU,
}
_GPU_TOOLS = ("cupti", "ncu")
# How the chips of each compute capability begin in `ncu --list-chips`.
_CHIPS = {
    "gk": (30, 32, 35, 37),
    "gm": (50, 52, 53),
    "gp": (60, 61, 62),
    "gv100": (70,),
    "gv11b": (72,),
    "tu": (75,),
    "ga100": (80,),
    "ga102": (86,),
    "ga10b": (87,),
    "ad": (89,),
    "gh": (90,),
    "gb100": (100,),
    "gb10b": (101, 110),
    "gb110": (103,),
    "gb202": (120,),
    "gb20b": (121,),
}
_FIRST_DRIVER_WITH_PERFMON = 565
_NO_DEVICES = ("", "-1", "none", "nodevfiles")
_NVCC_FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CUDAFLAGS", "NVCCFLAGS")
_PROFILERS = ("ncu", "nsys", "nvprof")
_DCGM = ("nv-hostengine", "dcgm-exporter")
_MPS = "nvidia-cuda-mps"  # the daemon and the server alike: the kernel keeps 15 characters


def examine(machine: Machine, artifacts: Sequence[Artifact] = ()) -> list[MachineCheck]:
    with_kernels = [artifact for artifact in artifacts if _nvidia_code(artifact)]
    wants_gpu = bool(machine.gpus or machine.driver_error or with_kernels)
    checks = [
        *(_program(name, machine, wants_gpu) for name in _MISSING),
        *_sampling(machine),
        _paranoid(machine),
        *_gpus(machine, bool(with_kernels)),
        *_counters(machine),
        *_rivals(machine),
        *(_recorder(machine) if machine.gpus else ()),
        *_environment(machine.env),
    ]
    for artifact in with_kernels:
        checks += _gpu_code(artifact, machine.gpus)
    if artifacts and not with_kernels:
        checks.append(MachineCheck("gpu-code", "ok", "the file holds no NVIDIA GPU code"))
    return checks


def _program(name: str, machine: Machine, wants_gpu: bool) -> MachineCheck:
    program, missing = machine.programs[name], _MISSING[name]
    if program and program.version:
        return MachineCheck(name, "ok", f"version {program.version}, {program.path}")
    if program:
        return MachineCheck(name, "problem", f"{program.path} does not work", missing.remedy)
    if name in _GPU_TOOLS and not wants_gpu:
        return MachineCheck(name, "ok", f"{missing.cause}; only GPU code needs it")
    return MachineCheck(name, "warning", *missing)


def _sampling(machine: Machine) -> Iterator[MachineCheck]:
    perf_mode = machine.perf_mode
    if isinstance(perf_mode, Problem):
        yield MachineCheck("sampling", "problem", *perf_mode)
    elif perf_mode and not machine.plain_stacks:
        detail = "perf records, but the kernel refuses this user a plain `perf record -g`"
        yield MachineCheck("sampling", "warning", detail, "add `--user-callchains`")
    elif perf_mode and perf_mode.event == "cycles":
        yield MachineCheck("sampling", "ok", "perf records, with hardware counters")
    elif perf_mode:
        detail = "perf records, with no hardware counters (usual in a VM): use `-e cpu-clock`"
        yield MachineCheck("sampling", "ok", detail)


def _paranoid(machine: Machine) -> MachineCheck:
    topic, kernel = "perf_event_paranoid", machine.kernel
    level = kernel.paranoid
    if level is None:
        return MachineCheck(topic, "problem", *explain.NO_PERF_EVENTS)
    if kernel.sys_admin or kernel.perfmon:
        return MachineCheck(topic, "ok", f"{level}, which does not bind this privileged user")
    if level <= 2:
        what = "user code only" if level == 2 else "user and kernel code"
        return MachineCheck(topic, "ok", f"{level}: you may sample your own programs, {what}")
    # Levels above 2 are a patch that distributions carry, and a perf with capabilities is exempt.
    if machine.perf_mode and not isinstance(machine.perf_mode, Problem):
        return MachineCheck(topic, "ok", f"{level}, yet perf records")
    cause, remedy = explain.PERF_PARANOID
    return MachineCheck(topic, "problem", f"{level}: {cause}", remedy)


def _gpus(machine: Machine, needed: bool) -> Iterator[MachineCheck]:
    if machine.driver_error:
        yield MachineCheck("gpu", "problem", *explain.driver_error(machine.driver_error))
    elif not machine.gpus and needed:
        yield MachineCheck("gpu", "problem", *explain.NO_GPU)
    elif not machine.gpus:
        yield MachineCheck("gpu", "ok", f"{explain.NO_GPU.cause}; only GPU code needs one")
    for gpu in dict.fromkeys(machine.gpus):
        count = machine.gpus.count(gpu)
        detail = f"{gpu.name} ({gpu.arch or 'architecture unknown'}), driver {gpu.driver}"
        yield MachineCheck("gpu", "ok", f"{count} x {detail}" if count > 1 else detail)
        if machine.programs["ncu"]:
            yield _ncu_support(gpu, machine.ncu_chips)


def _ncu_support(gpu: InstalledGpu, supported: Sequence[str]) -> MachineCheck:
    topic = "ncu-support"
    archs = {f"sm_{number}": chip for chip, numbers in _CHIPS.items() for number in numbers}
    chip = archs.get(gpu.arch or "")
    if not chip or not supported:
        return MachineCheck(topic, "unknown", f"cannot tell whether ncu supports the {gpu.name}")
    if any(name.startswith(chip) for name in supported):
        return MachineCheck(topic, "ok", f"ncu supports {gpu.arch}")
    cause, remedy = explain.GPU_UNSUPPORTED
    return MachineCheck(topic, "problem", f"{cause} ({gpu.name}, {gpu.arch})", remedy)


def _counters(machine: Machine) -> Iterator[MachineCheck]:
    topic, kernel = "gpu-counters", machine.kernel
    drivers = [gpu.driver.partition(".")[0] for gpu in machine.gpus]
    takes_perfmon = any(d.isdigit() and int(d) >= _FIRST_DRIVER_WITH_PERFMON for d in drivers)
    if kernel.counters_restricted is None:
        if machine.gpus:
            detail = "the driver does not say who may read them"
            yield MachineCheck(topic, "unknown", detail)
    elif not kernel.counters_restricted:
        yield MachineCheck(topic, "ok", "every user may read them")
    elif kernel.sys_admin or (kernel.perfmon and takes_perfmon):
        yield MachineCheck(topic, "ok", "only administrators may read them, and this user is one")
    else:
        yield MachineCheck(topic, "problem", *explain.COUNTERS_RESTRICTED)


def _rivals(machine: Machine) -> Iterator[MachineCheck]:
    processes = machine.kernel.processes
    absent = "not among the processes visible here"
    if running := [name for name in _DCGM if name in processes]:
        cause, remedy = explain.COUNTERS_HELD
        yield MachineCheck("dcgm", "warning", f"found {listed(running)} running: {cause}", remedy)
    elif machine.gpus:
        yield MachineCheck("dcgm", "ok", absent)
    if machine.gpus and (running := [name for name in _PROFILERS if name in processes]):
        detail = f"found {listed(running)} running: one profiler at a time has a GPU's counters"
        yield MachineCheck("profilers", "warning", detail, "wait for it to end, or use another GPU")
    if _MPS in processes:
        cause, remedy = explain.MPS
        yield MachineCheck("mps", "problem", f"MPS is running: {cause}", remedy)
    elif machine.gpus:
        yield MachineCheck("mps", "ok", absent)


def _recorder(machine: Machine) -> Iterator[MachineCheck]:
    if isinstance(machine.recorder, Problem):
        cause, remedy = machine.recorder
        yield MachineCheck("recorder", "warning", f"`profile` cannot run: {cause}", remedy)
    elif machine.recorder:
        yield MachineCheck("recorder", "ok", machine.recorder)
    if machine.has_mig:
        detail = "MIG is on: tracing works, but units that instances share give no counters"
        yield MachineCheck("mig", "warning", detail, "measure counters on a whole GPU")


def _environment(env: Mapping[str, str]) -> Iterator[MachineCheck]:
    """The variables that empty a profile, or quietly make it one of other code."""

    def trouble(name: str, status: Literal["warning", "problem"], effect: str) -> MachineCheck:
        return MachineCheck("environment", status, f"{name}={env[name]} {effect}", f"unset {name}")

    if env.get("CUDA_VISIBLE_DEVICES", "0").strip().lower() in _NO_DEVICES:
        yield trouble("CUDA_VISIBLE_DEVICES", "problem", "hides every GPU")
    if env.get(INJECTION_VARIABLE):
        yield trouble(INJECTION_VARIABLE, "warning", "attaches a profiler, and only one can be")
    if jit.is_on(env.get("CUDA_LAUNCH_BLOCKING", "")):
        yield trouble("CUDA_LAUNCH_BLOCKING", "warning", "makes every launch wait for its kernel")
    if jit.is_on(env.get("CUDA_FORCE_PTX_JIT", "")):
        yield trouble("CUDA_FORCE_PTX_JIT", "warning", "compiles every kernel at start-up")
    for name in _NVCC_FLAG_VARIABLES:
        if {"-G", "--device-debug"} & set(env.get(name, "").split()):
            yield trouble(name, "warning", "builds kernels unoptimised, for a debugger")
    for system, variable in jit.harmful_settings(env):
        yield trouble(variable.name, "warning", f"{variable.effect} ({system.name})")


def _nvidia_code(artifact: Artifact) -> list[GpuCode]:
    codes = (
        GpuCode(image.arch, image.kind != "cubin")
        for image in artifact.images
        if image.kind in ("cubin", "ptx", "lto") and image.loadable and image.has_code is not False
    )
    return list(dict.fromkeys(codes))


def _gpu_code(artifact: Artifact, gpus: Sequence[InstalledGpu]) -> Iterator[MachineCheck]:
    topic, name, codes = "gpu-code", shown_path(artifact.path), _nvidia_code(artifact)
    held = listed([describe(code) for code in codes], 12)
    archs = list(dict.fromkeys(gpu.arch for gpu in gpus if gpu.arch))
    if not archs:
        yield MachineCheck(
            topic, "unknown", f"{name} holds {held}; there is no GPU to compare with"
        )
    for arch in archs:
        number = arch.removeprefix("sm_")
        remedy = f"build with `-arch={arch}`, or with {number} in CMAKE_CUDA_ARCHITECTURES"
        how = support(codes, arch)
        if how == "native":
            yield MachineCheck(topic, "ok", f"{name} holds SASS for {arch}")
        elif how == "jit":
            detail = f"{name} holds no SASS for {arch}, so the driver compiles its PTX at start-up"
            yield MachineCheck(topic, "warning", detail, remedy)
        else:
            detail = f"{name} holds nothing that runs on {arch}, only {held}"
            yield MachineCheck(topic, "problem", detail, remedy)
