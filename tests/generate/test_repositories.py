"""Repositories of many builds, and projects that have no preset or goal to add."""

import os
import sys
import zipfile

import pytest

from tests.generate.projects import (
    MAIN,
    MAKEFILE,
    cmake_project,
    copy_in,
    generate,
    is_profilable,
    is_stripped,
    make_project,
    refusal,
    sections,
)
from tests.support import buildaudit, check, need, run, write_tree

pytestmark = pytest.mark.usefixtures("build_tools")


def guide_of(root):
    return (root / "CONTRIBUTING.md").read_text()


def test_one_run_covers_every_build_with_one_launcher(tmp_path):
    need("cmake")
    make_project(tmp_path / "chapter 1/sum")
    cmake_project(tmp_path / "chapter2")
    make_project(tmp_path / "third_party/zlib")
    write_tree(tmp_path, {"paper/Makefile": "paper.pdf:\n\tpdflatex paper.tex\n"})
    builds = generate(tmp_path)["builds"]
    run("sh", "-ec", "\n".join(build["command"] for build in builds), cwd=tmp_path)
    assert [b["directory"] for b in builds] == [
        "chapter 1/sum/build-profile",
        "chapter2/build-profile",
    ]
    assert is_profilable(copy_in(tmp_path / "chapter 1/sum") / "app")
    assert is_profilable(tmp_path / "chapter2/build-profile/app")
    assert [path.parent.parent for path in tmp_path.rglob("launch.sh")] == [tmp_path]
    assert "-- 'chapter 1/sum/build-profile/tree/app'" in guide_of(tmp_path)
    assert not [f for f in check(".", cwd=tmp_path)["findings"] if f["severity"] != "note"]
    for path in (".", "chapter2", "chapter 1/sum/Makefile"):
        assert not generate(tmp_path, path)["changes"]


def test_examples_beside_a_main_build_are_left_alone(tmp_path):
    make_project(make_project(tmp_path) / "examples/hello")
    assert [build["command"] for build in generate(tmp_path)["builds"]] == ["make profile"]


def test_one_of_two_makefiles_in_a_directory_gets_the_goal(tmp_path):
    write_tree(tmp_path, {"makefile.gcc": MAKEFILE, "Makefile.Linux": MAKEFILE, "main.c": MAIN})
    generate(tmp_path, "makefile.gcc")
    result = generate(tmp_path)
    assert [build["command"] for build in result["builds"]] == ["make -f makefile.gcc profile"]
    assert not result["changes"]


def test_a_project_that_has_its_own_launcher_keeps_it(tmp_path):
    generate(make_project(tmp_path / "a"))
    make_project(tmp_path / "b")
    assert not [c for c in generate(tmp_path)["changes"] if c["path"].startswith("a/")]


def test_a_build_that_cannot_be_read_does_not_hold_up_the_others(tmp_path):
    make_project(tmp_path / "a")
    make_project(tmp_path / "b", "ifeq (a,b)\n" + MAKEFILE)
    result = generate(tmp_path)
    assert len(result["builds"]) == 1
    assert result["notes"][0].startswith("b/Makefile could not be read")


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "clean:\n\trm -rf out\nsdist:\n\tpython3 -m build\n"},
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"},
        {"setup.py": "from setuptools import setup\nsetup(name='pure')\n"},
    ],
)
def test_what_compiles_nothing_gets_nothing(tmp_path, files):
    assert "no build here that compiles" in refusal(write_tree(tmp_path, files))


def test_the_only_goal_that_compiles_is_followed(tmp_path):
    generate(make_project(tmp_path, "help:\n\t@echo make app\n" + MAKEFILE))
    run("make", "profile", cwd=tmp_path)
    assert is_profilable(copy_in(tmp_path) / "app")


