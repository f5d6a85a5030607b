"""The entry points: knowing artifacts by content, and reading many at once."""

import gzip
import multiprocessing
import os
import signal
import sys

import pytest

from buildaudit import parallel
from buildaudit.binary.read import is_for_windows_or_macos, looks_like_artifact, read_artifacts
from buildaudit.model.reading import ReadOptions
from tests.binary import writers
from tests.binary.builds import names, read, read_data
from tests.binary.device import writers as gpu
from tests.support import need, run, write_tree

LIBRARY = writers.library()
ARTIFACTS = {
    "elf": LIBRARY,
    "cut elf": LIBRARY[:5],
    "pe": writers.pe(),
    "mach-o": writers.macho(),
    "cubin": gpu.cubin(),
    "ptx": gpu.ptx(),
    "fatbin": gpu.fatbin(gpu.entry(gpu.cubin())),
    "ar": writers.ar({"a.o/": LIBRARY}),
    "zip": writers.zipped({"a": LIBRARY}),
    "tar": writers.tarred({"BZh": LIBRARY}),
    "compressed tar": writers.tarred({"a": LIBRARY}, "w:xz"),
    "cut.tar.bz2": writers.tarred({"a": LIBRARY}, "w:bz2")[:50],
}
OTHERS = {
    "empty.so": b"",
    "script.so": b"INPUT(libreal.so)\n",
    "MZ": b"MZ is a text too " * 9,
    "BZh": b"BZh is a text too",
    "source.py": b"print(x.version, x.target)",
    "Main.class": b"\xca\xfe\xba\xbe\0\0\0\x34",
    "log.gz": gzip.compress(b"text"),
    "core": writers.library(kind=4),
    "pdb": writers.pdb(),
}


@pytest.mark.parametrize("name", [*ARTIFACTS, *OTHERS])
def test_files_are_known_by_content(tmp_path, name):
    path = write_tree(tmp_path, {name: {**ARTIFACTS, **OTHERS}[name]}) / name
    assert looks_like_artifact(str(path)) is (name in ARTIFACTS)
    assert len(read(path).artifacts) == (name in ARTIFACTS and "cut" not in name)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.mark.parametrize(
    ("name", "data", "reason"),
    [
        ("libx.so.1", LFS_POINTER, "git lfs pull"),
        ("x.whl", LFS_POINTER, "git lfs pull"),
        ("photo.png", LFS_POINTER, None),
        ("x", b"7z\xbc\xaf\x27\x1c", "7z archive"),
        ("x.snap", b"hsqs" + bytes(24) + b"\4\0", "SquashFS"),
        ("x", b"\x7fELF\2\1\1\0AI\2" + LIBRARY[11:], "AppImage"),
        ("x.run", b"#!/bin/sh\n# This script was generated using Makeself 2.5\n", "installer"),
        ("x.tar.lz4", b"\x04\x22\x4d\x18", ".tar.lz4 file"),
        ("pure.whl", writers.zipped({"a.py": b"pass"}), "no binaries"),
    ],
)
def test_what_is_not_read_is_skipped_with_a_reason(tmp_path, name, data, reason):
    path = write_tree(tmp_path, {name: data}) / name
    assert looks_like_artifact(str(path)) is bool(reason)
    if reason:
        reading = read(path)
        assert (reading.artifacts, reading.errors) == ((), ())
        assert [(s.location.path, reason in s.reason) for s in reading.skipped] == [
            (str(path), True)
        ]


def test_optix_ir_is_unknown(tmp_path):
    need("g++")
    write_tree(tmp_path, {"k.cu": "__global__ void k() {}"})
    run("nvcc", "-optix-ir", "k.cu", "-o", "k", cwd=tmp_path)
    assert read(tmp_path / "k").artifacts[0].unknowns


