"""The limiters that lie in how a kernel uses memory."""

from buildaudit.diagnose import sass
from buildaudit.diagnose.measures import (
    ARITHMETIC_UNITS,
    AT_LIMIT,
    HEAVY,
    LEAST_COST,
    MEMORY_UNITS,
    MOST,
    NEAR,
    SECTOR_BYTES,
    WARP,
    KernelMeasures,
    Suspect,
    facts,
    gain,
    ratio,
)
from buildaudit.profiles.metrics import OPERATIONS
from buildaudit.report.diagnosis_wording import percent
from buildaudit.wording import byte_size

_SOME_ATOMICS = 0.1  # of the cycles of the busiest L2 slice
_MANY_SHARED_ATOMICS = 0.4  # of L1's wavefronts
_COALESCED = 0.7  # of the sectors that are asked for are needed
_LIGHT = 0.4  # a memory unit with less load has no queue; so low an occupancy hides no latency
_THROTTLED = 0.3  # of the warps' time, spent waiting for room in the memory queue
# A walk along pointers, as the counters show it.
_WALK_LOADS = 16  # for each warp, at least
_WALK_WAITING = 0.95  # of the warps' time
_WALK_LOADS_PER_STORE = 8
_WALK_INSTRUCTIONS_PER_LOAD = 6


def atomics(kernel: KernelMeasures) -> Suspect | None:
    found = filter(None, (_global_atomics(kernel), _shared_atomics(kernel)))
    return max(found, key=lambda suspect: suspect.cost, default=None)


def _global_atomics(kernel: KernelMeasures) -> Suspect | None:
    # Updates of one address all go to one slice of L2, which the average over the slices hides.
    busiest = kernel.counters.get("busiest_atomic_unit")
    sectors = kernel["atomic_sectors"] + kernel["reduction_sectors"]
    share = ratio(sectors, max(kernel["sectors"], sectors))
    if busiest is None:
        # Older reports round the average to a hundredth of a percent, over all slices.
        busiest = min(kernel["atomic_unit"] * (kernel["l2_slices"] or 1), 1) if sectors else 0
        busiest = busiest if kernel.throughput < HEAVY / 2 else kernel["atomic_unit"]
    # A floating-point or 64-bit update of one address keeps its unit busy only one cycle in a few.
    is_contended = busiest >= max(_SOME_ATOMICS, 2 * kernel.throughput)
    is_busy = busiest >= HEAVY and busiest >= kernel.throughput - NEAR
    is_most_traffic = share >= MOST and kernel.memory_time >= HEAVY and kernel["dram"] < HEAVY
    if not (is_contended or is_busy or (is_most_traffic and busiest >= _SOME_ATOMICS)):
        return None
    loads = kernel.scaled(l2=0, l1=1 - share)
    if gain(loads) < LEAST_COST:
        return None
    evidence = facts(
        f"the busiest L2 slice spends {percent(busiest)} of its cycles on atomics",
        f"atomics are {percent(share)} of global memory traffic" if sectors else "",
        kernel.load_text("dram"),
    )
    place = kernel.code.costliest_line(kernel.code.having(sass.GLOBAL_ATOMICS))
    # Contention also shows as scattered sectors, idle lanes and barriers, so it outranks them.
    return Suspect(1 + gain(loads), loads, evidence, place, "global")


def _shared_atomics(kernel: KernelMeasures) -> Suspect | None:
    load = ratio(kernel["shared_atomic_wavefronts"], kernel.l1_cycles)
    share = ratio(load, kernel["l1_wavefronts"])
    waits = kernel.stalled("short_scoreboard", "mio_throttle", "barrier")
    busy = kernel.while_active(kernel["l1_wavefronts"])
    if share < _MANY_SHARED_ATOMICS or max(busy, waits) < HEAVY:
        return None
    loads = {unit: kernel[unit] for unit in ("dram", "l2")}  # retries make up most instructions
    if gain(loads) < LEAST_COST:
        return None
    evidence = facts(
        f"atomics are {percent(share)} of shared memory and L1 wavefronts",
        kernel.load_text("l1"),
        kernel.stall_text("short_scoreboard", "mio_throttle"),
    )
    place = kernel.code.costliest_line(kernel.code.having({"ATOMS", "ATOM"}))
    return Suspect(1 + gain(loads), loads, evidence, place, "shared")


