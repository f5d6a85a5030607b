"""Reading a tar file, and writing it again with some members replaced and all else as it was."""

import bz2
import contextlib
import copy
import gzip
import hashlib
import lzma
import os
import posixpath
import re
import tarfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from buildaudit.binary import streams
from buildaudit.binary.codecs import Codec, codec_of
from buildaudit.binary.containers import tar
from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.sequential import ForwardStream
from buildaudit.binary.containers.tar import TarEntry
from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.binary.formats import HEAD_BYTES, PACKAGE_SUFFIXES, TAR_SUFFIXES, format_of
from buildaudit.binary.mapping import map_file
from buildaudit.binary.source import normal_name
from buildaudit.errors import InputError
from buildaudit.split.debug_zip import DebugZipEntry
from buildaudit.split.refusal import OtherPackage, Refusal

# Packages that are tar files. Their metadata holds their members' hashes or sizes.
_PACKAGE_MARKS = {
    r"info/(paths|index)\.json": "a conda package",
    r"oci-layout|[^/]+/layer\.tar|[0-9a-f]{64}\.tar(\.gz)?": "a container image",
    r"\.PKGINFO": "an Arch or Alpine package",
    r"[^/]+/PKG-INFO": "a source distribution",
}
_NESTED_SUFFIXES = PACKAGE_SUFFIXES + TAR_SUFFIXES
_CHECKSUM_LIST = re.compile(r"(?i)(md5|sha\d*)sums?(\.txt)?|checksums(\.txt)?")
_CHECKSUM_SUFFIXES = (".md5", ".sha1", ".sha256", ".sha512", ".sha256sum")
_ZIP_TIMES = (315532800, 4102444800)  # a zip file's dates start in 1980


