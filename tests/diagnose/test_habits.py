"""Bad habits of the host: in recordings of the sample, and in timelines built for one point."""

import random

import pytest

from benchmarks.diagnosis_score import SAMPLE
from buildaudit.diagnose.run import diagnose_profiles
from buildaudit.model.profile import (
    ApiCall,
    HostRange,
    KernelRun,
    MemoryCopy,
    Overhead,
    Profile,
    SourceLine,
)
from buildaudit.report.diagnosis_text import answer

HABITS = SAMPLE / "habits"
US = 1000


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("ping-pong", 100),
        ("sync-in-loop", 100),
        ("pageable-copy", 10),
        ("tiny-kernels", 500),
        ("gpu-idle", 9),
    ],
)
def test_a_pytorch_trace_gives_one_finding_at_the_line_of_the_call(diagnosed, rule, count):
    document = diagnosed(f"{rule}.planted.json", HABITS)
    [finding] = document["findings"]
    assert (finding["rule"], finding["count"], finding["path"]) == (rule, count, "habits.py")
    assert finding["source"].endswith(f"# cause: {rule}")
    assert document["time"]["wall_ns"] / 4 < finding["cost_ns"] < document["time"]["wall_ns"]


def test_an_operator_has_no_name_to_find_so_its_function_is_given(diagnosed):
    [finding] = diagnosed("alloc-in-loop.planted.json", HABITS)["findings"]
    assert (finding["rule"], finding["source"]) == ("alloc-in-loop", "def alloc_in_loop(fixed):")


@pytest.mark.parametrize(
    "name",
    [
        "healthy.planted",
        "sync-in-loop.fixed",
        "alloc-in-loop.fixed",
        "gpu-idle.fixed",
        "tiny-kernels.fixed",
    ],
)
def test_a_healthy_or_fixed_loop_has_no_finding(diagnosed, name):
    assert diagnosed(f"{name}.json", HABITS)["findings"] == []


@pytest.mark.parametrize(
    ("rule", "count", "function"),
    [
        ("ping-pong", 1000, "ping_pong()"),
        ("empty-kernel", 2000, "empty_kernel()"),
        ("cold-start", 1, "main"),
        ("jit-at-startup", 1, "main"),
    ],
)
def test_an_nsys_export_gives_one_finding_in_the_users_function(diagnosed, rule, count, function):
    document = diagnosed(f"{rule}.sqlite", HABITS)
    [finding] = document["findings"]
    assert (finding["rule"], finding["count"], finding["function"]) == (rule, count, function)
    assert sum(document["time"]["parts_ns"].values()) == document["time"]["wall_ns"]
    assert document["gpus"][0]["arch"] == "sm_90"


class Program:
    """One host thread that drives one GPU. Each method is a line of it; times are microseconds."""

    def __init__(self, process=1):
        self.events, self.process, self.host, self.gpu = [], process, 0, 0

    def _call(self, name, end, line):
        site = SourceLine("main.cu", line) if line else None
        number = len(self.events)
        self.events.append(ApiCall(name, self.host * US, end * US, self.process, 1, number, site))
        self.host = end
        return number

    def launch(self, time, line=0, name="step(float*)", call="cudaLaunchKernel"):
        number = self._call(call, self.host + 5, line)
        start = max(self.host + 2, self.gpu + 1)
        self.gpu = start + time
        self.events.append(KernelRun(name, start * US, self.gpu * US, self.process, 0, number))

    def wait(self, line=0, call="cudaDeviceSynchronize_v3020", extra=2):
        self._call(call, max(self.host, self.gpu) + extra, line)

    def copy(self, kind, size, line=0, pageable=True, blocking=True):
        start = max(self.host + 3, self.gpu + 1)
        self.gpu = start + 2 + size // 10_000
        name, end = ("cudaMemcpy", self.gpu + 2) if blocking else ("cudaMemcpyAsync", self.host + 2)
        number = self._call(name, end, line)
        times = start * US, self.gpu * US
        self.events.append(MemoryCopy(kind, *times, self.process, 0, number, size, pageable))

    def work(self, time):
        self.host += time


def findings(*programs):
    events = [event for program in programs for event in program.events]
    random.Random(1).shuffle(events)
    diagnosis = diagnose_profiles([Profile("trace", "buildaudit", events=events)])
    return [(f.rule, f.place and f.place.line, f.count) for f in diagnosis.findings]


def loop(body, steps=200, program=None):
    program = program or Program()
    for _ in range(steps):
        body(program)
    return program


