"""Windows object files, as static libraries hold them. They need only their section table."""

import struct

from buildaudit.binary import facts
from buildaudit.binary.facts import DeviceCode, HostFacts, Undecided
from buildaudit.binary.magic import COFF_EXTENDED, COFF_MACHINES
from buildaudit.binary.mapping import c_string, part
from buildaudit.model.artifact import Host

# Each gives the machine, the number of sections, and the symbol table's offset and length.
_HEADER = struct.Struct("<HH4xII4x")
_BIG_HEADER = struct.Struct("<6xH36xIII")
_SYMBOL_BYTES = {_HEADER: 18, _BIG_HEADER: 20}
_SECTION = struct.Struct("<8s8xII12xI")  # name, size, offset, flags
_IMPORT_STUB = 0  # as the version in an extended header
_BIG_OBJECT_CLASS = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_EXECUTE = 0x20000000
_DEVICE_SECTIONS = (".nv_fatb", "__nv_rel", ".hip_fat")
_LINE_SECTIONS = (".debug$T", ".debug$P", ".debug_line")  # MSVC writes .debug$S even without /Z7


def read_coff(data: memoryview, path: str) -> HostFacts | None:
    """None for a stub of an import library, which holds no code."""
    header = _HEADER
    if data[:4] == COFF_EXTENDED:
        if data[4] == _IMPORT_STUB:
            return None
        if data[12:28] != _BIG_OBJECT_CLASS:
            reason = "it was compiled with /GL, so its code is made at link time"
            return HostFacts(unknowns=(Undecided(reason),))
        header = _BIG_HEADER
    machine, count, symbols_at, symbols = header.unpack(
        part(data, 0, header.size, path, "the COFF header")
    )
    long_names = data[symbols_at + symbols * _SYMBOL_BYTES[header] :]
    table = part(data, header.size, count * _SECTION.size, path, "the section table")
    has_code = has_lines = False
    device_code = []
    for short_name, size, offset, flags in _SECTION.iter_unpack(table):
        name = section_name(c_string(short_name, 0), long_names)
        if name.startswith(".idata$"):  # a stub as MinGW writes it
            return None
        stored = part(data, offset, size if offset else 0, path, f"section {name[:80]}")
        has_code |= bool(stored and flags & _EXECUTE)
        has_lines |= bool(stored) and name in _LINE_SECTIONS
        if stored and name.startswith(_DEVICE_SECTIONS):
            device_code.append(DeviceCode(stored))
    host = Host("pe", COFF_MACHINES[machine], "object", has_code, symbols=True, lines=has_lines)
    return HostFacts(host, tuple(device_code), (facts.ELF_ONLY,) if has_code else ())


def section_name(short: str, long_names: memoryview) -> str:
    """A name of more than eight characters is kept after the symbol table, as `/OFFSET`."""
    is_long = short.startswith("/") and short[1:].isascii() and short[1:].isdecimal()
    return c_string(long_names[int(short[1:]) :][:256], 0) if is_long else short
