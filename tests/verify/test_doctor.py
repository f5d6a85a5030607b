import errno
import json
import shutil
import subprocess

import pytest

from buildaudit.model.artifact import Artifact
from buildaudit.model.device import Image
from buildaudit.profilers import explain
from buildaudit.profilers.machine import Machine, ProcFacts, Program, read_gpus, read_proc
from buildaudit.profilers.perf_record import PerfMode
from buildaudit.verify.doctor import examine
from tests.support import buildaudit, need, run, write_tree
from tests.verify.programs import compile_in, one

H100 = read_gpus("NVIDIA H100 80GB HBM3, 9.0, 580.178.04\n")
CHIPS_2025_3 = ("ad102", "ga100", "ga102", "ga10b", "gb100", "gb202", "gh100", "tu102")
HEALTHY = Machine(
    {name: Program(f"/bin/{name}", "1.0") for name in ("perf", "addr2line", "gdb", "cupti", "ncu")},
    ProcFacts(paranoid=2, counters_restricted=False),
    PerfMode("cycles", ()),
    H100,
    ncu_chips=CHIPS_2025_3,
)
# Runs the real perf, with perf_event_open failing as it does in a container or sandbox.
DENIER = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ERROR),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(PERF, argv);
}
"""


def troubles(machine=HEALTHY, artifacts=(), **kernel):
    machine = machine._replace(kernel=machine.kernel._replace(**kernel))
    found = [each for each in examine(machine, artifacts) if each.status != "ok"]
    assert all(each.help for each in found if each.status != "unknown")
    return {each.topic: each.status for each in found}


def doctor(*arguments, **options):
    result = buildaudit("doctor", "--format", "json", *arguments, **options)
    checks = json.loads(result.stdout)["checks"]
    assert result.returncode == any(check["status"] == "problem" for check in checks)
    return {check["topic"]: check for check in checks}


def test_a_healthy_machine_has_no_troubles():
    assert troubles() == {}


def test_a_machine_without_a_gpu_needs_no_gpu_tools():
    programs = {**HEALTHY.programs, "ncu": None, "cupti": None}
    assert troubles(HEALTHY._replace(programs=programs)) == {"ncu": "warning", "cupti": "warning"}
    assert troubles(HEALTHY._replace(programs=programs, gpus=())) == {}


@pytest.mark.parametrize(
    ("kernel", "is_problem"),
    [
        ({"paranoid": -1}, False),
        ({"paranoid": 2}, False),
        ({"paranoid": 4}, True),
        ({"paranoid": 4, "sys_admin": True}, False),
        ({"paranoid": None}, True),
    ],
)
def test_perf_event_paranoid(kernel, is_problem):
    found = troubles(HEALTHY._replace(perf_mode=None), **kernel)
    assert found == ({"perf_event_paranoid": "problem"} if is_problem else {})


@pytest.mark.parametrize(
    ("driver", "kernel", "expected"),
    [
        ("580.1", {}, "problem"),
        ("580.1", {"sys_admin": True}, None),
        ("580.1", {"perfmon": True}, None),
        ("550.1", {"perfmon": True}, "problem"),
        ("580.1", {"counters_restricted": None}, "unknown"),
    ],
)
def test_the_drivers_counter_permission(driver, kernel, expected):
    machine = HEALTHY._replace(gpus=read_gpus(f"H100, 9.0, {driver}"))
    assert (
        troubles(machine, **{"counters_restricted": True, **kernel}).get("gpu-counters") == expected
    )


@pytest.mark.parametrize(
    ("capability", "chips", "expected"),
    [
        ("7.0", CHIPS_2025_3, "problem"),
        ("7.0", ("gv100", "gv11b"), None),
        ("6.1", ("gv100", "gv11b"), "problem"),
        ("12.0", ("gh100",), "problem"),
        ("19.0", CHIPS_2025_3, "unknown"),
        ("[N/A]", CHIPS_2025_3, "unknown"),
    ],
)
def test_whether_ncu_supports_the_gpu(capability, chips, expected):
    machine = HEALTHY._replace(gpus=read_gpus(f"A, B, {capability}, 580.1"), ncu_chips=chips)
    assert troubles(machine).get("ncu-support") == expected


def test_a_kernel_that_gives_a_user_stacks_only_on_request():
    assert troubles(HEALTHY._replace(plain_stacks=False)) == {"sampling": "warning"}


def test_dcgm_and_mps():
    processes = frozenset({"dcgm-exporter", "nvidia-cuda-mps"})
    assert troubles(processes=processes) == {"dcgm": "warning", "mps": "problem"}


def test_a_driver_that_does_not_answer():
    error = "Failed to initialize NVML: Driver/library version mismatch"
    found = examine(HEALTHY._replace(gpus=(), driver_error=error))
    assert ("gpu", "problem", *explain.DRIVER_MISMATCH) in found


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ([Image("cubin", "sm_90a")], None),
        ([Image("cubin", "sm_80"), Image("ptx", "sm_80")], "warning"),
        ([Image("cubin", "sm_80"), Image("ptx", "sm_100")], "problem"),
        ([Image("cubin", "sm_80"), Image("cubin", "sm_90", has_code=False)], "problem"),
        ([], None),
    ],
)
def test_whether_a_file_holds_sass_for_this_gpu(images, expected):
    artifact = Artifact("app", 1, images=tuple(images))
    assert troubles(artifacts=[artifact]).get("gpu-code") == expected


@pytest.mark.parametrize(("uid_map", "privileged"), [("0 0 4294967295", True), ("0 1000 1", False)])
def test_proc_is_read_and_root_in_a_user_namespace_has_no_privilege(tmp_path, uid_map, privileged):
    files = {
        "sys/kernel/perf_event_paranoid": "-1\n",
        "driver/nvidia/params": "ResmanDebugLevel: 4294967295\nRmProfilingAdminOnly: 1\n",
        "self/status": "CapPrm:\t0\nCapEff:\t000001fffeffffff\n",
        "self/uid_map": uid_map,
        "12/comm": "nvidia-cuda-mps\n",
    }
    kernel = read_proc(str(write_tree(tmp_path, files)))
    assert kernel == (-1, True, privileged, privileged, {"nvidia-cuda-mps"})


@pytest.mark.usefixtures("perf", "gdb", "cupti")
def test_on_this_machine_it_gives_real_versions_and_writes_nothing(tmp_path, cuda_builds):
    (tmp_path / "home").mkdir()
    daemon = shutil.copy(need("sleep"), tmp_path / "nv-hostengine")
    with subprocess.Popen([daemon, "1000"]) as process:
        try:
            home = tmp_path / "home"
            checks = doctor(cuda_builds / "sound", cwd=home, env={"HOME": str(home)})
        finally:
            process.kill()
    for tool in ("perf", "gdb"):
        assert checks[tool]["detail"].split()[1].rstrip(",") in run(tool, "--version")
    assert checks["cupti"]["status"] == "ok"
    assert checks["sampling"]["detail"].startswith("perf records")
    level = run("cat", "/proc/sys/kernel/perf_event_paranoid").strip()
    assert checks["perf_event_paranoid"]["detail"].startswith(level)
    assert "dcgmi profile --pause" in checks["dcgm"]["help"]
    assert "sm_90" in checks["gpu-code"]["detail"]
    assert not list(home.iterdir())


@pytest.mark.usefixtures("perf")
@pytest.mark.parametrize(
    ("error", "problems"),
    [
        (errno.EPERM, (explain.PERF_SANDBOXED, explain.PERF_PARANOID)),
        (errno.ENOSYS, (explain.NO_PERF_EVENTS,)),
    ],
)
def test_doctor_and_verify_explain_a_refused_perf_alike(tmp_path, sound, error, problems):
    compile_in(tmp_path, "perf", DENIER, f"-DERROR={error}", f'-DPERF="{need("perf")}"')
    env = {"PATH": str(tmp_path)}
    sampling = doctor(env=env)["sampling"]
    check = one("perf", sound, "--", sound, expect="not-tested", env=env)
    assert sampling["status"] == "problem"
    assert (check["detail"], check["help"]) == (sampling["detail"], sampling["help"])
    assert (check["detail"], check["help"]) in problems


def test_a_high_paranoia_is_told_from_a_sandbox():
    said = "Access to performance monitoring is limited.\nperf_event_paranoid setting is %d:\n"
    assert explain.perf_error(said % 4) == explain.PERF_PARANOID
    assert explain.perf_error(said % 2) == explain.PERF_SANDBOXED


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("CUDA_VISIBLE_DEVICES", "", "problem"),
        ("CUDA_VISIBLE_DEVICES", "1,0", None),
        ("CUDA_INJECTION64_PATH", "/opt/tool.so", "warning"),
        ("CUDA_LAUNCH_BLOCKING", "1", "warning"),
        ("CUDA_LAUNCH_BLOCKING", "0", None),
        ("NVCC_APPEND_FLAGS", "-O3 -G", "warning"),
        ("NVCC_APPEND_FLAGS", "-DGOOD -g", None),
        ("CUPY_CUDA_COMPILE_WITH_DEBUG", "1", "warning"),
        ("FLASHINFER_JIT_VERBOSE", "1", "warning"),
    ],
)
def test_variables_that_spoil_a_profile_are_named(name, value, status):
    found = [c for c in examine(HEALTHY._replace(env={name: value})) if c.topic == "environment"]
    assert [(c.status, c.help) for c in found] == ([(status, f"unset {name}")] if status else [])


def test_what_the_recorder_lacks_and_what_else_holds_the_counters():
    assert troubles(HEALTHY._replace(recorder=explain.NO_COMPILER)) == {"recorder": "warning"}
    assert troubles(HEALTHY._replace(has_mig=True)) == {"mig": "warning"}
    assert troubles(processes=frozenset({"ncu"})) == {"profilers": "warning"}
