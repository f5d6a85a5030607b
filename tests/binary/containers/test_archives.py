"""Archives of every kind, sound, damaged and hostile."""

import bz2
import gzip
import os
import random
import struct
import sys
import zipfile

import pytest

from buildaudit.binary import streams
from buildaudit.binary.containers import limits
from tests.binary import writers
from tests.binary.builds import KEEP, names, read, read_data, sh
from tests.support import need, write_tree

LIBRARY = writers.library()
LARGE = writers.library(extra=[writers.Section(".rodata", random.Random(0).randbytes(300_000))])
COMPRESSORS = {"-z": "gzip", "-j": "bzip2", "-J": "xz", "--zstd": "zstd"}
MEMBERS = {"lib/a.so": LIBRARY, "README": b"text", "empty": b"", "no-extension": LARGE}


@pytest.mark.parametrize(
    "command",
    [
        *(f"tar -c {codec} -f a" for codec in ("", "-z", "-j", "-J", "--zstd", "--format=posix")),
        "python3 -m zipfile -c a",
    ],
)
def test_what_real_tools_pack(tmp_path, command):
    need("tar", *(tool for flag, tool in COMPRESSORS.items() if flag in command.split()))
    sh(write_tree(tmp_path, MEMBERS), f"{command} lib README empty no-extension")
    reading = read(tmp_path / "a")
    assert (names(reading.artifacts, tmp_path), reading.errors) == (
        ["a!lib/a.so", "a!no-extension"],
        (),
    )
    assert reading.artifacts[1].host == read(tmp_path / "no-extension").artifacts[0].host


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods(tmp_path, method):
    reading = read_data(tmp_path, writers.zipped(MEMBERS, method))
    assert ([a.size for a in reading.artifacts], reading.errors) == ([len(LIBRARY), len(LARGE)], ())


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
def test_streams_in_a_row_and_single_files(tmp_path, compress):
    tar = writers.tarred(MEMBERS)
    joined = b"".join(compress(tar[at : at + 100_000]) for at in range(0, len(tar), 100_000))
    reading = read_data(tmp_path, joined)
    assert (len(reading.artifacts), reading.errors) == (2, ())
    assert names(read_data(tmp_path, compress(LIBRARY), "m.ko.z").artifacts, tmp_path) == [
        "m.ko.z!m.ko"
    ]


def test_a_member_too_large_for_memory_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("buildaudit.binary.streams.IN_MEMORY_BYTES", 1000)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    escapes = {"../up.so": LARGE, f"{tmp_path}/absolute.so": LARGE}
    for pack in (writers.zipped, writers.tarred):
        assert len(read_data(tmp_path, pack(escapes), "in/a").artifacts) == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a"]


def test_nesting(tmp_path):
    wheel = writers.zipped({"x/lib.a": writers.ar({"m.o/": LIBRARY})})
    reading = read_data(tmp_path, writers.tarred({"x.whl": wheel}, "w:gz"))
    assert names(reading.artifacts, tmp_path) == ["input!x.whl!x/lib.a!m.o"]
    data = LIBRARY
    for _ in range(limits.MAX_DEPTH + 1):
        data = writers.zipped({"n": data})
    (error,) = read_data(tmp_path, data).errors
    assert "nested past the limit" in error.cause


@pytest.mark.parametrize("ar", ["ar rcs", "ar rcsT", "llvm-ar --format=bsd rcs"])
def test_static_libraries(tmp_path, ar):
    long_name = "a_name_too_long_for_the_header.o"
    sh(
        tmp_path,
        f"gcc -c -O2 {KEEP} main.c",
        f"gcc -c -O2 work.c -o {long_name}",
        f"{ar} lib.a main.o {long_name}",
    )
    found = read(tmp_path / "lib.a").artifacts
    assert names(found, tmp_path) == ["lib.a!main.o", f"lib.a!{long_name}"]
    assert [a.host.frame_pointers for a in found] == ["kept", "absent"]
    assert {a.library for a in found} == {str(tmp_path / "lib.a")}


