import shutil

import pytest

from tests.support import run
from tests.verify.programs import MAIN, PROFILING, SPIN, compile_in, one, split

pytestmark = pytest.mark.usefixtures("gdb")


def test_each_function_resolves_to_the_line_where_it_starts(sound):
    check = one("gdb", sound, expect="passed")
    places = {f["name"]: (f["lines"][0]["path"], f["lines"][0]["line"]) for f in check["functions"]}
    assert places["step"] == ("app.c", 7)
    assert places.keys() == {"main", "spin", "step", "decay"}
    assert check["detail"].endswith("the sources are where the line tables point")


def test_sources_that_moved_are_named_and_are_no_failure(tmp_path):
    (tmp_path / "src").mkdir()
    app = shutil.copy(compile_in(tmp_path / "src", "app", SPIN + MAIN, *PROFILING), tmp_path)
    (tmp_path / "src").rename(tmp_path / "moved")
    check = one("gdb", app, expect="passed")
    assert "1 of 1 source file is not where the line tables point (src/app.c)" in check["detail"]
    assert check["figures"]["missing_sources"] == 1


def test_a_debug_file_is_found_in_a_build_id_tree_only_when_named(app, tmp_path):
    split(app, "--debug-dir", tmp_path / "the symbols")
    assert "--debug-dir" in one("gdb", app, expect="failed")["help"]
    check = one("gdb", app, "--debug-dir", "the symbols", expect="passed")
    assert "through the symbols/.build-id/" in check["detail"]


def test_a_debug_file_where_gdb_does_not_look_fails(app, tmp_path):
    split(app)
    (tmp_path / "symbols").mkdir()
    (tmp_path / "app.debug").rename(tmp_path / "symbols/renamed")
    check = one("gdb", app, "--debug-dir", "symbols", expect="failed")
    assert "gdb does not find the debug file symbols/renamed" in check["detail"]


def test_a_debug_file_from_another_build_fails(app, tmp_path):
    split(app)
    other = split(compile_in(tmp_path, "other", SPIN + MAIN, "-g", "-O1"))
    other.with_suffix(".debug").replace(tmp_path / "app.debug")
    assert "app.debug is from another build" in one("gdb", app, expect="failed")["detail"]


def test_missing_split_dwarf_fails(tmp_path):
    app = compile_in(tmp_path, "app", SPIN + MAIN, *PROFILING, "-gsplit-dwarf")
    one("gdb", app, expect="passed")
    next(tmp_path.glob("*.dwo")).unlink()
    assert "split DWARF is missing" in one("gdb", app, expect="failed")["detail"]


def test_a_program_for_another_machine_resolves(tmp_path):
    app = compile_in(tmp_path, "app", SPIN + MAIN, "-g", compiler="aarch64-linux-gnu-gcc")
    assert one("gdb", app, expect="passed")["figures"]["with_line"] == 4


def test_nothing_runs_neither_the_program_nor_a_script_for_gdb(tmp_path):
    source = '#include <stdio.h>\nint main(void) { return !fopen("ran", "w"); }'
    app = compile_in(tmp_path, "app", source, "-g")
    (tmp_path / ".gdbinit").write_text("set auto-load safe-path /\nshell touch ran\n")
    (tmp_path / "app-gdb.gdb").write_text("shell touch ran\n")
    one("gdb", app, "--", app, expect="passed", env={"HOME": str(tmp_path)})
    assert not (tmp_path / "ran").exists()


def test_what_is_not_linked_is_not_tested(app, tmp_path):
    unlinked = compile_in(tmp_path, "part.o", SPIN + MAIN, "-c", "-g")
    assert one("gdb", unlinked, expect="not-tested")["detail"] == "part.o is an object file"
    run("objcopy", "--only-keep-debug", app, tmp_path / "app.debug")
    check = one("gdb", tmp_path / "app.debug", expect="not-tested")
    assert check["detail"] == "app.debug is a debug file"


def test_a_debug_file_inside_an_archive_must_be_unpacked(app, tmp_path):
    split(app)
    (tmp_path / "symbols").mkdir()
    run("tar", "--remove-files", "-cf", "symbols/all.tar", "app.debug", cwd=tmp_path)
    assert "unpack" in one("gdb", app, "--debug-dir", "symbols", expect="failed")["help"]
