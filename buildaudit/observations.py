"""Records what a piece of work learns from the disk, so that its result can be reused safely."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

from buildaudit.errors import InputError

_Answer = TypeVar("_Answer")

Observations = dict[tuple[str, str], bytes]  # by question and path, a digest of the answer

_questions: dict[str, Callable[[str], object]] = {}
_recordings: list[Observations] = []


def observed(name: str, question: Callable[[str], _Answer]) -> Callable[[str], _Answer]:
    """`question`, a function of a path, with its answers recorded while a recording is on."""
    _questions[name] = question

    @functools.wraps(question)
    def ask(path: str) -> _Answer:
        if not _recordings:
            return question(path)
        try:
            answer = question(path)
        except InputError as error:
            _note(name, path, error.cause)
            raise
        _note(name, path, answer)
        return answer

    return ask


@contextlib.contextmanager
def recording() -> Iterator[Observations]:
    _recordings.append({})
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


class ObservationChecker:
    """Asks the disk each question once, however many recordings share it."""

    def __init__(self) -> None:
        self._digests: Observations = {}

    def still_hold(self, observations: Observations) -> bool:
        return all(self._digest_now(key) == digest for key, digest in observations.items())

    def _digest_now(self, key: tuple[str, str]) -> bytes:
        if key not in self._digests:
            name, path = key
            try:
                answer = _questions[name](path)
            except InputError as error:
                answer = error.cause
            self._digests[key] = _digest(answer)
        return self._digests[key]


def _note(name: str, path: str, answer: object) -> None:
    digest = _digest(answer)
    if _recordings[-1].setdefault((name, path), digest) != digest:
        _recordings[-1][name, path] = b""  # it changed under the work, so it can never hold


def _digest(answer: object) -> bytes:
    import hashlib

    data = answer if isinstance(answer, bytes) else ascii(answer).encode()
    return hashlib.sha256(data).digest()[:16]
