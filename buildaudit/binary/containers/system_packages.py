"""Which files of a container image its package manager installed: dpkg, apk or rpm."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence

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


def installed_files(
    files: Mapping[str, TarEntry], layers: Sequence[Sequence[TarEntry]]
) -> set[str]:
    """The names in `files` that a database lists, unless a later layer has replaced the file."""
    height = {entry.load: number for number, layer in enumerate(layers) for entry in layer}
    listed_at: dict[str, int] = {}
    for name, entry in files.items():
        if entry.load and is_database(name) and entry.info.size <= MAX_DATABASE_BYTES:
            paths = map(_canonical, _paths_in(name, entry.load()))
            listed_at.update(dict.fromkeys(paths, height[entry.load]))
    return {
        name
        for name, entry in files.items()
        if height[entry.load] <= listed_at.get(_canonical(name), -1)
        and not name.startswith("usr/lib/debug/")  # the user's binaries may need these
    }


def _canonical(path: str) -> str:
    """One spelling for /lib/x and /usr/lib/x, which most systems have merged."""
    return path.lstrip("/").removeprefix("usr/")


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
                    yield from map("".join, RpmHeader(memoryview(blob or b""), path).files())
