"""RPM packages: their headers, and both kinds of cpio payload."""

from fuzz.host_code import read
from tests.binary import writers
from tests.binary.containers.packages import indexed_rpm

run = read


def _with_names(library):
    def entry(name, mode, contents):
        fields = (1, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
        head = b"070701" + b"".join(b"%08x" % field for field in fields) + name + b"\0"
        return head + bytes(-len(head) % 4) + contents + bytes(-len(contents) % 4)

    return entry(b"./lib/a.so", 0o100755, library) + entry(b"TRAILER!!!", 0, b"")


def seeds():
    library = writers.library()
    return [
        indexed_rpm(library),
        indexed_rpm(library, compress=bytes),
        indexed_rpm(library, compress=lambda _: _with_names(library)),
    ]
