"""The files that a build would see: the project's own as they are, the system's as assumed."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.shell.text import PLACEHOLDER

MAX_MATCHES = 1_000_000  # paths that one wildcard or one `find` may visit

_SYSTEM = (
    *("/usr/", "/opt/", "/etc/", "/bin/", "/sbin/", "/lib/", "/lib32/", "/lib64/"),
    *("/dev/", "/proc/", "/sys/", "/include/", "/share/"),
)
_OTHER_SYSTEMS = (
    *("/System/", "/Library/", "/Applications/", "/Developer/", "/cygdrive/", "/boot/system/"),
    *("/opt/homebrew/", "/opt/local/", "/usr/local/opt/", "/usr/local/Cellar/", "/sw/"),
)
_STAND_INS = {ord(mark): 0xE100 + ord(mark) for mark in " \t:;#%&|()[]<>*?'\"`$,=\\"}
_ORIGINALS = {stand_in: mark for mark, stand_in in _STAND_INS.items()}


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or ("[" in pattern and "]" in pattern)


def as_one_word(path: str) -> str:
    """`path` with stand-ins for the characters at which make or sh would split it.

    Where a project is checked out must not change its verdict, and $(CURDIR) brings that in.
    """
    return path.translate(_STAND_INS)


def restored(text: str) -> str:
    return text if text.isascii() else text.translate(_ORIGINALS)


def resolve(directory: str, path: str) -> str:
    path = restored(path)
    whole = path if path.startswith("/") else f"{directory}/{path}"
    is_normal = "/." not in whole and "//" not in whole and not whole.endswith("/")
    return whole if is_normal else "/" + posixpath.normpath(whole).lstrip("/")


class Tree:
    """Reads each directory once, and never the system's: they would tie a verdict to a machine."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._own = "/".join(root.split("/")[:3]) + "/"  # a project may well be in /usr/src
        self.made: set[str] = set()  # what the build that is being followed has made so far
        self._listings: dict[str, frozenset[str]] = {}

    def is_system(self, path: str) -> bool:
        path += "/"
        return path.startswith(_SYSTEM + _OTHER_SYSTEMS) and not path.startswith(self._own)

    def shown(self, text: str) -> str:
        """`text` for a message, with the project's paths as reports give them."""
        text = restored(text)
        if self._own[:-1] in text:  # seldom, and the pattern is compiled for each project
            own = re.escape(self._root) + r"(?![^/ ])[^ ]*|" + re.escape(self._own) + "[^ ]*"
            text = re.sub(rf"(?<![\w./])(?:{own})", lambda path: shown_path(path[0]), text)
        return text.replace(PLACEHOLDER, "...")

    def listing(self, directory: str) -> frozenset[str]:
        names = self._listings.get(directory)
        if names is None:
            names = frozenset(() if self.is_system(directory) else filesystem.list_dir(directory))
            self._listings[directory] = names
        return names

    def has(self, path: str) -> bool:
        """Whether the project holds `path`, which is absolute and normalised."""
        directory, _, name = path.rpartition("/")
        return name in self.listing(directory or "/")

    def exists(self, path: str) -> bool | None:
        """None where that depends on the machine."""
        if PLACEHOLDER in path:
            return None
        if self.has(path):
            return True
        if not self.is_system(path):
            return False
        if (path + "/").startswith(_OTHER_SYSTEMS) or path == "/usr/bin/nvcc":
            return False
        return True if path.startswith("/usr/local/cuda") or path.endswith("/nvcc") else None

    def glob(self, directory: str, pattern: str) -> list[str]:
        """The matches, sorted, and spelt as the pattern is."""
        found = [""]
        for component in pattern.split("/"):
            if not has_wildcard(component):
                found = [f"{prefix}{component}/" for prefix in found]
                continue
            matches: list[str] = []
            for prefix in found:
                matches += [
                    f"{prefix}{name}/"
                    for name in self.listing(resolve(directory, prefix))
                    if fnmatchcase(name, component) and (name[0] != "." or component[0] == ".")
                ]
                if len(matches) > MAX_MATCHES:
                    raise InputError(directory, f"`{pattern}` matches over {MAX_MATCHES:,} paths")
            found = matches
        paths = sorted(path[:-1] for path in found)
        if pattern.endswith(("/", "/.", "/..")) or pattern in (".", ".."):
            return [path for path in paths if filesystem.is_dir(resolve(directory, path))]
        return [path for path in paths if self.has(resolve(directory, path))]

    def walk(self, directory: str, top: str, depth: int) -> Iterator[tuple[str, bool, int]]:
        """Each path from `top` down to `depth`, whether it is a directory, and how deep it is."""
        pending = [(top, 0)]
        for _ in range(MAX_MATCHES):
            if not pending:
                return
            path, level = pending.pop()
            whole = resolve(directory, path)
            is_directory = filesystem.is_dir(whole) and not (level and filesystem.is_link(whole))
            yield path, is_directory, level
            if is_directory and level < depth:
                names = sorted(self.listing(whole) - {".git"}, reverse=True)
                pending += [(posixpath.join(path, name), level + 1) for name in names]
        raise InputError(directory, f"`find {top}` visits over {MAX_MATCHES:,} paths")
