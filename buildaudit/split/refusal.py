"""The reasons for which a file is not split, and the result that each gives."""

import os

from buildaudit.errors import BuildauditError, InputError
from buildaudit.files import shown_path
from buildaudit.model.split import SplitResult
from buildaudit.split import workspace


class Refusal(Exception):
    """Splitting would do harm or no good. The text follows the file's name in a report."""


class AlreadyStripped(Refusal):
    """The file has no symbols or debug info left to move."""


class UnsupportedFile(Refusal):
    """A kind of file that is never split. It is a refusal only where the user named the file."""


class IsDebugFile(Exception):
    """The input is itself a debug file, as when `split *` is run twice."""


class VerificationError(Exception):
    """A tool's output failed verification. The text is a clause: "the build-id differs"."""


EXPECTED = (Refusal, IsDebugFile, BuildauditError, OSError)


def result_of_error(path: str, error: Exception, named: bool) -> SplitResult:
    """The result for a file whose split ended in one of EXPECTED."""
    if isinstance(error, IsDebugFile) or (isinstance(error, UnsupportedFile) and not named):
        return SplitResult(path, "skipped", str(error))
    if isinstance(error, Refusal):
        return SplitResult(path, "refused", str(error))
    if isinstance(error, OSError):
        name = error.filename2 or error.filename
        # A temporary file's name means nothing to the user, so name the directory that it is in.
        place = name.partition(os.sep + workspace.PREFIX)[0] if isinstance(name, str) else path
        error = InputError.from_os_error(place, error)
    if isinstance(error, InputError):
        shown = InputError(shown_path(error.path), error.cause, error.line)
        return SplitResult(path, "failed", error.cause if error.path == path else str(shown))
    return SplitResult(path, "failed", str(error))
