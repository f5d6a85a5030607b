"""The files that an evaluation may look at. Parsed once, however many configurations use them."""

import posixpath
from collections.abc import Callable

from buildaudit.files import absolute_path
from buildaudit.frontends.cmake.language import pathnames
from buildaudit.frontends.cmake.language.syntax import ListFile, parse
from buildaudit.frontends.cmake.limits import MAX_FILE_BYTES, MAX_STEPS, MORE_STEPS_PER_COMMAND
from buildaudit.frontends.common import filesystem


class Sources:
    def __init__(self, cmakelists: str, checkout: str = "", relocate: Callable[[str], str] = str):
        """`relocate` updates the paths in a file of a build directory that was moved."""
        self.cmakelists = absolute_path(cmakelists)
        self.top = posixpath.dirname(self.cmakelists)
        self.scripts: dict[str, ListFile] = {}
        self.globs: dict[tuple[str, bool, bool], list[str]] = {}
        self.most_steps = MAX_STEPS
        self._checkout = checkout or _checkout_around(self.top)
        self._relocate = relocate

    def script(self, path: str) -> ListFile:
        if path not in self.scripts:
            text = self._relocate(filesystem.read_text(path, MAX_FILE_BYTES))
            self.scripts[path] = parse(text, path)
            self.most_steps += MORE_STEPS_PER_COMMAND * len(self.scripts[path].calls)
        return self.scripts[path]

    def holds(self, path: str) -> bool:
        """Whether `path` is the project's. The rest of this machine must not change a verdict."""
        return pathnames.is_under(path, self._checkout)


def _checkout_around(directory: str) -> str:
    """The enclosing repository or, in an unpacked archive, a little above `directory`."""
    current = directory
    while current != posixpath.dirname(current):
        if filesystem.exists(posixpath.join(current, ".git")):
            return current
        current = posixpath.dirname(current)
    for _ in range(2):  # as for a project in build/cmake/
        if posixpath.dirname(directory).count("/") > 2:
            directory = posixpath.dirname(directory)
    return directory
