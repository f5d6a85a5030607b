"""What `split` reads and rewrites itself: ELF layouts, wheels and its manifest."""

import contextlib
import io
import os
import struct
import tempfile
import zipfile
from pathlib import Path

from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.formats import HEAD_BYTES, format_of
from buildaudit.model.split import SplitOptions, SplitResult
from buildaudit.split import (
    manifest,
    mini_debuginfo,
    preflight,
    proof,
    repack,
    sections,
    tar_file,
    wheel_file,
    zip_file,
)
from buildaudit.split.refusal import Refusal, SkippedFile, VerificationError
from fuzz.host_code import with_tar_checksums
from tests.binary import writers


def _library():
    """Code, then debug data, then one more segment, as patchelf leaves it."""
    names = b"\0.text\0.debug_info\0.symtab\0.strtab\0.shstrtab\0.data\0"
    symbols = bytes(24) + struct.pack("<IBBHQQ", 1, 2, 0, 1, 176, 8)
    contents = [b"\xc3" * 8, b"dwarf...", symbols, b"\0f\0", names, b"data"]
    kinds = [(1, 6, 0), (1, 0, 0), (2, 0, 4), (3, 0, 0), (3, 0, 0), (1, 3, 0)]
    table, at = bytes(64), 176
    for name, data, (kind, flags, link) in zip(
        names.split(b"\0")[1:], contents, kinds, strict=False
    ):
        row = names.index(name), kind, flags, at if flags else 0, at, len(data), link, 0, 1, 0
        table += struct.pack("<IIQQQQIIQQ", *row)
        at += len(data)
    header = struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, at, 0, 64, 56, 2, 64, 7, 5)
    code = struct.pack("<IIQQQQQQ", 1, 5, 0, 0, 0, 184, 184, 4096)
    data = struct.pack("<IIQQQQQQ", 1, 6, at - 4, at - 4, at - 4, 4, 4, 4096)
    return b"\x7fELF\2\1\1" + bytes(9) + header + code + data + b"".join(contents) + table


def _wheel():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        wheel.writestr(zipfile.ZipInfo("a/"), b"")
        wheel.writestr(zipfile.ZipInfo("a/b.py"), b"pass\n" * 9, zipfile.ZIP_DEFLATED)
        wheel.writestr(zipfile.ZipInfo("a-1.dist-info/RECORD"), b'"a/b.py",sha512=x,45\r\n')
    return buffer.getvalue()


def seeds():
    return [
        _library(),
        _library()[:14] + b"\1" + _library()[15:],
        _wheel(),
        writers.tarred({"bin/a": _library(), "long/" * 30 + "b": _library(), "c": b"text"}),
        b'{"schema": 1, "files": [{"file": "a", "build_id": "cd", "stored": ["x"]}]}',
    ]


def _strip(data, target):
    elf = ElfFile(data, "input")
    keep_symbols = bool(data[15])  # padding, in the format
    with contextlib.suppress(Refusal, SkippedFile, VerificationError):
        preflight.require_linked_program(elf)
        preflight.require_splittable(elf, SplitOptions(keep_symbols=keep_symbols))
        preflight.remarks(elf)
        repack.was_patched(elf)
        stripping = sections.Stripping(keep_symbols, f"{target}.mini" if data[14] else "")
        if stripping.mini_debuginfo:
            mini_debuginfo.make(elf, stripping.mini_debuginfo)
        repack.strip(elf, target, "input.debug", stripping)
        proof.prove_stripped(elf, ElfFile.open(target), stripping)
        if stripping.mini_debuginfo:
            mini_debuginfo.prove(elf, ElfFile.open(target))
        proof.prove_debug_file(elf, elf)


def _rewrite_tar(data, target):
    Path(f"{target}.tar").write_bytes(data)
    with contextlib.suppress(Refusal, SkippedFile):
        tarball = tar_file.Tarball(f"{target}.tar", f"{target}.plain", lambda: None)
        files = {
            name: tarball.extract(name, f"{target}.{number}")
            for number, name in enumerate(tarball.binaries)
        }
        for name in files:
            tarball.debug_entries(name)
        tarball.write(files, target, lambda size: None)


def _record_in_manifest(data, target):
    Path(target).write_bytes(data)
    output = os.path.join(os.path.dirname(target), "a")
    record = manifest.Manifest(target)
    record.debug_files()
    record.record(
        [SplitResult(output, "split", "", output, output, "ab", 2, 1, 1, 0, stored=("s",))]
    )


def run(data):
    with tempfile.TemporaryDirectory() as directory:
        target = os.path.join(directory, "output")
        if data.startswith(b"\x7fELF"):
            _strip(data, target)
        elif data.startswith(b"PK"):
            wheel = wheel_file.Wheel(zip_file.Archive(io.BytesIO(data), "input.whl"))
            wheel.write({}, target, lambda size: None)
        elif format_of(data[:HEAD_BYTES]) == "tar":
            _rewrite_tar(with_tar_checksums(data), target)
        else:
            _record_in_manifest(data, target)
