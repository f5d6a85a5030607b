"""Running `split`, and asking real tools what it did."""

import base64
import csv
import hashlib
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

from elftools.elf.elffile import ELFFile

from tests.support import buildaudit, need, run

MANIFEST = "buildaudit-split.json"
OFFLINE = {"DEBUGINFOD_URLS": ""}
SOURCE = """\
#include <stdio.h>
#include <stdlib.h>
static __thread volatile unsigned long sink;
__attribute__((noinline)) static unsigned long hidden(long rounds) { \
for (long i = 0; i < rounds; i++) sink += i; return sink; }
unsigned long api(long rounds) { return hidden(rounds) + ANSWER; }
int main(int argc, char **argv) { printf("%lu\\n", api(argc > 1 ? atol(argv[1]) : 0)); }
"""
HIDDEN_LINE = "app.c:4"
WHEEL = "demo-1.0-py3-none-any.whl"
ARCHIVE = "demo-1.0-py3-none-any.debug.zip"
RECORD = "demo-1.0.dist-info/RECORD"


def split(*arguments, cwd, status=0, env=None):
    """The results of a run that must exit with `status`, by path."""
    result = buildaudit("split", "--format", "json", *arguments, cwd=cwd, env=env)
    assert result.returncode == status, result.stdout + result.stderr
    return {entry["path"]: entry for entry in json.loads(result.stdout)["files"]}


def left_alone(name, *arguments, cwd, status=1, env=None):
    """The reason why `name` is not split, once it is certain that nothing has changed."""
    before = snapshot(cwd)
    result = split(name, *arguments, cwd=cwd, status=status, env=env)[name]
    assert result["status"] == {1: "refused", 2: "failed"}[status]
    assert snapshot(cwd) == before
    return result["reason"]


def snapshot(root):
    return {
        str(path.relative_to(root)): (
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in sorted(Path(root).rglob("*"))
        if path.is_symlink() or path.is_file()
    }


def temporaries(root):
    return list(Path(root).rglob(".buildaudit*"))


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def section_names(path):
    with open(path, "rb") as file:
        return {section.name for section in ELFFile(file).iter_sections()}


def address_of(path, symbol="hidden"):
    with open(path, "rb") as file:
        return (
            ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(symbol)[0]["st_value"]
        )


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def in_tree(directory, path):
    identity = build_id(path)
    return directory / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def loaded(path):
    """What the loader maps, but for the headers that hold offsets in the file."""
    data = bytearray(Path(path).read_bytes())
    with open(path, "rb") as file:
        elf = ELFFile(file)
        table = elf["e_phnum"] * elf["e_phentsize"]
        data[elf["e_phoff"] : elf["e_phoff"] + table] = bytes(table)
        data[: elf["e_ehsize"]] = bytes(elf["e_ehsize"])
        return [
            (s["p_vaddr"], s["p_offset"] % s["p_align"], data[s["p_offset"] :][: s["p_filesz"]])
            for s in elf.iter_segments("PT_LOAD")
        ]


def assert_sound(binary, debug_file, original):
    """`binary` is `original` stripped, and `debug_file` has all that it lost."""
    assert not section_names(binary) & {".symtab", ".debug_info"}
    assert loaded(binary) == loaded(original)
    with open(binary, "rb") as file:
        elf = ELFFile(file)
        link = elf.get_section_by_name(".gnu_debuglink").data()
        (crc,) = struct.unpack("<I" if elf.little_endian else ">I", link[-4:])
    assert crc == zlib.crc32(Path(debug_file).read_bytes())
    assert {".symtab", ".debug_info", ".debug_line"} <= section_names(debug_file)


def assert_resolves(binary, original, addr2line="addr2line"):
    """addr2line finds the debug file by itself, and in it a static function and its line."""
    address = hex(address_of(original))
    function, line = run(addr2line, "-f", "-e", binary, address, env=OFFLINE).split()[:2]
    assert (function, os.path.basename(line)) == ("hidden", HIDDEN_LINE)


def call_library(path):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).api(0))"
    return run(sys.executable, "-c", code, path)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def wrapped_objcopy(path, after):
    """The real objcopy, followed by the Python statements `after` on its `output` and `data`."""
    return script(
        path,
        f"#!{sys.executable} -S\n"
        "import os, subprocess, sys\n"
        f"status = subprocess.call([{need('objcopy')!r}, *sys.argv[1:]])\n"
        "if '--version' in sys.argv: sys.exit(status)\n"
        "output, is_debug = sys.argv[-1], '--only-keep-debug' in sys.argv\n"
        "data = bytearray(open(output, 'rb').read())\n"
        f"{after}\n"
        "open(output, 'wb').write(data)\n",
    )


