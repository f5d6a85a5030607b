"""`profile` on a real GPU. Run with `pytest -m gpu`."""

import importlib.util
import json
import os
import signal
import subprocess
import sys

import pytest

from buildaudit.errors import ToolError
from buildaudit.model.profile import HostRange
from buildaudit.profilers import driver, locate
from buildaudit.profiles.recording import open_processes, read_recording
from tests.support import REPOSITORY, SAMPLES, buildaudit, need, run

pytestmark = pytest.mark.gpu

PROGRAMS = REPOSITORY / "tests/record/programs"
STIR = "stir(float*)"


def line_of(name, text):
    lines = (PROGRAMS / name).read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.fixture(scope="module", autouse=True)
def gpu():
    try:
        driver.require_gpu()
    except ToolError:
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="module")
def loops(tmp_path_factory, gpu):
    """Split, so that every call site is found through a debug file."""
    path = tmp_path_factory.mktemp("loops") / "loops"
    flags = ("-O2", "-g", "-lineinfo", "-arch=native")
    run("nvcc", *flags, PROGRAMS / "loops.cu", "-o", path, "-lcuda", "-ldl")
    assert buildaudit("split", path).returncode == 0
    return path


class Profiled:
    def __init__(self, directory, *arguments, status=0, env=None):
        options = ("-o", directory / "out", "--format", "json")
        result = buildaudit("profile", *options, *arguments, cwd=directory, env=env)
        assert result.returncode == status, result.stderr
        self.stderr = result.stderr
        self.report = json.loads(result.stdout)
        self.kernels = {kernel["name"]: kernel for kernel in self.report["kernels"]}
        self.findings = {finding["rule"]: finding for finding in self.report["findings"]}
        self.profile = read_recording(str(directory / "out"))
        self.notes = " ".join(self.profile.notes)

    def samples(self, name):
        (kernel,) = (kernel for kernel in self.profile.kernels if kernel.name == name)
        return [(each.place, sum(each.stalls.values())) for each in kernel.instructions]

    def hottest_line(self, name):
        place, _ = max(self.samples(name), key=lambda pair: pair[1])
        return place and place.line


@pytest.mark.parametrize(
    ("mode", "launches"),
    [("graph", 200), ("threads", 200), ("fork", 50), ("contexts", 100), ("reset", 100)],
)
def test_the_output_is_the_same_and_every_launch_is_seen(loops, tmp_path, mode, launches):
    profiled = Profiled(tmp_path, "--", loops, mode, "50")
    assert run(loops, mode, "50") in profiled.stderr
    assert profiled.kernels[STIR]["launches"] == launches
    assert profiled.hottest_line(STIR) == line_of("loops.cu", "0.999f")
    assert ("first context" in profiled.notes) == (mode == "contexts")


def test_a_habit_is_placed_at_the_users_line(loops, tmp_path):
    profiled = Profiled(tmp_path, "--", loops, "read-back", "3000")
    assert profiled.findings["ping-pong"]["line"] == line_of("loops.cu", "cudaMemcpy(&value")
    ranges = [event.name for event in profiled.profile.events if isinstance(event, HostRange)]
    assert ranges == ["read back"]


def test_each_planted_habit_is_found_where_it_was_planted(tmp_path):
    source = SAMPLES / "planted-causes/habits/habits.cu"
    run("nvcc", "-O3", "-g", "-lineinfo", "-arch=native", "-DFIXED=0", source, "-o", tmp_path / "h")
    lines = source.read_text().split("\n")
    for rule in ("sync-in-loop", "alloc-in-loop", "pageable-copy", "tiny-kernels"):
        (tmp_path / rule).mkdir()
        finding = Profiled(tmp_path / rule, "--", tmp_path / "h", rule).findings[rule]
        assert lines[finding["line"] - 1].endswith(f"// cause: {rule}")


