"""Gives a flag that thousands of generated commands repeat one origin, so it is one finding.

A generated file does not say who wrote a flag, so the first command that has it is named.
Commands share that origin only if the flags that could override it are the same: otherwise a
`-O0` that a later `-O2` cancels could be reported for one that takes effect.
"""

import functools
import re
from collections.abc import Callable, Sequence

from buildaudit.model.build import Command, Word

# Flags are rivals if they match the same one of these.
_TOPICS = (
    r"-O|--optimize|--opt-level|-Xptxas|--ptxas-options",
    r"-g(?!en|pu|cc)|--debug",
    r"-f(?:no-)?omit-frame-pointer",
    r"-G|--device-debug|--?dopt",
    r"-f(?:no-)?sanitize=",
)


class SharedOrigins:
    """Remembers the first line of each flag."""

    def __init__(self) -> None:
        self._plain: dict[str, Word] = {}
        self._judged: dict[tuple[str, ...], Word] = {}

    def shared(self, command: Command) -> Command:
        words = self.words([word.text for word in command.words], command.words.__getitem__)
        return command._replace(words=tuple(words))

    def words(self, arguments: Sequence[str], word_at: Callable[[int], Word]) -> list[Word]:
        """`arguments` as words. `word_at` is asked only about those that are new."""
        known = list(map(self._plain.get, arguments))
        judged = {t: _topics(t) for t, word in zip(arguments, known, strict=True) if not word}
        judged = {text: topics for text, topics in judged.items() if topics}

        def other(index: int) -> Word:
            text = arguments[index]
            if text not in judged:
                return self._plain.setdefault(text, word_at(index))
            key = (text, *(rival for rival, topics in judged.items() if topics & judged[text]))
            return self._judged.get(key) or self._judged.setdefault(key, word_at(index))

        return [word or other(index) for index, word in enumerate(known)]


@functools.lru_cache(maxsize=4096)
def _topics(text: str) -> int:
    """A bit for each topic, also of the flags that it passes on, as `-Xcompiler=-g,-O2` does."""
    if "-" not in text or text.startswith(("-D", "-I")):
        return 0
    found = (re.search(f"(?:^|[=, ])(?:{flags})", text) for flags in _TOPICS)
    return sum(1 << bit for bit, match in enumerate(found) if match)
