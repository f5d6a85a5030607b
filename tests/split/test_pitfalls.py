"""Each way in which the three bare objcopy commands go wrong is handled, or refused."""

import os
import struct
import subprocess
import sys

import pytest

from tests.split.support import (
    assert_resolves,
    assert_sound,
    in_tree,
    left_alone,
    put,
    section_names,
    snapshot,
    split,
)
from tests.support import buildaudit, check, need, rules_in, run

NOBODY = 65534
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def split_by_hand(app, debug_name="app.debug", strip="--strip-all"):
    run("objcopy", "--only-keep-debug", app, debug_name, cwd=app.parent)
    run("objcopy", strip, f"--add-gnu-debuglink={debug_name}", app, cwd=app.parent)


def split_without_privileges(*arguments, cwd):
    """Root without its capabilities is bound by modes and owners like anybody else."""
    drop = [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    argv = [*drop, sys.executable, "-m", "buildaudit", "split", *arguments]
    return subprocess.run(argv, cwd=cwd, capture_output=True, text=True)


def identities(root):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in root.rglob("*")}


@pytest.mark.parametrize(
    "options", [(), ("--keep-symbols",), ("--debug-dir", "tree"), ("--compress",)]
)
def test_a_second_split_changes_nothing(app, tmp_path, options):
    split("app", *options, cwd=tmp_path)
    before = snapshot(tmp_path), identities(tmp_path)
    assert split("app", *options, cwd=tmp_path)["app"]["status"] == "already-split"
    assert (snapshot(tmp_path), identities(tmp_path)) == before


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
def test_a_split_by_hand_is_left_as_it_is(app, tmp_path, strip):
    split_by_hand(app, "symbols.dbg", strip)
    before = snapshot(tmp_path)
    assert split("app", cwd=tmp_path)["app"]["debug_file"] == "symbols.dbg"
    assert snapshot(tmp_path) == before


def test_a_split_file_still_gets_into_a_tree(app, program, tmp_path):
    split("app", cwd=tmp_path)
    assert split("app", "--debug-dir", "tree", cwd=tmp_path)["app"]["status"] == "already-split"
    assert_sound(app, in_tree(tmp_path / "tree", app), program)


def test_already_stripped(build, tmp_path):
    put(build("-s"), tmp_path / "app")
    assert "already stripped" in left_alone("app", cwd=tmp_path)


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
def test_a_binary_whose_debug_file_is_elsewhere_keeps_its_link(app, tmp_path, strip):
    split_by_hand(app, strip=strip)
    (tmp_path / "app.debug").unlink()
    assert "no sound copy of its debug file app.debug" in left_alone("app", cwd=tmp_path)


def test_the_empty_debug_file_of_two_splits_by_hand_is_no_success(app, tmp_path):
    split_by_hand(app)
    split_by_hand(app)
    assert "no sound copy" in left_alone("app", cwd=tmp_path)


def test_an_old_debug_link_is_replaced(app, program, tmp_path):
    (tmp_path / "old").write_text("x")
    run("objcopy", "--add-gnu-debuglink=old", app, cwd=tmp_path)
    split("app", cwd=tmp_path)
    assert_resolves(app, program)


@pytest.mark.parametrize("kind", ["text", "empty", "program", "copy", "foreign", "link", "folder"])
def test_nothing_at_the_debug_files_name_is_overwritten(app, other_program, tmp_path, kind):
    occupant = tmp_path / "app.debug"
    {
        "text": lambda: occupant.write_text("my notes"),
        "empty": occupant.touch,
        "program": lambda: put(other_program, occupant),
        "copy": lambda: os.link(app, occupant),
        "foreign": lambda: run("objcopy", "--only-keep-debug", other_program, occupant),
        "link": lambda: occupant.symlink_to("nowhere"),
        "folder": occupant.mkdir,
    }[kind]()
    assert "would replace app.debug" in left_alone("app", cwd=tmp_path)


def test_a_sound_debug_file_that_is_there_is_used(app, program, tmp_path):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", app, tmp_path / "app.debug")
    before = (tmp_path / "app.debug").read_bytes()
    split("app", cwd=tmp_path)
    assert (tmp_path / "app.debug").read_bytes() == before
    assert_sound(app, tmp_path / "app.debug", program)


