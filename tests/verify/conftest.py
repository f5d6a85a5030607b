import shutil

import pytest

from buildaudit.model.verify import Problem
from buildaudit.profilers import locate
from buildaudit.profilers.perf_record import Perf
from tests.support import need, run, unavailable
from tests.verify.programs import KERNEL, MAIN, PROFILING, SPIN, compile_in, split


@pytest.fixture(scope="session")
def perf(tmp_path_factory):
    perf_mode = Perf(
        need("perf", "addr2line", "sh", "sleep", "env"), str(tmp_path_factory.mktemp("perf"))
    ).probe()
    if isinstance(perf_mode, Problem):
        unavailable(f"a perf that may record ({perf_mode.cause})")


@pytest.fixture(scope="session")
def gdb():
    need("gdb")


@pytest.fixture(scope="session")
def cupti():
    if not locate.find_cupti():
        unavailable("libcupti")


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """A C program with all that a profiler needs. Tests that change it take `app`."""
    return compile_in(tmp_path_factory.mktemp("sound"), "app", SPIN + MAIN, *PROFILING)


@pytest.fixture
def app(sound, tmp_path):
    shutil.copy(sound, tmp_path)
    return tmp_path / "app"


@pytest.fixture(scope="session")
def cuda_builds(tmp_path_factory):
    """One CUDA program, built four ways."""
    directory = tmp_path_factory.mktemp("cuda")
    flags = ("-arch=sm_90", "-g", "-Xcompiler", "-fno-omit-frame-pointer")
    options = {"compiler": "nvcc", "suffix": ".cu"}
    source = SPIN + KERNEL + MAIN
    compile_in(directory, "sound", source, *flags, "-lineinfo", **options)
    compile_in(directory, "no-lineinfo", source, *flags, **options)
    run("strip", "sound", "-o", "stripped", cwd=directory)
    shutil.copy(directory / "sound", directory / "split")
    split(directory / "split")
    return directory
