"""One kernel's counters as the quantities that the limiters reason with.

A *load* is the share of the launch's time for which a unit is busy. No change can make the kernel
faster than the busiest unit allows once the change has taken its part of the work away.
"""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.binary.device import occupancy
from buildaudit.diagnose.sass import MEMORY_STALLS, Disassembly
from buildaudit.model.device import Kernel
from buildaudit.model.diagnosis import KernelOccupancy
from buildaudit.model.profile import KernelProfile, SourceLine
from buildaudit.profiles.metrics import STALL_PREFIX
from buildaudit.report.diagnosis_wording import percent
from buildaudit.wording import counted

# The thresholds of NVIDIA's profiling guide.
AT_LIMIT = 0.8
HEAVY = 0.6
STARVED = 0.5  # instructions issued a cycle, below which stall reasons matter

LEAST_COST = 0.2  # a waste that accounts for less of the time is not the kernel's limiter
MOST = 0.5  # of the time, the samples or the traffic
NEAR = 0.1  # two loads that differ by less are about equal

WARP = 32
SECTOR_BYTES = 32
MEMORY_UNITS = ("dram", "l2", "l1")
PIPES = ("fp32", "fp16", "fp64", "integer", "multiplier", "special", "tensor")
ARITHMETIC_UNITS = (*PIPES, "issue")
SM_UNITS = (*ARITHMETIC_UNITS, "load_store")
UNIT_NAMES = {
    "dram": "DRAM bandwidth",
    "l2": "L2 bandwidth",
    "l1": "L1 and shared memory bandwidth",
    "issue": "instruction issue",
    "load_store": "the load/store pipe",
    "fp32": "the FP32 pipe",
    "fp16": "the FP16 pipe",
    "fp64": "the FP64 pipe",
    "integer": "the integer pipe",
    "multiplier": "the integer multiplier",
    "special": "the special-function pipe",
    "tensor": "the tensor cores",
    "warps": "the number of warps that the GPU holds",
    "launch": "the fixed cost of a launch",
}

# A unit that also does another's work counts only if it is this much busier than the other.
_ALSO_SERVES = {"l2": ("dram", 1.5), "multiplier": ("fp32", 1.25)}
_FITS = {
    "fit_registers": "registers",
    "fit_shared": "shared memory",
    "fit_warps": "warps",
    "fit_blocks": "blocks",
    "fit_barriers": "barriers",
}


class Suspect(NamedTuple):
    """What a limiter's predicate finds."""

    cost: float  # the likely share of the kernel's time; the costliest suspect is the limiter
    loads: Mapping[str, float]  # of each unit, once the cause is gone; empty if not known
    evidence: tuple[str, ...]
    place: SourceLine | None
    fix: str = ""  # a key of the limiter's [fix] table; empty for the first
    at_limit: bool = False
    same_work: bool = False  # `loads` are for the same work, though the fix is to do less


def ratio(part: float, whole: float) -> float:
    """`part` of `whole`, from 0 to 1."""
    return max(0.0, min(part / whole, 1.0)) if whole > 0 else 0.0