def test_a_rebuild_replaces_our_own_debug_file(app, other_program, tmp_path):
    split("app", cwd=tmp_path)
    put(other_program, app)
    assert "earlier build" in split("app", cwd=tmp_path)["app"]["notes"][0]
    assert_sound(app, tmp_path / "app.debug", other_program)


def test_but_not_while_a_kept_copy_needs_it(app, other_program, tmp_path):
    split("app", cwd=tmp_path)
    app.rename(tmp_path / "app-1.0")
    put(other_program, app)
    assert "app-1.0 still needs" in left_alone("app", cwd=tmp_path)


def test_nor_for_the_same_build_with_less_in_it(app, program, tmp_path):
    split("app", cwd=tmp_path)
    run("objcopy", "--strip-debug", "--redefine-sym", "hidden=renamed", program, app)
    assert "would replace app.debug" in left_alone("app", cwd=tmp_path)


def test_a_whole_copy_that_serves_as_a_debug_file_is_not_split(app, program, tmp_path):
    put(app, tmp_path / "app.full")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=app.full", app, cwd=tmp_path)
    assert list(split(".", cwd=tmp_path)) == ["app"]
    assert_resolves(app, program)


def test_no_build_id(build, tmp_path):
    original = build("-Wl,--build-id=none")
    app = put(original, tmp_path / "app")
    assert "-Wl,--build-id" in left_alone("app", "--debug-dir", "tree", cwd=tmp_path)
    assert "no build-id" in split("app", cwd=tmp_path)["app"]["notes"][0]
    assert_resolves(app, original)


def test_twins_share_a_place_in_the_tree(program, tmp_path):
    twins = [put(program, tmp_path / "bin" / name) for name in "abc"]
    run("patchelf", "--set-rpath", "/opt/" + "x" * 50, twins[2])
    patched = put(twins[2], tmp_path / "patched")
    split("bin", "--debug-dir", "tree", cwd=tmp_path)
    for twin, original in zip(twins, (program, program, patched), strict=True):
        assert_sound(twin, in_tree(tmp_path / "tree", program), original)


def test_other_code_under_the_same_build_id_is_refused(build, tmp_path):
    for name, level in ("a", "-O1"), ("b", "-O0"):
        put(build("-Wl,--build-id=0x12345678", level), tmp_path / name)
    split("a", "--debug-dir", "tree", cwd=tmp_path)
    assert "tree/.build-id/12/345678.debug" in left_alone("b", "--debug-dir", "tree", cwd=tmp_path)


@pytest.mark.parametrize("objcopy", ["objcopy", "llvm-objcopy"])
def test_names_without_dwarf_are_kept_too(build, tmp_path, objcopy):
    put(build("-g0"), tmp_path / "app")
    assert "nothing to move" in left_alone("app", "--keep-symbols", cwd=tmp_path)
    assert (
        "build with -g" in split("app", "--objcopy", need(objcopy), cwd=tmp_path)["app"]["notes"][0]
    )
    assert " t hidden" in run("nm", tmp_path / "app.debug")
    assert not rules_in(check("app", cwd=tmp_path)) & {"stripped", "bad-debug-file"}
    assert split("app", cwd=tmp_path)["app"]["status"] == "already-split"


def test_a_named_symlink_stays_one(program, tmp_path):
    real = put(program, tmp_path / "lib/app.1")
    (tmp_path / "app").symlink_to("lib/app.1")
    assert list(split("app", "lib/app.1", cwd=tmp_path)) == ["lib/app.1"]
    assert os.readlink(tmp_path / "app") == "lib/app.1"
    assert_resolves(real, program)


def test_hard_links_among_the_inputs_stay_linked(app, program, tmp_path):
    (tmp_path / "sub").mkdir()
    names = [app, tmp_path / "bpp", tmp_path / "sub/cpp"]
    for name in names[1:]:
        os.link(app, name)
    split(".", cwd=tmp_path)
    for name in names:
        assert name.samefile(app)
        assert_resolves(name, program)
    assert {r["status"] for r in split(".", cwd=tmp_path).values()} == {"already-split"}


