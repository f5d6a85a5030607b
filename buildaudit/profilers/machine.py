"""The facts about this machine that decide whether it can profile. Nothing here changes any."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from buildaudit import tools
from buildaudit.model.verify import Problem
from buildaudit.profilers import cupti, locate
from buildaudit.profilers.perf_record import Perf, PerfMode

_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38
_NO_USER_NAMESPACE = ["0", "0", "4294967295"]
_GPU_QUERY = ("--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")


class Program(NamedTuple):
    path: str
    version: str | None  # None if it does not run


class InstalledGpu(NamedTuple):
    name: str
    arch: str | None  # "sm_90"
    driver: str


class ProcFacts(NamedTuple):
    """What /proc says. None is a setting that it does not have."""

    paranoid: int | None = None
    counters_restricted: bool | None = None
    sys_admin: bool = False  # this process's capabilities
    perfmon: bool = False
    processes: frozenset[str] = frozenset()  # by name


class Machine(NamedTuple):
    programs: dict[str, Program | None]
    kernel: ProcFacts
    perf_mode: PerfMode | Problem | None = None  # None without perf
    gpus: tuple[InstalledGpu, ...] = ()
    driver_error: str = ""  # what nvidia-smi said, if it is there and failed
    ncu_chips: tuple[str, ...] = ()
    plain_stacks: bool = True  # whether `perf record -g` works with no further option
    has_mig: bool = False  # a GPU is split into MIG instances
    recorder: str | Problem = ""  # how `profile` would build its recorder, or why it cannot
    env: Mapping[str, str] = MappingProxyType({})


def inspect_machine() -> Machine:
    with tempfile.TemporaryDirectory(prefix="buildaudit-") as scratch:
        home = {"HOME": scratch}  # ncu copies its section files there whenever it starts
        paths = {
            "perf": shutil.which("perf"),
            "addr2line": shutil.which("addr2line"),
            "gdb": locate.find_gdb(),
            "ncu": locate.find_ncu(),
        }
        programs = {
            name: Program(path, locate.version(path, home)) if path else None
            for name, path in paths.items()
        }
        perf = Perf(paths["perf"], scratch) if paths["perf"] else None
        ncu = paths["ncu"]
        return Machine(
            {**programs, "cupti": _cupti()},
            read_proc("/proc"),
            perf.probe() if perf else None,
            *_gpus(),
            ncu_chips=_chips(ncu, home) if ncu else (),
            plain_stacks=not perf or perf.records_plain_stacks(),
            has_mig=_has_mig(),
            env=os.environ,
        )


def read_proc(proc: str) -> ProcFacts:
    paranoid = re.match(r"-?\d+", _read(proc, "sys/kernel/perf_event_paranoid"))
    restricted = re.search(r"RmProfilingAdminOnly: (\d+)", _read(proc, "driver/nvidia/params"))
    effective = re.search(r"CapEff:\s*([0-9a-f]+)", _read(proc, "self/status"))
    # The capabilities of root in a rootless container count for nothing outside it.
    genuine = _read(proc, "self/uid_map").split() in ([], _NO_USER_NAMESPACE)
    capabilities = int(effective[1], 16) if effective and genuine else 0
    pids = filter(str.isdigit, os.listdir(proc)) if os.path.isdir(proc) else ()
    return ProcFacts(
        paranoid=int(paranoid[0]) if paranoid else None,
        counters_restricted=bool(int(restricted[1])) if restricted else None,
        sys_admin=bool(capabilities >> _CAP_SYS_ADMIN & 1),
        perfmon=bool(capabilities >> _CAP_PERFMON & 1),
        processes=frozenset(_read(proc, f"{pid}/comm").strip() for pid in pids),
    )


def read_gpus(listing: str) -> tuple[InstalledGpu, ...]:
    rows = (line.rsplit(", ", 2) for line in listing.splitlines())
    return tuple(
        InstalledGpu(row[0], _arch(row[1]), row[2].strip()) for row in rows if len(row) == 3
    )


def _arch(capability: str) -> str | None:
    match = re.fullmatch(r"(\d+)\.(\d)", capability)
    return f"sm_{match[1]}{match[2]}" if match else None


def _read(proc: str, name: str) -> str:
    try:  # files.read_text would refuse some of what /proc holds, and processes come and go
        with open(os.path.join(proc, name), errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _gpus() -> tuple[tuple[InstalledGpu, ...], str]:
    program = shutil.which("nvidia-smi")
    if not program:
        return (), ""
    outcome = tools.run([program, *_GPU_QUERY], timeout=locate.MAX_PROBE_SECONDS)
    if outcome.status:
        return (), (outcome.stdout + outcome.stderr).strip() or "no answer"
    return read_gpus(outcome.stdout), ""


def _has_mig() -> bool:
    program = shutil.which("nvidia-smi")
    if not program:
        return False
    query = ("--query-gpu=mig.mode.current", "--format=csv,noheader")
    return "Enabled" in tools.run([program, *query], timeout=locate.MAX_PROBE_SECONDS).stdout


def _cupti() -> Program | None:
    libraries = locate.find_cupti()
    programs = (Program(library, cupti.ask(library).version) for library in libraries)
    broken = Program(libraries[0], None) if libraries else None
    return next((program for program in programs if program.version), broken)


def _chips(ncu: str, env: dict[str, str]) -> tuple[str, ...]:
    outcome = tools.run([ncu, "--list-chips"], timeout=locate.MAX_PROBE_SECONDS, env=env)
    return tuple(re.findall(r"\b[a-z]{2}\d\d[\da-z]\b", outcome.stdout))
