"""The one table of Nsight Compute's metric names, from Turing to Blackwell.

The analysis knows a metric only by its short name here. Percentages become shares from 0 to 1,
and other values are in base units: bytes, nanoseconds, hertz.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
_ACTIVE = ".avg.pct_of_peak_sustained_active"
_L1_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_"


class Metric(NamedTuple):
    names: tuple[str, ...]  # the first that a report has is taken
    label: str = ""  # its name on the details page


def _metric(*names: str, label: str = "") -> Metric:
    return Metric(names, label)


def _pipe(*stems: str) -> Metric:
    return Metric(tuple(f"sm__{stem}{_ELAPSED}" for stem in stems))


def _operation(name: str) -> Metric:
    return _metric(f"smsp__sass_thread_inst_executed_op_{name}_pred_on.sum.per_cycle_elapsed")


def _peak(name: str) -> Metric:
    return _metric(f"sm__sass_thread_inst_executed_op_{name}_pred_on.sum.peak_sustained")


OPERATIONS = (
    *("fadd", "fmul", "ffma", "fadd2", "fmul2", "ffma2"),
    *("dadd", "dmul", "dfma"),
    *("hadd", "hmul", "hfma"),
)

METRICS: Mapping[str, Metric] = {
    "duration": _metric("gpu__time_duration.sum", label="Duration"),
    "cycles": _metric("gpc__cycles_elapsed.max", label="Elapsed Cycles"),
    "active_cycles": _metric("sm__cycles_active.avg", label="SM Active Cycles"),
    "clock": _metric(
        "smsp__cycles_elapsed.avg.per_second",
        "gpc__cycles_elapsed.avg.per_second",
        label="SM Frequency",
    ),
    "dram_clock": _metric("dram__cycles_elapsed.avg.per_second", label="DRAM Frequency"),
    # How busy each unit is, over the whole launch.
    "sm": _metric("sm__throughput" + _ELAPSED, label="Compute (SM) Throughput"),
    "memory": _metric("gpu__compute_memory_throughput" + _ELAPSED, label="Memory Throughput"),
    "dram": _metric(
        "gpu__dram_throughput" + _ELAPSED, "dram__throughput" + _ELAPSED, label="DRAM Throughput"
    ),
    "l2": _metric("lts__throughput" + _ELAPSED, label="L2 Cache Throughput"),
    "l1_while_active": _metric("l1tex__throughput" + _ACTIVE, label="L1/TEX Cache Throughput"),
    "l1_wavefronts": _metric("l1tex__data_pipe_lsu_wavefronts" + _ELAPSED),
    "atomic_unit": _metric("lts__d_atomic_input_cycles_active" + _ELAPSED),
    "busiest_atomic_unit": _metric(
        "lts__d_atomic_input_cycles_active.max.pct_of_peak_sustained_elapsed"
    ),
    "issue": _pipe("issue_active"),
    "issue_while_active": _metric("smsp__issue_active" + _ACTIVE, label="Issue Slots Busy"),
    "fp32": _pipe("pipe_fma_cycles_active", "inst_executed_pipe_fma"),
    "fp16": _pipe("inst_executed_pipe_fp16", "inst_executed_pipe_fma_type_fp16"),
    "fp64": _pipe("pipe_fp64_cycles_active", "inst_executed_pipe_fp64"),
    "integer": _pipe("pipe_alu_cycles_active", "inst_executed_pipe_alu"),
    "multiplier": _pipe("pipe_fmaheavy_cycles_active"),
    "special": _pipe("inst_executed_pipe_xu"),
    "tensor": _pipe("pipe_tensor_cycles_active", "pipe_tc_cycles_active"),
    "load_store": _pipe("inst_executed_pipe_lsu"),
    # Instructions and their threads.
    "instructions": _metric(
        "smsp__inst_executed.sum", "inst_executed", label="Executed Instructions"
    ),
    "thread_instructions": _metric("thread_inst_executed"),
    "enabled_thread_instructions": _metric("thread_inst_executed_true"),
    "lanes": _metric(
        "smsp__thread_inst_executed_per_inst_executed.ratio", label="Avg. Active Threads Per Warp"
    ),
    "enabled_lanes": _metric(
        "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
        label="Avg. Not Predicated Off Threads Per Warp",
    ),
    "cycles_per_instruction": _metric(
        "smsp__average_warp_latency_per_inst_issued.ratio",
        label="Warp Cycles Per Issued Instruction",
    ),
    # Memory traffic. A sector is 32 bytes; a wavefront is one cycle of L1 or shared memory.
    "dram_rate": _metric("dram__bytes.sum.per_second"),
    "dram_peak_per_cycle": _metric("dram__bytes.sum.peak_sustained"),
    "sectors": _metric("memory_l2_theoretical_sectors_global"),
    "ideal_sectors": _metric("memory_l2_theoretical_sectors_global_ideal"),
    "load_requests": _metric("l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"),
    "store_requests": _metric("l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"),
    "local_sectors": _metric("memory_l2_theoretical_sectors_local"),
    "local_load_sectors": _metric(_L1_SECTORS + "local_op_ld.sum"),
    "local_store_sectors": _metric(_L1_SECTORS + "local_op_st.sum"),
    "local_loads": _metric(
        "sass__inst_executed_local_loads", "smsp__sass_inst_executed_op_local_ld.sum"
    ),
    "local_stores": _metric(
        "sass__inst_executed_local_stores", "smsp__sass_inst_executed_op_local_st.sum"
    ),
    "spill_instructions": _metric(
        "sass__inst_executed_register_spilling_mem_local", "derived__local_spilling_requests"
    ),
    "atomic_sectors": _metric(_L1_SECTORS + "global_op_atom.sum"),
    "reduction_sectors": _metric(_L1_SECTORS + "global_op_red.sum"),
    "shared_wavefronts": _metric("memory_l1_wavefronts_shared"),
    "ideal_shared_wavefronts": _metric("memory_l1_wavefronts_shared_ideal"),
    "bank_conflicts": _metric("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"),
    "shared_atomic_wavefronts": _metric("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum"),
    # The launch, and how many of its blocks fit on a multiprocessor.
    "blocks": _metric("launch__grid_size", label="Grid Size"),
    "block_size": _metric("launch__block_size", label="Block Size"),
    "registers": _metric("launch__registers_per_thread", label="Registers Per Thread"),
    "static_shared": _metric(
        "launch__shared_mem_per_block_static", label="Static Shared Memory Per Block"
    ),
    "dynamic_shared": _metric(
        "launch__shared_mem_per_block_dynamic", label="Dynamic Shared Memory Per Block"
    ),
    "waves": _metric("launch__waves_per_multiprocessor", label="Waves Per SM"),
    "theoretical_occupancy": _metric(
        "sm__maximum_warps_per_active_cycle_pct", label="Theoretical Occupancy"
    ),
    "achieved_occupancy": _metric("sm__warps_active" + _ACTIVE, label="Achieved Occupancy"),
    "fit_registers": _metric("launch__occupancy_limit_registers", label="Block Limit Registers"),
    "fit_shared": _metric("launch__occupancy_limit_shared_mem", label="Block Limit Shared Mem"),
    "fit_warps": _metric("launch__occupancy_limit_warps", label="Block Limit Warps"),
    "fit_blocks": _metric("launch__occupancy_limit_blocks", label="Block Limit SM"),
    "fit_barriers": _metric("launch__occupancy_limit_barriers", label="Block Limit Barriers"),
    # The GPU.
    "multiprocessors": _metric(
        "launch__sm_count", "device__attribute_multiprocessor_count", label="# SMs"
    ),
    "l2_slices": _metric("device__attribute_l2s_count"),
    "fp32_to_fp64": _metric("device__attribute_single_to_double_precision_perf_ratio"),
    "dropped_sample_bytes": _metric("smsp__pcsamp_dropped_bytes"),
    # The roofline: operations a cycle, and their peaks.
    **{name: _operation(name) for name in OPERATIONS},
    **{f"peak_{name}": _peak(name) for name in ("ffma", "dfma", "hfma")},
}

# The columns of the source page, which give a counter for each instruction.
INSTRUCTION_COLUMNS = {
    "Instructions Executed": "instructions",
    "Thread Instructions Executed": "thread_instructions",
    "Predicated-On Thread Instructions Executed": "enabled_thread_instructions",
    "Divergent Branches": "divergent_branches",
    "L2 Theoretical Sectors Global": "sectors",
    "L2 Theoretical Sectors Global Ideal": "ideal_sectors",
    "L1 Wavefronts Shared": "shared_wavefronts",
    "L1 Wavefronts Shared Ideal": "ideal_shared_wavefronts",
}

# Which stall reasons a GPU has varies, so they are known by pattern. Each becomes "stall_REASON".
STALL_PREFIX = "stall_"
_STALL_PATTERNS = (
    re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio"),
    re.compile(r"smsp__pcsamp_warps_issue_stalled_(\w+)(?<!_not_issued)"),
)
_STALL_SPELLINGS = {
    "no_instruction": "no_instructions",
    "no_inst": "no_instructions",
    "long_sb": "long_scoreboard",
    "short_sb": "short_scoreboard",
    "lg": "lg_throttle",
    "mio": "mio_throttle",
    "tex": "tex_throttle",
    "math": "math_pipe_throttle",
    "dispatch": "dispatch_stall",
    "imc": "imc_miss",
    "sleep": "sleeping",
}
_TENSOR_PATH = re.compile(r"(sm__ops_path_tensor_\w+\.sum)\.pct_of_peak_sustained_elapsed")
_WANTED = frozenset(name for metric in METRICS.values() for name in metric.names)


def is_wanted(name: str) -> bool:
    return name in _WANTED or "_issue_stalled_" in name or name.startswith("sm__ops_path_tensor")


def stall_reason(spelling: str) -> str:
    return _STALL_SPELLINGS.get(spelling, spelling)


def by_short_name(values: Mapping[str, float]) -> dict[str, float]:
    """The metrics of one launch, from Nsight Compute's names to ours."""
    counters = {}
    for short_name, metric in METRICS.items():
        for name in metric.names:
            if name in values:
                counters[short_name] = values[name]
                break
    return counters | _stalls(values) | _tensor_operations(values)


def _stalls(values: Mapping[str, float]) -> dict[str, float]:
    """Each reason's share of the warps' time: counted if the report has that, else sampled."""
    for pattern in _STALL_PATTERNS:
        matches = filter(None, map(pattern.fullmatch, values))
        found = {STALL_PREFIX + stall_reason(match[1]): values[match[0]] for match in matches}
        if total := sum(found.values()):
            return {name: value / total for name, value in found.items()}
    return {}


def _tensor_operations(values: Mapping[str, float]) -> dict[str, float]:
    """Each number format has its own peak. The one that comes nearest to it is taken."""
    matches = filter(None, map(_TENSOR_PATH.fullmatch, values))
    share, stem = max(((values[match[0]], match[1]) for match in matches), default=(0, ""))
    operations = values.get(stem + ".per_cycle_elapsed")
    if not share or not operations:
        return {}
    return {"tensor_operations": operations, "peak_tensor_operations": operations / share}
