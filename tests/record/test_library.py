"""Choosing a CUPTI, and building the recorder against it."""

import os
import sys

import pytest

from buildaudit.errors import ToolError
from buildaudit.profiles import recording, recording_notes
from buildaudit.record import environment, library, toolchain
from tests.support import need, run, write_tree

STRICT = ("-Wall", "-Wextra", "-Wshadow", "-Werror", "-Wl,-z,defs")


@pytest.mark.parametrize("cuda", ["12.0", "12.9", "13"])
def test_it_compiles_against_nvidias_wheels_without_warnings(tmp_path, cuda):
    need("gcc")
    python = run(f"python-cuda-{cuda}", "-c", "import sys; print(sys.executable)").strip()
    kit = toolchain.choose_cupti([python, "train.py"], None)
    assert (kit.cuda, "/site-packages/nvidia/" in kit.library) == (int(cuda[:2]), True)
    built = library.compile_recorder(kit, str(tmp_path / "recorder.so"), STRICT)
    assert run("nm", "-D", "--defined-only", "-j", built).split() == ["InitializeInjection"]
    assert os.listdir(tmp_path) == ["recorder.so"]


def test_it_is_built_once_and_without_a_driver_leaves_the_program_alone(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a, cache"))
    built = library.recorder_library(kit, "")
    monkeypatch.setenv("PATH", "")  # so that a second build would fail
    assert library.recorder_library(kit, "") == built

    script = f"import ctypes; print(ctypes.CDLL({built!r}).InitializeInjection())"
    env = {"BUILDAUDIT_RECORDING": str(tmp_path), "BUILDAUDIT_MAX_BYTES": "100000"}
    assert run(sys.executable, "-c", script, env=env) == "1\n"
    notes = recording_notes.describe(recording.open_processes(str(tmp_path)))
    assert os.path.exists("/dev/nvidiactl") or notes[0].startswith("there is no timeline")


def test_no_compiler_is_named_with_the_remedy(kit, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ToolError, match=r"no C compiler.*install `gcc`"):
        library.compile_recorder(kit, str(tmp_path / "recorder.so"))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A CUDA 13 toolkit, and an environment with CUDA 12's wheels, as torch brings them."""
    wheels = "venv/lib/python3.12/site-packages/nvidia"
    programs = {
        "venv/bin/python": f"#!/bin/sh\necho {tmp_path}/{os.path.dirname(wheels)}\n",
        "venv/bin/torchrun": f"#!{tmp_path}/venv/bin/python\n",
        "venv/bin/mpirun": "\x7fELF",
        "train.sh": "#!/bin/sh\n",
        "app": "\x7fELF",
    }
    write_tree(
        tmp_path,
        {
            f"{wheels}/cuda_cupti/lib/libcupti.so.12": "",
            f"{wheels}/cuda_cupti/include/cupti_activity.h": "",
            f"{wheels}/cuda_runtime/include/cuda.h": "#define CUDA_VERSION 12080\n",
            "kit/extras/CUPTI/lib64/libcupti.so.13": "",
            "kit/extras/CUPTI/include/cupti_activity.h": "",
            "kit/include/cuda.h": "#define CUDA_VERSION 13000\n",
            **programs,
        },
    )
    for name in programs:
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "kit"))
    monkeypatch.setenv("PATH", str(tmp_path / "venv/bin"))
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cuda"),
    [
        ("python train.py", 12),
        ("torchrun --nproc-per-node 2 train.py", 12),
        ("mpirun -n 2 python train.py", 12),
        ("./train.sh", 12),
        ("./app run train.py", 12),
        ("./app", 13),
        ("mpirun -n 2 ./app", 13),
    ],
)
def test_the_programs_own_cupti_comes_before_the_toolkits(machine, command, cuda):
    kit = toolchain.choose_cupti(command.split(), 13)
    assert (kit.cuda, len(kit.includes)) == (cuda, 2)
    assert kit.library.startswith(str(machine))


def test_a_cupti_that_is_newer_than_the_driver_is_refused(machine):
    with pytest.raises(ToolError, match="the driver is for CUDA 11"):
        toolchain.choose_cupti(["./app"], 11)


def test_a_jit_switch_comes_with_a_cache_apart_from_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    plain = environment.jit_variables({"NVCC_APPEND_FLAGS": "-O3", "DG_JIT_WITH_LINEINFO": "1"})
    assert plain["NVCC_APPEND_FLAGS"] == "-O3 -lineinfo"
    assert plain["FLASHINFER_JIT_LINEINFO"] == "1"
    for cache in ("TORCH_EXTENSIONS_DIR", "FLASHINFER_WORKSPACE_BASE"):
        assert plain[cache].startswith(str(tmp_path))
    # These have lines already, so their warm caches stay in use.
    assert not {"TRITON_CACHE_DIR", "DG_JIT_CACHE_DIR"} & plain.keys()
    without = environment.jit_variables({"TRITON_DISABLE_LINE_INFO": "1"})
    assert (without["TRITON_DISABLE_LINE_INFO"], "TRITON_CACHE_DIR" in without) == ("0", True)