def test_a_hard_link_that_was_not_named_keeps_the_original(app, program, tmp_path):
    os.link(app, tmp_path / "cached")
    assert "1 other hard link" in split("app", cwd=tmp_path)["app"]["notes"][0]
    assert (tmp_path / "cached").read_bytes() == program.read_bytes()


@pytest.mark.parametrize(("mode", "debug_mode"), [(0o6755, 0o644), (0o700, 0o600), (0o555, 0o444)])
def test_mode_time_and_attributes_are_kept(app, tmp_path, mode, debug_mode):
    os.setxattr(app, "user.origin", b"ci")
    app.chmod(mode)
    os.utime(app, ns=(1, 1234567890123456789))
    assert split_without_privileges("app", cwd=tmp_path).returncode == 0
    assert ".symtab" not in section_names(app)
    assert (app.stat().st_mode & 0o7777, app.stat().st_mtime_ns) == (mode, 1234567890123456789)
    assert os.getxattr(app, "user.origin") == b"ci"
    assert (tmp_path / "app.debug").stat().st_mode & 0o7777 == debug_mode


def test_an_acl_is_kept_and_none_is_inherited(app, program, tmp_path):
    def acl(user):
        entries = (1, 7, 0), (2, 5, user), (4, 0, 0), (16, 5, 0), (32, 0, 0)
        return b"\2\0\0\0" + b"".join(struct.pack("<HHI", *entry) for entry in entries)

    plain = put(program, tmp_path / "plain")
    os.setxattr(app, "system.posix_acl_access", acl(NOBODY))
    before = os.getxattr(app, "system.posix_acl_access")
    os.setxattr(tmp_path, "system.posix_acl_default", acl(1234))
    split(".", cwd=tmp_path)
    assert os.getxattr(app, "system.posix_acl_access") == before
    assert "system.posix_acl_access" not in os.listxattr(plain) + os.listxattr(f"{plain}.debug")


@root_only
def test_owner_and_capabilities_are_kept(app, tmp_path):
    os.chown(app, NOBODY, NOBODY)
    app.chmod(0o4755)
    run("setcap", "cap_net_bind_service+ep", app)
    split("app", cwd=tmp_path)
    status = app.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o7777) == (NOBODY, NOBODY, 0o4755)
    assert "cap_net_bind_service" in run("getcap", app)


@root_only
@pytest.mark.parametrize("lost", ["owner", "security.capability"])
def test_what_the_user_cannot_keep_is_refused(app, program, tmp_path, lost):
    if lost == "owner":
        os.chown(app, NOBODY, NOBODY)
    else:
        run("setcap", "cap_net_bind_service+ep", app)
    result = split_without_privileges("app", cwd=tmp_path)
    assert result.returncode == 1 and f"would lose its {lost}" in result.stdout
    assert os.listdir(tmp_path) == ["app"] and app.read_bytes() == program.read_bytes()


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_read_only_directory_is_an_error(program, tmp_path, options):
    app = put(program, tmp_path / "bin/app")
    app.parent.chmod(0o555)
    result = split_without_privileges("bin", *options, cwd=tmp_path)
    assert result.returncode == 2 and "bin/app: bin: permission denied" in result.stderr
    assert split_without_privileges("bin", "--output-dir", "out", cwd=tmp_path).returncode == 0
    assert app.read_bytes() == program.read_bytes()


def test_a_running_program_is_split(app, program, tmp_path):
    with subprocess.Popen([app, str(10**13)]) as running:
        try:
            split("app", cwd=tmp_path)
            assert running.poll() is None
        finally:
            running.kill()
    assert_resolves(app, program)


