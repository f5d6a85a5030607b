"""Real setuptools and torch build what was audited, before and after `check --fix`."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from buildaudit.frontends.packaging.project import read_packaging
from buildaudit.model.build import Request
from tests.support import SAMPLES, buildaudit, check, need, rules_in, run, write_tree

DECIDING = re.compile(r"-(O\w*|g\d?|G|s|lineinfo|(Xcompiler=-)?fno-omit-frame-pointer)")
KERNEL = "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n"
FUNCTION = "int puts(const char *);\nint twice(const char *s) { return puts(s) + puts(s + 1); }\n"


@pytest.fixture(scope="module")
def torch_env():
    need("torch-python", "ninja", "c++")
    steps = run("sh", "-c", '"$0" --dryrun -c none.cu 2>&1', need("nvcc"))
    toolkit = Path(re.search(r"_HERE_=(.*)", steps)[1]).parent
    return {"CUDA_HOME": str(toolkit), "TORCH_CUDA_ARCH_LIST": "9.0", "MAX_JOBS": "1"}


def deciding_flags(words):
    return [word for word in words if DECIDING.fullmatch(word)]


def test_the_sample_is_compiled_as_audited_and_is_sound_once_fixed(tmp_path, torch_env):
    root = shutil.copytree(SAMPLES / "torch-extension", tmp_path / "sample")
    faults = {"stripped", "no-lineinfo", "no-debug-info", "no-frame-pointers"}
    assert rules_in(check(cwd=root)) == faults
    buildaudit("check", "--fix", "--unsafe-fixes", cwd=root)
    env = {"WITH_SYMBOLS": "1"}
    run("torch-python", "setup.py", "build_ext", "--inplace", cwd=root, env=torch_env | env)

    [directory] = root.glob("build/temp.*")
    entries = json.loads(run("ninja", "-t", "compdb", cwd=directory))
    real = {entry["file"][-3:]: deciding_flags(shlex.split(entry["command"])) for entry in entries}
    *compiles, _ = read_packaging(str(root / "setup.py"), Request(env=env)).builds[0].commands
    ours = [deciding_flags(word.text for word in command.words) for command in compiles]
    assert ours[1] == real[".cu"]
    assert ours[0][2:] == real["cpp"][-len(ours[0][2:]) :]  # after Python's own, which vary
    [library] = root.glob("*.so")
    assert check("--role", "profile", library.name, cwd=root)["findings"] == []


def test_load_gives_the_same_verdict_as_the_ninja_file_that_it_writes(tmp_path, torch_env):
    script = """from torch.utils.cpp_extension import load
load("ops", ["a.cpp", "k.cu"], extra_cflags=["-O2 -fno-omit-frame-pointer"],
     extra_cuda_cflags=["-G"], build_directory="cache", is_python_module=False)
"""
    write_tree(tmp_path, {"run.py": script, "k.cu": KERNEL, "a.cpp": "int a;", "cache/.keep": ""})
    run("torch-python", "run.py", cwd=tmp_path, env=torch_env | {"CXXFLAGS": "-g"})
    (tmp_path / "real.json").write_text(run("ninja", "-t", "compdb", cwd=tmp_path / "cache"))
    expected = {"device-debug", "unoptimized", "no-debug-info"}
    assert rules_in(check("run.py", cwd=tmp_path)) == expected
    assert rules_in(check("real.json", cwd=tmp_path)) == expected


SETUP = "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('a', ['a.c'])])\n"
PYPROJECT = '[project]\nname = "a"\nversion = "1"\n[tool.setuptools]\n'


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": SETUP},
        {"pyproject.toml": PYPROJECT + 'ext-modules = [{name = "a", sources = ["a.c"]}]\n'},
        {
            "pyproject.toml": PYPROJECT + '[[tool.setuptools.ext-modules]]\nname = "a"\n'
            'sources = ["a.c"]\nextra-compile-args = [\n  "-Wall",\n]\n'
        },
    ],
    ids=["setup.py", "inline table", "array of tables"],
)
def test_setuptools_keeps_frame_pointers_once_fixed(tmp_path, files):
    need("torch-python", "gcc")
    write_tree(tmp_path, files | {"a.c": FUNCTION})
    assert rules_in(check(cwd=tmp_path)) == {"no-frame-pointers"}
    buildaudit("check", "--fix", "--unsafe-fixes", cwd=tmp_path)
    assert rules_in(check(cwd=tmp_path)) == set()
    assert "-fno-omit-frame-pointer" in compile_line(tmp_path, {})


def test_cflags_replaces_pythons_own_flags(tmp_path):
    need("torch-python", "gcc")
    write_tree(tmp_path, {"setup.py": SETUP, "a.c": FUNCTION})
    assert rules_in(check("--env", "CFLAGS=-g1", cwd=tmp_path)) == {"unoptimized"}
    assert deciding_flags(compile_line(tmp_path, {"CFLAGS": "-g1"})) == ["-g1"]


def compile_line(root, env):
    """As setuptools prints it."""
    start = (
        ["setup.py"]
        if os.path.exists(root / "setup.py")
        else ["-c", "import setuptools as s; s.setup()"]
    )
    printed = run("torch-python", *start, "build_ext", cwd=root, env=env)
    return next(line.split() for line in printed.splitlines() if " -c a.c" in line)
