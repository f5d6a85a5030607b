"""`profile` with no GPU: a stand-in for the driver, and commands that replay a real recording."""

import json
import os
import shlex
import signal
import subprocess
import sys

import jsonschema
import pytest

from buildaudit.profile import counters
from buildaudit.profilers import driver
from buildaudit.profiles.recording import open_processes
from buildaudit.record import toolchain
from tests.profile.recordings import FORMAT_1, STIR
from tests.support import REPOSITORY, buildaudit, need, run, unavailable, write_tree

DRIVER = """
#include <stdlib.h>
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuInit(unsigned flags) { return atoi(getenv("INIT_STATUS")); }
"""
SAVED = shlex.quote(str(FORMAT_1))
REPLAY = f'cp -r {SAVED}/*.events {SAVED}/cubins "$BUILDAUDIT_RECORDING"; echo its output'


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    need("sh", "cp", "sleep")
    if not isinstance(toolchain.describe(), str):
        unavailable("a C compiler, and CUPTI with its headers")
    directory = write_tree(tmp_path_factory.mktemp("driver"), {"driver.c": DRIVER})
    run("gcc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so.1", cwd=directory)
    return {"LD_LIBRARY_PATH": str(directory), "XDG_CACHE_HOME": str(directory), "INIT_STATUS": "0"}


def profile(directory, env, script, *options):
    return buildaudit("profile", *options, "--", "sh", "-c", script, cwd=directory, env=env)


def test_the_report_is_on_standard_output_and_the_commands_own_on_standard_error(env, tmp_path):
    result = profile(tmp_path, env, REPLAY, "--format", "json")
    assert (result.returncode, "its output" in result.stderr) == (0, True)
    assert json.loads(result.stdout)["kernels"][0]["name"] == STIR
    again = buildaudit("diagnose", "buildaudit-profile", "--format", "json", cwd=tmp_path)
    assert again.stdout == result.stdout
    for name in ("recording", "symbols"):
        schema = json.loads((REPOSITORY / f"buildaudit/schemas/profile-{name}.json").read_text())
        jsonschema.validate(
            json.loads((tmp_path / f"buildaudit-profile/{name}.json").read_text()), schema
        )


def test_an_earlier_recording_is_never_replaced(env, tmp_path):
    write_tree(tmp_path, {"buildaudit-profile/mine": "kept"})
    refused = profile(tmp_path, env, "echo ran", "-o", "buildaudit-profile")
    assert (refused.returncode, "ran\n" in refused.stderr) == (2, False)
    assert "buildaudit diagnose buildaudit-profile-2" in profile(tmp_path, env, REPLAY).stderr
    assert os.listdir(tmp_path / "buildaudit-profile") == ["mine"]


@pytest.mark.parametrize(
    ("ending", "said"), [("exit 7", "failed with exit status 7"), ("kill -9 $$", "signal 9")]
)
def test_a_failed_command_is_diagnosed_and_then_exit_2(env, tmp_path, ending, said):
    result = profile(tmp_path, env, f"{REPLAY}; {ending}")
    assert (result.returncode, STIR in result.stdout, said in result.stderr) == (2, True, True)


def test_an_interrupt_ends_the_command_and_keeps_the_recording(env, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "buildaudit", "profile", "sh", "-c", f"{REPLAY}; exec sleep 1000"],
        cwd=tmp_path,
        env={**os.environ, **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == b"its output\n"
        process.send_signal(signal.SIGINT)
        assert STIR.encode() in process.communicate()[0]
    assert process.returncode == 130


def test_a_command_without_cuda_leaves_only_its_own_files(env, tmp_path):
    result = profile(
        tmp_path, env, "echo $BUILDAUDIT_PERIOD > out/mine", "-o", "out", "--period", "9"
    )
    assert (result.returncode, "nothing was recorded: no process" in result.stderr) == (2, True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["9\n"]


def test_under_another_profiler_the_command_runs_untouched(env, tmp_path):
    env = {**env, "CUDA_INJECTION64_PATH": "/nsys.so"}
    result = profile(tmp_path, env, 'echo "[$CUDA_INJECTION64_PATH$BUILDAUDIT_RECORDING]"')
    assert result.stderr.startswith("[/nsys.so]\n")
    assert (result.returncode, "stepped aside" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("status", "said"), [(None, "--gpus all"), (100, "no NVIDIA GPU"), (803, "reboot")]
)
def test_without_a_gpu_nothing_is_run(env, tmp_path, status, said):
    if driver.cuda_version():
        pytest.skip("needs a machine without the NVIDIA driver")
    result = profile(tmp_path, {**env, "INIT_STATUS": str(status)} if status else {}, "> ran")
    assert (result.returncode, said in result.stderr, os.listdir(tmp_path)) == (2, True, [])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Missing argument"),
        (["./absent"], "cannot run `./absent`"),
        (["--delay", "nan", "true"], "--delay"),
        (["--duration", "0", "true"], "--duration must be above 0"),
        (["--period", "4", "true"], "--period"),
        (["--serialize", "--no-samples", "true"], "cannot go with"),
    ],
)
def test_bad_usage_is_exit_2(tmp_path, arguments, said):
    result = buildaudit("profile", *arguments, cwd=tmp_path)
    assert (result.returncode, said in result.stderr) == (2, True)


def test_counters_that_ncu_cannot_measure_still_leave_the_diagnosis(env, tmp_path):
    need("ncu")
    result = profile(
        tmp_path, env, f'[ -z "$BUILDAUDIT_RECORDING" ] || {REPLAY}', "--counters", "1"
    )
    assert "running the command again" in result.stderr
    assert (result.returncode, STIR in result.stdout) == (2, True)
    assert "error: --counters: " in result.stderr


def test_the_costliest_kernels_are_measured_at_a_warm_launch():
    launches = counters.costliest_kernels(open_processes(str(FORMAT_1)), 5)
    assert list(launches.items()) == [("_Z4stirPf", 20), ("_Z4tickPf", 151)]
    assert counters.launch_filter(launches)[1] == "::regex:^(_Z4stirPf|_Z4tickPf)$:2"
    assert counters.launch_filter({"once": 1, "often": 9})[1].endswith(":1|2")
