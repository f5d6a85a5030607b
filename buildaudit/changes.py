"""Changing several of a project's files: all or none, or as a patch."""

import contextlib
import difflib
import os
import signal
from collections.abc import Iterator, Sequence

from buildaudit.errors import InputError
from buildaudit.files import read_bytes, shown_path, take_owner, write_atomically
from buildaudit.model.generation import Change


def write_all(changes: Sequence[Change]) -> None:
    """Make all the changes or, if one cannot be made, none. A signal waits until that is so."""
    with _signals_held(), contextlib.ExitStack() as undo:
        for path, before, after in changes:
            if before != (read_bytes(path) if os.path.lexists(path) else None):
                raise InputError(path, "changed while buildaudit was running; nothing was written")
            _make_directory(os.path.dirname(path), undo)
            write_atomically(path, after)
            if before is None:
                undo.callback(os.unlink, path)
                take_owner(path, os.path.dirname(path))
            else:
                undo.callback(write_atomically, path, before)
        undo.pop_all()


def unified_diff(change: Change) -> bytes:
    """A patch for `git apply` or `patch -p1`. It is bytes, since its context must match exactly."""
    name = os.fsencode(shown_path(change.path))
    tab = b"\t" if b" " in name else b""
    old_name = b"/dev/null" if change.before is None else b"a/" + name + tab
    before, after = _lines(change.before or b""), _lines(change.after)
    lines = difflib.diff_bytes(difflib.unified_diff, before, after, old_name, b"b/" + name + tab)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def _lines(data: bytes) -> list[bytes]:
    """Only a line feed ends a line, as in git."""
    *whole, last = data.split(b"\n")
    return [line + b"\n" for line in whole] + ([last] if last else [])


def _make_directory(directory: str, undo: contextlib.ExitStack) -> None:
    if os.path.isdir(directory):
        return
    parent = os.path.dirname(directory)
    _make_directory(parent, undo)
    try:
        os.mkdir(directory)
    except OSError as error:
        raise InputError.from_os_error(directory, error) from None
    undo.callback(os.rmdir, directory)
    take_owner(directory, parent)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    stopping = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, stopping)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
