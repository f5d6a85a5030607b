"""The command that stands for a packaging tool's strip."""

import os

from buildaudit.model.build import Command, Word
from buildaudit.model.place import Location, Unknown

_EVERY_BINARY = "<wheel>/*"


def strip_command(
    place: Location, via: str, target: str, *options: str, unresolved: Unknown | None = None
) -> Command:
    words = tuple(Word(text, place, via=via) for text in ("strip", *options, _EVERY_BINARY))
    return Command(
        words,
        os.path.dirname(place.path),
        place,
        target,
        installs=True,
        unresolved_condition=unresolved,
    )
