import os
import shutil

import pytest

from buildaudit.model.verify import VerifyRequest
from buildaudit.verify import checks
from buildaudit.verify import perf as perf_check
from tests.support import need, run
from tests.verify.programs import HOT_LINE, MAIN, PROFILING, SPIN, compile_in, hottest, one, split

pytestmark = pytest.mark.usefixtures("perf")


def record(app, *options, expect, **more):
    return one("perf", app, *options, "--", app, expect=expect, **more)


def test_a_sound_program_resolves_and_its_stacks_are_whole(sound):
    check = record(sound, expect="passed")
    figures = check["figures"]
    assert hottest(check) == ("decay", "app.c", HOT_LINE)
    assert figures["with_line"] == figures["with_function"] == figures["samples"] >= 20
    assert figures["complete_stacks"] >= 0.9 * figures["stacks"]
    assert check["command"] == {"status": 0}


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ["-static"]), ("gcc", ["-no-pie", "-g1"]), ("clang", ["-fuse-ld=lld"])],
)
def test_other_ways_to_build_pass_too(tmp_path, compiler, flags):
    app = compile_in(tmp_path, "app", SPIN + MAIN, *PROFILING, *flags, compiler=compiler)
    assert hottest(record(app, expect="passed"))[0] == "decay"


def test_names_without_lines_fail(app):
    run("strip", "--strip-debug", app)
    check = record(app, expect="failed")
    assert "100% resolve to a function, 0% to a line" in check["detail"]
    assert "app has no line tables" in check["detail"]


def test_a_hot_object_without_lines_is_named(tmp_path):
    compile_in(tmp_path, "hot.o", SPIN + "void work(void) { spin(); }", "-c", PROFILING[1])
    main = "void work(void); int main(void) { work(); return 0; }"
    app = compile_in(tmp_path, "app", main, "hot.o", *PROFILING)
    assert "no line tables for decay" in record(app, expect="failed")["detail"]


def test_a_build_id_tree_is_used_and_the_user_told_how(app, tmp_path):
    split(app, "--debug-dir", tmp_path / "symbols")
    assert "was not found" in record(app, expect="failed")["detail"]
    check = record(app, "--debug-dir", "symbols", expect="passed")
    assert "perf buildid-cache -u symbols/.build-id/" in check["notes"][0]


def test_the_users_build_id_cache_neither_hides_a_fault_nor_changes(app, tmp_path):
    home = {"HOME": str(tmp_path / "home")}
    os.mkdir(home["HOME"])
    run("perf", "buildid-cache", "--add", app, env=home)
    os.replace(shutil.copy(app, tmp_path / "copy"), app)  # the cache holds a hard link
    run("strip", app)
    before = sorted(tmp_path.rglob("*"))
    assert "app is stripped" in record(app, expect="failed", env=home)["detail"]
    assert sorted(tmp_path.rglob("*")) == before


