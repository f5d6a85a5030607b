"""The files that `--exclude` and the config's `exclude` leave out."""

import os
from collections.abc import Sequence

from buildaudit.config import Config


class Exclusions:
    """A pattern of --exclude may start at the working directory, a named one, or in an archive."""

    def __init__(self, patterns: Sequence[str], config: Config | None) -> None:
        self._patterns = tuple(patterns)
        self._config = config and config._replace(directory=os.path.realpath(config.directory))

    def excludes(self, path: str, root: str, named: bool) -> bool:
        """As in `check`, the config does not exclude what the user names, or what is under that."""
        if self._config and not named and self._config.excludes(path):
            return not self._config.excludes(root) or self._matches(path, root)
        return self._matches(path, root)

    def excludes_member(self, archive: str, name: str) -> bool:
        return self.excludes(f"{archive}!{name}", archive, named=False) or any(
            Config(os.sep).matches(pattern, os.sep + name) for pattern in self._patterns
        )

    def _matches(self, path: str, root: str) -> bool:
        if not self._patterns:
            return False
        starts = [start for start in (root, os.getcwd()) if path.startswith(start + os.sep)]
        return any(
            Config(start).matches(pattern, path)
            for pattern in self._patterns
            for start in ([os.sep] if os.path.isabs(pattern) else starts)
        )