class Tarball:
    """It is unpacked to `scratch`, as a plain tar file."""

    def __init__(self, path: str, scratch: str, while_working: Callable[[], None]) -> None:
        self._path = path
        packed = map_file(path)
        head = bytes(packed[:HEAD_BYTES])
        self._codec: Codec = "none" if format_of(head) == "tar" else codec_of(head)
        with open(scratch, "xb") as file:
            for piece in self._unpacked(packed):
                while_working()
                file.write(piece)
        self._data = map_file(scratch)
        self.unpacked_size = len(self._data)
        self._entries = list(tar.entries(self._data, path, SizeBudget(len(packed))))
        self._files: dict[str, TarEntry] = {}
        self._hard_links: defaultdict[str, list[str]] = defaultdict(list)
        self._repeated: set[str] = set()
        self.binaries: list[str] = []
        self.nested_packages: list[str] = []
        for entry in self._entries:
            self._add(normal_name(entry.name), entry)

    def _add(self, name: str, entry: TarEntry) -> None:
        for mark, kind in _PACKAGE_MARKS.items():
            if re.fullmatch(mark, name):
                raise OtherPackage(kind)
        if name in self._files:
            self._repeated.add(name)
            return
        self._files[name] = entry
        if entry.info.islnk():
            self._hard_links[normal_name(entry.info.linkname)].append(name)
        head = bytes(entry.load()[:HEAD_BYTES]) if entry.load else b""
        if head.startswith(ELF_MAGIC):
            self.binaries.append(name)
        elif format_of(head) in ("deb", "rpm", "tar") or (head and name.endswith(_NESTED_SUFFIXES)):
            self.nested_packages.append(name)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def extract(self, name: str, target: str) -> str:
        info = self._files[name].info
        if name in self._repeated:
            raise Refusal("is in the archive twice; pack it again, with one copy")
        if not info.isreg() or info.issparse():
            raise Refusal("is stored as a link or a sparse file; split it before it is packed")
        if any("security.ima" in key for key in info.pax_headers):
            raise Refusal("is signed in its security.ima attribute; split before signing")
        if re.search("[\ud800-\udfff]", name):
            raise Refusal("has a name that is not UTF-8, which a zip file cannot hold")
        with open(target, "xb") as file:
            file.writelines(streams.pieces(self._data[info.offset_data :][: info.size]))
        return target

    def debug_entries(self, name: str) -> list[DebugZipEntry]:
        """Hard links share a debug link, so each of their directories needs a file of its name."""
        seconds = min(max(self._files[name].info.mtime, _ZIP_TIMES[0]), _ZIP_TIMES[1])
        homes = dict.fromkeys(map(posixpath.dirname, [name, *self._hard_links[name]]))
        link = f"{posixpath.basename(name)}.debug"
        return [DebugZipEntry(posixpath.join(h, link), time.gmtime(seconds)[:6]) for h in homes]

    def require_unsigned(self) -> None:
        for name in self._files:
            if _CHECKSUM_LIST.fullmatch(posixpath.basename(name)):
                raise Refusal(f"holds the checksums {name}; split its files before they are summed")

    def write(
        self, replaced: Mapping[str, str], target: str, written: Callable[[int], None]
    ) -> list[str]:
        digest = hashlib.sha256()
        with open(target, "xb") as file, _compressor(file, self._codec) as output:
            for piece in self._with_replaced(replaced):
                output.write(piece)
                digest.update(piece)
                written(len(piece))
        self._verify(map_file(target), digest.digest(), replaced)
        stale = [each for each in _CHECKSUM_SUFFIXES if os.path.exists(self._path + each)]
        return [f"has changed, so make its {suffix} file again" for suffix in stale]

    def _with_replaced(self, replaced: Mapping[str, str]) -> Iterator[bytes | memoryview]:
        """The plain tar file. Only the replaced members get new headers."""
        done = 0
        for name, path in sorted(
            replaced.items(), key=lambda item: self._files[item[0]].info.offset
        ):
            info, contents = copy.copy(self._files[name].info), map_file(path)
            yield from streams.pieces(self._data[done : info.offset])
            done = info.offset_data + info.size + -info.size % tarfile.BLOCKSIZE
            info.size = len(contents)
            info.pax_headers = {k: v for k, v in info.pax_headers.items() if k != "size"}
            yield info.tobuf(
                tarfile.PAX_FORMAT if info.pax_headers else tarfile.GNU_FORMAT, "utf-8"
            )
            yield from streams.pieces(contents)
            yield bytes(-info.size % tarfile.BLOCKSIZE)
        yield from streams.pieces(self._data[done:])

    def _verify(self, packed: memoryview, digest: bytes, replaced: Mapping[str, str]) -> None:
        """It unpacks to what was written, which lists the same members and metadata."""
        unpacked = hashlib.sha256()

        def hashed() -> streams.Pieces:
            for piece in self._unpacked(packed):
                unpacked.update(piece)
                yield piece

        stream: Any = ForwardStream(hashed(), self._path, SizeBudget(len(packed)))
        found = None
        with contextlib.suppress(*tar.TAR_DAMAGE, streams.StreamError):
            found = [_metadata(info) for info in tarfile.TarFile(fileobj=stream, encoding="utf-8")]
            stream.seek()
        sizes = {self._files[name].info: os.path.getsize(path) for name, path in replaced.items()}
        expected = [_metadata(entry.info, sizes.get(entry.info)) for entry in self._entries]
        if found != expected or unpacked.digest() != digest:
            raise InputError(self._path, "the new archive did not read back as it was written")

    def _unpacked(self, packed: memoryview) -> streams.Pieces:
        pieces = streams.unpack(packed, self._codec)
        try:
            yield from ForwardStream(pieces, self._path, SizeBudget(len(packed))).pieces()
        except streams.StreamError as error:
            raise InputError(self._path, f"the archive {error}") from None


def _metadata(info: tarfile.TarInfo, size: int | None = None) -> tuple[object, ...]:
    extended = {key: value for key, value in info.pax_headers.items() if "xattr" in key}
    owner = info.uid, info.gid, info.uname, info.gname
    size = info.size if size is None else size
    return (
        info.name,
        info.type,
        info.linkname,
        info.mode & 0o7777,
        info.mtime,
        size,
        owner,
        extended,
    )


def _compressor(file: IO[bytes], codec: Codec) -> contextlib.AbstractContextManager[Any]:
    """At each tool's default level, and with no time or name, so that the bytes are repeatable."""
    if codec == "gzip":
        return gzip.GzipFile("", "wb", 6, file, mtime=0)
    if codec == "bzip2":
        return bz2.BZ2File(file, "wb")
    if codec == "xz":
        return lzma.LZMAFile(file, "wb")
    if codec == "zstd":
        import zstandard

        return zstandard.ZstdCompressor(write_checksum=True).stream_writer(file, closefd=False)
    return contextlib.nullcontext(file)
