"""Telling the kinds of profile apart by their content, and reading each."""

import gzip
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator

from buildaudit.errors import InputError
from buildaudit.files import MAX_TEXT_BYTES, decode
from buildaudit.model.profile import Profile
from buildaudit.model.recording import COUNTERS
from buildaudit.profilers import locate, nsys
from buildaudit.profilers import ncu as ncu_tool
from buildaudit.profiles import kineto, ncu, ncu_csv, nsys_sqlite, recording

_HEAD_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*[{\]])')
_OTHER_NCU_OUTPUT = re.compile(r'^==PROF==|^ +Section: |"Kernel Name"', re.MULTILINE)
_KINDS = (
    "a `buildaudit profile` directory, an Nsight Compute report or its CSV, an Nsight Systems "
    "report or its SQLite export, or a PyTorch trace"
)


def read_profiles(path: str) -> Iterator[Profile]:
    """The profile in a file; or a recording and the counters in it; or a directory's profiles."""
    if not os.path.isdir(path):
        yield _reader(path)()
        return
    is_recording = recording.is_recording(path)
    files = _profile_files(path)
    if not is_recording and not files:
        raise InputError(path, f"holds no profile; expected {_KINDS}")
    if is_recording:
        recorded = recording.read_recording(path)
        if os.path.join(path, COUNTERS) in files and not locate.find_ncu():
            files.remove(os.path.join(path, COUNTERS))
            note = f"`ncu` was not found, so its {COUNTERS} is not read; put `ncu` on PATH"
            recorded = recorded._replace(notes=(*recorded.notes, note))
        yield recorded
    for file in files:
        yield _reader(file)()


def is_profile(path: str) -> bool:
    """Whether it looks like a profile, whole or damaged, and not like a build's output."""
    if os.path.isdir(path):
        return recording.is_recording(path)
    return _is_profile_file(path)


def _profile_files(directory: str) -> list[str]:
    paths = [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
    found = list(filter(_is_profile_file, paths))
    # An export beside its report would count each launch twice.
    stems = {os.path.splitext(path)[0] for path in found if path.endswith(("-rep", "-repz"))}
    exports = {stem + extension for stem in stems for extension in (".csv", ".sqlite")}
    return [path for path in found if path not in exports]


def _is_profile_file(path: str) -> bool:
    try:
        _reader(path, certain=True)
    except InputError:
        return False
    return True


def _reader(path: str, certain: bool = False) -> Callable[[], Profile]:
    """With `certain`, JSON must show in its first megabyte that it is a trace."""
    head = _head(path, _HEAD_BYTES)
    if not head:
        raise InputError(path, "the file is empty")
    if head.startswith(nsys_sqlite.MAGIC):
        return lambda: nsys_sqlite.read_database(path)
    if head.startswith(nsys.REPORT_MAGIC):
        return lambda: nsys_sqlite.read_report(path)
    compressed = head.startswith(_GZIP_MAGIC)
    if compressed:
        head = _head(path, _HEAD_BYTES, compressed=True)
    text = head.decode("utf-8-sig", "replace").replace("\r", "\n")
    if _JSON.match(text) and ('"traceEvents"' in text or not certain):
        return lambda: kineto.read_trace(path, compressed)
    if b"\0" not in head and ncu_csv.HEADER.search(text):
        return lambda: ncu.read_csv(path, _csv_text(path, compressed))
    if ncu_tool.is_report(path, head):
        return lambda: ncu.read_report(path)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(path, "UTF-16 text; save it as UTF-8")
    if b"\0" not in head and _OTHER_NCU_OUTPUT.search(text):
        cause = "output of Nsight Compute with no table of launches"
        raise InputError(path, f"{cause}; pass its report, or its `--page raw --csv`")
    raise InputError(path, f"not a profile; expected {_KINDS}")


def _csv_text(path: str, compressed: bool) -> str:
    data = _head(path, MAX_TEXT_BYTES + 1, compressed)
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_TEXT_BYTES:,} bytes")
    return re.sub("\r\n?", "\n", decode(data, path).removeprefix("\ufeff"))


def _head(path: str, size: int, compressed: bool = False) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a FIFO would hang
            raise InputError(path, "not a regular file")
        with gzip.open(path) if compressed else open(path, "rb") as file:
            return file.read(size)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(path, f"truncated or damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
