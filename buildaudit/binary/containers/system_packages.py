"""Which files of a container image its package manager installed: dpkg, apk or rpm."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping

from buildaudit.binary.containers.rpm import RpmHeader
from buildaudit.binary.containers.tar import TarEntry
from buildaudit.errors import InputError

MAX_DATABASE_BYTES = 1 << 28

_DATABASE = re.compile(
    r"var/lib/dpkg/(info/[^/]+\.list|status\.d/[^/]+\.md5sums)"  # the second in distroless images
    r"|(usr/)?lib/apk/db/installed"
    r"|(var/lib|usr/lib/sysimage)/rpm/rpmdb\.sqlite"
)


def is_database(name: str) -> bool:
    return bool(_DATABASE.fullmatch(name))


def canonical(path: str) -> str:
    """One spelling for /lib/x and /usr/lib/x, which most systems have merged."""
    return path.lstrip("/").removeprefix("usr/")


def installed_files(files: Mapping[str, TarEntry]) -> set[str]:
    """Their canonical paths. Debug files are left out, since the user's binaries may need them."""
    paths: set[str] = set()
    for name, entry in files.items():
        if entry.load and is_database(name) and entry.info.size <= MAX_DATABASE_BYTES:
            paths.update(map(canonical, _paths_in(name, entry.load())))
    return {path for path in paths if not path.startswith("lib/debug/")}


def _paths_in(database: str, data: memoryview) -> Iterator[str]:
    if database.endswith(".sqlite"):
        yield from _rpm_paths(data)
        return
    directory = ""
    for line in str(data, "utf-8", "surrogateescape").split("\n"):
        if database.endswith(".list"):
            yield line
        elif database.endswith(".md5sums"):
            yield line.partition("  ")[2]
        elif line.startswith("F:"):  # apk: a directory, and then its files
            directory = line[2:]
        elif line.startswith("R:"):
            yield f"{directory}/{line[2:]}"


def _rpm_paths(data: memoryview) -> Iterator[str]:
    """A database that cannot be read lists nothing, so that every file is audited."""
    import sqlite3

    with tempfile.TemporaryDirectory() as directory, contextlib.suppress(sqlite3.Error, InputError):
        path = os.path.join(directory, "rpmdb.sqlite")
        with open(path, "wb") as file:
            file.write(data)
        with contextlib.closing(sqlite3.connect(path)) as database:
            kind = database.execute("SELECT type FROM sqlite_master WHERE name = 'Packages'")
            if kind.fetchone() == ("table",):  # a view could run for ever
                for (blob,) in database.execute("SELECT CAST(blob AS BLOB) FROM Packages"):
                    yield from RpmHeader(memoryview(blob or b""), path).file_names()
