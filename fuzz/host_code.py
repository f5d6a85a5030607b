"""What the targets for host files and archives do with their input."""

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.reader import Reader
from buildaudit.binary.source import SkippedInput, Source
from buildaudit.model.reading import ReadOptions


def with_tar_checksums(data):
    """Makes each tar header's checksum right, or no change to a header would get past it."""
    mended = bytearray(data)
    for at in range(0, len(data) - 511, 512):
        if data[at + 257 : at + 262] == b"ustar":
            mended[at + 148 : at + 156] = b" " * 8
            mended[at + 148 : at + 155] = b"%06o\0" % sum(mended[at : at + 512])
    return bytes(mended)


def read(data):
    """As the only member of an archive, so that no name in it leads to a file on disk."""
    data = with_tar_checksums(data)
    source = Source("input", len(data), memoryview(data).toreadonly, Source("/fuzz", 0, None))
    budget = SizeBudget(0)
    budget.byte_limit = 1 << 24
    reading = Reader(ReadOptions(code=True)).read(source, budget)
    for error in reading.errors:
        if not isinstance(error, SkippedInput):
            raise error
