"""The limiters that lie in the instructions that a kernel runs."""

import math

from buildaudit.diagnose import sass
from buildaudit.diagnose.measures import (
    ARITHMETIC_UNITS,
    AT_LIMIT,
    HEAVY,
    LEAST_COST,
    MEMORY_UNITS,
    MOST,
    NEAR,
    PIPES,
    SM_UNITS,
    WARP,
    KernelMeasures,
    Suspect,
    facts,
    gain,
    ratio,
)
from buildaudit.diagnose.sass import Disassembly
from buildaudit.model.profile import SourceLine

_DIVERGENT = 24 / WARP  # of the lanes, in NVIDIA's profiling guide
_RUNNING = ("selected", "not_selected")  # the states of a warp that is not stalled
_BUSY_FP64 = 1 / 3  # of its peak
_FP64_TO_BUSIEST = 0.4  # below this share of the busiest pipe's load, FP64 is a side matter
_MIXED = 0.1  # of the FP64 instructions: with more conversions, doubles have crept into floats
_WAITING_IN_TURN = 0.4  # the share of the time that paths cost even where no pipe is busy
_SOME_BARRIERS, _MANY_BARRIERS = 0.1, 0.3  # of the warps' time


def fp64(kernel: KernelMeasures) -> Suspect | None:
    load = kernel["fp64"]
    converts = _converts_doubles(kernel)
    busy = max(load, kernel["special"]) if converts else load
    _, busiest = kernel.busiest(SM_UNITS)
    if kernel.while_active(busy) < _BUSY_FP64 or busy < _FP64_TO_BUSIEST * busiest:
        return None
    loads = {unit: kernel.loads.get(unit, 0) for unit in MEMORY_UNITS}
    cost = min(kernel.while_active(busy), gain(loads))
    if cost < LEAST_COST or busy < max(loads.values()):
        return None
    slower = kernel["fp32_to_fp64"]
    loads = {unit: each / 2 for unit, each in loads.items()}  # the data may become floats too
    loads["fp32"] = max(kernel["fp32"] / 2, load / slower if slower else 0)
    evidence = facts(
        kernel.load_text("fp64"),
        f"conversions keep {kernel.load_text('special')}" if converts else "",
        f"FP32 is {slower:.0f} times as fast on this GPU" if slower else "",
        kernel.load_text("fp32"),
    )
    doubles = kernel.code.doubles
    mixes = converts or _conversions(kernel.code) > _MIXED * sum(map(kernel.code.count, doubles))
    fix = "literal" if mixes else "type"
    return Suspect(cost, loads, evidence, kernel.code.costliest_line(doubles), fix)


def _conversions(code: Disassembly) -> float:
    converting = code.having({"F2F", "I2F", "F2I"})
    return sum(code.count(index) for index in converting if code.operations[index].is_fp64)


def _converts_doubles(kernel: KernelMeasures) -> bool:
    """On GPUs with fast FP64, conversions to and from it run on the slow special-function pipe."""
    if kernel["special"] <= kernel["fp64"]:
        return False
    if kernel.code.has_text and kernel["thread_instructions"]:
        functions = sum(map(kernel.code.count, kernel.code.having({"MUFU"})))
        return _conversions(kernel.code) > functions
    return kernel["fp64"] >= kernel["special"] / 16  # a double operation for every four of them


def divergence(kernel: KernelMeasures) -> Suspect | None:
    threads = kernel["block_size"] or WARP
    possible = threads / math.ceil(threads / WARP)  # a partial warp is the launch's fault
    lanes = _useful_lanes(kernel)
    used = ratio(lanes, possible)
    if not 0 < used < _DIVERGENT:
        return None
    if not kernel.stalls and kernel.while_active(kernel["issue"]) < HEAVY:
        return None  # the few lanes may be waiting at a barrier, or retrying an atomic
    loads = kernel.scaled(**dict.fromkeys((*SM_UNITS, "l1"), used))
    busy = kernel.while_active(kernel.busiest((*SM_UNITS, "l1"))[1])
    waiting = _WAITING_IN_TURN * (1 - kernel.stalled("barrier"))
    cost = min((1 - used) * max(min(busy / AT_LIMIT, 1), waiting), gain(loads))
    if cost < LEAST_COST:
        return None
    place, is_loop = _divergent_branch(kernel.code)
    evidence = facts(
        f"{lanes:.1f} of {possible:.0f} threads in a warp do each instruction",
        kernel.load_text(kernel.busiest(SM_UNITS)[0]),
    )
    has_steps = kernel["shared_wavefronts"] and kernel.stalled("barrier") >= _SOME_BARRIERS
    fix = "steps" if has_steps else "loop" if is_loop else "branch"
    return Suspect(cost, loads, evidence, place, fix)