def test_thin_archives_that_point_elsewhere(tmp_path):
    sh(tmp_path, "gcc -c main.c work.c", "ar rc inner.a work.o", "ar rcT thin.a main.o inner.a")
    os.remove(tmp_path / "main.o")
    reading = read(tmp_path / "thin.a")
    assert names(reading.errors, tmp_path) == ["thin.a!main.o"]
    assert [a.size for a in reading.artifacts] == [(tmp_path / "work.o").stat().st_size]
    loop = read_data(tmp_path, writers.ar({"loop/": b""}, b"!<thin>\n"), "loop")
    assert "inside another" in loop.errors[0].cause


def test_an_object_in_no_known_format_is_unknown(tmp_path):
    (member,) = read_data(tmp_path, writers.ar({"a.obj/": bytes(40), "notes/": b"text"})).artifacts
    assert (member.host, len(member.unknowns)) == (None, 1)


@pytest.mark.parametrize("pack", [writers.zipped, writers.tarred, writers.ar])
def test_a_damaged_member_hides_no_other(tmp_path, pack):
    inner = pack({"cut.so": LIBRARY[:200], "sound.so": LIBRARY})
    reading = read_data(tmp_path, writers.zipped({"inner": inner}))
    assert names(reading.errors, tmp_path) == ["input!inner!cut.so"]
    assert names(reading.artifacts, tmp_path) == ["input!inner!sound.so"]


@pytest.mark.parametrize(
    "data",
    [
        writers.tarred(MEMBERS),
        writers.tarred(MEMBERS, "w:gz"),
        writers.tarred(MEMBERS, "w:xz"),
        writers.ar({"lib/a.so": LIBRARY, "no-extension": LARGE}),
    ],
    ids=["tar", "gz", "xz", "ar"],
)
def test_a_cut_names_the_member_and_keeps_those_before(tmp_path, data):
    reading = read_data(tmp_path, data[:200_000])
    assert names(reading.errors, tmp_path) == ["input!no-extension"]
    assert names(reading.artifacts, tmp_path) == ["input!lib/a.so"]


@pytest.mark.parametrize(
    "data",
    [
        writers.zipped(MEMBERS)[:-30],
        writers.tarred({"a": bytes(512), "b": LIBRARY})[:1024],
        writers.tarred({"a": bytes(512), "b": LIBRARY}).replace(b"b\0\0\0", b"c\0\0\0", 1),
        writers.tarred(MEMBERS, "w:gz")[:-8] + bytes(8),
        writers.tarred(MEMBERS, "w:bz2")[:100],
        writers.ar({"a.o/": LIBRARY})[:30],
    ],
    ids=["zip", "between members", "tar header", "gzip checksum", "bzip2 start", "ar header"],
)
def test_damage_that_libraries_pass_over(tmp_path, data):
    assert names(read_data(tmp_path, data, "a.tar.x").errors, tmp_path) == ["a.tar.x"]


@pytest.mark.parametrize(
    "command",
    [
        "zstd -q --no-check lib/a.so -o a",
        "zstd -q no-extension -o a",
        "tar --zstd -cf a lib",
        "tar --format=v7 -czf a lib",
    ],
)
def test_a_cut_in_the_last_bytes(tmp_path, command):
    need("zstd", "gzip")
    sh(write_tree(tmp_path, MEMBERS), command)
    whole = read(tmp_path / "a")
    assert (len(whole.artifacts), whole.errors) == (1, ())
    assert read_data(tmp_path, (tmp_path / "a").read_bytes()[:-2], "cut.tar.x").errors


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:2048].ljust(len(data), b"\0"), "filled with zeros"),
        (lambda data: data[:4608] + bytes(1024) + data[5632:], "members after its end mark"),
        (lambda data: gzip.compress(data + data), "members after its end mark"),
    ],
)
def test_zeros_that_hide_members_of_a_tar_file(tmp_path, damage, cause):
    data = damage(writers.tarred({"text": b"x" * 4096, "a.so": LARGE, "b.so": LIBRARY}))
    assert cause in read_data(tmp_path, data).errors[0].cause