@pytest.mark.parametrize(
    "makefile",
    [
        MAKEFILE.replace("-O2 -s", ""),
        MAKEFILE.replace("-s", "-fsanitize=address"),
        "CFLAGS = -g\nCFLAGS = -O2\napp:\n\t$(CC) $(CFLAGS) -o $@ main.c\n",
    ],
)
def test_a_check_that_passed_still_passes(tmp_path, makefile):
    assert buildaudit("check", cwd=make_project(tmp_path, makefile)).returncode == 0
    generate(tmp_path)
    assert buildaudit("check", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("tool", "files", "program"),
    [
        (
            "meson",
            {"meson.build": "project('p', 'c')\nexecutable('app', 'main.c', link_args: '-s')\n"},
            "build-profile/app",
        ),
        (
            "cargo",
            {
                "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\n',
                "src/main.rs": "fn main() {}\n",
            },
            "target/profile/release/app",
        ),
        ("bash", {"build.sh": "cc -O2 -s main.c -o app\n"}, "app"),
    ],
)
def test_another_system_gets_a_command_that_works(tmp_path, tool, files, program):
    need(tool, "buildaudit")
    root = write_tree(tmp_path / "p", {"main.c": MAIN, **files})
    result = generate(root)
    assert [change["path"] for change in result["changes"]] == ["CONTRIBUTING.md"]
    (build,) = result["builds"]
    assert build["command"] in guide_of(root)
    run("sh", "-c", build["command"], cwd=root, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert ".debug_line" in sections(root / program)
    assert not generate(root)["changes"]


def test_a_torch_extension_beside_a_makefile_that_builds_nothing(tmp_path):
    setup = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
        "setup(ext_modules=[CUDAExtension('k', ['k.cu'])])\n"
    )
    write_tree(tmp_path, {"setup.py": setup, "Makefile": "clean:\n\trm -rf dist\n"})
    (build,) = generate(tmp_path)["builds"]
    assert build["command"] == "buildaudit build -- pip install --no-build-isolation ."
    assert "-o kernels python SCRIPT.py" in guide_of(tmp_path)
    assert not (tmp_path / ".buildaudit").exists()


def test_a_python_package_below_the_main_build_gets_its_command_too(tmp_path):
    setup = "from setuptools import *\nsetup(ext_modules=[Extension('a', ['a.c'])])\n"
    write_tree(make_project(tmp_path), {"python/setup.py": setup, "examples/setup.py": setup})
    commands = [build["command"] for build in generate(tmp_path)["builds"]]
    assert commands == ["make profile", "(cd python && buildaudit build -- pip install .)"]


@pytest.mark.parametrize("test", ["os.getenv('OPS')", "'--ops' in sys.argv"])
def test_a_package_is_offered_with_the_switch_that_makes_it_compile(tmp_path, test):
    head = "import os, sys\nfrom setuptools import Extension, setup\n"
    assert "compiles anything" in refusal(
        write_tree(tmp_path, {"setup.py": head + "setup(ext_modules=[])\n", "a.c": MAIN})
    )
    script = f"""wanted = {test}
sys.argv = [word for word in sys.argv if word != "--ops"]
setup(name="a", ext_modules=[Extension("a", ["a.c"])] if wanted else [])
"""
    (build,) = generate(write_tree(tmp_path, {"setup.py": head + script}))["builds"]
    command = build["command"].replace("buildaudit build -- ", '"$0" -m ')
    offline = "--no-build-isolation --no-index --target site"
    run("sh", "-c", f"{command} {offline}", sys.executable, cwd=tmp_path)
    assert list(tmp_path.glob("site/a*.so"))


def test_a_program_that_loads_an_extension_gets_its_command(tmp_path):
    write_tree(tmp_path, {"ops/k.py": "import cupy\ncupy.RawKernel(source, 'k')\n"})
    assert "compiles anything" in refusal(tmp_path)  # `build` cannot reach CuPy's compiler
    script = "from torch.utils.cpp_extension import load\nload('k', ['k.cu'])\n"
    (build,) = generate(write_tree(tmp_path, {"ops/k.py": script}))["builds"]
    assert build["command"] == "buildaudit build -- python SCRIPT.py"


