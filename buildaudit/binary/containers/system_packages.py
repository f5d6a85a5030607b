"""Which files of a container image are the distribution's, by its dpkg, apk or rpm database.

The user's own packages are in those databases too, and no field says whose a package is. So a
package is audited unless its maintainer is a distributor, or it has the marks of a distribution's
build. In the second case it may still be the user's, so it is skipped by name.
"""

import contextlib
import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from buildaudit.binary.containers.rpm import RpmHeader
from buildaudit.binary.containers.tar import TarEntry
from buildaudit.errors import InputError

MAX_DATABASE_BYTES = 1 << 28

_DPKG_STATUS = r"var/lib/dpkg/(status|status\.d/[^/]+(?<!\.md5sums))"  # status.d in distroless
_DPKG_FILE_LIST = r"var/lib/dpkg/(info/[^/]+\.list|status\.d/[^/]+\.md5sums)"
_APK_DATABASE = r"(usr/)?lib/apk/db/installed"
_RPM_DATABASE = r"(var/lib|usr/lib/sysimage)/rpm/rpmdb\.sqlite"
_DATABASE = re.compile("|".join((_DPKG_STATUS, _DPKG_FILE_LIST, _APK_DATABASE, _RPM_DATABASE)))
_DISTRIBUTOR = re.compile(
    r"[@.](debian\.(org|net)|ubuntu\.com|alpinelinux\.org)>|<cudatools@nvidia\.com>"
    r"|^(Fedora Project|Red Hat|CentOS|Rocky|AlmaLinux|Amazon Linux|Oracle America|(open)?SUSE)"
)
_RPM_NAME, _RPM_VENDOR = 1000, 1011
_RPM_SIGNATURES = (259, 262, 267, 268, 278)


class _InstalledPackage(NamedTuple):
    name: str
    maintainer: str
    has_distribution_marks: bool  # a Debian changelog, an RPM signature, or an aports commit
    paths: list[str]

    @property
    def why_skipped(self) -> str:
        if _DISTRIBUTOR.search(self.maintainer):
            return "the files of the distribution's packages are not audited; --full reads them"
        if self.has_distribution_marks:
            return (
                f"the package {self.name} looks like the distribution's, and is not audited; "
                "if it is yours, check the package itself or use --full"
            )
        return ""


def is_database(name: str) -> bool:
    return bool(_DATABASE.fullmatch(name))


def skipped_files(
    files: Mapping[str, TarEntry], layers: Sequence[Sequence[TarEntry]]
) -> dict[str, str]:
    """The distribution's files, each with a reason to show. One that was replaced since is not."""
    height = {entry.load: number for number, layer in enumerate(layers) for entry in layer}
    databases = {
        name: entry.load()
        for name, entry in files.items()
        if entry.load and is_database(name) and entry.info.size <= MAX_DATABASE_BYTES
    }
    listed: dict[str, tuple[int, str]] = {}
    for database, package in _packages(databases):
        if reason := package.why_skipped:
            listing = height[files[database].load], reason
            listed.update(dict.fromkeys(map(_canonical, package.paths), listing))
    skipped = {}
    for name, entry in files.items():
        listed_at, reason = listed.get(_canonical(name), (-1, ""))
        # The user's binaries may need the files in usr/lib/debug.
        if height[entry.load] <= listed_at and not name.startswith("usr/lib/debug/"):
            skipped[name] = reason
    return skipped


def _canonical(path: str) -> str:
    """One spelling for /lib/x and /usr/lib/x, which most systems have merged."""
    return path.lstrip("/").removeprefix("usr/")


def _packages(databases: Mapping[str, memoryview]) -> Iterator[tuple[str, _InstalledPackage]]:
    """Each package, after the name of the database that lists its files."""
    maintainers = {
        fields.get("Package", ""): fields.get("Maintainer", "")
        for name, data in databases.items()
        if re.fullmatch(_DPKG_STATUS, name)
        for fields in map(dict, _records(data))
    }
    for name, data in databases.items():
        if re.fullmatch(_DPKG_FILE_LIST, name):
            yield name, _dpkg_package(name, data, maintainers)
        elif re.fullmatch(_APK_DATABASE, name):
            yield from ((name, _apk_package(record)) for record in _records(data))
        elif re.fullmatch(_RPM_DATABASE, name):
            yield from ((name, package) for package in _rpm_packages(data))


def _records(data: memoryview) -> Iterator[list[tuple[str, str]]]:
    """Paragraphs of `key: value` lines, as both dpkg and apk write them."""
    for paragraph in str(data, "utf-8", "surrogateescape").split("\n\n"):
        fields = (line.partition(":") for line in paragraph.split("\n"))
        yield [(key, value.strip()) for key, _, value in fields]


def _dpkg_package(
    file_list: str, data: memoryview, maintainers: Mapping[str, str]
) -> _InstalledPackage:
    stem, suffix = posixpath.splitext(posixpath.basename(file_list))
    name = stem.partition(":")[0]  # without its architecture
    paths = str(data, "utf-8", "surrogateescape").split("\n")
    if suffix == ".md5sums":
        paths = [line.partition("  ")[2] for line in paths]
    has_changelog = any(path.endswith("/changelog.Debian.gz") for path in paths)
    return _InstalledPackage(name, maintainers.get(name, ""), has_changelog, paths)


def _apk_package(record: list[tuple[str, str]]) -> _InstalledPackage:
    paths, directory = [], ""
    for key, value in record:
        if key == "F":  # a directory, and then its files
            directory = value
        elif key == "R":
            paths.append(f"{directory}/{value}")
    fields = dict(record)
    return _InstalledPackage(fields.get("P", ""), fields.get("m", ""), bool(fields.get("c")), paths)


def _rpm_packages(data: memoryview) -> Iterator[_InstalledPackage]:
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
                    yield _rpm_package(RpmHeader(memoryview(blob or b""), path))


def _rpm_package(header: RpmHeader) -> _InstalledPackage:
    name, vendor = ("".join(header.strings(tag)[:1]) for tag in (_RPM_NAME, _RPM_VENDOR))
    is_signed = any(tag in header for tag in _RPM_SIGNATURES)
    return _InstalledPackage(name, vendor, is_signed, ["".join(file) for file in header.files()])