def test_a_member_that_is_not_read_is_skipped_too(tmp_path):
    members = {
        "a.so": LIBRARY,
        "b.so": LFS_POINTER,
        "c.png": LFS_POINTER,
        "d.7z": b"7z\xbc\xaf\x27\x1c",
    }
    reading = read_data(tmp_path, writers.zipped(members))
    assert names([s.location for s in reading.skipped], tmp_path) == ["input!b.so", "input!d.7z"]


@pytest.mark.parametrize("name", ["x.whl", "x.deb", "x.rpm", "x.conda", "x.tar.gz"])
@pytest.mark.parametrize("data", [b"", b"<html>404</html>"])
def test_a_package_that_is_empty_or_overwritten_is_an_error(tmp_path, name, data):
    assert read_data(tmp_path, data, name).errors and looks_like_artifact(str(tmp_path / name))


def test_static_libraries_for_other_systems(tmp_path):
    objects = {"linux": LIBRARY, "mac": writers.macho(), "windows": b"\x64\x86" + bytes(40)}
    write_tree(tmp_path, {name: writers.ar({"a.o/": data}) for name, data in objects.items()})
    assert [is_for_windows_or_macos(str(tmp_path / name)) for name in objects] == [
        False,
        True,
        True,
    ]


def test_what_is_not_a_file_is_an_error_and_no_hang(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    write_tree(tmp_path, {"sound": LIBRARY, "text": "text"})
    paths = [tmp_path / name for name in ("fifo", "missing", "nul\0")]
    assert not any(looks_like_artifact(str(path)) for path in [*paths, tmp_path])
    reading = read(*paths, tmp_path / "text", tmp_path / "sound")
    assert names(reading.errors, tmp_path) == ["fifo", "missing", "nul\0", "text"]
    assert names(reading.artifacts, tmp_path) == ["sound"]


def test_asking_about_a_source_file_imports_no_reader():
    script = (
        "import sys; from buildaudit.binary.read import looks_like_artifact;"
        f"looks_like_artifact({writers.__file__!r}); print(*sys.modules)"
    )
    loaded = set(run(sys.executable, "-c", script).split())
    assert not loaded & {
        "lief",
        "zipfile",
        "buildaudit.binary.reader",
        "buildaudit.binary.elf.file",
    }


def test_damaged_gpu_code_leaves_the_hosts_facts(tmp_path):
    cut = writers.Section(".nv_fatbin", ARTIFACTS["fatbin"][:-50])
    reading = read_data(tmp_path, writers.library(extra=[cut]))
    assert (reading.artifacts[0].host.symbols, len(reading.errors)) == (True, 1)


@pytest.fixture
def many(tmp_path, monkeypatch):
    members = {f"{number}.so": LIBRARY[: None if number % 50 else 99] for number in range(200)}
    write_tree(tmp_path, {"a.zip": writers.zipped(members), "b": LIBRARY})
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    return [str(tmp_path / "a.zip"), str(tmp_path / "b")]


def test_workers_give_what_one_process_gives(many, monkeypatch):
    def read_with(cores):
        monkeypatch.setattr(parallel, "usable_cores", lambda: cores)
        steps = []

        def progress(done, total):
            steps.append((done / total, len(multiprocessing.active_children())))

        reading = read_artifacts(many, ReadOptions(), progress)
        assert steps == sorted(steps)
        assert steps[-1] == (1, cores if cores > 1 else 0)
        return reading.artifacts, [str(error) for error in reading.errors]

    artifacts, errors = read_with(2)
    assert (len(artifacts), len(errors)) == (197, 4)
    assert (artifacts, errors) == read_with(1)


def test_an_interrupt_leaves_no_worker(many, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(_done, _total):
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        read_artifacts(many, ReadOptions(), interrupt)
    assert not multiprocessing.active_children()


def test_a_worker_that_dies_is_an_error_and_no_hang(many, monkeypatch):
    monkeypatch.setattr("buildaudit.binary.reader.Reader.read", lambda *_: os._exit(9))
    reading = read_artifacts(many, ReadOptions())
    assert (reading.artifacts, len(reading.errors)) == ((), 201)
