"""Kernels with one planted cause each, recorded on an H100, against their measured fixes."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.diagnosis_score import LESS_WORK, measured_speedups, planted_causes
from buildaudit.diagnose import catalog
from buildaudit.diagnose.run import diagnose_profiles
from buildaudit.diagnose.sass import Disassembly
from buildaudit.model.profile import Gpu, Instruction, KernelProfile, Profile, SourceLine
from buildaudit.profilers import ncu_import
from buildaudit.profiles import metrics
from buildaudit.profiles.read import read_profiles
from fuzz.targets.ncu_pages import render_all
from tests.diagnose.conftest import RECORDINGS, by_function
from tests.support import run

CAUSES = planted_causes()
SPEEDUPS = measured_speedups(RECORDINGS)


def test_every_limiter_is_planted_and_every_fix_is_faster():
    assert {cause.limiter for cause in CAUSES.values()} == set(catalog.limiters())
    assert min(SPEEDUPS[name] for name in CAUSES) > 1.3


@pytest.mark.parametrize("name", CAUSES)
def test_counters_alone_name_the_planted_limiter_and_bound_its_gain(diagnosed, name):
    kernel = by_function(diagnosed("planted.csv"))[name]
    assert kernel["limiter"] == CAUSES[name].limiter
    assert 2 <= len(kernel["evidence"]) <= 3
    if kernel["limiter"] not in LESS_WORK and name != "chase_pointers":  # its fix halves the loads
        assert kernel["max_speedup"] >= SPEEDUPS[name]


def test_a_fixed_kernel_loses_its_limiter(diagnosed):
    fixed = by_function(diagnosed("fixed.csv"))
    kept = {name for name in fixed if fixed[name]["limiter"] == CAUSES[name].limiter}
    assert {name for name in kept if CAUSES[name].limiter not in LESS_WORK} == {"chase_pointers"}


def test_a_report_gives_the_line_that_causes_it_with_its_text(diagnosed):
    kernels = by_function(diagnosed("limiters.ncu-rep"))
    assert {kernel["limiter"] for kernel in kernels.values()} == set(catalog.limiters())
    for name, kernel in kernels.items():
        cause = CAUSES[name]
        assert (kernel["limiter"], kernel["path"]) == (cause.limiter, f"kernels/{cause.file}"), name
        assert kernel["line"] in cause.lines, name
        assert kernel["source"].endswith(f"cause: {cause.limiter}")
    times = [kernel["duration_ns"] for kernel in kernels.values()]
    assert times == sorted(times, reverse=True)


def test_the_line_that_waits_is_not_the_line_that_is_named(diagnosed):
    kernel = by_function(diagnosed("limiters.ncu-rep"))["byte_at_a_time"]
    most_sampled = max(kernel["lines"], key=lambda line: line["samples"])
    assert (most_sampled["line"], most_sampled["stall"]) == (kernel["line"] + 1, "long_scoreboard")


def test_a_branch_is_told_from_a_loop_of_unequal_length(diagnosed):
    kernels = by_function(diagnosed("limiters.ncu-rep"))
    fixes = catalog.limiters()["divergence"].fix
    assert kernels["odd_and_even"]["help"] == fixes["branch"]
    assert kernels["unequal_loops"]["help"] == fixes["loop"]


@pytest.mark.parametrize(
    "name", ["copy_with_few_warps", "shift_points", "table_used_once", "chains_with_few_warps"]
)
def test_a_look_alike_at_the_limit_is_left_alone(diagnosed, name):
    kernel = by_function(diagnosed("planted.csv"))[name]
    assert kernel["at_limit"] and kernel["help"].startswith("leave it alone")
    assert kernel["max_speedup"] < 1.25 and not kernel["other_limiters"]


def test_roofline_and_occupancy_agree_with_the_source_and_the_data_sheet(diagnosed):
    kernels = by_function(diagnosed("planted.csv"))
    roofline = kernels["daxpy"]["roofline"]  # two operations for three doubles
    assert roofline["precision"] == "FP64"
    assert roofline["flop_per_byte"] == pytest.approx(2 / 24, rel=0.05)
    assert roofline["peak_bytes_per_second"] == pytest.approx(3.35e12, rel=0.01)
    assert kernels["polynomial"]["roofline"]["peak_flop_per_second"] == pytest.approx(
        67e12, rel=0.02
    )
    occupancy = kernels["unused_shared_memory"]["occupancy"]  # two blocks of eight warps, of 64
    assert (occupancy["theoretical"], occupancy["limited_by"]) == (0.25, ["shared memory"])
    assert kernels["greedy_rare_path"]["occupancy"]["limited_by"] == ["registers"]
    assert kernels["blocks_of_one_warp"]["occupancy"]["limited_by"] == ["blocks"]


def test_the_basic_set_names_only_what_it_can_and_says_what_to_collect(diagnosed):
    kernels = by_function(diagnosed("basic.ncu-rep"))
    unknown = {name for name, kernel in kernels.items() if kernel["limiter"] is None}
    assert unknown == {"one_field", "transpose_tile", "polynomial"}  # the first is at 91% of DRAM
    assert all(
        kernels[name]["limiter"] == CAUSES[name].limiter for name in kernels.keys() - unknown
    )
    kernel = kernels["one_field"]
    assert kernel["help"].startswith("cannot tell") and kernel["max_speedup"] is None
    command = shlex.split(kernel["help"].split("`")[1])
    assert command[:3] == ["ncu", "--set", "full"]
    assert {"one_field", "./kernels-planted"} <= set(command)


def test_the_detailed_set_is_enough(diagnosed):
    kernels = by_function(diagnosed("detailed.ncu-rep"))
    assert len(kernels) == 5
    for name, kernel in kernels.items():
        assert kernel["limiter"] == CAUSES[name].limiter and kernel["line"] in CAUSES[name].lines


def test_repeated_launches_are_grouped_and_an_empty_kernel_is_found(diagnosed):
    document = diagnosed("empty.ncu-rep")
    assert [(k["name"], k["launches"]) for k in document["kernels"]] == [
        ("step(float*, int)", 3),
        ("nothing()", 2),
    ]
    assert document["kernels"][0]["limiter"] == "compute"  # not its one-block warm-up's small grid
    assert [(f["rule"], f["count"]) for f in document["findings"]] == [("empty-kernel", 2)]


@pytest.mark.parametrize("chip", ["tu102", "ga100", "ad102", "gh100", "gb100", "gb202"])
def test_every_generation_has_the_metrics_of_the_table(chip):
    listed = run("ncu", "--query-metrics", "--chips", chip)
    known = {line.split()[0] for line in listed.split("\n") if line.strip()}
    hardware = ("sm__", "smsp__", "l1tex__", "lts__", "dram__", "gpu__", "gpc__")
    missing = {
        short
        for short, metric in metrics.METRICS.items()
        if metric.names[0].startswith(hardware)
        and short not in ("theoretical_occupancy", "dropped_sample_bytes")
        if not known & {name.partition(".")[0] for name in metric.names}
    }
    assert missing <= {"fadd2", "fmul2", "ffma2", "multiplier"}  # units that only some have


def test_the_sections_to_collect_exist():
    listed = run("ncu", "--list-sections").split()
    assert all(
        any(name.startswith(word) and len(word) > 8 for word in listed)
        for name in ncu_import.SECTIONS
    )


def sampled(*instructions):
    code = tuple(
        Instruction(SourceLine("k.cu", 10 + index), stalls, 16 * index, text)
        for index, (text, stalls) in enumerate(instructions)
    )
    kernel = KernelProfile("k(float*)", 1, 10**6, instructions=code, gpu=Gpu("", "sm_90", 132))
    profile = Profile("recording", "buildaudit", kernels=(kernel,), command="./app")
    return diagnose_profiles([profile]).kernels[0]


@pytest.mark.parametrize(
    ("producer", "limiter"),
    [("LDG.E R4, [R2.64]", None), ("ATOMG.E.ADD PT, R4, [R2.64], R5", "atomics")],
)
def test_samples_alone_name_a_limiter_only_by_what_is_waited_for(producer, limiter):
    kernel = sampled(
        (producer, {}),
        ("LDG.E R9, [R6.64]", {}),
        ("FADD R4, R4, 1", {"long_scoreboard": 950, "selected": 50}),
        ("STG.E [R2.64], R4", {}),
    )
    assert (kernel.limiter, kernel.place.line, kernel.max_speedup) == (limiter, 10, None)
    assert limiter or "buildaudit profile --counters" in kernel.help


@given(
    st.dictionaries(
        st.sampled_from(sorted(metrics.METRICS)), st.sampled_from([0, 1e-30, 0.3, 1, 32, 1e29])
    ),
    st.sampled_from([0, 1e-30, 0.3, 1e29]),
)
def test_any_values_of_the_counters_give_a_diagnosis(chosen, others):
    counters = dict.fromkeys([*metrics.METRICS, "stall_long_scoreboard"], others) | chosen
    kernel = KernelProfile("k", 1, 1000, counters=counters)
    render_all(diagnose_profiles([Profile("report", "Nsight Compute", kernels=(kernel,))]))


@pytest.mark.parametrize("has_lines", [True, False])
def test_a_chain_of_loads_is_told_from_a_gather_through_two_tables(has_lines):
    def listing(*lines):
        return Disassembly(
            [
                Instruction(SourceLine("k.cu", line) if has_lines else None, {}, 16 * at, text)
                for at, (line, text) in enumerate(lines)
            ]
        )

    address, load = "IMAD.WIDE R2, R4, 0x4, R8", "LDG.E R4, [R2.64]"
    gather = listing((1, load), (2, address), (2, load), (2, address), (2, load))
    walk = listing((2, address), (2, load), (3, "@P0 BRA 0x0"))
    assert walk.chases_pointers(1) and not gather.chases_pointers(4)


def test_float_work_on_the_integer_multipliers_pipe_is_not_called_integer(diagnosed):
    kernels = by_function(diagnosed("planted.csv"))
    assert kernels["polynomial"]["evidence"][0].startswith("the FP32 pipe")
    assert kernels["remainders"]["evidence"][0].startswith("the integer multiplier")


@pytest.fixture
def altered(recording):
    """The diagnosis of a planted kernel, with some of its counters changed."""

    def diagnose(name, **counters):
        [profile] = read_profiles(str(recording("planted.csv")))
        [kernel] = (each for each in profile.kernels if each.name.startswith(f"{name}("))
        kernel = kernel._replace(counters={**kernel.counters, **counters})
        return diagnose_profiles([profile._replace(kernels=(kernel,))]).kernels[0]

    return diagnose


TILED = {"dram": 0.1, "l2": 0.1, "issue": 0.55, "fp32": 0.25, "dram_rate": 3e11}


@pytest.mark.parametrize("waste", [{}, {"sectors": 3e7}, {"local_sectors": 3e7}])
def test_shared_memorys_load_is_not_blamed_on_other_accesses(altered, waste):
    unconflicted = {"shared_wavefronts": 7e7, "ideal_shared_wavefronts": 7e7}
    kernel = altered("transpose_tile", **TILED, **unconflicted, **waste)
    assert (kernel.limiter, kernel.others) == ("memory-bandwidth", ())
    assert (kernel.max_speedup, kernel.ceiling) == (4, "the FP32 pipe")  # what reuse can reach


def test_occupancy_is_not_advised_near_the_bandwidth_that_can_be_had(altered):
    assert altered("oversized_staging").limiter == "low-occupancy"
    kernel = altered("oversized_staging", dram=0.75, memory=0.75)
    assert (kernel.limiter, kernel.others) == ("memory-bandwidth", ())


def test_idle_lanes_between_barriers_are_taken_for_a_reduction(altered):
    kernel = altered("odd_and_even", shared_wavefronts=1e5, stall_barrier=0.2)
    assert kernel.help == catalog.limiters()["divergence"].fix["steps"]


def test_a_kernel_that_waits_for_other_ranks_is_not_sent_to_ncu():
    kernel = KernelProfile("ncclDevKernel_SendRecv(ncclDevKernelArgs)", 1, 10**6)
    [diagnosed] = diagnose_profiles([Profile("trace", "PyTorch", kernels=(kernel,))]).kernels
    assert "other ranks" in diagnosed.help and "ncu" not in diagnosed.help
