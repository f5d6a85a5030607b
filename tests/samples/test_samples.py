"""Every sample project, built with the real compilers before and after `generate`."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.generate.projects import build_preset, copy_in, generate, sass
from tests.support import SAMPLES, buildaudit, check, need, rules_in, run

NAMES = sorted(path.name for path in SAMPLES.iterdir() if path.name.endswith(("-make", "-cmake")))
# The rules that binaries cannot show, and the one that generate leaves to the user.
SOURCES_ONLY = {"lost-flag"}
RELEASE_FAULT = {"device-debug"}


class Sample(NamedTuple):
    root: Path
    on_sources: dict  # before generate
    release: dict  # each binary's path from its build's directory, and its bytes before generate
    release_directory: Path
    profile_directory: Path
    commands: tuple  # all that the release build would run, before and after generate


def binaries_in(directory):
    def is_ours(path):
        built = path.is_file() and os.access(path, os.X_OK) and path.read_bytes()[:4] == b"\x7fELF"
        return built and "CMakeFiles" not in path.parts

    return {p.relative_to(directory): p.read_bytes() for p in directory.rglob("*") if is_ours(p)}


def toolkit():
    """Where nvcc really is, even if PATH holds only a script that runs it."""
    steps = run("sh", "-c", '"$0" --dryrun -c none.cu 2>&1', need("nvcc"))
    return str(Path(re.search(r"_HERE_=(.*)", steps)[1]).parent)


@pytest.fixture(scope="module", params=NAMES)
def sample(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("sample") / request.param
    shutil.copytree(SAMPLES / request.param, root, ignore=shutil.ignore_patterns("build*"))
    run("git", "init", "-q", root)  # so that `check .` leaves out what the sample ignores
    env = {"CCACHE_DIR": str(root.parent / "ccache"), "CMAKE_GENERATOR": "Ninja"}
    if list(root.rglob("*.cu")):
        env |= {"CUDA_HOME": toolkit(), "CUDA_PATH": toolkit()}
    python = f"-DPython_EXECUTABLE={sys.executable}"
    uses_cmake = (root / "CMakeLists.txt").exists()
    release = root / "build" if uses_cmake else root

    def build_release():
        if not uses_cmake:
            run("make", cwd=root, env=env)
            return run("make", "--dry-run", "--always-make", cwd=root, env=env)
        run("cmake", "-B", release, python, cwd=root, env=env)
        run("cmake", "--build", release, env=env)
        return run("ninja", "-t", "commands", cwd=release)

    on_sources = check(".", cwd=root)
    before = build_release()
    binaries = binaries_in(release)
    generate(root)
    if uses_cmake:
        build_preset(root, "profile", python, env=env)
    else:
        run("make", "profile", cwd=root, env=env)
    profile = root / "build-profile" if uses_cmake else copy_in(root)
    return Sample(root, on_sources, binaries, release, profile, (before, build_release()))


def promised(name):
    """The rules in the last column of the README's table."""
    rows = (SAMPLES / "README.md").read_text().splitlines()
    (row,) = (row for row in rows if row.startswith(f"| `{name}` |"))
    return set(re.findall(r"`(.*?)`", row.split("|")[-2]))


def test_the_sources_get_the_verdict_that_the_readme_promises(sample):
    assert rules_in(sample.on_sources) == promised(sample.root.name)
    assert not sample.on_sources["unknown"]


def test_the_binaries_get_the_verdict_of_the_sources(sample):
    on_binaries = check(*sample.release, cwd=sample.release_directory)
    found = rules_in(on_binaries)
    implied = {"no-debug-info"} if "stripped" in found else set()  # one finding for one cause
    assert found | implied == rules_in(sample.on_sources) - SOURCES_ONLY


def test_the_profiling_build_has_everything(sample):
    assert binaries_in(sample.profile_directory).keys() == sample.release.keys() != set()
    report = check("--role", "profile", sample.profile_directory)
    assert (report["findings"], report["unknown"]) == ([], [])


def test_the_sources_pass_after_generate(sample):
    report = check(".", cwd=sample.root)
    errors = {finding["rule"] for finding in report["findings"] if finding["severity"] == "error"}
    assert errors == rules_in(sample.on_sources) & RELEASE_FAULT
    assert {finding["role"] for finding in report["findings"]} <= {"release"}
    assert "profile" in {build["role"] for build in report["builds"]}
    assert not report["unknown"]


def test_the_gpu_code_is_that_of_release(sample):
    same = not rules_in(sample.on_sources) & RELEASE_FAULT
    for name in sample.release:
        pair = (sample.release_directory / name, sample.profile_directory / name)
        assert buildaudit("compare", *pair).returncode == (0 if same else 1)
        if b".nv_fatbin" in sample.release[name]:
            assert (sass(pair[0]) == sass(pair[1]) != []) == same


def test_the_release_build_is_what_it_was(sample):
    before, after = sample.commands
    assert before == after != ""
    for name, data in sample.release.items():
        assert (sample.release_directory / name).read_bytes() == data


def test_both_builds_run(sample):
    for directory in (sample.release_directory, sample.profile_directory):
        for name in sample.release:
            if name.suffix == ".so":
                code = "import collatz; print(collatz.steps(27))"
                assert run(sys.executable, "-c", code, cwd=directory) == "111\n"
            else:
                assert re.match("(host|device): ", run(directory / name, "8"))