def register_spills(kernel: KernelMeasures) -> Suspect | None:
    local = kernel["local_sectors"]
    share = ratio(local, local + kernel["sectors"])
    accesses = kernel.code.having(sass.LOCAL)
    executed = kernel["local_loads"] + kernel["local_stores"]
    issue_share = ratio(executed or sum(map(kernel.code.count, accesses)), kernel["instructions"])
    kept = kernel.dram_kept(kernel["sectors"])
    loads = kernel.scaled(
        dram=kept,
        l2=min(kept, 1 - share),
        l1=1 - share,
        load_store=1 - share,
        issue=1 - issue_share,
    )
    loads["l1"] = max(loads.get("l1", 0), kernel.shared_load)
    cost = max(share * kernel.memory_time, issue_share * kernel["issue"])
    if kernel.code.samples and kernel.code.has_text and kernel.throughput < HEAVY:
        cost = min(cost, kernel.code.share_caused(accesses))  # most local loads may hit L1
    cost = min(cost, gain(loads))
    if cost < LEAST_COST:
        return None
    size = byte_size(local * SECTOR_BYTES)
    evidence = facts(
        f"local memory is {percent(share)} of its memory traffic ({size})",
        f"{kernel['registers']:.0f} registers a thread" if kernel["registers"] else "",
        kernel.stall_text(*sass.MEMORY_STALLS),
    )
    place = kernel.code.line_after(accesses)
    # A spill lies at a fixed distance from the stack pointer, R1, and an indexed array does not.
    indexed = (index for index in accesses if kernel.code.operations[index].reads[:1] != ("R1",))
    is_array = (
        any(map(kernel.code.count, indexed)) or kernel.counters.get("spill_instructions") == 0
    )
    # For the bound: global loads may hit in the caches once spills no longer evict them, and an
    # array in registers needs no index arithmetic.
    loads["dram"] = kernel["dram"] * min(kept, 1 - share)
    if is_array:
        loads |= {unit: loads.get(unit, 0) / 2 for unit in ("issue", "integer", "multiplier")}
    return Suspect(cost, loads, evidence, place, "array" if is_array else "spill")


def uncoalesced_access(kernel: KernelMeasures) -> Suspect | None:
    actual, ideal = kernel["sectors"], kernel["ideal_sectors"]
    needed = ratio(ideal + kernel["local_sectors"], actual + kernel["local_sectors"]) or 1
    kept = kernel.dram_kept(ideal + kernel["local_sectors"])
    # A scattered request can take 32 cycles of L1 in place of one, so none of those is a ceiling.
    loads = kernel.scaled(dram=kept, l2=min(needed, kept)) | {"l1": kernel.shared_load}
    cost = min((1 - needed) * kernel.memory_time, gain(loads))
    if cost < LEAST_COST or needed > _COALESCED:
        return None
    code = kernel.code
    excess = code.excess("sectors")
    worst, _ = max(excess, key=lambda item: item[1], default=(0, 0))
    opcode = code.operations[worst].opcode if excess else ""
    if (opcode in sass.GLOBAL_LOADS and code.chases_pointers(worst)) or _only_loads(kernel):
        return None  # no layout coalesces a walk along pointers
    unit, _ = kernel.busiest(MEMORY_UNITS)
    pressure = max(kernel["memory"], kernel.while_active(kernel.loads.get("l1", 0)))
    if pressure < _LIGHT and kernel.stalled("lg_throttle", "drain") < _THROTTLED:
        # The extra sectors queue up nowhere, so it is their latency that warps wait for.
        if not code.has_text or kernel["achieved_occupancy"] < _LIGHT:
            return None
        cost /= 2
    evidence = facts(
        f"{ratio(actual - ideal, actual):.0%} of the sectors that it asks for are excess"
        f" ({actual / max(ideal, 1):.1f} times the ideal)",
        kernel.load_text(unit),
        kernel.stall_text(*sass.MEMORY_STALLS),
    )
    fix = "store" if opcode in sass.STORES else "load"
    return Suspect(cost, loads, evidence, code.heaviest_line(excess), fix)


