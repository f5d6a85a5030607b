"""A temporary directory beside the file that is to be written, which also locks that file.

Its name is derived from the file's, so a second split of the same file waits for the first, and a
killed split's directory can be recognised. The kernel drops the lock when its holder dies.
"""

import contextlib
import errno
import fcntl
import glob
import itertools
import os
import shutil
import stat
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator

from buildaudit.errors import InputError

PREFIX = ".buildaudit-split-"

_LOCK = "lock"
_POLL_SECONDS = 0.02
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # Lustre without -o flock, some FUSE
_NO_HARD_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP, errno.EMLINK)


class Workspace:
    def __init__(self, directory: str) -> None:
        self._directory = directory
        # The objcopy of a killed split may still be writing here, so no name is used twice.
        self._stem = os.urandom(4).hex()
        self._numbers = itertools.count()

    def new_path(self) -> str:
        return os.path.join(self._directory, f"{self._stem}-{next(self._numbers)}")

    def empty_file(self, name: str) -> str:
        """`name` must end in .debug, as none of the other files here does."""
        path = os.path.join(self._directory, name)
        open(path, "ab").close()
        return path

    def has(self, path: str) -> bool:
        return os.path.dirname(path) == self._directory

    def copy_of(self, source: str) -> str:
        return shutil.copyfile(source, self.new_path())

    def link_or_copy(self, source: str) -> str:
        path = self.new_path()
        try:
            os.link(source, path)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            sync(shutil.copy(source, path))
        return path

    def publish(self, staged: str, target: str, replace: bool) -> None:
        """Give the synced file `staged` the name `target`, in one step."""
        try:
            name = self.new_path() if replace else target
            os.link(staged, name)  # unlike a rename, this never takes a name that is in use
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            if not replace and os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target) from None
            name = staged
        if name != target:
            os.replace(name, target)


@contextlib.contextmanager
def beside(target: str, while_waiting: Callable[[], None] = lambda: None) -> Iterator[Workspace]:
    """Wait for the right to write `target`, and give a workspace on its file system."""
    parent, name = os.path.split(target)
    directory = os.path.join(parent, f"{PREFIX}{zlib.crc32(os.fsencode(name)):08x}")
    make_directories(parent)
    while (lock := _try_lock(directory)) is None:
        while_waiting()
        time.sleep(_POLL_SECONDS)
    try:
        _empty(directory)
        yield Workspace(directory)
    finally:
        _remove(directory, lock)


@contextlib.contextmanager
def temporary() -> Iterator[Workspace]:
    """For a dry run, which writes nothing near the user's files."""
    with tempfile.TemporaryDirectory(prefix=PREFIX) as directory:
        yield Workspace(directory)


def sweep(parent: str) -> None:
    """Remove the workspaces in `parent` that no live split holds."""
    for directory in glob.glob(os.path.join(glob.escape(parent), PREFIX + "[0-9a-f]" * 8)):
        with contextlib.suppress(OSError, InputError):
            if (lock := _try_lock(directory)) is not None:
                _remove(directory, lock)


def sync(path: str) -> None:
    """Flush a file, or the entries of a directory, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a directory
            raise
    finally:
        os.close(descriptor)


def sync_with_name(path: str) -> None:
    sync(path)
    sync(os.path.dirname(path))


def make_directories(path: str) -> None:
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        make_directories(parent)
        os.makedirs(path, exist_ok=True)
        sync(parent)


def _try_lock(directory: str) -> int | None:
    """The descriptor that holds the lock, or None if another split has it or just gave it up."""
    path = os.path.join(directory, _LOCK)
    _make_private(directory)
    try:
        lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except FileNotFoundError:
        return None
    with contextlib.ExitStack() as unless_held:
        unless_held.callback(os.close, lock)
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            _flock(lock)
            if os.path.samestat(os.fstat(lock), os.stat(path)):
                unless_held.pop_all()
                return lock
    return None


def _make_private(directory: str) -> None:
    try:
        os.mkdir(directory, 0o700)
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(directory)
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
                cause = "is in the way; remove it unless another user's split is running"
                raise InputError(directory, cause) from None


def _flock(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise


def _empty(directory: str) -> None:
    for name in os.listdir(directory):
        if name != _LOCK:
            with contextlib.suppress(FileNotFoundError):  # an objcopy's own temporary
                os.unlink(os.path.join(directory, name))


def _remove(directory: str, lock: int) -> None:
    try:
        with contextlib.suppress(OSError):  # what stays is swept by the next split
            _empty(directory)
            os.unlink(os.path.join(directory, _LOCK))
    finally:
        os.close(lock)  # before rmdir: NFS keeps a name for an open file that was unlinked
    with contextlib.suppress(OSError):
        os.rmdir(directory)