def _useful_lanes(kernel: KernelMeasures) -> float:
    """An instruction that a predicate turns off for a whole warp is no divergence."""
    code = kernel.code
    enabled = "enabled_thread_instructions"
    running = [index for index in range(len(code.instructions)) if code.count(index, enabled)]
    if executed := sum(map(code.count, running)):
        return sum(code.count(index, enabled) for index in running) / executed
    is_mostly_off = kernel["enabled_lanes"] < kernel["lanes"] * 2 / 3
    return kernel["enabled_lanes"] if is_mostly_off and kernel["enabled_lanes"] else kernel["lanes"]


def _divergent_branch(code: Disassembly) -> tuple[SourceLine | None, bool]:
    """The condition that idles the most lanes, and whether it ends a loop."""

    def lanes(index: int, counter: str = "thread_instructions") -> float:
        return code.count(index, counter) / (code.count(index) or 1)

    blame: list[tuple[int, float]] = []
    loop_ends = set()
    splits: list[int] = []  # the branches so far that more lanes reached than any later one
    for index, operation in enumerate(code.operations):
        active, enabled = lanes(index), lanes(index, "enabled_thread_instructions")
        if not enabled:
            continue
        cause = next((at for at in reversed(splits) if lanes(at) >= (active + WARP) / 2), None)
        loop = code.loop_around(index)
        ends_unevenly = loop and code.count(loop[1], "divergent_branches")
        if loop and ends_unevenly and (cause is None or cause < loop[0]):
            cause = loop[1]
            loop_ends.add(cause)
        if cause is not None:
            blame.append((cause, code.count(index) * (WARP - active)))
        if operation.opcode in sass.BRANCHES:
            splits = [at for at in splits if lanes(at) > active] + [index]
        elif operation.guard:
            condition = next(code.writers(index, operation.guard), index)
            blame.append((condition, code.count(index) * (active - enabled)))
    place = code.heaviest_line(blame)
    return place, any(code.instructions[index].place == place for index in loop_ends)


def barrier(kernel: KernelMeasures) -> Suspect | None:
    share = kernel.stalled("barrier")
    worst = next((reason for reason in kernel.stalls if reason not in _RUNNING), None)
    if worst != "barrier" or share < _MANY_BARRIERS or gain(kernel.loads) <= 1 - AT_LIMIT:
        return None
    if kernel.uses_tensor_cores:
        return None  # the warps that feed tensor cores wait at barriers by design
    cost = share if kernel.is_starved else min(share, gain(kernel.loads))
    if cost < LEAST_COST:
        return None
    evidence = facts(
        kernel.stall_text("barrier"),
        kernel.load_text("issue"),
        f"{kernel['block_size']:,.0f} threads a block" if kernel["block_size"] else "",
    )
    place = kernel.code.costliest_line(kernel.code.having({"BAR"}))
    # Barriers are issued through a slow pipe of their own, which only `sm` shows.
    is_frequent = kernel["sm"] >= HEAVY and kernel["sm"] > kernel.busiest(SM_UNITS)[1] + NEAR
    is_serial = 0 < kernel["lanes"] < WARP / 2
    fix = "frequent" if is_frequent else "serial" if is_serial else "uneven"
    # Barriers are instructions too, and work that few lanes did takes fewer once it is shared.
    lanes = ratio(kernel["lanes"], WARP) or 1
    loads = kernel.scaled(issue=0, **dict.fromkeys((*PIPES, "load_store", "l1"), lanes))
    return Suspect(cost, loads, evidence, place, fix)


def compute(kernel: KernelMeasures) -> Suspect | None:
    _, load = kernel.busiest(ARITHMETIC_UNITS)
    pipe, pipe_load = kernel.busiest(PIPES)
    if load < kernel.busiest((*MEMORY_UNITS, "load_store"))[1] and kernel["memory"] >= HEAVY:
        return None
    waits_for_results = kernel.stalled(
        "wait", "short_scoreboard", "math_pipe_throttle", "gmma", *_RUNNING
    )
    is_underused = load < HEAVY and kernel.is_starved
    if is_underused and waits_for_results < MOST and not kernel.uses_tensor_cores:
        return None
    evidence = facts(
        kernel.load_text(pipe) if pipe_load else "",
        kernel.load_text("issue"),
        kernel.load_text("dram"),
    )
    code = kernel.code
    memory = sass.THROUGH_L1 | sass.SHARED | sass.BRANCHES
    arithmetic = [index for index, each in enumerate(code.operations) if each.opcode not in memory]
    at_limit = load >= AT_LIMIT
    if kernel.uses_tensor_cores:
        fix = "tensor"
    elif is_underused:
        fix = "dependent"
    else:
        fix = {"multiplier": "integer", "fp16": "fp32", "fp64": "fp32"}.get(pipe, pipe)
    # Samples of a saturated pipe gather on the youngest warps, wherever they are, so counts lead.
    place = code.heaviest_line((index, code.count(index)) for index in arithmetic)
    return Suspect(0, kernel.loads, evidence, place, fix, at_limit, same_work=True)
