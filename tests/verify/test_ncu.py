"""Nsight Compute's real output, kept in fixtures/ncu. test_gpu.py runs the real program."""

import json
import sys

import pytest

from buildaudit import tools
from buildaudit.model.verify import VerifyRequest
from buildaudit.profilers import explain, ncu_report
from buildaudit.profilers.ncu import how_it_ended
from buildaudit.verify import ncu
from buildaudit.verify.results import NotTested
from tests.support import buildaudit
from tests.verify.programs import FIXTURES, compile_in, one

GATHER = "void gather<32>(float const*, float*, int)"

# It needs a GPU, so this stands in for it: it answers with a fixture, and notes its arguments.
REPLAYER = """\
#!{python}
import json, pathlib, sys
words, fixtures = sys.argv[1:], pathlib.Path({fixtures!r})
option = lambda name: words[words.index(name) + 1]
if "--import" in words:
    view = option("--print-source").replace(",", "-") if "source" in words else "raw"
    print((fixtures / f"{report}.{{view}}.csv").read_text())
else:
    pathlib.Path("arguments.json").write_text(json.dumps(words))
    log = (fixtures / "{log}.log").read_text()
    pathlib.Path(option("--log-file")).write_text(log)
    if "==PROF== Report" in log:
        pathlib.Path(option("--export")).touch()
"""


def text(name):
    return (FIXTURES / "ncu" / name).read_text()


def page(name):
    return iter(text(name).splitlines(keepends=True))


def judge(name, sass=None, source=None):
    kernels = set(ncu_report.read_launches(page(f"{name}.raw.csv")))
    return ncu.judge(
        kernels, sass or page(f"{name}.sass.csv"), source or page(f"{name}.cuda-sass.csv")
    )


def ending(log, status, reported=True, stderr=""):
    return how_it_ended(tools.Outcome(status, "", stderr), log, reported, VerifyRequest("app"))


def replaying(directory, report="lineinfo", log="profiled"):
    script = directory / "ncu"
    fixtures = str(FIXTURES / "ncu")
    script.write_text(REPLAYER.format(python=sys.executable, **locals()))
    script.chmod(0o755)
    return {"env": {"PATH": str(directory)}, "cwd": directory}


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    source = 'extern "C" __global__ void scale(float *data) { *data *= 2; }'
    flags = ("-ptx", "-arch=compute_90")
    directory = tmp_path_factory.mktemp("ptx")
    return compile_in(directory, "scale.ptx", source, *flags, compiler="nvcc", suffix=".cu")


def test_samples_by_line_equal_the_totals_that_ncu_prints():
    check = judge("lineinfo")
    assert (check.status, check.figures) == (
        "passed",
        {"samples": 2709, "with_line": 2709, "kernels": 3},
    )
    scale, shift, idle = check.functions
    assert [(line.line, line.samples) for line in scale.lines] == [(15, 1092), (7, 175), (14, 73)]
    assert scale.lines[0][::3] == ("/src/demo/main.cu", "data[i] = twice(data[i]);")
    assert (shift.name, shift.samples) == ("shift(float*)", 42 + 1185 + 106)
    assert (idle.samples, idle.has_lines) == (0, True)  # too short to sample is no fault


def test_quotes_in_source_text_which_ncu_does_not_escape():
    source = text("lineinfo.cuda-sass.csv").replace("twice(data[i]);", 'f("a","b", "");')
    texts = ncu_report.read_source(source.splitlines()).texts
    assert texts["/src/demo/main.cu", 13] == 'extern "C" __global__ void scale(float *data) {'
    assert texts["/src/demo/main.cu", 15] == 'data[i] = f("a","b", "");'


def test_one_kernel_without_lines_fails_beside_headers_and_device_functions():
    check = judge("rdc-mixed")
    functions = {function.name: function for function in check.functions}
    assert check.status == "failed"
    assert check.detail.endswith("; shift(float*) has no line info")
    assert "2 of 2 source files are not where the line tables point" in check.detail
    assert functions[GATHER].lines[0][:2] == ("/src/demo/math.cuh", 3)
    assert functions["twice(float)"].lines[0][1:3] == (7, 131)


