"""What a source tree holds that is not the project's own: vendored code, and what git ignores."""

import os
import re
from collections.abc import Sequence

from buildaudit.errors import InputError, ToolError
from buildaudit.files import read_text

_VENDORED = re.compile(
    r"_?(deps?|dependencies|vendor|vendored|extern|externals?|(third|3rd)[-_]?party|subprojects"
    r"|submodules|node_modules|site-packages|vcpkg|vcpkg_installed)",
    re.IGNORECASE,
)
_GIT_LISTING = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


class PathFilter:
    """Remembers its answers for one run. `roots` are the directories that the user named."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = [root.rstrip(os.sep) + os.sep for root in roots]
        self._submodules: dict[str, frozenset[str]] = {}
        self._vendored: dict[str, bool] = {}
        self._ignored: dict[str, set[str]] = {}

    def is_vendored(self, path: str) -> bool:
        """Whether the file is in someone else's code. What was named, and all above it, is not."""
        return self._is_in_vendored(os.path.dirname(path))

    def is_vendored_directory(self, directory: str) -> bool:
        parent, name = os.path.split(directory)
        return bool(_VENDORED.fullmatch(name)) or directory in self._submodules_from(parent)

    def ignored_by_git(self, root: str) -> set[str]:
        if root not in self._ignored:
            self._ignored[root] = _ask_git(root)
        return self._ignored[root]

    def _is_in_vendored(self, directory: str) -> bool:
        if directory not in self._vendored:
            parent = os.path.dirname(directory)
            named = any(root.startswith(directory + os.sep) for root in self._roots)
            self._vendored[directory] = (
                not named
                and parent != directory
                and (self.is_vendored_directory(directory) or self._is_in_vendored(parent))
            )
        return self._vendored[directory]

    def _submodules_from(self, directory: str) -> frozenset[str]:
        """Those that the nearest .gitmodules lists, which an unpacked release has too."""
        if directory not in self._submodules:
            parent = os.path.dirname(directory)
            try:
                text = read_text(os.path.join(directory, ".gitmodules"))
                names = re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', text)
                found = frozenset(os.path.normpath(os.path.join(directory, n)) for n in names)
            except InputError:
                found = self._submodules_from(parent) if parent != directory else frozenset()
            self._submodules[directory] = found
        return self._submodules[directory]


def _ask_git(root: str) -> set[str]:
    """The paths under `root` that git ignores: none if it ignores `root`, which was asked for."""
    top = root
    while not os.path.exists(os.path.join(top, ".git")):
        if top == os.path.dirname(top):
            return set()
        top = os.path.dirname(top)
    from buildaudit import tools

    # A repository's fsmonitor setting names a program, and `check` runs none of a project's.
    git = ["git", "-c", "core.fsmonitor=false", "--literal-pathspecs", *_GIT_LISTING]
    try:
        outcome = tools.run([*git, "--", os.path.relpath(root, top)], cwd=top)
    except ToolError:
        return set()
    names = outcome.stdout.split("\0") if outcome.status == 0 else []
    ignored = {os.path.normpath(os.path.join(top, name)) for name in names if name}
    return set() if any((root + os.sep).startswith(path + os.sep) for path in ignored) else ignored