def test_a_library_is_judged_by_its_own_samples_through_any_name(tmp_path):
    directory = tmp_path / "odd (name) [1]"
    directory.mkdir()
    source = SPIN + "void work(void) { spin(); }"
    library = compile_in(directory, "libwork.so.1", source, *PROFILING, "-shared", "-fPIC")
    (directory / "libwork.so").symlink_to(library.name)
    main = "void work(void); int main(void) { work(); return 0; }"
    flags = (*PROFILING, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN")
    app = compile_in(directory, "app", main, *flags)
    command = ("--", "sh", "-c", "./app; true")
    assert hottest(one("perf", directory / "libwork.so", *command, expect="passed"))[0] == "decay"
    # All of the program's time is spent in its call to the library.
    assert hottest(one("perf", app, *command, expect="passed"))[0] == "main"


def test_a_long_recording_is_sampled(sound, monkeypatch):
    monkeypatch.setattr(perf_check, "MAX_RESOLVED_SAMPLES", 12)
    (check,) = checks.verify(VerifyRequest(str(sound), (str(sound),)), ["perf"])
    assert (check.status, check.figures["samples"]) == ("passed", 12)
    assert "picked evenly" in check.notes[0]


def test_a_copy_of_the_file_proves_nothing_about_it(app, sound):
    check = one("perf", app, "--", sound, expect="not-tested")
    assert f"the command never loaded app (it loaded {sound})" in check["detail"]


def test_too_few_samples_are_not_a_pass(tmp_path):
    app = compile_in(tmp_path, "app", "int main(void) { return 0; }", *PROFILING)
    assert "too few to judge" in record(app, expect="not-tested")["detail"]


def test_a_command_that_fails_early_is_not_the_files_fault(sound):
    script = "echo no input file >&2; exit 3"
    check = one("perf", sound, "--", "sh", "-c", script, expect="not-tested")
    assert check["detail"].startswith('the command itself failed (exit status 3: "no input file")')
    assert check["command"] == {"status": 3}


def test_a_command_that_crashes_late_is_still_judged(sound):
    script = "ulimit -c 0; ./app; kill -SEGV $$"
    check = one("perf", sound, "--", "sh", "-c", script, expect="passed")
    assert "the command itself failed (Segmentation fault" in check["detail"]
    assert check["command"] == {"status": -11}


def test_a_command_that_cannot_start_is_told_apart(sound, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    check = one("perf", sound, "--", script, expect="not-tested")
    assert "the command itself could not be started" in check["detail"]


@pytest.mark.parametrize("trap", ["", "trap '' INT TERM;"], ids=["meek", "deaf"])
def test_a_command_that_never_ends_is_stopped_and_judged(sound, trap):
    command = ("--", "sh", "-c", f"{trap} ./app; sleep 1000")
    check = one("perf", sound, "--timeout", "4", *command, expect="passed")
    assert "stopped at the time limit of 4 s" in check["detail"]
    assert check["command"] == {"status": None}


def test_the_tools_get_no_debuginfod_server(sound, tmp_path):
    command = ("--", "sh", "-c", f"./app; echo \"[$DEBUGINFOD_URLS]\" > '{tmp_path}/seen'")
    one("perf", sound, *command, expect="passed", env={"DEBUGINFOD_URLS": f"file://{tmp_path}"})
    assert (tmp_path / "seen").read_text() == "[]\n"


@pytest.mark.parametrize(
    ("installed", "missing"), [((), "perf is not installed"), (("perf",), "addr2line")]
)
def test_a_missing_tool_is_named(sound, tmp_path, installed, missing):
    for name in installed:
        (tmp_path / name).symlink_to(need(name))
    if installed and "libbfd: [ on" in run("perf", "version", "--build-options"):
        return  # this perf reads lines itself
    check = record(sound, expect="not-tested", env={"PATH": str(tmp_path)})
    assert missing in check["detail"]
    assert check["help"].startswith("install ")


def test_lines_in_a_file_that_does_not_exist_fail_until_the_advice_is_followed(tmp_path):
    source = '#line 1 "<artificial>"\n' + SPIN + MAIN  # as binutils 2.40 shows LTO's DWARF 5
    app = compile_in(tmp_path, "app", source, *PROFILING, "-gdwarf-4")
    assert "`<artificial>`, which is no source file" in record(app, expect="failed")["detail"]
    app = compile_in(tmp_path, "app", SPIN + MAIN, *PROFILING, "-flto", "-gdwarf-4")
    assert hottest(record(app, expect="passed"))[1] == "app.c"


def test_a_mangled_source_path_fails_with_its_own_advice(tmp_path):
    app = compile_in(tmp_path, "app", SPIN + MAIN, *PROFILING, f"-fdebug-prefix-map={tmp_path}/=.")
    assert "with a slash, or neither" in record(app, expect="failed")["help"]


def test_a_debug_file_is_fetched_for_perf_only_when_asked(app, tmp_path):
    build_id = run("readelf", "-n", app).partition("Build ID: ")[2].split()[0]
    store = tmp_path / "store/buildid" / build_id
    store.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", app, store / "debuginfo")
    run("strip", app)
    env = {"DEBUGINFOD_URLS": f"file://{tmp_path}/store"}
    record(app, expect="failed", env=env)
    check = record(app, "--debuginfod", expect="passed", env=env)
    assert hottest(check)[::2] == ("decay", HOT_LINE)
    (store / "debuginfo").unlink()
    assert "no server" in record(app, "--debuginfod", expect="failed", env=env)["notes"][0]
