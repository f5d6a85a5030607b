"""launch.sh on its own, in front of the real tools."""

import pytest

from buildaudit.generate.scripts import render
from tests.generate.projects import MAIN, is_profilable, is_stripped, sections
from tests.support import need, run, write_tree

pytestmark = pytest.mark.usefixtures("build_tools")


@pytest.fixture
def launch(tmp_path):
    write_tree(tmp_path, {"main.c": MAIN, "launch.sh": render("launch.sh", {})})
    return lambda *argv, **env: run("bash", "launch.sh", *argv, cwd=tmp_path, env=env)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    [
        "-s",
        "-Wl,-s",
        "-Wl,-S",
        "-Wl,--strip-all,--strip-debug",
        "-Wl,-O1,-s,--as-needed",
        "-Xlinker -s",
        "-Xlinker --strip-all",
        "-Wl,--build-id=none -g0 -fomit-frame-pointer",
        "@outer.rsp",
    ],
)
def test_what_release_takes_away_is_kept(launch, tmp_path, compiler, flags):
    write_tree(tmp_path, {"outer.rsp": "'-DGREETING=\"a b\"' @inner.rsp", "inner.rsp": "-O1\n-s\n"})
    launch(need(compiler), "-O2", "-Werror", *flags.split(), "main.c", "-o", "app")
    assert is_profilable(tmp_path / "app")
    assert run(tmp_path / "app") == ("a b\n" if "@" in flags else "hello\n")


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_other_linkers_take_what_replaces_a_strip_flag(launch, tmp_path, linker):
    need(f"ld.{linker}")
    launch("cc", "-O2", f"-fuse-ld={linker}", "-Wl,--fatal-warnings,-s", "main.c", "-o", "app")
    assert is_profilable(tmp_path / "app")


def test_the_lists_that_nvcc_hands_on(launch, tmp_path):
    lists = ("--compiler-options", "-O2 -s", "-Xcompiler=-Wall,-s", "-Xcompiler", '"-Wl,-s"')
    launch(need("nvcc", "g++"), *lists, "-Xlinker", "-s", "-cudart=none", "main.c", "-o", "app")
    assert is_profilable(tmp_path / "app")


def test_the_rest_of_a_linker_list_still_arrives(launch, tmp_path):
    launch("cc", "main.c", "-Wl,-rpath,/a b,-s,-z,now", "-Xlinker", "-rpath", "-Xlinker", "/c")
    dynamic = run("readelf", "-d", tmp_path / "a.out")
    assert "[/a b:/c]" in dynamic
    assert "BIND_NOW" in dynamic


@pytest.mark.parametrize(
    "command",
    [
        "strip app",
        "strip -R .comment --strip-unneeded app",
        "strip -o result app",
        "strip app -o result",
        "objcopy --strip-all app",
        "objcopy -S app result",
        "nice llvm-strip app",
    ],
)
def test_tools_that_strip_do_not(launch, tmp_path, command):
    need("llvm-strip", "objcopy")
    launch("cc", "-O2", "main.c", "-o", "app")
    launch(*command.split())
    assert is_profilable(tmp_path / ("result" if "result" in command else "app"))


def test_a_project_can_still_save_its_debug_file(launch, tmp_path):
    launch("cc", "main.c", "-o", "app")
    launch("strip", "--only-keep-debug", "-o", "app.debug", "app")
    assert ".debug_line" in sections(tmp_path / "app.debug")
    assert (tmp_path / "app.debug").read_bytes() != (tmp_path / "app").read_bytes()


@pytest.mark.parametrize(
    "probe", ["cc --version", "cc -dumpversion", "cc -E main.c", "cc -MM main.c", "cc -v", "ld -v"]
)
def test_probes_get_the_same_answer(launch, tmp_path, probe):
    assert launch(*probe.split()) == run(*probe.split(), cwd=tmp_path)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "arguments", ["-c main.c", "-S main.c", "-c nop.s", "-x c-header a.h -o a.h.gch"]
)
def test_commands_that_do_not_link_draw_no_warning(launch, tmp_path, compiler, arguments):
    write_tree(tmp_path, {"nop.s": "nop\n", "a.h": "int f(void);\n"})
    before = set(tmp_path.iterdir())
    launch(need(compiler), "-Werror", *arguments.split())
    assert len(set(tmp_path.iterdir()) - before) == 1


def test_a_linker_that_is_run_directly(launch, tmp_path):
    launch("cc", "-O2", "-fPIC", "-c", "main.c")
    launch("ld", "-shared", "-s", "main.o", "-o", "main.so")
    assert is_profilable(tmp_path / "main.so")


def test_ccache_does_not_hand_one_build_the_object_of_the_other(launch, tmp_path):
    cache = {"CCACHE_DIR": str(tmp_path / "cache")}
    command = (need("ccache"), "cc", "-O2", "-c", "main.c")
    run(*command, cwd=tmp_path, env=cache)
    release = (tmp_path / "main.o").read_bytes()
    launch(*command, **cache)
    assert ".debug_line" in sections(tmp_path / "main.o")
    run(*command, cwd=tmp_path, env=cache)
    assert (tmp_path / "main.o").read_bytes() == release


def test_other_programs_are_left_alone(launch, tmp_path):
    run("cc", "-s", "main.c", "-o", "app", cwd=tmp_path)
    launch("ln", "-s", "app", "link")
    assert (tmp_path / "link").is_symlink()
    assert is_stripped(tmp_path / "app")
