"""Small host files made byte by byte, for what no compiler would write and for fuzzing."""

import io
import struct
import tarfile
import zipfile
import zlib
from typing import NamedTuple

TEXT_ADDRESS, UNWIND_ADDRESS = 0x1000, 0x800000
FUNCTION_BYTES = 16


class Section(NamedTuple):
    name: str
    data: bytes
    type: int = 1
    flags: int = 0
    address: int = 0
    link: int = 0
    info: int = 0


def elf(sections, kind=3, machine=62, bits=64, order="<"):
    def pack(fields, *values):
        return struct.pack(order + fields.replace("P", "Q" if bits == 64 else "I"), *values)

    header_size, segment_size, entry_size = (64, 56, 64) if bits == 64 else (52, 32, 40)
    names = b"\0" + b"".join(s.name.encode() + b"\0" for s in sections) + b".shstrtab\0"
    body = pack("I", 1).ljust(segment_size, b"\0") if kind != 1 else b""
    table = bytes(entry_size)
    for s in [*sections, Section(".shstrtab", names, 3)]:
        name = names.index(b"\0" + s.name.encode() + b"\0") + 1
        place = (s.address, header_size + len(body), len(s.data))
        table += pack("IIPPPPIIPP", name, s.type, s.flags, *place, s.link, s.info, 1, 0)
        body += s.data
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    places = (0, header_size, header_size + len(body))
    counts = (segment_size, int(kind != 1), entry_size, len(sections) + 2, len(sections) + 1)
    return (
        ident
        + pack("HHIPPPIHHHHHH", kind, machine, 1, *places, 0, header_size, *counts)
        + body
        + table
    )


def compressed(section, size=None):
    header = struct.pack("<I4xQQ", 1, len(section.data) if size is None else size, 1)
    return section._replace(data=header + zlib.compress(section.data), flags=0x800)


def text(keeps):
    """An x86-64 function for each of `keeps`, which calls the first."""
    code = b"".join(
        (b"\x55\x48\x89\xe5" if keep else b"\x48\x83\xec\x08")
        + b"\xe8"
        + struct.pack("<i", -FUNCTION_BYTES * number - 9)
        + b"\x31\xc0\x0f\x1f\x00\x5d\xc3"
        for number, keep in enumerate(keeps)
    )
    return Section(".text", code, flags=6, address=TEXT_ADDRESS)


def eh_frame(keeps):
    parts = [struct.pack("<II", 16, 0) + b"\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08"]
    for number, keep in enumerate(keeps):
        at = 20 + 28 * number
        program = b"\x41\x0e\x10\x86\x02\x43\x0d\x06" if keep else b"\x44\x0e\x10"
        start = TEXT_ADDRESS + FUNCTION_BYTES * number - (UNWIND_ADDRESS + at + 8)
        parts.append(struct.pack("<IIiIx11s", 24, at + 4, start, FUNCTION_BYTES, program))
    return Section(".eh_frame", b"".join(parts), flags=2, address=UNWIND_ADDRESS)


def line_table(version):
    """One row, in unit.c."""
    files = b"\0unit.c\0\0\0\0\0"
    if version == 5:
        files = b"\1\1\x08\1/src\0" + b"\2\1\x08\2\x0b\1unit.c\0\0"
    header = b"\1\1\1\xfb\x0e\x0d" + bytes(12) + files
    rows = b"\0\x09\2" + struct.pack("<Q", TEXT_ADDRESS) + b"\1\0\1\1"
    start = struct.pack("<H", version) + b"\x08\0" * (version == 5)
    table = start + struct.pack("<I", len(header)) + header + rows
    return struct.pack("<I", len(table)) + table