def bank_conflicts(kernel: KernelMeasures) -> Suspect | None:
    actual, ideal = kernel["shared_wavefronts"], kernel["ideal_shared_wavefronts"]
    # The hardware's own counter also counts arbitration with global traffic, so it comes second.
    has_ideal = "ideal_shared_wavefronts" in kernel.counters
    load = ratio(actual - ideal if has_ideal else kernel["bank_conflicts"], kernel.l1_cycles)
    loads = kernel.scaled(l1=1 - ratio(load, kernel.loads.get("l1", 0)))
    cost = min(kernel.while_active(load), gain(loads))
    if cost < LEAST_COST:
        return None
    evidence = facts(
        f"shared memory takes {actual / ideal:.1f} times the ideal wavefronts" if ideal else "",
        f"conflicts keep it busy for {percent(load)} of the time",
        kernel.stall_text("mio_throttle", "short_scoreboard"),
    )
    place = kernel.code.heaviest_line(kernel.code.excess("shared_wavefronts"))
    return Suspect(cost, loads, evidence, place)


def memory_bandwidth(kernel: KernelMeasures) -> Suspect | None:
    unit, load = kernel.busiest((*MEMORY_UNITS, "load_store"))
    if kernel["dram"] >= max(HEAVY, load - NEAR):
        unit, load = "dram", kernel["dram"]
    if (
        load < HEAVY
        or load < kernel.busiest(ARITHMETIC_UNITS)[1]
        or _chased_loads(kernel) is not None
    ):
        return None
    rate = f"{kernel['dram_rate'] / 1e9:,.0f} GB/s to and from DRAM" if kernel["dram_rate"] else ""
    evidence = facts(
        kernel.load_text(unit),
        rate if unit == "dram" else kernel.load_text("dram"),
        kernel.load_text("issue"),
    )
    at_limit = unit == "dram" and load >= AT_LIMIT
    fix = {"dram": "at-limit" if at_limit else "near-limit", "l2": "l2"}.get(unit, "l1")
    opcodes = sass.THROUGH_L1 | sass.SHARED if fix == "l1" else sass.THROUGH_L1
    place = kernel.code.costliest_line(kernel.code.having(opcodes))
    if unit == "dram":
        return Suspect(0, kernel.loads, evidence, place, fix, at_limit, same_work=True)
    # Reuse takes away loads and their index arithmetic, and leaves the data and the real work.
    left = {name: kernel[name] for name in ("dram", "fp32", "fp16", "fp64", "special", "tensor")}
    return Suspect(0, left, evidence, place, fix)


def memory_latency(kernel: KernelMeasures) -> Suspect | None:
    chased = _chased_loads(kernel)
    waits = kernel.stalled(*sass.MEMORY_STALLS)
    others = (share for name, share in kernel.stalls.items() if name not in sass.MEMORY_STALLS)
    if not kernel.is_starved or waits < max(others, default=0):
        return None
    if max(kernel.loads.values(), default=0) >= HEAVY and chased is None:
        return None
    evidence = facts(
        kernel.stall_text(*sass.MEMORY_STALLS),
        kernel.load_text("dram"),
        kernel.load_text("issue"),
    )
    place = kernel.code.costliest_line(chased or kernel.code.having(sass.THROUGH_L1))
    if chased is None:
        return Suspect(0, kernel.loads, evidence, place, "wider")
    # The chains set the number of threads, so it is not the launch that is at fault.
    return Suspect(1, kernel.loads, evidence, place, "chain")


def _chased_loads(kernel: KernelMeasures) -> list[int] | None:
    """The loads whose addresses come from each other; None unless most time goes to such loads."""
    code = kernel.code
    if kernel["dram"] >= AT_LIMIT:
        return None
    loads = [index for index in code.having(sass.GLOBAL_LOADS) if code.caused.get(index)]
    chased = [index for index in loads if code.chases_pointers(index)]
    return chased if code.share_caused(chased) >= MOST or _only_loads(kernel) else None


def _only_loads(kernel: KernelMeasures) -> bool:
    """How a walk along pointers looks without its code: a warp makes many loads, one at a time,
    and does next to nothing with them."""
    loads = kernel["load_requests"]
    warps = kernel["blocks"] * kernel["block_size"] / WARP
    if (
        kernel.code.has_text
        or "ffma" not in kernel.counters
        or not 0 < _WALK_LOADS * warps <= loads
    ):
        return False
    computes = any(kernel[name] for name in OPERATIONS if name[0] != "h")
    is_serial = kernel.stalled("long_scoreboard") >= _WALK_WAITING
    few_stores = kernel["store_requests"] <= loads / _WALK_LOADS_PER_STORE
    few_instructions = kernel["instructions"] <= _WALK_INSTRUCTIONS_PER_LOAD * loads
    return is_serial and few_stores and few_instructions and not computes
