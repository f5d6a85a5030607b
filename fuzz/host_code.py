"""What the targets for host files and archives do with their input."""

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.reader import Reader
from buildaudit.binary.source import Source
from buildaudit.model.reading import ReadOptions


def read(data):
    """As the only member of an archive, so that no name in it leads to a file on disk."""
    source = Source("input", len(data), memoryview(data).toreadonly, Source("/fuzz", 0, None))
    budget = SizeBudget(0)
    budget.byte_limit = 1 << 24
    reading = Reader(ReadOptions(code=True)).read(source, budget)
    if reading.errors:
        raise reading.errors[0]