def test_two_ranks_on_one_gpu_are_merged(loops, tmp_path):
    ranks = (need("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "2")
    profiled = Profiled(tmp_path, "--", *ranks, loops, "bound", "2000")
    assert profiled.stderr.count(run(loops, "bound", "2000")) == 2
    assert (profiled.kernels[STIR]["launches"], len(profiled.profile.gpus)) == (4000, 1)
    assert "another process was sampling" in profiled.notes


def test_a_kill_keeps_most_of_what_was_recorded(loops, tmp_path):
    profiled = Profiled(tmp_path, "--", loops, "kill", "6000", status=2)
    assert "signal 9" in profiled.stderr
    assert profiled.kernels[STIR]["launches"] > 3000
    assert profiled.hottest_line(STIR) == line_of("loops.cu", "0.999f")
    assert "was killed" in profiled.notes


def test_ctrl_c_still_gives_the_diagnosis(loops, tmp_path):
    command = [sys.executable, "-m", "buildaudit", "profile", "--", loops, "forever", "3000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        assert process.stderr.readline() == "running\n"
        process.send_signal(signal.SIGINT)
        assert STIR in process.communicate()[0]
    assert process.returncode == 130


def test_only_the_chosen_time_is_recorded(loops, tmp_path):
    options = ("--delay", "2", "--duration", "0.4")
    events = list(Profiled(tmp_path, *options, "--", loops, "bound", "12000").profile.events)
    assert 0.3e9 < max(e.start for e in events) - min(e.start for e in events) <= 0.4e9


def test_serialised_sampling_and_none(loops, tmp_path):
    for option, sampled in (("--serialize", True), ("--no-samples", False)):
        (tmp_path / option).mkdir()
        profiled = Profiled(tmp_path / option, option, "--", loops, "bound", "50")
        assert any(count for _, count in profiled.samples(STIR)) == sampled


def test_the_size_limit_ends_the_recording_and_not_the_program(loops, tmp_path):
    profiled = Profiled(tmp_path, "--max-size", "4", "--", loops, "tiny", "200000")
    assert "tiny: 200001.000" in profiled.stderr
    assert os.path.getsize(open_processes(str(tmp_path / "out"))[0].path) <= 4 << 20
    assert "size limit" in profiled.notes


def test_a_full_disk_does_not_harm_the_program(loops, tmp_path):
    script = 'mount -t tmpfs -o size=2m none . && cd "$PWD" && exec "$@"'
    profile = (sys.executable, "-m", "buildaudit", "profile", "--", loops, "tiny", "100000")
    argv = [need("unshare"), "-rm", "sh", "-c", script, "sh", *profile]
    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "tiny: 100001.000" in result.stderr) == (0, True), result.stderr
    assert "no space left on device" in result.stdout


def test_counters_that_another_program_holds_leave_the_timeline(loops, tmp_path):
    """The holder is a recorder in another network namespace, as in another container."""
    holder = [need("unshare"), "-rn", sys.executable, "-m", "buildaudit", "profile", "--"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*holder, loops, "forever", "1"], cwd=tmp_path, **pipes) as process:
        try:
            assert process.stderr.readline() == b"running\n"
            profiled = Profiled(tmp_path, "--", loops, "bound", "50")
        finally:
            process.terminate()
            process.communicate()
    assert profiled.kernels[STIR]["launches"] == 50
    assert "may hold the GPU's performance counters" in profiled.notes


def test_counters_name_the_limiter_from_one_warm_launch(loops, tmp_path):
    if not locate.find_ncu():
        pytest.skip("needs Nsight Compute")
    profiled = Profiled(tmp_path, "--counters", "1", "--", loops, "bound", "30")
    assert "running the command again" in profiled.stderr
    assert (profiled.kernels[STIR]["limiter"], profiled.kernels[STIR]["launches"]) == (
        "compute",
        30,
    )
    listing = run(
        locate.find_ncu(), "-i", tmp_path / "out/counters.ncu-rep", "--page", "raw", "--csv"
    )
    assert (listing.count("stir("), listing.count("tick(")) == (1, 0)


def framework(name, directory, *arguments, launcher=(), **options):
    if not importlib.util.find_spec(name):
        pytest.skip(f"needs {name}")
    command = (sys.executable, *launcher, PROGRAMS / "frameworks.py", *arguments)
    return Profiled(directory, "--", *command, **options)


def test_a_training_loop_under_torchrun(tmp_path):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1")
    profiled = framework("torch", tmp_path, "train", "10", launcher=torchrun)
    ranges = [event for event in profiled.profile.events if isinstance(event, HostRange)]
    assert (len(ranges), len({event.process for event in ranges})) == (22, 2)
    assert "gemm" in profiled.report["kernels"][0]["name"]
    assert "no-lineinfo" not in profiled.findings  # cuBLAS is not the user's to rebuild


def test_a_habit_in_python_is_placed_at_the_line_of_the_call(tmp_path):
    finding = framework("torch", tmp_path, "read-back", "5000").findings["ping-pong"]
    assert finding["line"] == line_of("frameworks.py", "total.item()")


def test_triton_gets_lines_even_where_they_were_turned_off(tmp_path):
    env = {"TRITON_DISABLE_LINE_INFO": "1", "TRITON_CACHE_DIR": str(tmp_path / "users")}
    profiled = framework("triton", tmp_path, "triton", "100", env=env)
    assert profiled.hottest_line("halve") == line_of("frameworks.py", "tl.store")
    assert not (tmp_path / "users").exists()


def test_cupy_is_sampled_and_told_of_its_missing_lines(tmp_path):
    profiled = framework("cupy", tmp_path, "cupy", "100")
    assert sum(count for _, count in profiled.samples("halve")) > 1000
    assert "no-lineinfo" in profiled.findings


def test_it_steps_aside_for_torch_profiler(tmp_path):
    profiled = framework("torch", tmp_path, "tiny", "100", env={"TORCH_PROFILER": "count"})
    assert "torch.profiler saw 101 GPU events" in profiled.stderr
    assert "stepped aside" in profiled.notes
