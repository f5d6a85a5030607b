"""The members of any container."""

import importlib

from buildaudit.binary.containers.limits import MAX_DEPTH, SizeBudget, SizeLimitError
from buildaudit.binary.source import Source, normal_name
from buildaudit.errors import InputError

# Each has `members(source, data, budget)`, which yields a Source for a member that may be worth
# reading and an InputError for one that is damaged, and raises when it can go no further.
_READERS = {"ar": "ar", "universal": "universal", "zip": "zip", "tar": "tar", "compressed": "tar"}


def list_members(
    source: Source, data: memoryview, budget: SizeBudget
) -> tuple[list[Source], list[InputError]]:
    """What can be read of a container, even a damaged one. Fills in `source.members`."""
    if source.depth >= MAX_DEPTH:
        return [], [
            SizeLimitError(source.path, f"archives are nested past the limit of {MAX_DEPTH}")
        ]
    reader = importlib.import_module(f"{__package__}.{_READERS[source.format or '']}")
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
