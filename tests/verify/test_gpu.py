"""The real Nsight Compute on a real GPU. Run with `pytest -m gpu`."""

import json
import shutil

import pytest

from buildaudit.profilers import locate, machine
from tests.support import SAMPLES, buildaudit, check, need, rules_in, run
from tests.verify.programs import FIXTURES, hottest, one, split

pytestmark = pytest.mark.gpu

KERNELS = {"void gather<32>(float const*, float*, int)", "scale", "idle()", "shift(float*)"}


@pytest.fixture(scope="module", autouse=True)
def arch():
    """The GPU's compute capability, as in 90."""
    gpus = machine.inspect_machine().gpus if shutil.which("nvidia-smi") else ()
    if not gpus or not locate.find_ncu():
        pytest.skip("needs an NVIDIA GPU and Nsight Compute")
    return gpus[0].arch.removeprefix("sm_")


@pytest.fixture(scope="module")
def demo(tmp_path_factory, arch):
    """Builds the program that the fixtures came from, with the flags given."""
    directory = tmp_path_factory.mktemp("gpu") / "demo"
    shutil.copytree(FIXTURES / "demo", directory)

    def build(name, *flags, sources=("main.cu", "other.cu")):
        if not (directory / name).exists():
            run("nvcc", "-O3", f"-arch=sm_{arch}", *flags, *sources, "-o", name, cwd=directory)
        return directory / name

    return build


def profile(program, *arguments, expect, options=()):
    return one("ncu", program, *options, "--", program, *arguments, expect=expect)


def names(result):
    return {function["name"] for function in result["functions"]}


def test_the_whole_path_from_a_stripped_release(tmp_path, arch):
    need("cmake", "nvcc", locate.find_gdb() or "gdb")
    project = shutil.copytree(SAMPLES / "stripped-cmake", tmp_path / "nbody")

    def build(preset):
        run("cmake", "--preset", preset, f"-DCMAKE_CUDA_ARCHITECTURES={arch}", cwd=project)
        run("cmake", "--build", "--preset", preset, cwd=project)

    def confirm(program, expect):
        options = ("--", program, "8192", "2")
        return one("ncu", project / program, *options, expect=expect, cwd=project)

    assert {"stripped", "no-lineinfo"} <= rules_in(check(".", cwd=project))
    assert buildaudit("generate", cwd=project).returncode == 0
    assert rules_in(check(".", cwd=project)) == set()
    build("release")
    build("profile")

    release = confirm("build/nbody", "failed")
    assert release["figures"]["samples"] > release["figures"]["with_line"] == 0
    assert "accelerate(Body const*, float3*, int) has no line info" in release["detail"]

    whole = confirm("build-profile/nbody", "passed")
    split(project / "build-profile/nbody")
    assert ".symtab" not in run("readelf", "-S", project / "build-profile/nbody")
    for result in (whole, confirm("build-profile/nbody", "passed")):
        assert result["figures"]["samples"] == result["figures"]["with_line"] > 100
        _, path, line = hottest(result)
        assert (path, 14 <= line <= 18) == ("src/forces.cu", True)  # the inner loop
    gdb = one("gdb", project / "build-profile/nbody", expect="passed")
    assert "through nbody.debug" in gdb["detail"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [("lines", ()), ("rdc", ("-rdc=true",)), ("jit", ("-arch=compute_75",))],
)
def test_every_kernel_is_reported(demo, name, flags):
    result = profile(demo(name, "-lineinfo", *flags), expect="passed")
    assert names(result) - {"twice(float)"} == KERNELS
    assert hottest(result)[1:] == ("math.cuh", 3)


def test_only_the_files_own_kernels_count(demo):
    library = demo("libother.so", "-shared", "-Xcompiler", "-fPIC", sources=["other.cu"])
    link = ("-L.", "-lother", "-Xlinker", f"-rpath={library.parent}")
    program = demo("linked", "-lineinfo", *link, sources=["main.cu"])
    assert names(profile(program, expect="passed")) == KERNELS - {"shift(float*)"}
    by_child = one("ncu", library, "--", "sh", "-c", "./linked; true", expect="failed")
    assert names(by_child) == {"shift(float*)"}


def test_an_existing_report_is_read_and_a_damaged_one_refused(demo, tmp_path):
    options = ("--clock-control", "none", "--section", "SourceCounters", "-o", tmp_path / "all")
    run(locate.find_ncu(), *options, demo("lines", "-lineinfo"))
    report = tmp_path / "all.ncu-rep"
    assert names(one("ncu", report, expect="passed")) == KERNELS
    report.write_bytes(report.read_bytes()[:5000])
    result = buildaudit("verify", report)
    assert (result.returncode, "Failed to load report" in result.stderr) == (2, True)


def test_how_the_command_ends_is_told_apart(demo):
    program = demo("lines", "-lineinfo")
    assert profile(program, "fail", expect="passed")["command"] == {"status": 7}
    stopped = profile(program, "hang", expect="passed", options=("--timeout", "15"))
    assert stopped["command"] == {"status": None}
    assert "saw no launch" in profile(program, "none", expect="not-tested")["detail"]


def test_code_for_another_gpu_is_explained_by_verify_and_doctor(demo, arch):
    other = "80" if arch.startswith("7") else "75"
    program = demo("other-gpu", f"-arch=compute_{other}", f"-code=sm_{other}")
    assert "no code that runs on this GPU" in profile(program, expect="not-tested")["detail"]
    for path, status in ((program, "problem"), (demo("lines", "-lineinfo"), "ok")):
        checks = json.loads(buildaudit("doctor", path, "--format", "json").stdout)["checks"]
        statuses = {each["topic"]: each["status"] for each in checks}
        assert statuses["gpu-code"] == status
        assert statuses["ncu-support"] == statuses["gpu-counters"] == "ok"
