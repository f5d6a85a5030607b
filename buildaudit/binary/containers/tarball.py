"""The members of a tar file, or those of the container image that it holds."""

from collections.abc import Iterator

from buildaudit.binary.containers import image, tar
from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.source import Source
from buildaudit.errors import InputError


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source | InputError]:
    entries: list[tar.TarEntry] = []
    damage = None
    try:
        for entry in tar.entries(data, source.path, budget, image.is_part_of_image):
            if entry.load or entry.info.issym() or entry.info.islnk():
                entries.append(entry)
    except InputError as error:  # the members before it are still read
        damage = error
    is_image = not damage and (yield from image.members_in_tar(source, entries, budget))
    for entry in entries:
        if entry.load and entry.is_artifact and not is_image:
            yield Source(entry.name, entry.info.size, entry.load, source)
    if damage:
        yield damage