def test_a_gpu_bound_loop_with_set_up_and_one_final_wait_has_no_finding():
    program = Program()
    for _ in range(12):
        program.wait(call="cudaMalloc", extra=9000)
    program.copy("to-device", 10**7)
    loop(lambda p: p.launch(300), 3000, program).wait()
    program.copy("to-host", 10**7)
    for _ in range(12):
        program.wait(call="cudaFree", extra=200)
    assert findings(program) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda p: (p.launch(3, 1), p.wait(2)), ("sync-in-loop", 2)),
        (lambda p: (p.launch(3, 1), p.wait(2), p.copy("to-host", 4, 3)), ("ping-pong", 3)),
        (
            lambda p: (p.launch(30, 1), p.wait(2), p.launch(30, 3), p.copy("to-host", 4, 4)),
            ("ping-pong", 4),
        ),
        (
            lambda p: (
                p.wait(1, "cudaMalloc", 80),
                p.launch(3, 2),
                p.wait(3),
                p.wait(4, "cudaFree", 60),
            ),
            ("alloc-in-loop", 1),
        ),
        (
            lambda p: (p.copy("to-device", 10**7, 1), p.launch(50, 2), p.wait(3)),
            ("pageable-copy", 1),
        ),
    ],
)
def test_one_loop_is_one_finding_under_its_most_specific_rule(body, expected):
    assert findings(loop(body)) == [(*expected, 200)]


def test_a_wait_is_not_blamed_for_the_hosts_own_work():
    program = loop(lambda p: (p.launch(100, 1), p.wait(2), p.work(5000)))
    assert findings(program) == [("gpu-idle", 1, 199)]


def test_a_wait_that_keeps_the_host_from_overlapping_costs_what_its_removal_saves():
    slow = loop(lambda p: (p.launch(1000, 1), p.wait(2), p.work(600)))
    fast = loop(lambda p: (p.launch(1000, 1), p.work(600)))
    [finding] = diagnose_profiles([Profile("trace", "buildaudit", events=slow.events)]).findings
    assert finding.rule == "sync-in-loop"
    assert finding.cost_ns == pytest.approx((slow.gpu - fast.gpu) * US, rel=0.02)


def test_two_loops_are_two_findings_ranked_by_cost():
    program = loop(lambda p: (p.launch(20, 1), p.wait(2)), 100)
    loop(lambda p: (p.launch(20, 3), p.wait(4)), 300, program)
    assert findings(program) == [("sync-in-loop", 4, 300), ("sync-in-loop", 2, 100)]


def test_a_sampled_site_stands_for_the_calls_like_it():
    program = Program()
    for step in range(200):
        program.launch(20)
        program.wait(7 if step % 61 == 30 else 0)
    assert findings(program) == [("sync-in-loop", 7, 200)]


def test_ranks_with_the_same_correlation_ids_are_kept_apart_and_reported_once():
    def body(program):
        program.launch(20, 1)
        program.copy("to-host", 4, 2)

    healthy = loop(lambda p: p.launch(300, 9), program=Program(3))
    ranks = loop(body, program=Program(1)), loop(body, program=Program(2)), healthy
    assert findings(*ranks) == [("ping-pong", 2, 400)]


def test_what_the_host_does_not_wait_for_is_no_habit():
    def body(program):
        program.launch(100, 1)
        program.copy("to-host", 4, 2, pageable=False, blocking=False)

    assert findings(loop(body)) == []
    assert findings(loop(lambda p: p.launch(3, 1, call="cudaGraphLaunch"), 100)) == []


def test_warm_up_before_a_loop_is_a_cold_start_and_the_profilers_own_time_is_nothing():
    program = Program()
    program.launch(5, 1, name="fill(float*)")
    program.work(500_000)
    loop(lambda p: p.launch(300, 2), program=program)
    assert findings(program) == [("cold-start", 2, 1)]
    program.events.append(Overhead("profiler", 20 * US, 500_000 * US, 1))
    assert findings(program) == []


def test_an_nvtx_range_places_a_finding_that_has_no_site():
    program = loop(lambda p: (p.launch(20), p.wait()))
    program.events.append(HostRange("solver", 0, program.host * US, 1, 1))
    [finding] = diagnose_profiles([Profile("trace", "buildaudit", events=program.events)]).findings
    assert finding.place is None and "`solver`" in finding.message


def test_a_short_gpu_bound_loop_is_no_cold_start():
    def after_start_up(steps):
        program = Program()
        program.wait(call="cudaMalloc", extra=400_000)
        return findings(loop(lambda p: p.launch(300), steps, program))

    assert (after_start_up(1), after_start_up(50)) == ([("cold-start", None, 1)], [])


def test_copies_that_take_most_of_the_time_are_the_answer():
    program = loop(lambda p: (p.copy("to-device", 10**7, 1, False, False), p.launch(50, 2)))
    diagnosis = diagnose_profiles([Profile("trace", "buildaudit", events=program.events)])
    assert answer(diagnosis).startswith("Start with the copies")
