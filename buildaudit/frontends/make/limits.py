"""The bounds on evaluation, and the ways in which it can end early."""

from buildaudit.errors import InputError
from buildaudit.frontends.shell.text import MAX_TEXT_LENGTH, MAX_TEXT_PIECES
from buildaudit.model.place import Location, Unknown

MAX_MAKEFILE_BYTES = 1 << 26
MAX_DEPTH = 1000  # references, calls and prerequisites inside each other
MAX_INCLUDE_DEPTH = 50
MAX_INCLUDES = 5_000  # in one run of make
MAX_MAKE_DEPTH = 25  # makes started by makes
MAX_LINE_STEPS = 1_000_000  # a step is about one reference expanded, or one word handled
MAX_STEPS = 20_000_000
MAX_ASSUMED_SOURCES = 5  # enough to see the flags; a makefile that lacks more is a template
MAX_GOALS = 300
STEPS_FOR_OTHER_GOALS = 200_000  # and twice what the first build took
PYTHON_FRAMES = 12 * MAX_DEPTH


class NotAudited(Exception):
    """The makefile is not damaged, but gives no build: it stops with $(error), say."""

    def __init__(self, location: Location, reason: str) -> None:
        self.unknown = Unknown(location, reason)


class Mistake(InputError):
    """Make would stop at this, but only if it came to it."""


STOPS = (NotAudited, Mistake)
Stop = NotAudited | Mistake


class Budget:
    """Counts the work done for one project, and knows the line that it is being done for."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.steps = 0
        self.depth = 0
        self._allowed = MAX_LINE_STEPS

    def start_line(self, location: Location) -> None:
        self.location = location
        self._allowed = min(self.steps + MAX_LINE_STEPS, MAX_STEPS)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._allowed:
            limit = MAX_STEPS if self.steps > MAX_STEPS else MAX_LINE_STEPS
            raise self.refusal(f"evaluation runs away: it is past the limit of {limit:,} steps")

    def descend(self) -> None:
        """The caller takes one from `depth` again when it is done."""
        if self.depth >= MAX_DEPTH:
            raise self.refusal(f"evaluation runs away: it nests more than {MAX_DEPTH:,} deep")
        self.depth += 1

    def reserve(self, characters: int, pieces: int = 0) -> None:
        """Account for text that is about to be made."""
        self.check_size(characters, pieces)
        self.spend(characters // 256 + pieces // 8)

    def check_size(self, characters: int, pieces: int) -> None:
        if characters > MAX_TEXT_LENGTH or pieces > MAX_TEXT_PIECES:
            limit = f"{MAX_TEXT_LENGTH:,} characters or {MAX_TEXT_PIECES:,} pieces"
            raise self.refusal(f"expansion runs away: a value is past the limit of {limit}")

    def refusal(self, cause: str, location: Location | None = None) -> InputError:
        path, line = location or self.location
        return InputError(path, cause, line)

    def mistake(self, cause: str, location: Location | None = None) -> Mistake:
        path, line = location or self.location
        return Mistake(path, cause, line)
