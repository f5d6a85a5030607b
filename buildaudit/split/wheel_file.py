"""Reading a wheel, and writing it again with some members replaced and its RECORD right."""

import base64
import csv
import hashlib
import io
from collections.abc import Callable, Iterable, Mapping
from zipfile import ZipFile

from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.errors import InputError
from buildaudit.split import zip_file
from buildaudit.split.debug_zip import DebugZipEntry
from buildaudit.split.refusal import Refusal
from buildaudit.split.zip_file import Archive, file_pieces
from buildaudit.wording import counted, listed

MAX_RECORD_BYTES = 1 << 28

_SIGNATURE_SUFFIXES = (".jws", ".p7s")
# The wheel format allows "sha256 or better".
_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
# Where an installer puts NAME.data/KEY/: in site-packages, or else in the environment's root.
_IN_SITE_PACKAGES = ("purelib", "platlib")
_IN_ENVIRONMENT = {"scripts": "bin/", "data": ""}
_ENVIRONMENT_NOTE = (
    "is installed outside site-packages, so unzip its debug file in the environment's root"
)


class Wheel:
    def __init__(self, archive: Archive) -> None:
        self._zip = archive
        names = [
            n for n in archive.members if n.endswith(".dist-info/RECORD") and n.count("/") == 1
        ]
        if len(names) != 1:
            raise InputError(archive.path, "not a wheel: it needs exactly one .dist-info/RECORD")
        self._record = names[0]
        self.binaries = [n for n in archive.members if archive.head(n, len(ELF_MAGIC)) == ELF_MAGIC]
        self.nested_packages: list[str] = []
        self.unpacked_size = sum(info.file_size for info in archive.members.values())
        self._installed_as: dict[str, str] = {}  # the first binary at each installed path
        for name in sorted(self.binaries, key=lambda name: _installed_path(name)[0] != name):
            self._installed_as.setdefault(_installed_path(name)[0], name)

    def __contains__(self, name: str) -> bool:
        return name in self._zip.members

    def extract(self, name: str, target: str) -> str:
        return self._zip.extract(name, target)

    def debug_entries(self, name: str) -> list[DebugZipEntry]:
        path, note = _installed_path(name)
        if self._installed_as[path] != name:  # site-packages/bin/x and bin/x cannot share an entry
            path, note = name, ""
        return [DebugZipEntry(f"{path}.debug", self._zip.members[name].date_time, note)]

    def require_unsigned(self) -> None:
        for suffix in _SIGNATURE_SUFFIXES:
            if self._record + suffix in self:
                raise Refusal(f"is signed by its RECORD{suffix}; split before signing")

    def write(
        self, replaced: Mapping[str, str], target: str, written: Callable[[int], None]
    ) -> list[str]:
        wheel, record = self._zip, self._record
        old_rows, line_end = self._read_record()
        recorded = [name for name in wheel.members if name != record and not name.endswith("/")]
        rows = {name: _row(name, wheel.pieces(name), old_rows.get(name)) for name in recorded}
        wrong = [name for name, row in rows.items() if old_rows.get(name) != row]
        rows |= {name: _row(name, file_pieces(path), rows[name]) for name, path in replaced.items()}
        all_rows = {**rows, record: [record, "", ""]}
        text = io.StringIO()
        in_order = (all_rows[name] for name in {**old_rows, **all_rows} if name in all_rows)
        csv.writer(text, lineterminator=line_end).writerows(in_order)
        new_record = text.getvalue().encode()

        with ZipFile(target, "x") as output:
            output.comment = wheel.comment
            for name, info in wheel.members.items():
                if name == record:
                    zip_file.add(output, info, len(new_record), [new_record], written)
                elif name in replaced:
                    size = int(rows[name][2])
                    zip_file.add(output, info, size, file_pieces(replaced[name]), written)
                else:
                    zip_file.add(output, info, info.file_size, wheel.pieces(name), written)
        with zip_file.opened(target) as result:
            if (
                list(result.members) != list(wheel.members)
                or b"".join(result.pieces(record)) != new_record
                or any(_row(name, result.pieces(name), row) != row for name, row in rows.items())
            ):
                raise InputError(wheel.path, "the new wheel did not read back as it was written")
        note = f"had a RECORD that was wrong about {counted(len(wrong), 'member')}: {listed(wrong)}"
        return [note] if wrong else []

    def _read_record(self) -> tuple[dict[str, list[str]], str]:
        """The rows by path, and what ends each."""
        path = f"{self._zip.path}!{self._record}"
        if self._zip.members[self._record].file_size > MAX_RECORD_BYTES:
            raise InputError(path, f"larger than the limit of {MAX_RECORD_BYTES:,} bytes")
        try:
            text = b"".join(self._zip.pieces(self._record)).decode("utf-8-sig")
            rows = {row[0]: row for row in csv.reader(io.StringIO(text, newline="")) if row}
        except (UnicodeDecodeError, csv.Error):
            raise InputError(path, "not CSV in UTF-8") from None
        return rows, "\r\n" if "\r\n" in text else "\n"


def _installed_path(name: str) -> tuple[str, str]:
    """Where an installer puts a member, and a note if that path is not from site-packages."""
    top, _, rest = name.partition("/")
    key, _, path = rest.partition("/")
    if top.endswith(".data") and key in _IN_SITE_PACKAGES and path:
        return path, ""
    if top.endswith(".data") and key in _IN_ENVIRONMENT and path:
        return _IN_ENVIRONMENT[key] + path, _ENVIRONMENT_NOTE
    return name, ""


def _row(name: str, pieces: Iterable[bytes], like: list[str] | None) -> list[str]:
    """A member's row in RECORD, with the same kind of hash as the row `like` if that is allowed."""
    algorithm = like[1].partition("=")[0] if like and len(like) > 1 else ""
    digest, size = hashlib.new(algorithm if algorithm in _HASHES else "sha256"), 0
    for piece in pieces:
        digest.update(piece)
        size += len(piece)
    encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
    return [name, f"{digest.name}={encoded}", str(size)]