def dwarf(size, version=4):
    """One unit that covers `size` bytes of code, by a range list."""
    abbrev = b"\x02\x24\0\x0b\x21\x04\0\0\x01\x11\0\x25\x0e\x03\x08\x10\x17\x55\x17\0\0\0"
    header = struct.pack("<HBBI", 5, 1, 8, 0) if version == 5 else struct.pack("<HIB", 4, 0, 8)
    unit = header + b"\x01" + bytes(4) + b"unit.c\0" + bytes(8)
    span = struct.pack("<QQ", TEXT_ADDRESS, TEXT_ADDRESS + size)
    return [
        Section(".debug_info", struct.pack("<I", len(unit)) + unit),
        Section(".debug_abbrev", abbrev),
        Section(".debug_str", b"GNU C17 12 -O2\0"),
        Section(".debug_ranges", span + bytes(16)),
        Section(".debug_rnglists", b"\x06" + span + b"\0"),
        Section(".debug_line", line_table(version)),
    ]


def symbols(names, first_number):
    """A symbol table that names the functions of section 1, and its strings."""
    strings, rows = (
        bytearray(b"\0unit.c\0"),
        [bytes(24), struct.pack("<IBBHQQ", 1, 4, 0, 0xFFF1, 0, 0)],
    )
    for number, name in enumerate(names):
        address = TEXT_ADDRESS + FUNCTION_BYTES * number
        rows.append(struct.pack("<IBBHQQ", len(strings), 2, 0, 1, address, FUNCTION_BYTES))
        strings += name.encode() + b"\0"
    table = Section(".symtab", b"".join(rows), 2, link=first_number + 1)
    return [table, Section(".strtab", bytes(strings), 3)]


def library(keeps=(True, True, False), extra=(), names=None, **header):
    names = names or [f"function{number}" for number in range(len(keeps))]
    return elf([text(keeps), eh_frame(keeps), *symbols(names, 3), *extra], **header)


def coff():
    """A Windows object with a section of code, and one whose name is long."""
    header = struct.pack("<HH4xII4x", 0x8664, 2, 104, 0)
    code = struct.pack("<8s8xII12xI", b".text", 2, 100, 0x20000020)
    lines = struct.pack("<8s8xII12xI", b"/4", 2, 102, 0)
    return header + code + lines + b"\x90\xc3\1\2" + b"\x10\0\0\0.debug_line\0"


def ar(members, magic=b"!<arch>\n"):
    return magic + b"".join(
        f"{name:16}{'':32}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def tarred(members, mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def pe():
    optional = struct.pack("<H22xQII16xII44xI", 0x20B, 1 << 32, 4096, 512, 8192, 512, 16) + bytes(
        128
    )
    header = b"PE\0\0" + struct.pack("<HH12xHH", 0x8664, 1, len(optional), 0x2022)
    section = struct.pack("<8sIIII12xI", b".text", 1, 4096, 512, 512, 0x60000020)
    start = b"MZ" + bytes(58) + struct.pack("<I", 64) + header + optional + section
    return start.ljust(512, b"\0") + b"\xc3".ljust(512, b"\0")


def macho():
    section = struct.pack("<16s16sQQI12xI12x", b"__text", b"__TEXT", 256, 1, 256, 0x80000400)
    segment = struct.pack("<II16s4Q4I", 0x19, 152, b"__TEXT", 0, 257, 0, 257, 5, 5, 1, 0) + section
    commands = segment + struct.pack("<II", 0x1B, 24) + bytes(range(16))
    header = struct.pack("<8I", 0xFEEDFACF, 0x1000007, 3, 6, 2, len(commands), 0, 0)
    return (header + commands).ljust(256, b"\0") + b"\xc3"


def pdb():
    dbi = struct.pack("<24xI36x", 68) + struct.pack("<44xI16x", 8) + b"a\0b\0"
    blocks = [
        b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0" + struct.pack("<6I", 512, 1, 5, 28, 0, 1),
        struct.pack("<I", 2),
        struct.pack("<7I", 4, 0, 28, 0, len(dbi), 3, 4),
        bytes(range(28)),
        dbi,
    ]
    return b"".join(block.ljust(512, b"\0") for block in blocks)