def record_row(name, data, algorithm="sha256"):
    digest = base64.urlsafe_b64encode(hashlib.new(algorithm, data).digest()).rstrip(b"=").decode()
    return [name, f"{algorithm}={digest}", str(len(data))]


def write_wheel(path, members, tag="py3-none-any", record=None):
    """RECORD comes before the other metadata, where a writer that streams would not have it."""
    metadata = {
        "demo-1.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
        "demo-1.0.dist-info/WHEEL": (
            f"Wheel-Version: 1.0\nGenerator: test\nRoot-Is-Purelib: false\nTag: {tag}\n"
        ).encode(),
    }
    members = {k: v.read_bytes() if isinstance(v, Path) else v for k, v in members.items()}
    rows = [record_row(*member) for member in {**members, **metadata}.items()]
    rows = [row for row in (*rows, [RECORD, "", ""]) if not row[0].endswith("/")]
    record = record or "".join(f'"{name}",{digest},{size}\n' for name, digest, size in rows)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in {**members, RECORD: record.encode(), **metadata}.items():
            info = zipfile.ZipInfo(name, (2021, 2, 3, 4, 5, 6))
            info.external_attr = (0o100755 if data[:4] == b"\x7fELF" else 0o100640) << 16
            info.compress_type = zipfile.ZIP_DEFLATED if len(data) > 20 else zipfile.ZIP_STORED
            wheel.writestr(info, data)
    return path


def assert_right_record(path, algorithm="sha256"):
    with zipfile.ZipFile(path) as wheel:
        names = [name for name in wheel.namelist() if not name.endswith("/") and name != RECORD]
        expected = [record_row(name, wheel.read(name), algorithm) for name in names]
        rows = list(csv.reader(wheel.read(RECORD).decode().splitlines()))
    assert sorted(rows) == sorted([*expected, [RECORD, "", ""]])


def unpack(target, *archives):
    for archive in archives:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(target)
    return target


def gdb(binary, command, store=None):
    """What gdb prints, with the debug files of `store` and of no server."""
    settings = ["-iex", f"set debug-file-directory {store}"] if store else []
    argv = [need("gdb"), "-nx", "-batch", *settings, "-ex", command, binary]
    done = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, **OFFLINE})
    return done.stdout + done.stderr


def with_shared_dwarf(build, directory, link):
    """Programs `one` and `two`, whose common DWARF is in `common`, which they know as `link`."""
    put(build("-g3"), directory / "one")
    put(build("-g3", answer=43), directory / "two")
    run("dwz", "-m", "common", "-M", link, "one", "two", cwd=directory)
    return directory


def with_split_dwarf(program, directory, *more_flags):
    """`app` and `app.dwp`, with no .dwo file left."""
    source = put(program.parent / "app.c", directory / "app.c")
    flags = ["-gdwarf-4", "-gsplit-dwarf", "-DANSWER=42", *more_flags]
    run("gcc", *flags, "app.c", "-o", "app", cwd=directory)
    run("dwp", "-e", "app", cwd=directory)
    for path in (source, *directory.glob("*.dwo")):
        path.unlink()
    return directory / "app"
