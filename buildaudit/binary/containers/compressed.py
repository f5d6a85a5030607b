"""A single compressed file, such as module.ko.xz."""

import contextlib
import os
from collections.abc import Iterator

from buildaudit.binary import streams
from buildaudit.binary.codecs import codec_of
from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.sequential import ForwardStream, MemberFile
from buildaudit.binary.formats import HEAD_BYTES, format_inside
from buildaudit.binary.source import Source
from buildaudit.errors import InputError


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source]:
    if not format_inside(data, source.name):
        return
    unpacked = streams.unpack(data, codec_of(bytes(data[:HEAD_BYTES])))
    try:
        with contextlib.closing(MemberFile()) as kept:
            size, load = kept.add(b"", ForwardStream(unpacked, source.path, budget).pieces())
    except streams.StreamError as error:
        raise InputError(source.path, f"the archive {error}") from None
    yield Source(os.path.splitext(source.base_name)[0], size, load, source)