@pytest.mark.parametrize("command", ["tar -b 2048 -cf a lib", "tar -cf a lib zeros"])
def test_padding_and_a_last_member_of_zeros_are_no_damage(tmp_path, command):
    sh(write_tree(tmp_path, {**MEMBERS, "zeros": bytes(50_000)}), command)
    reading = read(tmp_path / "a")
    assert (len(reading.artifacts), reading.errors) == (1, ())


def test_a_cut_between_the_members_of_an_ar_file(tmp_path):
    sh(tmp_path, "gcc -c main.c work.c", "ar rcs lib.a main.o work.o")
    data = (tmp_path / "lib.a").read_bytes()
    assert "cut off" in read_data(tmp_path, data[: data.index(b"work.o/")]).errors[0].cause
    assert "cut off" in read_data(tmp_path, writers.ar({"debian-binary": b"2.0\n"})).errors[0].cause


@pytest.mark.parametrize("pack", [writers.zipped, lambda members: writers.tarred(members, "w:gz")])
def test_without_isal(tmp_path, monkeypatch, request, pack):
    monkeypatch.setitem(sys.modules, "isal.isal_zlib", None)
    streams.zlib_module.cache_clear()
    request.addfinalizer(streams.zlib_module.cache_clear)
    data = pack({**MEMBERS, "zeros": LIBRARY + bytes(3 << 20)})
    reading = read_data(tmp_path, data)
    assert (len(reading.artifacts), reading.errors) == (3, ())
    assert read_data(tmp_path, data[:5000] + bytes(9) + data[5009:]).errors
    assert streams.zlib_module().__name__ == "zlib"


def test_each_artifact_knows_its_package(tmp_path):
    static = writers.ar({"m.o/": LIBRARY})
    archive = writers.tarred({"a": LIBRARY, "x.whl": writers.zipped({"lib.a": static})})
    found = read_data(tmp_path, archive).artifacts + read_data(tmp_path, static).artifacts
    assert [a.package for a in found] == [f"{tmp_path}/input", f"{tmp_path}/input!x.whl", None]


def with_directory_field(offset, layout, value):
    data = bytearray(writers.zipped({"a.so": LARGE, "b.so": LIBRARY}))
    struct.pack_into(layout, data, data.rindex(b"a.so") - 46 + offset, value)
    return bytes(data)


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ((8, "<H", 1), "encrypted"),
        ((10, "<H", 99), "not supported"),
        ((16, "<I", 0), "CRC"),
        ((24, "<I", 5000), "holds more than"),
        ((24, "<I", 1 << 20), "cut off"),
        ((24, "<I", 0xF0000000), "more than the limit"),
        ((42, "<I", 7), "damaged header"),
    ],
)
def test_a_zip_entry_that_lies(tmp_path, field, cause):
    reading = read_data(tmp_path, with_directory_field(*field))
    assert names(reading.errors, tmp_path) == ["input!a.so"]
    assert cause in reading.errors[0].cause
    assert names(reading.artifacts, tmp_path) == ["input!b.so"]


@pytest.mark.parametrize(
    ("limit", "data"),
    [
        ("limits.MAX_MEMBERS", writers.zipped(MEMBERS)),
        ("limits.MAX_MEMBERS", writers.tarred(MEMBERS)),
        ("limits.MAX_MEMBERS", writers.ar(MEMBERS)),
        ("limits.MAX_UNPACKED_BYTES", writers.tarred(MEMBERS, "w:gz")),
        ("zip.MAX_INDEX_BYTES", writers.zipped(MEMBERS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(tmp_path, monkeypatch, limit, data):
    monkeypatch.setattr(f"buildaudit.binary.containers.{limit}", 3)
    (error,) = read_data(tmp_path, data).errors
    assert "limit of 3" in error.cause


def test_an_endless_name(tmp_path):
    (error,) = read_data(tmp_path, writers.tarred({"n" * (2 << 20): b""}, "w:gz")).errors
    assert "a header is past the limit" in error.cause
