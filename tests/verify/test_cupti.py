import re
import sys

import pytest

from buildaudit.model.verify import VerifyRequest
from buildaudit.profilers import locate
from buildaudit.verify import checks
from buildaudit.verify import cupti as cupti_check
from tests.support import need, run
from tests.verify.programs import KERNEL, compile_in, one

pytestmark = pytest.mark.usefixtures("cupti")

SHIFT = "__global__ void shift(float *data) { data[threadIdx.x] += 1; }\n"
# Libraries that stand where libcupti would, and fail as the real one cannot be made to.
BROKEN = """
#include <stdlib.h>
int cuptiGetVersion(unsigned *version) { *version = 130001; return 0; }
int cuptiGetResultString(int result, const char **name) { *name = "INVALID_MODULE"; return 0; }
int cuptiGetSassToSourceCorrelation(void *query) { %s }
"""


def nvcc(directory, name, source, *flags, compiler="nvcc"):
    return compile_in(directory, name, source, *flags, compiler=compiler, suffix=".cu")


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cubin")
    return nvcc(directory, "scale.cubin", KERNEL, "-cubin", "-arch=sm_90", "-lineinfo")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Two kernels linked into one cubin, only one of them with lines."""
    directory = tmp_path_factory.mktemp("mixed")
    flags = ("-cubin", "-rdc=true", "-arch=sm_90")
    nvcc(directory, "a.cubin", KERNEL, *flags, "-lineinfo")
    nvcc(directory, "b.cubin", SHIFT, *flags)
    run("nvcc", "-dlink", "-cubin", "-arch=sm_90", "a.cubin", "b.cubin", "-o", "ab", cwd=directory)
    return directory / "ab"


def check_with(libraries, path, monkeypatch):
    monkeypatch.setattr(locate, "find_cupti", lambda: list(map(str, libraries)))
    return checks.verify(VerifyRequest(str(path)), ["cupti"])[0]


def broken_library(directory, body):
    return compile_in(directory, "libcupti.so", BROKEN % body, "-shared", "-fPIC")


def test_the_lines_are_those_that_nvdisasm_shows(cubin):
    (kernel,) = one("cupti", cubin, expect="passed")["functions"]
    shown = re.findall(r'File ".*scale\.cu", line (\d+)', run("nvdisasm", "-g", cubin))
    assert {line["line"] for line in kernel["lines"]} == set(map(int, shown)) == {1, 2, 3}


def test_one_kernel_without_lines_fails_and_is_named(mixed):
    check = one("cupti", mixed, expect="failed")
    assert check["detail"].endswith("; shift(float*) has no line info")
    assert {f["name"]: f["has_lines"] for f in check["functions"]} == {
        "scale(float*, float)": True,
        "shift(float*)": False,
    }


def test_an_empty_line_table_fails(tmp_path):
    flags = ("-cubin", "-arch=sm_90", "-Xptxas", "-lineinfo")
    one("cupti", nvcc(tmp_path, "empty.cubin", KERNEL, *flags), expect="failed")


def test_a_debug_build_of_an_older_toolkit_resolves_with_a_note(tmp_path):
    path = nvcc(tmp_path, "old.o", KERNEL, "-c", "-arch=sm_52", "-G", compiler="nvcc-12")
    assert "(-G)" in one("cupti", path, expect="passed")["notes"][0]


def test_ptx_alone_is_left_to_ncu(tmp_path):
    path = nvcc(tmp_path, "jit.fatbin", KERNEL, "-fatbin", "-arch=compute_90", "-lineinfo")
    assert "--with ncu" in one("cupti", path, expect="not-tested")["help"]


def test_a_file_with_no_gpu_code_is_not_tested(sound):
    assert one("cupti", sound, expect="not-tested")["detail"] == "app holds no NVIDIA GPU code"


def test_the_size_limit_does_not_hide_a_failure(cubin, mixed, tmp_path, monkeypatch):
    need("nvcc", "sh")
    images = [f"--image3=kind=elf,sm=90,file={path}" for path in (cubin, cubin, mixed)]
    toolkit = re.search(r"_HERE_=(.*)", run("sh", "-c", "nvcc --dryrun -x cu /dev/null 2>&1"))[1]
    for number, image in enumerate(images):
        run(f"{toolkit}/fatbinary", "-64", f"--create={tmp_path}/{number}", image)
    (tmp_path / "all").write_bytes(b"".join((tmp_path / name).read_bytes() for name in "012"))
    monkeypatch.setattr(cupti_check, "MAX_CUBIN_BYTES", 1)
    (check,) = checks.verify(VerifyRequest(str(tmp_path / "all")), ["cupti"])
    assert check.status == "failed"
    assert "1 more cubin" in check.notes[0]


def test_a_crash_in_the_library_is_a_report(cubin, tmp_path, monkeypatch):
    check = check_with([broken_library(tmp_path, "abort();")], cubin, monkeypatch)
    assert check.status == "failed"
    assert "libcupti.so crashed (Aborted) on the sm_90 code" in check.detail


def test_a_library_that_refuses_the_code_proves_nothing(cubin, tmp_path, monkeypatch):
    check = check_with([broken_library(tmp_path, "return 24;")], cubin, monkeypatch)
    assert check.status == "not-tested"
    assert check.detail == "CUPTI 13.0 cannot read the sm_90 code (INVALID_MODULE)"


def test_the_next_library_is_tried_when_one_cannot_answer(cubin, tmp_path, monkeypatch):
    libraries = [broken_library(tmp_path, "return 24;"), *locate.find_cupti()]
    assert check_with(libraries, cubin, monkeypatch).status == "passed"


def test_no_library_or_one_that_does_not_load_is_not_tested(cubin, monkeypatch):
    for libraries, said in (([], "was not found"), ([cubin], "while loading")):
        check = check_with(libraries, cubin, monkeypatch)
        assert (check.status, said in check.detail) == ("not-tested", True)
        assert "buildaudit[cupti]" in check.help


@pytest.mark.parametrize("place", ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"])
def test_a_chosen_toolkit_comes_first_and_then_the_wheel(tmp_path, monkeypatch, place):
    paths = [
        tmp_path / "kit/extras/CUPTI/lib64/libcupti.so.12",
        tmp_path / place / "libcupti.so.13",
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    for name in ("CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "kit"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    assert locate.find_cupti()[:2] == list(map(str, paths))


def test_a_source_that_is_no_file_is_named(tmp_path):
    path = nvcc(tmp_path, "jit.cubin", f'#line 1 "from_a_string"\n{KERNEL}', "-cubin", "-lineinfo")
    detail = one("cupti", path, expect="passed")["detail"]
    assert "1 of 1 source file is not where the line tables point (from_a_string)" in detail