def test_gpu_code_in_a_goal_of_a_sub_make_is_built_by_the_command_in_the_note(tmp_path):
    need("nvcc")
    files = {
        "Makefile": "all:\n\t$(MAKE) -C solver\n",
        "solver/Makefile": "cpu:\n\tcc -O2 -o $@ main.c\ngpu:\n\tnvcc -O2 -o k.cubin -cubin k.cu\n",
        "solver/main.c": MAIN,
        "solver/k.cu": "__global__ void scale(float *x) { x[0] *= 2; }\n",
    }
    (note,) = generate(write_tree(tmp_path, files))["notes"]
    assert not check(cwd=tmp_path)["findings"]
    run("sh", "-c", note.split("`")[1], cwd=tmp_path)
    assert ".debug_line" in sections(copy_in(tmp_path) / "solver/k.cubin")


def test_a_wheel_keeps_the_library_that_cmake_links_into_the_package(tmp_path):
    need("cmake")
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["scikit-build-core"]\n'
        'build-backend = "scikit_build_core.build"\n[project]\nname = "pkg"\nversion = "1"\n',
        "pkg/__init__.py": "",
    }
    more = "set_property(TARGET app PROPERTY RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/pkg)\n"
    command = generate(write_tree(cmake_project(tmp_path, more), files))["builds"][0][
        "wheel_command"
    ]
    run(
        "sh",
        "-c",
        f'"$0" -m {command} --no-build-isolation --no-index',
        sys.executable,
        cwd=tmp_path,
    )
    (wheel,) = tmp_path.glob("build-profile-wheel/dist/*.whl")
    assert is_profilable(zipfile.ZipFile(wheel).extract("pkg/app", tmp_path / "unpacked"))


@pytest.mark.parametrize(
    "recipe",
    [
        "\tnvcc -O2 k.cu -o $@\n",
        "\tnvcc -O2 -c k.cu && g++ k.o -o $@\n",
        "\t$(MAKE) libk.a\n\tg++ main.c -L. -lk -o $@\nlibk.a: k.o\n\tar rc $@ $^\n"
        "k.o:\n\tnvcc -O2 -c k.cu -o $@\n",
    ],
)
def test_the_gpu_profilers_get_a_program_with_gpu_code(tmp_path, recipe):
    generate(make_project(tmp_path, f"all: app on_gpu\n{MAKEFILE}on_gpu:\n{recipe}"))
    assert "-o kernels build-profile/tree/on_gpu " in guide_of(tmp_path)


def test_no_gpu_profiler_gets_a_cpu_program(tmp_path):
    generate(make_project(tmp_path))
    assert "-o kernels PROGRAM " in guide_of(tmp_path)


@pytest.mark.parametrize("name", ["12:30", os.fsdecode(b"caf\xe9"), "tab\there"])
def test_cmake_below_an_odd_directory(tmp_path, name):
    more = "add_custom_command(TARGET app POST_BUILD COMMAND strip app)\n"
    root = cmake_project(tmp_path / name / "p", more)
    generate(root)
    need("ninja")
    run("cmake", "--preset", "profile", "-GNinja", cwd=root)
    run("cmake", "--build", "--preset", "profile", cwd=root)
    assert is_profilable(root / "build-profile/app")


def test_a_clone_with_autocrlf_builds(tmp_path):
    origin = make_project(tmp_path / "origin")
    generate(origin)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "first"]):
        run("git", *arguments, cwd=origin)
    run("git", "clone", "-c", "core.autocrlf=true", origin, tmp_path / "clone")
    assert b"\r\n" in (tmp_path / "clone/Makefile").read_bytes()
    run("make", "app", "profile", cwd=tmp_path / "clone")
    assert is_stripped(tmp_path / "clone/app")
    assert is_profilable(copy_in(tmp_path / "clone") / "app")
    assert not generate(tmp_path / "clone")["changes"]


@pytest.mark.parametrize("text", [b"\xef\xbb\xbf# marked\n", b"# J\xf6rg\n", b"# a\x0cb\r\n"])
def test_the_patch_applies_whatever_the_bytes(tmp_path, text):
    root = make_project(tmp_path / "p", text + MAKEFILE.encode())
    write_tree(root, {"CONTRIBUTING.md": text})
    run("sh", "-c", f"{sys.executable} -m buildaudit generate --diff >../patch; :", cwd=root)
    run("git", "apply", "../patch", cwd=root)
    assert (root / "CONTRIBUTING.md").read_bytes().startswith(text)
    assert not generate(root)["changes"]
