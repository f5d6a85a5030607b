"""What `split` reads and rewrites itself: ELF layouts, wheels and its manifest."""

import contextlib
import io
import os
import struct
import tempfile
import zipfile

from buildaudit.binary.elf.file import ElfFile
from buildaudit.model.split import SplitOptions
from buildaudit.split import manifest, preflight, proof, repack, wheel_file
from buildaudit.split.refusal import IsDebugFile, Refusal, VerificationError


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
    return [_library(), _wheel(), b'{"schema": 1, "files": [{"file": "a", "size_after": 1}]}']


def _strip(data, target):
    elf = ElfFile(data, "input")
    keep_symbols = bool(data[15])  # padding, in the format
    with contextlib.suppress(Refusal, IsDebugFile, VerificationError):
        preflight.require_linked_program(elf)
        preflight.require_splittable(elf, SplitOptions(keep_symbols=keep_symbols))
        preflight.remarks(elf)
        repack.was_patched(elf)
        repack.strip(elf, target, "input.debug", keep_symbols)
        proof.prove_stripped(elf, ElfFile.open(target), keep_symbols)
        proof.prove_debug_file(elf, elf)


def run(data):
    with tempfile.TemporaryDirectory() as directory:
        target = os.path.join(directory, "output")
        if data.startswith(b"\x7fELF"):
            _strip(data, target)
        elif data.startswith(b"PK"):
            wheel = wheel_file.Archive(io.BytesIO(data), "input.whl")
            wheel_file.write_wheel(wheel, {}, target, lambda size: None)
        else:
            manifest.parse(data, "manifest.json")
