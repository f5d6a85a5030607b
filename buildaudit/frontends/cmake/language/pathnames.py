"""Operations on the text of a path, for which `posixpath` has no single call."""

import posixpath


def resolved(*parts: str) -> str:
    """The parts joined, without `.` and `..`. Links are not followed."""
    return posixpath.normpath(posixpath.join(*parts))


def is_under(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")
