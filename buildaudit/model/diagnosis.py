"""What `diagnose` concludes from a profile. Paths are as reports show them; None is unknown."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from buildaudit.model.profile import Gpu, LaunchShape, SourceLine
from buildaudit.model.report import Finding, Remark, Severity


class CatalogEntry(NamedTuple):
    """A limiter or a habit, as its TOML file gives it."""

    name: str
    kind: Literal["limiter", "habit"]
    summary: str
    why: str
    signs: str  # how it is recognised
    fix: Mapping[str, str]  # the predicate picks one by its key; the first is the usual one
    bad: str  # a few lines of code that have it
    good: str
    predicate: str  # "module.function", in buildaudit.diagnose
    needs: tuple[str, ...] = ()  # a limiter's: the counters without which it is not judged
    least_share: float = 0.0  # a habit's: of its loop's time, below which it is not reported
    # A habit's: of those in one loop, the one whose cost times this is largest names the finding.
    specificity: int = 0  # 0 for one that is not of a loop


class RooflinePoint(NamedTuple):
    precision: str  # "FP32", "FP64", "FP16" or "tensor": the one that comes nearest to its peak
    intensity: float  # operations for each byte of DRAM traffic
    flops: float  # operations a second
    peak_flops: float
    bandwidth: float  # bytes a second
    peak_bandwidth: float

    @property
    def roof(self) -> float:
        return min(self.peak_flops, self.intensity * self.peak_bandwidth)


class KernelOccupancy(NamedTuple):
    theoretical: float  # from 0 to 1
    achieved: float | None
    limited_by: tuple[str, ...]  # "registers", "shared memory", "blocks", ...


class SampledLine(NamedTuple):
    place: SourceLine
    text: str
    samples: float
    stall: str  # the commonest reason


class KernelDiagnosis(NamedTuple):
    name: str
    launches: int
    duration_ns: int  # of all launches together
    limiter: str | None = None
    at_limit: bool = False  # the hardware allows no more: leave it alone
    summary: str = ""
    place: SourceLine | None = None  # the line that causes it
    source: str = ""  # that line's text
    max_speedup: float | None = None
    ceiling: str = ""  # what stops the gain at `max_speedup`
    bound_is_for_same_work: bool = False  # a fix that does less work can gain more
    evidence: tuple[str, ...] = ()
    help: str = ""
    others: tuple[str, ...] = ()  # limiters that also apply, and may come next
    shape: LaunchShape | None = None
    clocks: tuple[float, float] | None = None  # of the multiprocessors and of DRAM, in hertz
    roofline: RooflinePoint | None = None
    occupancy: KernelOccupancy | None = None
    stalls: tuple[tuple[str, float], ...] = ()  # reason and share, largest first
    lines: tuple[SampledLine, ...] = ()  # in source order

    @property
    def gain_ns(self) -> float:
        """The most time that a fix could save; without a bound, a quarter of its time."""
        if self.at_limit:
            return 0
        return self.duration_ns * (1 - 1 / self.max_speedup if self.max_speedup else 0.25)


class ProgramFinding(NamedTuple):
    rule: str
    severity: Severity
    place: SourceLine | None
    count: int  # type: ignore[assignment]  # hides tuple.count
    cost_ns: int
    message: str
    help: str
    source: str = ""
    build_finding: Finding | None = None  # what `check` says of the flag at fault


class TimeSplit(NamedTuple):
    wall_ns: int
    parts: Mapping[str, int]  # they add up to `wall_ns`; with several GPUs, each is their mean
    gpus: int
    processes: int


class Diagnosis(NamedTuple):
    paths: tuple[str, ...]
    tools: tuple[str, ...] = ()
    gpus: tuple[Gpu, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()  # see Profile.settings
    time: TimeSplit | None = None  # None without a timeline
    kernels: tuple[KernelDiagnosis, ...] = ()  # by total time, largest first
    first_kernel: str | None = None  # the one to look at first
    findings: tuple[ProgramFinding, ...] = ()  # by cost, largest first
    unknown: tuple[Remark, ...] = ()
    dropped_samples: int = 0
    dropped_events: int = 0


class KernelChange(NamedTuple):
    before: KernelDiagnosis
    after: KernelDiagnosis

    @property
    def before_ns(self) -> float:
        """For one launch."""
        return self.before.duration_ns / self.before.launches

    @property
    def after_ns(self) -> float:
        return self.after.duration_ns / self.after.launches

    @property
    def change(self) -> float:
        """0.1 for a kernel that takes a tenth longer."""
        return self.after_ns / self.before_ns - 1


class ProfileComparison(NamedTuple):
    before: Diagnosis
    after: Diagnosis
    changes: tuple[KernelChange, ...]  # by the time gained or lost, largest first
    removed: tuple[KernelDiagnosis, ...]
    added: tuple[KernelDiagnosis, ...]
    threshold: float
    unchecked: tuple[str, ...]  # the settings that a profile does not record

    @property
    def slower(self) -> tuple[KernelChange, ...]:
        return tuple(each for each in self.changes if round(each.change, 9) > self.threshold)
