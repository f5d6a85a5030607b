"""What a source tree holds that is not the project's own: vendored code, and what git ignores."""

import os
import posixpath
import re
from collections.abc import Container, Sequence

from buildaudit.errors import InputError, ToolError
from buildaudit.files import read_text, shown_path
from buildaudit.frontends.common import filesystem
from buildaudit.roles import is_vendored_name

_OWN_CODE = (".c", ".cc", ".cpp", ".cu", ".py", ".pyx", ".rs", ".rb")


class PathFilter:
    """Remembers its answers for one run. `roots` are the directories that the user named."""

    def __init__(self, roots: Sequence[str], tracked_only: bool = False) -> None:
        self.notices: list[str] = []
        self._roots = [root.rstrip("/") + "/" for root in roots]
        self._tracked_only = tracked_only
        self._submodules: dict[str, frozenset[str]] = {}
        self._vendored: dict[str, bool] = {}
        self._ignored: dict[str, set[str]] = {}

    def is_vendored(self, path: str) -> bool:
        """Whether the file is in someone else's code. What was named, and all above it, is not."""
        for directory in _downwards(posixpath.dirname(path), self._vendored):
            is_named = any(root.startswith(directory.rstrip("/") + "/") for root in self._roots)
            in_vendored = self._vendored.get(posixpath.dirname(directory), False)
            self._vendored[directory] = not is_named and (
                in_vendored or self.is_vendored_directory(directory)
            )
        return self._vendored[posixpath.dirname(path)]

    def is_vendored_directory(self, directory: str) -> bool:
        parent, name = posixpath.split(directory)
        if name == "ext":  # also the usual name for a script package's own extension
            return not any(each.endswith(_OWN_CODE) for each in filesystem.list_dir(directory))
        return is_vendored_name(name) or directory in self._submodules_from(parent)

    def ignored_by_git(self, root: str) -> set[str]:
        """The paths under `root` to leave out: none if git ignores `root`, which was asked for."""
        if root not in self._ignored:
            ignored = self._ask_git(root)
            holds_root = any((root + "/").startswith(path + "/") for path in ignored)
            self._ignored[root] = set() if holds_root else ignored
        return self._ignored[root]

    def _submodules_from(self, start: str) -> frozenset[str]:
        """Those that the nearest .gitmodules lists, which an unpacked release has too."""
        for directory in _downwards(start, self._submodules):
            try:
                text = read_text(posixpath.join(directory, ".gitmodules"))
                names = re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', text)
                found = frozenset(posixpath.normpath(posixpath.join(directory, n)) for n in names)
            except InputError:
                found = self._submodules.get(posixpath.dirname(directory), frozenset())
            self._submodules[directory] = found
        return self._submodules[start]

    def _ask_git(self, root: str) -> set[str]:
        holders = (d for d in reversed(_downwards(root, {})) if os.path.exists(f"{d}/.git"))
        top = next(holders, None)
        if top is None:
            return set()
        from buildaudit import tools

        # A repository's fsmonitor setting names a program, and `check` runs none of a project's.
        git = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z"]
        git += ["--others", "--directory"]
        git += [] if self._tracked_only else ["--ignored", "--exclude-standard"]
        try:
            outcome = tools.run([*git, "--", posixpath.relpath(root, top)], cwd=top)
            if outcome.status:
                raise ToolError(outcome.stderr.partition("\n")[0].removeprefix("fatal: "))
        except ToolError as error:
            where = shown_path(top)
            self.notices.append(
                f"git could not say what it ignores in `{where}`, so all is read: {error}"
            )
            return set()
        names = filter(None, outcome.stdout.split("\0"))
        return {posixpath.normpath(posixpath.join(top, name)) for name in names}


def _downwards(directory: str, known: Container[str]) -> list[str]:
    """`directory` and those above it, up to the first that is `known`, the outermost first."""
    chain: list[str] = []
    while directory not in known and (not chain or chain[-1] != directory):
        chain.append(directory)
        directory = posixpath.dirname(directory)
    return chain[::-1]
