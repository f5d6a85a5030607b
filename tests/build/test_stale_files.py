"""What an earlier build left is compiled again, or reported."""

import pytest

from tests.build.support import MAKEFILE, build, c_project, not_reached
from tests.generate.projects import MAIN, is_profilable, sections
from tests.support import need, run, write_tree

NINJA = """\
rule cc
  command = cc -O2 -MD -MF $out.d -c $in -o $out
  depfile = $out.d
  deps = gcc
rule link
  command = cc @$out.rsp -o $out
  rspfile = $out.rsp
  rspfile_content = -s $in
build main.o: cc main.c
build part.o: cc part.c
build app: link main.o part.o
"""
LAZY_SCRIPT = "[ -f part.o ] || cc -O2 -c part.c; cc -O2 main.c part.o -o app"


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_release_objects_are_compiled_again_and_profiling_ones_are_not(tmp_path, tool):
    run(tool, cwd=c_project(tmp_path, **{"build.ninja": NINJA}))
    build(tmp_path, tool)
    assert is_profilable(tmp_path / "app")
    assert ".debug_line" in sections(tmp_path / "part.o")

    compiled_at = (tmp_path / "part.o").stat().st_mtime_ns
    (tmp_path / "main.c").write_text(MAIN.replace("hello", "edited"))
    report = build(tmp_path, tool)
    assert (tmp_path / "part.o").stat().st_mtime_ns == compiled_at
    assert (run(tmp_path / "app"), report["outputs"]) == ("edited\n", ["app"])


def test_libtools_objects_are_compiled_again_once(tmp_path):
    makefile = (
        "libpart.la: part.lo\n\tlibtool --tag=CC --mode=link cc -s -o $@ $^ -rpath /usr/lib\n"
        "part.lo: part.c\n\tlibtool --tag=CC --mode=compile cc -O2 -c $^\n"
    )
    need("libtool")
    run("make", cwd=c_project(tmp_path, Makefile=makefile))
    assert "mode=compile" in build(tmp_path, "make")["log"]
    assert ".debug_line" in sections(tmp_path / ".libs/libpart.so")
    assert "mode=compile" not in build(tmp_path, "make")["log"]


def test_bitcode_objects_are_compiled_again(tmp_path):
    need("clang", "ld.lld")
    make = ("make", "CC=clang -flto -fuse-ld=lld -Wno-unused-command-line-argument")
    c_project(tmp_path, Makefile="CFLAGS = -O2\napp: main.o part.o\n\t$(CC) -o $@ $^\n")
    run(*make, cwd=tmp_path)
    build(tmp_path, *make)
    assert is_profilable(tmp_path / "app")


def test_a_reused_object_is_still_audited(tmp_path):
    first = build(c_project(tmp_path), "make", "CFLAGS=-O0", status=1)
    second = build(tmp_path, "make", "CFLAGS=-O0", status=1)
    assert "main.c" not in second["log"]
    assert second["findings"] == first["findings"]


def test_a_release_build_in_between_is_noticed(tmp_path):
    build(c_project(tmp_path), "make")
    run("make", "-B", cwd=tmp_path)
    build(tmp_path, "make")
    assert is_profilable(tmp_path / "app")


def test_an_object_that_failed_to_compile_is_not_taken_for_a_profiling_one(tmp_path):
    run("make", cwd=c_project(tmp_path))
    build(tmp_path, "sh", "-c", "cc -c part.c -Dreturn=@; cc -O2 main.c -o other")
    build(tmp_path, "make")
    assert ".debug_line" in sections(tmp_path / "part.o")


def test_a_build_that_sets_its_files_times_back(tmp_path):
    script = "cc -O2 -s main.c -o app && touch -d @1000 app"
    assert build(c_project(tmp_path), "sh", "-c", script)["outputs"] == ["app"]


def test_observing_rebuilds_nothing_and_says_so(tmp_path):
    run("make", cwd=c_project(tmp_path))
    (tmp_path / "main.o").unlink()
    report = build(tmp_path, "make", options=["--observe"], status=1)
    (message,) = not_reached(report)
    assert "part.o" in message
    assert "main.o" not in message


def test_a_script_that_keeps_its_objects(tmp_path):
    run("sh", "-c", LAZY_SCRIPT, cwd=c_project(tmp_path))
    report = build(tmp_path, "sh", "-c", LAZY_SCRIPT, status=1)
    assert not_reached(report) == [
        "part.o is left from an earlier build, and was not compiled again"
    ]
    assert set(report["profile"].values()) == {"unknown"}
    (tmp_path / "part.o").unlink()
    for _ in range(2):
        assert not build(tmp_path, "sh", "-c", LAZY_SCRIPT)["findings"]


@pytest.mark.parametrize("command", [["make"], ["sh", "-c", "[ -f app ] || make"]])
def test_a_build_that_does_nothing_names_what_it_left(tmp_path, command):
    run("make", cwd=c_project(tmp_path, Makefile="app:\n\tcc -O2 -s main.c -o app\n"))
    assert not_reached(build(tmp_path, *command, status=1))[0].startswith("app is left")


def test_an_object_that_is_copied_from_a_cache(tmp_path):
    run("cc", "-O2", "-c", "part.c", "-o", "cached", cwd=c_project(tmp_path))
    report = build(tmp_path, "sh", "-c", f"cp cached part.o; {LAZY_SCRIPT}", status=1)
    assert not_reached(report)[0].startswith("part.o was copied")


def test_data_and_assembly_are_no_findings(tmp_path):
    c_project(tmp_path, **{"nop.s": 'f: nop\n.section .note.GNU-stack,"",@progbits\n'})
    script = "ld -r -b binary main.c -o data.o; as nop.s -o nop.o; cc -O2 main.c data.o nop.o"
    assert not build(tmp_path, "sh", "-c", script)["findings"]


@pytest.mark.parametrize(
    ("directory", "is_tracked"), [("third_party", False), ("sdk/lib", False), ("lib", True)]
)
def test_a_prebuilt_library_is_listed_as_skipped(tmp_path, directory, is_tracked):
    library = f"{directory}/libsold.a"
    c_project(tmp_path, Makefile=MAKEFILE.replace("libpart.a\n", f"{library}\n", 1))
    write_tree(tmp_path, {f"{directory}/README": "", "sdk/include/sold.h": ""})
    run("sh", "-c", f"cc -O2 -c part.c && ar rc {library} part.o && rm part.o", cwd=tmp_path)
    if is_tracked:
        run("sh", "-c", f"{need('git')} init -q . && git add .", cwd=tmp_path)
    report = build(tmp_path, "make")
    assert ([each["path"] for each in report["skipped"]], report["findings"]) == ([library], [])
