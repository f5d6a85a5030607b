"""A split wheel is a valid wheel, and its debug files are in an archive beside it."""

import importlib.util
import os
import sys
import sysconfig
import warnings
import zipfile

import pytest

from buildaudit.model.split import SplitOptions
from buildaudit.split.run import split as split_in_process
from tests.split.support import (
    ARCHIVE,
    MANIFEST,
    RECORD,
    WHEEL,
    assert_resolves,
    assert_right_record,
    assert_sound,
    in_tree,
    left_alone,
    put,
    record_row,
    snapshot,
    split,
    unpack,
    write_wheel,
)
from tests.support import buildaudit, check, need, rules_in, run, unavailable

EXTENSION = """\
#include <Python.h>
unsigned long api(long);
static PyObject *answer(PyObject *self, PyObject *none) { return PyLong_FromLong(api(0)); }
static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", 0, -1, methods};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""


@pytest.fixture
def wheel(library, program, tmp_path):
    members = {
        "demo/": b"",
        "demo/z, é.txt": b"first",
        "demo/libx.so": library,
        "demo/__init__.py": b"# a comment that is long enough to be compressed\n",
        "demo-1.0.data/scripts/app": program,
    }
    return write_wheel(tmp_path / WHEEL, members)


def listing(path):
    with zipfile.ZipFile(path) as archive:
        return [
            (info.filename, info.external_attr, info.date_time, info.compress_type)
            for info in archive.infolist()
        ]


def install(wheel, target):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    run(*pip, "install", "--no-index", "--no-deps", "--no-compile", "--target", target, wheel)
    return target


def test_order_modes_and_times_are_kept_and_record_is_right(wheel, library, tmp_path):
    before = listing(wheel)
    results = split(WHEEL, cwd=tmp_path)
    assert results[f"{WHEEL}!demo/libx.so"]["debug_file"] == f"{ARCHIVE}!demo/libx.so.debug"
    assert sorted(os.listdir(tmp_path)) == [MANIFEST, ARCHIVE, WHEEL]
    assert listing(wheel) == before
    assert_right_record(wheel)
    run("unzip", "-tq", wheel)
    names = [name for name, *_ in listing(tmp_path / ARCHIVE)]
    assert names == ["demo/libx.so.debug", "bin/app.debug"]
    site = unpack(tmp_path / "site", wheel, tmp_path / ARCHIVE)
    assert_sound(site / "demo/libx.so", site / "demo/libx.so.debug", library)


@pytest.mark.parametrize("repaired", [False, True])
def test_a_split_wheel_installs_and_imports(build, tmp_path, repaired):
    needed = build("-shared", "-fPIC", "-Wl,-soname,libneeded.so")
    outside = put(needed, tmp_path / "outside/libneeded.so").parent
    (tmp_path / "fast.c").write_text(EXTENSION)
    flags = ["-g", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", "-Wl,-rpath,$ORIGIN"]
    run(
        "gcc",
        *flags,
        "fast.c",
        f"-L{outside}",
        "-Wl,--no-as-needed",
        "-lneeded",
        "-o",
        "fast.so",
        cwd=tmp_path,
    )
    members = {"demo/__init__.py": b"", "demo/fast.so": tmp_path / "fast.so"}
    members |= {} if repaired else {"demo/libneeded.so": needed}
    tag = f"py3-none-linux_{os.uname().machine}"
    wheel = write_wheel(tmp_path / f"demo-1.0-{tag}.whl", members, tag)
    if repaired:
        if not importlib.util.find_spec("auditwheel"):
            unavailable("auditwheel")
        need("patchelf")
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]  # a new patchelf
        repair = [sys.executable, "-m", "auditwheel", "repair", wheel]
        run(*repair, cwd=tmp_path, env={"LD_LIBRARY_PATH": str(outside), "PATH": path})
        wheel = next(tmp_path.glob("wheelhouse/*.whl"))
    results = split(wheel, cwd=tmp_path)
    assert [result["status"] for result in results.values()] == ["split"] * 3
    assert_right_record(wheel)
    site = install(wheel, tmp_path / "site")
    assert run(sys.executable, "-c", "import demo.fast as f; print(f.answer())", cwd=site) == "42\n"
    (shipped,) = site.rglob("libneeded*.so")
    unpack(site, wheel.with_suffix(".debug.zip"))
    assert_resolves(shipped, needed)


def test_check_accepts_the_pair(wheel, tmp_path):
    split(WHEEL, cwd=tmp_path)
    for argument in (WHEEL, "."):
        assert not rules_in(check(argument, cwd=tmp_path)) & {"stripped", "bad-debug-file"}
    (tmp_path / ARCHIVE).unlink()
    assert rules_in(check(WHEEL, cwd=tmp_path)) & {"stripped", "bad-debug-file"}


def test_a_second_split_changes_nothing_and_a_copy_gets_the_same_bytes(wheel, tmp_path):
    put(wheel, tmp_path / "a" / WHEEL)
    split("a", cwd=tmp_path)
    before = snapshot(tmp_path / "a")
    assert {result["status"] for result in split("a", cwd=tmp_path).values()} == {"already-split"}
    assert snapshot(tmp_path / "a") == before
    for _ in range(2):
        split(WHEEL, "--output-dir", "b", cwd=tmp_path)
        assert snapshot(tmp_path / "b") == before
    split("a", "--output-dir", "c", cwd=tmp_path)
    assert all(snapshot(tmp_path / "c")[name] == before[name] for name in (WHEEL, ARCHIVE))


def test_a_dry_run_foretells_the_real_one(wheel, tmp_path):
    before = snapshot(tmp_path)
    foretold = split(WHEEL, "--dry-run", "--debug-dir", "tree", cwd=tmp_path)
    assert snapshot(tmp_path) == before
    assert foretold == split(WHEEL, "--debug-dir", "tree", cwd=tmp_path)


def test_debug_dir_gets_the_debug_files_too(wheel, library, program, tmp_path):
    split(put(library, tmp_path / "libx.so"), "--debug-dir", "tree", "--compress", cwd=tmp_path)
    split(WHEEL, "--debug-dir", "tree", cwd=tmp_path)
    site = unpack(tmp_path / "site", wheel)
    assert_sound(site / "demo-1.0.data/scripts/app", in_tree(tmp_path / "tree", program), program)
    assert_sound(tmp_path / "libx.so", in_tree(tmp_path / "tree", library), library)


def test_a_refused_member_stays_as_it_was_and_a_later_run_adds_to_the_archive(
    build, library, tmp_path
):
    members = {"demo/a.so": library, "demo/app": build("-Wl,--emit-relocs")}
    wheel = write_wheel(tmp_path / WHEEL, members)
    results = split(WHEEL, cwd=tmp_path, status=1)
    assert [result["status"] for result in results.values()] == ["split", "split", "refused"]
    with zipfile.ZipFile(wheel) as opened:
        assert opened.read("demo/app") == members["demo/app"].read_bytes()
    split(WHEEL, "--keep-symbols", cwd=tmp_path)
    site = unpack(tmp_path / "site", wheel, tmp_path / ARCHIVE)
    for name, original in members.items():
        assert_resolves(site / name, original)


def test_only_bundled_libraries_may_come_stripped(build, library, tmp_path):
    write_wheel(tmp_path / WHEEL, {"demo/a.so": library, "demo.libs/b.so": build("-s")})
    said = buildaudit("split", WHEEL, "--dry-run", cwd=tmp_path).stdout
    assert "skipped: demo.libs/b.so: is a bundled library that came stripped" in said
    assert split(WHEEL, cwd=tmp_path)[f"{WHEEL}!demo.libs/b.so"]["status"] == "skipped"
    write_wheel(tmp_path / WHEEL, {"demo/a.so": build("-s")})
    assert left_alone(WHEEL, cwd=tmp_path) == "none of it can be split"


def test_a_pure_wheel_is_skipped_unless_named(app, tmp_path):
    write_wheel(tmp_path / WHEEL, {"demo/__init__.py": b""})
    assert "no ELF files" in left_alone(WHEEL, cwd=tmp_path)
    assert split(".", cwd=tmp_path)[WHEEL]["status"] == "skipped"


@pytest.mark.parametrize("signature", ["RECORD.jws", "RECORD.p7s"])
def test_a_signed_wheel_is_refused(library, tmp_path, signature):
    write_wheel(tmp_path / WHEEL, {"demo/a.so": library, f"demo-1.0.dist-info/{signature}": b"x"})
    assert signature in left_alone(WHEEL, cwd=tmp_path)


def test_a_member_with_a_checksum_beside_it_is_refused(library, tmp_path):
    write_wheel(tmp_path / WHEEL, {"demo/a.so": library, "demo/.a.so.hmac": b"x"})
    assert ".a.so.hmac" in split(WHEEL, cwd=tmp_path, status=1)[f"{WHEEL}!demo/a.so"]["reason"]


@pytest.mark.parametrize("algorithm", ["sha512", "sha3_256", "blake2b", "md5"])
def test_a_record_may_use_any_strong_hash(library, tmp_path, algorithm):
    members = {"demo/a.so": library, "demo/b.py": b"pass"}
    with zipfile.ZipFile(write_wheel(tmp_path / WHEEL, members)) as wheel:
        rows = [record_row(n, wheel.read(n), algorithm) for n in wheel.namelist() if n != RECORD]
    write_wheel(tmp_path / WHEEL, members, record="".join(f"{','.join(row)}\n" for row in rows))
    is_weak = algorithm == "md5"
    assert bool(split(WHEEL, cwd=tmp_path)[WHEEL]["notes"]) == is_weak
    assert_right_record(tmp_path / WHEEL, "sha256" if is_weak else algorithm)


def test_debug_files_of_data_members_land_where_pip_puts_their_binaries(program, tmp_path):
    installed = {"platlib": "demo/a", "purelib": "demo/b", "scripts": "c", "data": "libexec/d"}
    members = {f"demo-1.0.data/{key}/{name}": program for key, name in installed.items()}
    wheel = write_wheel(tmp_path / WHEEL, members)
    results = split(WHEEL, cwd=tmp_path)
    assert "environment's root" in results[f"{WHEEL}!demo-1.0.data/scripts/c"]["notes"][0]
    assert not rules_in(check(WHEEL, cwd=tmp_path)) & {"stripped", "bad-debug-file"}
    site = unpack(install(wheel, tmp_path / "site"), tmp_path / ARCHIVE)
    for name in ("demo/a", "demo/b", "bin/c", "libexec/d"):
        assert_resolves(site / name, program)


def test_a_wrong_record_is_put_right_and_mentioned(library, tmp_path):
    record = f"demo/a.so,sha256=AAAA,1\ndemo/gone.py,,\n{RECORD},,\n"
    wheel = write_wheel(tmp_path / WHEEL, {"demo/a.so": library}, record=record)
    assert "wrong about 3 members: demo/a.so" in split(WHEEL, cwd=tmp_path)[WHEEL]["notes"][0]
    assert_right_record(wheel)


def test_only_our_own_earlier_archive_is_replaced(wheel, other_program, tmp_path):
    (tmp_path / ARCHIVE).write_text("mine")
    assert f"would replace {ARCHIVE}" in left_alone(WHEEL, cwd=tmp_path)
    (tmp_path / ARCHIVE).unlink()
    split(WHEEL, cwd=tmp_path)
    write_wheel(wheel, {"demo/libx.so": other_program})
    assert f"would replace {ARCHIVE}" in left_alone(WHEEL, "--manifest", "new.json", cwd=tmp_path)
    assert "earlier build" in split(WHEEL, cwd=tmp_path)[WHEEL]["notes"][0]
    site = unpack(tmp_path / "site", wheel, tmp_path / ARCHIVE)
    assert_resolves(site / "demo/libx.so", other_program)
    assert "scripts/app" not in (tmp_path / MANIFEST).read_text()


def test_zip64(wheel, library, tmp_path, monkeypatch):
    """zipfile is told that 32 bits end at 1 kB, in place of a wheel of 4 GB."""
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1000)
        write_wheel(wheel, {"demo/a.so": library, "demo/data": os.urandom(3000)})
        assert split_in_process([str(wheel)], SplitOptions()).exit_status == 0
    for path in (wheel, tmp_path / ARCHIVE):
        assert b"PK\6\6" in path.read_bytes()
        run("unzip", "-tq", path)
    assert_right_record(wheel)


def add_member(wheel, name, data=b"x", **options):
    with warnings.catch_warnings(), zipfile.ZipFile(wheel, "a") as opened:
        warnings.simplefilter("ignore")  # about a second member of one name
        opened.writestr(name, data, **options)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda w: w.write_bytes(w.read_bytes()[:-30]), "damaged zip file"),
        (lambda w: w.write_bytes(w.read_bytes().replace(b"first", b"worst")), "é.txt: damaged"),
        (lambda w: add_member(w, "../up"), "not a safe name"),
        (lambda w: add_member(w, "demo/libx.so"), "two members have one name"),
        (lambda w: add_member(w, "other-1.dist-info/RECORD"), "not a wheel"),
        (lambda w: add_member(w, "bomb", compress_type=zipfile.ZIP_BZIP2), "other than deflate"),
        (lambda w: add_member(w, "demo/cut.so", b"\x7fELF\2\1"), "a member failed"),
    ],
)
def test_a_damaged_wheel_is_left_alone(wheel, tmp_path, damage, reason):
    damage(wheel)
    assert reason in left_alone(WHEEL, cwd=tmp_path, status=2)
