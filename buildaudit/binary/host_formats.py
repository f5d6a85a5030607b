"""Hands a binary to the reader of its format, which is imported only then."""

from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.facts import DeviceCode, HostFacts, Undecided
from buildaudit.binary.optional import is_installed, needs_package
from buildaudit.binary.source import Source
from buildaudit.model.reading import ReadOptions


def read_host(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts | None:
    """None if `source.format` is not a binary's, or the file holds nothing to judge."""
    if source.format == "elf":
        from buildaudit.binary.elf.host import read_elf

        return read_elf(source, data, options, finder)
    if source.format in ("pe", "mach-o"):
        return _read_with_lief(source, data, options, finder)
    if source.format == "coff":
        from buildaudit.binary.coff import read_coff

        return read_coff(data, source.path)
    if source.format == "device":
        return HostFacts(device_code=(DeviceCode(data),))
    if source.format == "bitcode":
        return _unknown("it holds LLVM bitcode, so its code is made at link time")
    if source.archive and source.name.endswith((".o", ".obj")):
        return _unknown("it is not in an object format that buildaudit reads")
    return None


def _read_with_lief(
    source: Source, data: memoryview, options: ReadOptions, finder: DebugFinder
) -> HostFacts:
    if not is_installed("lief"):
        return _unknown(f"reading Windows and macOS files {needs_package('lief')}")
    from buildaudit.binary import lief_support, macho, pe

    read, kind = (pe.read_pe, "PE") if source.format == "pe" else (macho.read_macho, "Mach-O")
    with lief_support.guarded(source.path, kind):
        return read(source, data, options, finder)


def _unknown(reason: str) -> HostFacts:
    return HostFacts(unknowns=(Undecided(reason),))