def test_a_build_without_line_info_fails():
    check = judge("no-lineinfo")
    assert (
        check.detail == "1,382 samples in 1 kernel: 0% map to a source line; scale has no line info"
    )
    assert (check.status, "-lineinfo" in check.help) == ("failed", True)


def test_a_report_without_samples_is_not_a_pass():
    with pytest.raises(NotTested, match="took no samples"):
        judge("no-samples")


def test_a_kernel_that_a_page_leaves_out_is_not_a_pass():
    first_kernel_only = text("lineinfo.cuda-sass.csv").split('"File Path"')[1]
    with pytest.raises(NotTested, match=r"shows no code for idle\(\) and shift"):
        judge("lineinfo", source=iter(('"File Path"' + first_kernel_only).splitlines()))


def test_the_commands_failure_is_told_apart_from_ncus():
    assert ending(text("profiled.log"), 0) == (0, "")
    assert ending(text("exit-7.log"), 7, stderr="bad input\n") == (
        7,
        'the command itself failed (exit status 7: "bad input")',
    )
    assert ending(text("abort.log"), 6).status == 6
    assert ending(text("wrong-arch.log"), 1, reported=False).status == 1


@pytest.mark.parametrize(
    ("error", "problem"),
    [
        ("ERR_NVGPUCTRPERM - The user does not have permission", explain.COUNTERS_RESTRICTED),
        ("Profiling failed because a driver resource was unavailable.", explain.COUNTERS_HELD),
        ("Start ncu with --mps client to profile MPS processes.", explain.MPS),
        ("To find out supported GPUs refer --list-chips option.", explain.GPU_UNSUPPORTED),
        ("Something new", ("ncu says: Something new", "")),
    ],
)
def test_ncus_errors_are_explained_even_where_they_fail_the_command_too(error, problem):
    log = f"==ERROR== {error}\n==ERROR== The application returned an error code (9).\n"
    with pytest.raises(explain.ProfilerError) as raised:
        ending(log, 9, reported=False)
    assert raised.value.problem == problem


def test_a_missing_driver_shows_only_in_the_commands_output():
    log = "==ERROR== The application returned an error code (1).\n"
    stderr = "==ERROR== Nsight Compute failed to connect to the CUDA driver (stub libcuda.so[.1]"
    with pytest.raises(explain.ProfilerError) as raised:
        ending(log, 1, reported=False, stderr=stderr)
    assert raised.value.problem == explain.NO_GPU


def test_profiling_is_bounded_and_leaves_the_clocks_alone(scale, tmp_path):
    check = one("ncu", scale, "--", "/bin/true", "-x", expect="passed", **replaying(tmp_path))
    words = " ".join(json.loads((tmp_path / "arguments.json").read_text()))
    assert "--clock-control none" in words
    assert "--kernel-id ::regex:^(scale)$:1 --launch-count 32" in words
    assert words.endswith("/bin/true -x")
    assert check["figures"]["kernels"] == 1  # the others are not in this file


def test_a_command_that_launches_nothing_is_not_tested(scale, tmp_path):
    options = replaying(tmp_path, log="no-kernels")
    check = one("ncu", scale, "--", "/bin/true", expect="not-tested", **options)
    assert check["detail"] == "ncu saw no launch of a kernel in scale.ptx"


def test_a_report_is_known_by_its_content_and_shown_with_its_hottest_lines(tmp_path):
    (tmp_path / "report").write_bytes(b"NVR\0")
    result = buildaudit("verify", "report", **replaying(tmp_path))
    assert result.returncode == 0
    assert result.stdout.splitlines()[:3] == [
        "ncu    passed: 2,709 samples in 3 kernels: 100% map to a source line",
        "         scale: 1,376 samples",
        "            79%  /src/demo/main.cu:15  data[i] = twice(data[i]);",
    ]
    assert buildaudit("verify", "report", "--with", "gdb", cwd=tmp_path).returncode == 2
