"""The reasons for which a file is not split, and the result that each gives."""

import os
import re

from buildaudit import roles
from buildaudit.errors import BuildauditError, InputError
from buildaudit.files import shown_path
from buildaudit.model.split import SplitResult
from buildaudit.split import workspace

EXCLUDED = "is excluded"
BUNDLED = "is bundled"
SPLIT_ELSEWHERE = "was split before, by someone else or into another --debug-dir"

_PACKAGE_ADVICE = {
    "a Debian package": "let dh_strip make its -dbgsym package, or split its files before packing",
    "an RPM": "let rpmbuild make its -debuginfo package, or split its files before packing",
    "a conda package": "run split in the recipe's build script",
    "a container image": "run split in the stage that builds its files",
    "a source distribution": "split the wheels that are built from it",
}
_LIBRARY_NAME = re.compile(r"lib[^/]*\.so(\.\w+)*")


class Refusal(Exception):
    """Splitting would do harm or no good. The text follows the file's name in a report."""


class AlreadyStripped(Refusal):
    """The file has no symbols or debug info left to move."""

    def __init__(self, reason: str, debug_link: str = "") -> None:
        super().__init__(reason)
        self.debug_link = debug_link


class UnsupportedFile(Refusal):
    """A kind of file that is never split. It is a refusal only where the user named the file."""


class SkippedFile(Exception):
    """A file that is skipped even where the user named it, as `split dist/*` does."""


class OtherPackage(SkippedFile):
    """A package whose metadata or signature rewriting it would break."""

    def __init__(self, kind: str) -> None:
        advice = _PACKAGE_ADVICE.get(kind, "split its files before they are packed")
        super().__init__(f"is {kind}, which is not rewritten; {advice}")


class IsDebugFile(SkippedFile):
    """The input is itself a debug file, as when `split *` is run twice."""


class VerificationError(Exception):
    """A tool's output failed verification. The text is a clause: "the build-id differs"."""


EXPECTED = (Refusal, SkippedFile, BuildauditError, OSError)


def unless_bundled(error: Exception, path: str) -> Exception:
    """Other people's files are skipped where ours are refused. `path` starts at the input.

    They are those in a vendored or bundled directory, those whose debug file is kept elsewhere as
    a distribution's is, and any plain library that came stripped: what a project links against is
    shipped with it far more often than a program is.
    """
    *directories, name = re.split("[/!]", path)
    is_vendored = roles.is_bundled_library(path) or any(map(roles.is_vendored_name, directories))
    if isinstance(error, AlreadyStripped):
        is_python_module = ".cpython-" in name or ".abi3." in name
        is_library = _LIBRARY_NAME.fullmatch(name) and not is_python_module
        if is_vendored or (is_library and error.debug_link != f"{name}.debug"):
            return UnsupportedFile("is a bundled library that came stripped")
        if error.debug_link not in ("", f"{name}.debug") and not is_python_module:
            return UnsupportedFile(f"{SPLIT_ELSEWHERE}; its debug file is {error.debug_link}")
    elif is_vendored and type(error) is Refusal:
        return UnsupportedFile(f"{BUNDLED}, and {error}")
    return error


def result_of_error(path: str, error: Exception, named: bool) -> SplitResult:
    """The result for a file whose split ended in one of EXPECTED."""
    if isinstance(error, SkippedFile) or (isinstance(error, UnsupportedFile) and not named):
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
