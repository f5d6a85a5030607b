"""The bounds on evaluation, and the ways in which it can end early."""

from buildaudit.errors import InputError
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
STEPS_FOR_OTHER_GOALS = 200_000  # and twice what the first build took, up to as many again
PYTHON_FRAMES = 12 * MAX_DEPTH


class MakeStopped(Exception):
    """The makefile is not damaged, but gives no build: it stops with $(error), say."""

    def __init__(self, location: Location, reason: str) -> None:
        self.unknown = Unknown(location, reason)


class MakeError(InputError):
    """An error at which make stops, but only if it evaluates that text."""


class NotABuild(MakeStopped):
    """The file or goal is for another tool or another platform, so it is skipped."""


STOPS = (MakeStopped, MakeError)
Stop = MakeStopped | MakeError


def make_error(location: Location, cause: str) -> MakeError:
    return MakeError(location.path, cause, location.line)