def test_what_is_still_to_be_linked_is_refused(program, tmp_path):
    source = put(program.parent / "app.c", tmp_path / "app.c")
    run("gcc", "-g", "-gsplit-dwarf", "-DANSWER=42", "-c", source, cwd=tmp_path)
    run("ar", "rcs", "libapp.a", "app.o", cwd=tmp_path)
    run("objcopy", "--add-section", ".modinfo=app.c", "app.o", "app.ko", cwd=tmp_path)
    kinds = {"libapp.a": "static archive", "app.o": "object", "app.dwo": ".dwo", "app.ko": "module"}
    for name, kind in kinds.items():
        assert kind in left_alone(name, cwd=tmp_path)
    run("gcc", "app.o", "-o", "app", cwd=tmp_path)
    results = split(".", cwd=tmp_path)
    assert {results[name]["status"] for name in kinds} == {"skipped"}
    assert "keep its .dwo" in results["app"]["notes"][0]


@pytest.mark.parametrize(
    ("tail", "reason"),
    [
        (b"PK\5\6" + bytes(18), "22 B of appended data"),
        (bytes(100_000), "100 kB of appended data"),
        (b"signature~Module signature appended~\n", "is signed"),
    ],
    ids=["zip", "zeros", "signature"],
)
def test_appended_data(app, tmp_path, tail, reason):
    app.write_bytes(app.read_bytes() + tail)
    assert reason in left_alone("app", cwd=tmp_path)


def test_appended_data_that_patchelf_has_since_buried(library, tmp_path):
    buried = put(library, tmp_path / "lib.so")
    buried.write_bytes(buried.read_bytes() + b"payload" * 20_000)
    run("patchelf", "--set-rpath", "/a/longer/path", buried)
    assert "appended data" in left_alone("lib.so", cwd=tmp_path)


@pytest.mark.parametrize(("section", "reason"), [("pydata", "PyInstaller"), (".sig", "is signed")])
def test_sections_that_forbid_it(app, program, tmp_path, section, reason):
    run("objcopy", "--add-section", f"{section}={program.parent / 'app.c'}", app)
    assert reason in left_alone("app", cwd=tmp_path)


@pytest.mark.parametrize("objcopy", ["objcopy", "llvm-objcopy"])
def test_a_payload_section_stays(app, program, tmp_path, objcopy):
    run("objcopy", "--add-section", f"payload={program.parent / 'app.c'}", app)
    split("app", "--objcopy", need(objcopy), cwd=tmp_path)
    assert (program.parent / "app.c").read_bytes() in app.read_bytes()


@pytest.mark.parametrize("signature", ["app.asc", ".app.hmac"])
def test_a_signature_beside_it(app, tmp_path, signature):
    (tmp_path / signature).write_text("x")
    assert f"is signed by {signature}" in left_alone("app", cwd=tmp_path)


def test_relocations_for_post_link_tools(build, tmp_path):
    app = put(build("-Wl,--emit-relocs"), tmp_path / "app")
    assert "--emit-relocs" in left_alone("app", cwd=tmp_path)
    split("app", "--keep-symbols", cwd=tmp_path)
    assert ".rela.text" in section_names(app)


def test_dwarf_shared_through_a_relative_path_cannot_move(app, tmp_path):
    (tmp_path / "link").write_bytes(b"common.debug\0" + bytes(20))
    run("objcopy", "--add-section", ".gnu_debugaltlink=link", "app", cwd=tmp_path)
    assert "common.debug" in left_alone("app", "--debug-dir", "tree", cwd=tmp_path)
    split("app", cwd=tmp_path)
    assert ".gnu_debugaltlink" in section_names(tmp_path / "app.debug")


def test_a_cut_off_file_is_an_error_that_stops_no_other(app, program, tmp_path):
    (tmp_path / "cut").write_bytes(program.read_bytes()[:5000])
    results = split(".", cwd=tmp_path, status=2)
    assert "cut off" in results["cut"]["reason"] and results["app"]["status"] == "split"


def test_a_file_that_cannot_load_is_left_alone(app, tmp_path):
    data = app.read_bytes()
    app.write_bytes(damaged := data[:56] + bytes(2) + data[58:])  # no program headers
    assert buildaudit("split", app).returncode == 2 and app.read_bytes() == damaged


def test_check_accepts_the_debug_file_of_dwarf_that_has_no_lines(app, tmp_path):
    run("objcopy", "-R", ".debug_line", app)
    split("app", cwd=tmp_path)
    assert "bad-debug-file" not in rules_in(check("app", cwd=tmp_path))
