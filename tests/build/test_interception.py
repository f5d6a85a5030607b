"""However a compiler is started, it gets the flags and is recorded."""

import json
import os
import shutil
import sys

import pytest

from tests.build.support import KERNEL, build, c_project, not_reached
from tests.generate.projects import is_profilable, is_stripped, sass, snapshot
from tests.support import check, need, rules_in, run, write_tree

ARGUMENTS = "-O2 -s main.c -o app"
STATIC_PARENT = (
    "#include <unistd.h>\nint main(int n, char **v) { return execv(v[1], v + 1) || n; }\n"
)


def python(statement):
    return f"{sys.executable} -c 'import os, subprocess, sys; {statement}' $GCC {ARGUMENTS}"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(f"gcc {ARGUMENTS}", id="on PATH"),
        pytest.param(f"$GCC {ARGUMENTS} && $STRIP app", id="by path"),
        pytest.param(f"env -i PATH=/usr/bin:/bin sh -c 'gcc {ARGUMENTS}'", id="no environment"),
        pytest.param(f"ln -s $GCC odd-name && ./odd-name {ARGUMENTS}", id="another name"),
        pytest.param("./wrapper/gcc -O2 main.c -o app", id="a wrapper that adds -s"),
        pytest.param(f"echo {ARGUMENTS} >rsp && gcc @rsp && rm rsp", id="response file"),
        pytest.param("gcc -O2 main.c -o built && install -s built app", id="install -s"),
        pytest.param(f"SHELLOPTS=nounset BASH_ENV=exits gcc {ARGUMENTS}", id="bash settings"),
        pytest.param(python("subprocess.run(sys.argv[1:], env=dict(PATH=os.defpath))"), id="fork"),
        pytest.param(
            python("os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"),
            id="posix_spawn",
        ),
        pytest.param(
            f"gcc -O2 -static parent.c -o parent && ./parent $GCC {ARGUMENTS}", id="static parent"
        ),
    ],
)
def test_ways_to_start_a_compiler(tmp_path, script):
    env = {"GCC": need("gcc", "install"), "STRIP": need("strip")}
    files = {"wrapper/gcc": '#!/bin/sh\nexec "$GCC" "$@" -s\n', "parent.c": STATIC_PARENT}
    c_project(tmp_path, **files, exits="exit 9\n")
    (tmp_path / "wrapper/gcc").chmod(0o755)
    observed = build(tmp_path, "sh", "-c", script, options=["--observe"], env=env, status=1)
    assert is_stripped(tmp_path / "app")
    assert rules_in(observed) == {"stripped", "no-debug-info", "no-frame-pointers"}
    (tmp_path / "odd-name").unlink(missing_ok=True)
    assert not build(tmp_path, "sh", "-c", script, env=env)["findings"]
    assert is_profilable(tmp_path / "app")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_command_may_be_the_compiler(tmp_path, compiler):
    (c_project(tmp_path) / "site-compiler").symlink_to(need(compiler))
    report = build(tmp_path, "./site-compiler", *ARGUMENTS.split())
    assert report["outputs"] == ["app"]
    assert report["builds"][0]["role"] == "profile"
    assert is_profilable(tmp_path / "app")


@pytest.mark.parametrize(("flag", "has_types"), [("-g0", False), ("-g", True)])
def test_only_line_tables_are_added_and_nothing_is_taken_away(tmp_path, flag, has_types):
    build(c_project(tmp_path), "cc", flag, *ARGUMENTS.split())
    assert is_profilable(tmp_path / "app")
    assert ("DW_TAG_base_type" in run("readelf", "-wi", tmp_path / "app")) == has_types


def test_observing_changes_no_byte(tmp_path):
    run("make", cwd=c_project(tmp_path))
    plain = snapshot(tmp_path)
    report = build(tmp_path, "make", "-B", options=["--observe"], status=1)
    assert snapshot(tmp_path) == plain
    assert {finding["role"] for finding in report["findings"]} == {"release"}
    assert "`buildaudit build -- make -B`" in report["findings"][0]["help"]


def test_gpu_code_is_that_of_the_release_build_with_lines(tmp_path):
    write_tree(tmp_path, {"k.cu": KERNEL})
    nvcc = [need("nvcc", "cuobjdump"), "-O2", "-arch=sm_90", "-c", "k.cu"]
    run(*nvcc, "-o", "release.o", cwd=tmp_path)
    hidden = {"NVCC_APPEND_FLAGS": "-G"}
    options = ["--observe", "--commands", "commands.json"]
    assert "device-debug" in rules_in(build(tmp_path, *nvcc, options=options, env=hidden, status=1))
    assert "device-debug" in rules_in(check("commands.json", cwd=tmp_path))
    assert not build(tmp_path, *nvcc, "-G", env=hidden)["findings"]
    assert sass(tmp_path / "k.o") == sass(tmp_path / "release.o") != []
    assert ".rela.debug_line" in run("cuobjdump", "-elf", tmp_path / "k.o")


def test_a_result_that_the_compiler_names_itself(tmp_path):
    write_tree(tmp_path, {"k.cu": KERNEL})
    report = build(tmp_path, need("nvcc"), "-arch=sm_90", "-cubin", "k.cu")
    assert (report["outputs"], report["profile"]) == (["k.cubin"], {"gpu-lines": "yes"})


def test_a_result_that_is_renamed_is_still_listed(tmp_path):
    report = build(c_project(tmp_path), "sh", "-c", "cc -O2 main.c && mv a.out app")
    assert report["outputs"] == ["app"]


