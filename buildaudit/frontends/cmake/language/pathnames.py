"""Paths as cmake spells them on every system: with forward slashes, after a drive on Windows."""

import os
import posixpath


def portable(path: str) -> str:
    return path if os.sep == "/" else path.replace(os.sep, "/")


def native(path: str) -> str:
    """For paths that leave the reader, which others compare with their own."""
    return path if os.sep == "/" else path.replace("/", os.sep)


def is_absolute(path: str) -> bool:
    return path.startswith("/") or (path[1:3] == ":/" and path[0].isalpha())


def joined(path: str, *rest: str) -> str:
    for name in rest:
        path = name if is_absolute(name) else posixpath.join(path, name)
    return path


def resolved(*parts: str) -> str:
    """The parts joined, without `.` and `..`. Links are not followed."""
    return posixpath.normpath(joined(*parts))


def relative(path: str, base: str) -> str:
    if os.path.splitdrive(path)[0].lower() != os.path.splitdrive(base)[0].lower():
        return path
    return portable(os.path.relpath(path, base))


def is_under(path: str, directory: str) -> bool:
    return not directory or path == directory or path.startswith(directory.rstrip("/") + "/")
