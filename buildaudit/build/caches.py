"""Keeps a profiling build from reusing release results, and lets it reuse its own."""

import configparser
import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterable, Sequence

from buildaudit.build.jobs import BuildJob, is_newer
from buildaudit.build.records import RecordedCommand, parse_record
from buildaudit.build.session import BuildSession
from buildaudit.errors import InputError
from buildaudit.files import cache_directory, read_bytes

# Each installer's variable, its usual cache, and the entries there that hold wheels it has built.
_WHEEL_CACHES = (
    ("PIP_CACHE_DIR", "pip", ("wheels",)),
    ("UV_CACHE_DIR", "uv", ("sdists-", "built-wheels-")),
)
_REMEMBERED_SECONDS = 30 * 24 * 3600


def without_built_wheels(
    argv: Sequence[str], session: BuildSession
) -> tuple[list[str], dict[str, str]]:
    """The command and environment with which pip, uv and setuptools compile, and cache no wheel."""
    command = list(argv)
    settings = {"DIST_EXTRA_CONFIG": _forcing_setuptools_config(session)}
    for variable, name, built in _WHEEL_CACHES:
        settings[variable] = private = os.path.join(session.directory, name)
        usual = os.environ.get(variable) or os.path.join(os.path.dirname(cache_directory("")), name)
        if installer_of(command) == name:
            usual = _take_option(command, "--cache-dir") or usual
        os.mkdir(private)
        # Downloads are shared: an isolated build may need gigabytes of them.
        for entry in os.listdir(usual) if os.access(usual, os.R_OK | os.X_OK) else ():
            if not entry.startswith(built):
                os.symlink(os.path.abspath(f"{usual}/{entry}"), os.path.join(private, entry))
    return command, settings


def installer_of(command: Sequence[str]) -> str:
    names = (os.path.basename(word).rstrip("0123456789.") for word in command)
    return next((name for name in names if name in ("pip", "uv")), "")


def _take_option(command: list[str], option: str) -> str:
    """Remove the option from `command`, and return its value."""
    for index, word in enumerate(command):
        if word.startswith(f"{option}="):
            return command.pop(index).partition("=")[2]
        if word == option and command[index + 1 :]:
            del command[index]
            return command.pop(index)
    return ""


def _forcing_setuptools_config(session: BuildSession) -> str:
    config = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeError):  # setuptools would reject it too
        config.read(os.environ.get("DIST_EXTRA_CONFIG", ""), "utf-8")
    config.read_dict({"build_ext": {"force": "1"}, "build_clib": {"force": "1"}})
    with open(os.path.join(session.directory, "setup.cfg"), "w", encoding="utf-8") as file:
        config.write(file)
    return file.name


class ProfilingObjects:
    """The objects that earlier profiling builds compiled, each with the record of its command.

    A file is known by its inode and time, which is all that intercept.c needs to look it up.
    """

    def __init__(self, session: BuildSession, launcher: str) -> None:
        self._start_ns = session.start_ns
        self._directory = os.path.join(session.directory, "built")
        flags = hashlib.sha256(launcher.encode()).hexdigest()[:16]
        kept = os.path.join(cache_directory("build"), f"objects-{flags}")
        try:
            os.makedirs(kept, exist_ok=True)
            os.symlink(kept, self._directory)
        except OSError:  # with no cache, every build starts afresh
            os.mkdir(self._directory)

    def commands_of(self, paths: Iterable[str]) -> list[RecordedCommand]:
        """The commands that made those of `paths` which are still as they left them."""
        found = {}
        for path in paths:
            with contextlib.suppress(OSError, InputError):
                record = parse_record(read_bytes(self._entry(path)), path)
                if not isinstance(record, str):
                    found[record.data] = (os.stat(path).st_mtime_ns, record)
        return [record for _, record in sorted(found.values(), key=lambda pair: pair[0])]

    def remember(self, jobs: Iterable[BuildJob]) -> None:
        """Links run every time, since make cannot see that an old library of theirs has changed."""
        with contextlib.suppress(OSError):
            for job in jobs:
                is_rust = any(source.endswith(".rs") for source in job.sources)
                if is_rust or not (job.links or job.inputs or job.changes):
                    self._remember_outputs(job)
            _remove_old_entries(self._directory)
            _remove_old_entries(cache_directory("build"))  # such as a killed run's directory

    def _remember_outputs(self, job: BuildJob) -> None:
        # make knows libtool's objects only by the .lo file that stands for them.
        stand_ins = [re.sub(r"(\.libs/)?([^/]+)\.o$", r"\2.lo", path) for path in job.outputs]
        for path in dict.fromkeys((*job.outputs, *stand_ins)):
            if is_newer(path, self._start_ns) and os.path.isfile(path):
                with open(self._entry(path), "wb") as file:
                    file.write(job.recorded.data)

    def _entry(self, path: str) -> str:
        status = os.stat(path)
        return os.path.join(self._directory, f"{status.st_ino}-{status.st_mtime_ns}")


def _remove_old_entries(directory: str) -> None:
    for entry in list(os.scandir(directory)):
        if entry.stat(follow_symlinks=False).st_mtime < time.time() - _REMEMBERED_SECONDS:
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
