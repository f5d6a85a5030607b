"""The limiters that lie in how a kernel is launched: too few warps are at work."""

from buildaudit.diagnose.measures import (
    AT_LIMIT,
    HEAVY,
    LEAST_COST,
    MOST,
    WARP,
    KernelMeasures,
    Suspect,
    facts,
    gain,
    ratio,
)
from buildaudit.report.diagnosis_wording import percent
from buildaudit.wording import byte_size, counted, listed

# More warps hide a cost rather than remove it, so they count for less than a waste that is found.
_HIDING = 0.5
_MANY_WAVES = 3  # of blocks; from here on, a partial last one hardly counts
_FULL_WAVE = 0.75  # with fewer blocks, it is the grid that holds occupancy down
_TAIL_ACTIVE = 0.7  # multiprocessors that work for less of the launch wait for a last wave
_HALF_EMPTY = 0.45  # of the warp slots, allowing for the start and the end of a full wave
_LOW_OCCUPANCY = 0.5
_VERY_LOW_OCCUPANCY = 0.35
_SPARE_WARPS = 0.25  # of the warps' time, spent ready to run
_DRAM_REACH = 0.9  # of its peak: what the best kernels get


def small_grid(kernel: KernelMeasures) -> Suspect | None:
    blocks, multiprocessors, waves = kernel["blocks"], kernel["multiprocessors"], kernel["waves"]
    if not multiprocessors or waves >= _MANY_WAVES or kernel["memory"] >= HEAVY:
        return None
    # Multiprocessors that get no block, or that wait for a last, partial wave.
    idle = 1 - ratio(blocks, multiprocessors)
    is_uneven = blocks > multiprocessors and blocks % multiprocessors
    is_tail = is_uneven and kernel.active < _TAIL_ACTIVE
    if is_tail and kernel.while_active(kernel.throughput) >= HEAVY:
        idle = 1 - kernel.active
    # Room for more warps on those that are at work.
    room = 1 - max(waves, ratio(kernel["achieved_occupancy"], kernel["theoretical_occupancy"]))
    wants_warps = room >= _HALF_EMPTY and _wants_warps(kernel)
    if idle < LEAST_COST and not wants_warps:
        return None
    cost = idle + (1 - idle) * room * _HIDING * wants_warps
    filled = kernel.active * kernel["achieved_occupancy"]
    evidence = facts(
        kernel.grid_text,
        f"the GPU holds {percent(filled)} of the warps that it could, on average",
        f"the busiest unit is at {percent(kernel.throughput)} of peak",
    )
    loads = kernel.loads | {"warps": filled}
    fix = "tail" if is_tail and not wants_warps else "more"
    return Suspect(min(cost, gain(loads)), loads, evidence, kernel.code.first_line, fix)


def low_occupancy(kernel: KernelMeasures) -> Suspect | None:
    occupancy = kernel.occupancy
    if not occupancy or not occupancy.achieved or kernel["waves"] < _FULL_WAVE:
        return None
    lanes = ratio(kernel["block_size"], WARP) or 1
    is_low = occupancy.theoretical <= _VERY_LOW_OCCUPANCY and kernel.throughput < AT_LIMIT
    is_low |= occupancy.theoretical <= _LOW_OCCUPANCY and kernel.throughput < HEAVY
    if not (is_low and _wants_warps(kernel)) and lanes > MOST:
        return None
    is_bandwidth_bound = 1 - kernel["dram"] / _DRAM_REACH < LEAST_COST
    if kernel.uses_tensor_cores or is_bandwidth_bound:
        return None
    held = occupancy.achieved * kernel.active * lanes
    loads = {
        unit: load * (1 if unit in ("dram", "l2") else lanes) for unit, load in kernel.loads.items()
    }
    loads["warps"] = held
    limits = [name for name in occupancy.limited_by if name != "warps"] or ["blocks"]
    usage = {
        "shared memory": f"{byte_size(kernel['static_shared'] + kernel['dynamic_shared'])} "
        "of shared memory a block",
        "registers": f"{kernel['registers']:.0f} registers a thread",
    }
    evidence = facts(
        f"occupancy is at most {percent(occupancy.theoretical)}, limited by {listed(limits)}",
        usage.get(limits[0], f"{counted(round(kernel['block_size']), 'thread')} a block"),
        f"the busiest unit is at {percent(kernel.throughput)} of peak",
    )
    fix = limits[0].replace(" ", "-") if limits[0] in usage and lanes == 1 else "blocks"
    return Suspect(_HIDING * gain(loads), loads, evidence, kernel.code.first_line, fix)


def _wants_warps(kernel: KernelMeasures) -> bool:
    """Whether the schedulers often have no warp to issue from, while no unit is at its limit."""
    if kernel.while_active(max(kernel["sm"], kernel.loads.get("l1", 0))) >= AT_LIMIT:
        return False
    if "atomic_unit" not in kernel.counters:
        return False  # contended atomics starve the schedulers too
    has_spare_warps = kernel.stalled("not_selected", "math_pipe_throttle") >= _SPARE_WARPS
    return kernel.is_starved or (bool(kernel.stalls) and not has_spare_warps)
