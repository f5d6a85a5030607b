"""Bounds on evaluation, so that a build file that loops or grows forever is refused quickly."""

from buildaudit.errors import InputError
from buildaudit.model.place import Location

MAX_TEXT_LENGTH = 1 << 24  # characters in one value
MAX_TEXT_PIECES = 1 << 20  # separately written parts of one value
MAX_HELD_PIECES = 4_000_000  # in all the values and commands that are kept


class LimitExceeded(Exception):
    """Raised where the file and line are not known. The caller turns it into an InputError."""


class StepBudget:
    """Counts the work of one evaluation, and knows the line that is being evaluated."""

    def __init__(
        self, location: Location, max_steps: int, max_depth: int, max_line_steps: int | None = None
    ) -> None:
        self.location = location
        self.max_steps = max_steps  # may be raised as more files are read
        self.max_depth = max_depth
        self.steps = 0
        self.depth = 0
        self.held = 0
        self._max_line_steps = max_line_steps
        self._line_start = 0

    def start_line(self, location: Location) -> None:
        self.location = location
        self._line_start = self.steps

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > self.max_steps:
            raise self.error(f"evaluation exceeds the limit of {self.max_steps:,} steps")
        if self._max_line_steps and self.steps - self._line_start > self._max_line_steps:
            raise self.error(f"evaluation exceeds the limit of {self._max_line_steps:,} steps")

    def descend(self) -> None:
        """Enter a nested call. The caller subtracts one from `depth` when it returns."""
        if self.depth >= self.max_depth:
            raise self.error(f"evaluation exceeds the limit of {self.max_depth:,} nested levels")
        self.depth += 1

    def reserve(self, characters: int, pieces: int = 0) -> None:
        """Account for text that is about to be built."""
        self.check_size(characters, pieces)
        self.spend(characters // 256 + pieces // 8)

    def hold(self, pieces: int) -> None:
        """Account for text that stays in memory. A negative number gives some back."""
        self.held += pieces
        if self.held > MAX_HELD_PIECES:
            limit = f"{MAX_HELD_PIECES:,} pieces"
            raise self.error(f"the variables and commands together exceed the limit of {limit}")

    def check_size(self, characters: int, pieces: int = 0) -> None:
        if characters > MAX_TEXT_LENGTH or pieces > MAX_TEXT_PIECES:
            limit = f"{MAX_TEXT_LENGTH:,} characters or {MAX_TEXT_PIECES:,} pieces"
            raise self.error(f"a value exceeds the limit of {limit}")

    def error(self, cause: str, location: Location | None = None) -> InputError:
        path, line = location or self.location
        return InputError(path, cause, line)
