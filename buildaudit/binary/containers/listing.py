"""Opening a file to learn its format, and listing the members of any container."""

import importlib
from collections import OrderedDict

from buildaudit.binary.containers.limits import MAX_DEPTH, SizeBudget, SizeLimitError
from buildaudit.binary.formats import HEAD_BYTES, format_inside, format_of, is_image_directory
from buildaudit.binary.source import Address, Source, file_source, normal_name
from buildaudit.errors import InputError

# By format, the module whose `members(source, data, budget)` yields a Source for a member that may
# be worth reading and an InputError for one that is damaged, and raises when it can go no further.
CONTAINERS = {
    "ar": "ar",
    "deb": "ar",
    "universal": "universal",
    "zip": "zip",
    "tar": "tarball",
    "compressed": "compressed",
    "rpm": "rpm",
    "image-directory": "image",
}
_MOST_OPEN_ARCHIVES = 8  # each holds a file open, and may fill a temporary one

Listing = tuple[list[Source], list[InputError]]


def open_source(source: Source) -> memoryview:
    """The bytes of `source`, whose format is known from then on."""
    if not source.archive and is_image_directory(source.name):
        source.format = "image-directory"
        return memoryview(b"")
    data = source.load()
    source.format = format_of(bytes(data[:HEAD_BYTES]))
    if source.format == "compressed" and format_inside(data, source.name) == "tar":
        source.format = "tar"
    return data


def list_members(source: Source, data: memoryview, budget: SizeBudget) -> Listing:
    """What can be read of a container, even a damaged one. Fills in `source.members`."""
    if len(source.address) > MAX_DEPTH:
        cause = f"archives are nested past the limit of {MAX_DEPTH}"
        return [], [SizeLimitError(source.path, cause)]
    reader = importlib.import_module(f"{__package__}.{CONTAINERS[source.format or '']}")
    members: list[Source] = []
    errors: list[InputError] = []
    try:
        for found in reader.members(source, data, budget):
            if isinstance(found, Source):
                members.append(found)
            else:
                errors.append(found)
    except InputError as error:
        errors.append(error)
    source.members = {normal_name(member.name): member for member in members}
    return members, errors


class ArchiveCache:
    """Goes back to a member of an archive, and keeps the last few archives listed."""

    def __init__(self) -> None:
        self.inputs: dict[str, Source] = {}  # files on disk that may be listed already
        self._recent: OrderedDict[str, tuple[Source, list[InputError]]] = OrderedDict()

    def listed(self, archive: Source) -> tuple[Source, list[InputError]]:
        """The archive with its `members`, and the damage that listing it met."""
        if archive.members:
            return archive, []
        if archive.path not in self._recent:
            copy = Source(archive.name, archive.size, archive.load, archive.archive)
            self._recent[archive.path] = copy, self._list(copy)
            if len(self._recent) > _MOST_OPEN_ARCHIVES:
                self._recent.popitem(last=False)
        self._recent.move_to_end(archive.path)
        return self._recent[archive.path]

    def at(self, address: Address) -> Source | None:
        source: Source | None = self.inputs.get(address[0]) or file_source(address[0])
        for name in address[1:]:
            source = self.listed(source)[0].member(name) if source else None
        return source

    def _list(self, archive: Source) -> list[InputError]:
        try:
            data = open_source(archive)
            if archive.format not in CONTAINERS:
                return [InputError(archive.path, "not an archive")]
            return list_members(archive, data, SizeBudget(archive.size))[1]
        except InputError as error:
            return [error]
        except OSError as error:  # no room in the temporary directory
            return [InputError.from_os_error(archive.path, error)]