class KernelMeasures:
    def __init__(self, kernel: KernelProfile) -> None:
        self.kernel = kernel
        self.code = Disassembly(kernel.instructions)
        self.counters = dict(kernel.counters)
        self._derive_missing_counters()

    def __getitem__(self, name: str) -> float:
        return self.counters.get(name, 0.0)

    def _derive_missing_counters(self) -> None:
        """Smaller sets of sections hold the same facts in other forms."""
        counters = self.counters
        for lanes, threads in (
            ("lanes", "thread_instructions"),
            ("enabled_lanes", "enabled_thread_instructions"),
        ):
            if self[threads] and self["instructions"]:
                counters.setdefault(lanes, self[threads] / self["instructions"])
        if "issue_while_active" in counters:
            counters.setdefault("issue", self["issue_while_active"] * self.active)
        if "local_load_sectors" in counters:
            sectors = self["local_load_sectors"] + self["local_store_sectors"]
            counters["local_sectors"] = sectors
        if atomics := self.code.having({"ATOMS"}):
            wavefronts = sum(self.code.count(index, "shared_wavefronts") for index in atomics)
            counters.setdefault("shared_atomic_wavefronts", wavefronts)
        if self.kernel.shape:
            counters.setdefault("blocks", math.prod(self.kernel.shape.grid))
            counters.setdefault("block_size", math.prod(self.kernel.shape.block))
        if self.kernel.gpu and self.kernel.gpu.multiprocessors:
            counters.setdefault("multiprocessors", self.kernel.gpu.multiprocessors)
        if self.stalls:
            counters["stalls"] = 1

    @property
    def active(self) -> float:
        """The share of the launch for which the average multiprocessor has work."""
        return ratio(self["active_cycles"], self["cycles"]) or 1.0

    def while_active(self, load: float) -> float:
        return ratio(load, self.active)

    @functools.cached_property
    def loads(self) -> dict[str, float]:
        loads = {unit: self[unit] for unit in ("dram", "l2", *SM_UNITS) if unit in self.counters}
        for unit, (other, factor) in _ALSO_SERVES.items():
            if loads.get(unit, 0) < factor * self[other]:
                loads.pop(unit, None)
        if "l1_while_active" in self.counters:
            loads["l1"] = max(self["l1_while_active"] * self.active, self["l1_wavefronts"])
        return loads

    def scaled(self, **factors: float) -> dict[str, float]:
        """The loads, with some units' work scaled."""
        return {unit: load * factors.get(unit, 1) for unit, load in self.loads.items()}

    def busiest(self, units: tuple[str, ...]) -> tuple[str, float]:
        unit = max(units, key=lambda name: self.loads.get(name, -1))
        return unit, self.loads.get(unit, 0)

    @property
    def throughput(self) -> float:
        return max(self["sm"], self["memory"], *self.loads.values())

    @property
    def uses_tensor_cores(self) -> bool:
        return self["tensor"] >= HEAVY / 2

    @property
    def is_starved(self) -> bool:
        return self.while_active(self["issue"]) < STARVED

    @functools.cached_property
    def stalls(self) -> dict[str, float]:
        """Each reason's share of the warps' time, largest first."""
        found = {
            name.removeprefix(STALL_PREFIX): share
            for name, share in self.counters.items()
            if name.startswith(STALL_PREFIX)
        }
        if not found:
            for instruction in self.kernel.instructions:
                for reason, samples in instruction.stalls.items():
                    found[reason] = found.get(reason, 0) + ratio(samples, self.code.samples)
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def stalled(self, *reasons: str) -> float:
        return sum(self.stalls.get(reason, 0) for reason in reasons)

    @property
    def memory_time(self) -> float:
        """The share of the time that global and local memory take, by bandwidth or by latency."""
        l1 = self.while_active(self.loads.get("l1", 0) - self.shared_load)
        busy = max(self["dram"], self["l2"], l1)
        waiting = self.stalled(*MEMORY_STALLS) if self.is_starved else 0
        return max(busy if busy >= HEAVY else 0, waiting)

    @property
    def dram_bytes(self) -> float:
        return self["dram_rate"] * self["duration"] / 1e9

    def dram_kept(self, sectors: float) -> float:
        """The share of the DRAM traffic that is left if only `sectors` are asked for."""
        if not self.dram_bytes:
            return 1.0
        return ratio(sectors * SECTOR_BYTES, self.dram_bytes)

    @property
    def l1_cycles(self) -> float:
        """How many wavefronts all multiprocessors could have served in the launch."""
        return self["cycles"] * self["multiprocessors"]

    @property
    def shared_load(self) -> float:
        """The part of L1's load that is shared memory's, which stays when other accesses go."""
        return min(ratio(self["shared_wavefronts"], self.l1_cycles), self.loads.get("l1", 0))

    @functools.cached_property
    def occupancy(self) -> KernelOccupancy | None:
        if "theoretical_occupancy" in self.counters:
            fits = {name: self[key] for key, name in _FITS.items() if self[key]}
            limits = tuple(name for name, fit in fits.items() if fit == min(fits.values()))
            achieved = self.counters.get("achieved_occupancy")
            return KernelOccupancy(self["theoretical_occupancy"], achieved, _binding(limits))
        shape, gpu = self.kernel.shape, self.kernel.gpu
        if not shape or not gpu or not 0 < self["block_size"] <= occupancy.MAX_BLOCK_SIZE:
            return None
        resources = Kernel(self.kernel.name, registers=shape.registers, shared=shape.shared)
        fit = occupancy.occupancy(gpu.arch, resources, round(self["block_size"]))
        return (
            KernelOccupancy(fit.share, None, _binding(fit.limiters)) if fit and fit.blocks else None
        )

    def load_text(self, unit: str) -> str:
        if unit not in self.loads:  # an integrated GPU has no DRAM counters
            return ""
        return f"{UNIT_NAMES[unit]} at {percent(self.loads[unit])} of peak"

    @property
    def grid_text(self) -> str:
        blocks = counted(round(self["blocks"]), "block")
        threads = counted(round(self["block_size"]), "thread")
        return f"{blocks} of {threads} for {self['multiprocessors']:.0f} multiprocessors"

    def stall_text(self, *reasons: str) -> str:
        """Of `reasons`, or of all, the one that warps spend most time on."""
        reason = next((name for name in self.stalls if not reasons or name in reasons), None)
        return f"{percent(self.stalls[reason])} of warp time in `{reason}`" if reason else ""


def _binding(limits: tuple[str, ...]) -> tuple[str, ...]:
    """Of limits that allow equally many blocks, the hardware's own leave the others no effect."""
    return next(((name,) for name in ("warps", "blocks") if name in limits), limits)


def gain(loads: Mapping[str, float]) -> float:
    """The share of the time that can go before the busiest of `loads` is reached."""
    return 1 - max(loads.values(), default=0)


def facts(*texts: str) -> tuple[str, ...]:
    return tuple(filter(None, texts))[:3]
