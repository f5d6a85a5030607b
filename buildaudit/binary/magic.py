"""The first bytes of formats that have no plain magic number. Every file of a tree is tested."""

import re
import struct

CUPY_CHECKSUM_BYTES = 40
COFF_MACHINES = {0x14C: "x86", 0x8664: "x86-64", 0x1C4: "arm", 0xAA64: "aarch64"}
# Starts import stubs, /bigobj objects and /GL objects, in place of a machine and a section count.
COFF_EXTENDED = b"\0\0\xff\xff"

_SHA1_DIGITS = re.compile(rb"[0-9a-f]{40}")
_COFF_HEADER = struct.Struct("<HH12xH2x8s")  # machine, sections, optional header size; a name


def has_cupy_checksum(head: bytes | memoryview) -> bool:
    return bool(_SHA1_DIGITS.match(head))


def is_coff_object(head: bytes) -> bool:
    """Whether it is a Windows object file, or a stub of an import library."""
    if len(head) < _COFF_HEADER.size:
        return False
    if head.startswith(COFF_EXTENDED):
        return head[4] <= 2 and int.from_bytes(head[6:8], "little") in COFF_MACHINES
    machine, sections, optional_size, name = _COFF_HEADER.unpack_from(head)
    return machine in COFF_MACHINES and sections > 0 and not optional_size and name[:1] in b"./"