def test_a_kernel_that_a_program_writes_and_moves_into_its_cache_is_no_probe(tmp_path):
    need("nvcc")
    write_tree(tmp_path, {"template": KERNEL})
    script = "cp template k.cu && nvcc -cubin k.cu -o new.cubin && mv new.cubin k.cubin"
    assert build(tmp_path, "sh", "-c", script)["profile"] == {"gpu-lines": "yes"}


def test_a_variable_that_only_ptxas_reads(tmp_path):
    nvcc = [need("nvcc"), "-O2", "-arch=sm_90", "-c", "k.cu"]
    report = build(
        write_tree(tmp_path, {"k.cu": KERNEL}), *nvcc, env={"PTXAS_FLAGS": "-O0"}, status=1
    )
    assert rules_in(report) == {"device-debug"}


def test_a_test_of_a_flag_gets_the_same_answer(tmp_path):
    probe = f"{need('clang')} -Werror -c main.c -o /dev/null -pie 2>/dev/null || echo unsupported"
    assert run("sh", "-c", probe, cwd=c_project(tmp_path)) == "unsupported\n"
    assert "unsupported" in build(tmp_path, "sh", "-c", f"{probe}; make -s")["log"]


def test_a_fault_that_the_launcher_cannot_mend_is_one_finding(tmp_path):
    report = build(c_project(tmp_path), "make", "CFLAGS=-O0", status=1)
    assert [finding["rule"] for finding in report["findings"]] == ["unoptimized"]


def test_the_saved_commands_repeat_the_build(tmp_path):
    root = c_project(tmp_path / os.fsdecode(b"a b:caf\xe9"))
    build(root, "make", options=["--commands", "../commands.json"])
    entries = json.loads((tmp_path / "commands.json").read_text())
    assert [entry["file"] for entry in entries] == [f"{root}/main.c", f"{root}/part.c"]
    first = (root / "main.o").read_bytes()
    (root / "main.o").unlink()
    run(*entries[0]["arguments"], cwd=entries[0]["directory"])
    assert (root / "main.o").read_bytes() == first


@pytest.mark.parametrize("masquerades", [False, True])
def test_ccache_keeps_the_two_builds_apart(tmp_path, masquerades):
    env = {"CCACHE_DIR": str(tmp_path / "ccache"), "CC": f"{need('ccache', 'gcc')} gcc"}
    if masquerades:
        (tmp_path / "gcc").symlink_to(shutil.which("ccache"))
        env["CC"] = str(tmp_path / "gcc")
    root = c_project(tmp_path / "p")
    run("make", cwd=root, env=env)
    release = (root / "main.o").read_bytes()
    for _ in range(2):  # a miss, then a hit
        assert not build(root, "make", "-B", env=env)["findings"]
        assert is_profilable(root / "app")
    run("make", "-B", cwd=root, env=env)
    assert (root / "main.o").read_bytes() == release


def test_a_renamed_copy_of_gcc_is_not_passed(tmp_path):
    gcc = os.path.realpath(need("gcc"))
    shutil.copy(gcc, c_project(tmp_path) / "vendorc")
    back_end = os.path.dirname(run(gcc, "-print-prog-name=cc1").strip())
    command = ("./vendorc", f"-B{back_end}/", "-O2", "-c", "main.c")
    assert "`./vendorc` compiled this" in not_reached(build(tmp_path, *command, status=1))[0]


@pytest.mark.parametrize("before", ["", "cc -O2 -c part.c && "])
def test_a_compiler_that_nothing_can_be_preloaded_into_is_not_passed(tmp_path, before):
    source = STATIC_PARENT.replace("return", 'unsetenv("LD_PRELOAD"); return')
    c_project(tmp_path, **{"parent.c": "#include <stdlib.h>\n" + source})
    run("gcc", "-static", "parent.c", "-o", ".parent", cwd=tmp_path)
    script = f"{before}./.parent {need('gcc')} {ARGUMENTS}"
    messages = not_reached(build(tmp_path, "sh", "-c", script, status=1))
    assert "app was copied, or made by a compiler that could not be intercepted" in messages


def test_a_strip_by_an_unknown_tool_is_not_passed(tmp_path):
    shutil.copy(need("strip"), c_project(tmp_path) / "shrink")
    report = build(tmp_path, "sh", "-c", "make && ./shrink app", status=1)
    assert not_reached(report)[0].startswith("app has no symbols")


def test_bazel_is_left_alone_and_gets_its_flags(tmp_path):
    """A script stands in for Bazel, of which only the name matters."""
    c_project(tmp_path, bazel=f"#!/bin/sh\ncc {ARGUMENTS}\n")
    (tmp_path / "bazel").chmod(0o755)
    report = build(tmp_path, "./bazel", "build", "//...", status=1)
    assert is_stripped(tmp_path / "app")  # or its cache would hold our flags under its own key
    (skipped,) = report["skipped"]
    assert "--copt=-fno-omit-frame-pointer" in skipped["reason"]
    assert "compile database" in skipped["reason"]


def test_a_sanitized_tool_of_the_build_still_starts(tmp_path):
    run(need("gcc"), "-fsanitize=address", "main.c", "-o", "tool", cwd=c_project(tmp_path))
    assert "hello" in build(tmp_path, "sh", "-c", "./tool && make")["log"]


def test_the_library_compiles_without_a_warning(tmp_path):
    from buildaudit import build as package

    source = os.path.join(package.__path__[0], "intercept.c")
    names = ("BASH", "LAUNCHED_TOOLS", "RECORDED_TOOLS", "SEALED_TOOLS", "FLAG_VARIABLES")
    options = ("-O2", "-Wall", "-Wextra", "-Werror", *(f'-D{name}="x"' for name in names))
    for compiler in ("gcc", "clang"):
        run(compiler, *options, "-c", source, cwd=tmp_path)
        assert (tmp_path / "intercept.o").stat().st_size
