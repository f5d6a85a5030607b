"""What a file is, from its first bytes.

This runs on every file of a source tree, so each reader is imported only when it is needed.
"""

import os
import re
from typing import Literal

from buildaudit.binary.codecs import codec_of
from buildaudit.binary.elf.constants import ELF_MAGIC, EM_AMDGPU, EM_CUDA, ET_CORE
from buildaudit.binary.magic import has_cupy_checksum, is_coff_object
from buildaudit.binary.mapping import map_file
from buildaudit.errors import InputError

HEAD_BYTES = 4096
IMAGE_MARKS = frozenset(("oci-layout", "manifest.json"))  # an image directory has one of these
THIN_ARCHIVE_MAGIC = b"!<thin>\n"
LFS_POINTER = b"version https://git-lfs"
# These count by name too, so that an empty or overwritten one is an error and not ignored.
TAR_SUFFIXES = (
    *(".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
    *(".tgz", ".tbz", ".tbz2", ".txz", ".tzst"),
)
PACKAGE_SUFFIXES = (".whl", ".conda", ".deb", ".ddeb", ".udeb", ".rpm")

Format = Literal[
    "elf", "pe", "coff", "mach-o", "device", "bitcode", "pdb",
    "ar", "deb", "rpm", "universal", "zip", "tar", "compressed",
    "unread",  # see why_not_read
]  # fmt: skip

_BUILT_FILE_NAME = re.compile(
    r"[^.]*|.*\.(so(\.\d+)*|a|o|ko|bin|exe|dll|lib|obj|pyd|dylib|debug|cubin|fatbin|ptx|hsaco|co"
    r"|whl|conda|d?deb|rpm|zip|jar|tar|tar\.\w+|t[gx]z)"
)
# How the packages and file systems start that can hold binaries, and are not read.
_UNREAD = {
    rb"7z\xbc\xaf\x27\x1c": "a 7z archive",
    rb"Rar!\x1a\x07": "a RAR archive",
    rb"MSCF\0{4}": "a Windows cabinet",
    rb"xar!\0\x1c": "a macOS installer package",
    rb"07070[12][0-9A-Fa-f]{104}": "a cpio archive",
    rb"hsqs.{24}\x04\0": "a SquashFS image",
    rb"\x7fELF.{4}AI[\x01\x02]": "an AppImage",
    rb"#!.{30}SIF_MAGIC": "an Apptainer image",
    rb"#!.{,30}\n# (This script was generated using Makeself \d|Created by constructor \d)": (
        "a self-extracting installer"
    ),
}
_ANY_UNREAD = re.compile(b"|".join(_UNREAD), re.DOTALL)
# The same, for formats that hold other things too or have no magic number at their start.
_UNREAD_BY_NAME = re.compile(r"\.(msi|dmg|iso|tar\.(lz4?|lzma|lzo|br|Z))$")

_BY_MAGIC: dict[bytes, Format] = {
    b"!<arch>\ndebian-binary": "deb",
    b"\xed\xab\xee\xdb": "rpm",
    b"!<arch>\n": "ar",
    THIN_ARCHIVE_MAGIC: "ar",
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"\xce\xfa\xed\xfe": "mach-o",
    b"\xcf\xfa\xed\xfe": "mach-o",
    b"\xfe\xed\xfa\xce": "mach-o",
    b"\xfe\xed\xfa\xcf": "mach-o",
    b"BC\xc0\xde": "bitcode",
    b"\xde\xc0\x17\x0b": "bitcode",
    b"\xed\x43\x4e\x7f": "bitcode",  # NVIDIA's LTO-IR and OptiX-IR
    b"Microsoft C/C++ MSF 7.00\r\n\x1aDS": "pdb",
}
_MAGIC = tuple(_BY_MAGIC)
_DOCKER_MANIFEST = re.compile(rb'\s*\[\s*\{[^{}]{,4096}"Layers"\s*:\s*\[')
_DEVICE_STARTS = (b"\x50\xed\x55\xba", b"__CLANG_OFFLOAD", b"CCOB")
_GPU_MACHINES = (bytes([EM_CUDA]), bytes([EM_AMDGPU]))
_MOST_UNIVERSAL_SLICES = 30  # a Java class starts alike, and has its version, 45 or more, here


def format_of(head: bytes) -> Format | None:
    """`head` is the first HEAD_BYTES of a file."""
    if _is_tar(head):  # first, because a tar file starts with a name, which can be anything
        return "tar"
    if head.startswith(LFS_POINTER) or _ANY_UNREAD.match(head):
        return "unread"
    if head.startswith(_MAGIC):
        return next(kind for magic, kind in _BY_MAGIC.items() if head.startswith(magic))
    if codec_of(head) != "none":
        return "compressed"
    if _is_device_file(head):
        return "device"
    if head.startswith(ELF_MAGIC):
        order: Literal["big", "little"] = "big" if head[5:6] == b"\x02" else "little"
        return None if int.from_bytes(head[16:18], order) == ET_CORE else "elf"
    if head.startswith((b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")):
        slices = int.from_bytes(head[4:8], "big")
        return "universal" if 0 < slices <= _MOST_UNIVERSAL_SLICES else None
    if is_coff_object(head):
        return "coff"
    return "pe" if _is_pe(head) else None


def why_not_read(head: bytes, name: str) -> str:
    """For a file that may hold binaries and is not read, what to tell the user; else empty."""
    if head.startswith(LFS_POINTER):
        reason = "it is a Git LFS pointer, not the file itself; run `git lfs pull`"
        return reason if _BUILT_FILE_NAME.fullmatch(name) else ""
    kind = unread_package_kind(head, name)
    return kind and f"it is {kind}, which is not read; unpack it, and check the files in it"


def unread_package_kind(head: bytes, name: str) -> str:
    """Such as "a 7z archive"; empty for any other file."""
    if _ANY_UNREAD.match(head):
        return next(kind for start, kind in _UNREAD.items() if re.match(start, head, re.DOTALL))
    suffix = _UNREAD_BY_NAME.search(name)
    return f"a {suffix[0]} file" if suffix else ""


def is_image_directory(path: str) -> bool:
    """Whether it is a container image in the OCI layout, or what `docker save` writes, unpacked."""
    if all(os.path.isfile(os.path.join(path, name)) for name in ("oci-layout", "index.json")):
        return True
    try:
        return bool(_DOCKER_MANIFEST.match(map_file(os.path.join(path, "manifest.json"))))
    except InputError:
        return False


def _is_device_file(head: bytes) -> bool:
    is_gpu_elf = head.startswith(ELF_MAGIC) and head[18:19] in _GPU_MACHINES
    may_be_ptx = b".version" in head and b".target" in head
    if not (is_gpu_elf or may_be_ptx or head.startswith(_DEVICE_STARTS) or has_cupy_checksum(head)):
        return False
    from buildaudit.binary.device.images import is_device_file

    return is_device_file(head)


def _is_tar(head: bytes) -> bool:
    if head[257:265] in (b"ustar\x0000", b"ustar  \0"):
        return True
    # The oldest format, which automake's `make dist` still writes, has only its checksum.
    checksum = head[148:156]
    if not checksum.endswith(b"\0 "):
        return False
    return checksum[:6].lstrip(b" 0") == b"%o" % (sum(head[:512]) - sum(checksum) + sum(b" " * 8))


def format_inside(data: memoryview, name: str) -> Format | None:
    """What a compressed file holds; if it is too damaged to tell, what its name says."""
    from buildaudit.binary.streams import StreamError, first_bytes

    try:
        return format_of(first_bytes(data, codec_of(bytes(data[:HEAD_BYTES])), HEAD_BYTES))
    except StreamError:
        is_tar = name.endswith(TAR_SUFFIXES) or os.path.splitext(name)[0].endswith(".tar")
        return "tar" if is_tar else None


def _is_pe(head: bytes) -> bool:
    if not head.startswith(b"MZ") or len(head) < 64:
        return False
    at = int.from_bytes(head[60:64], "little")
    if at + 4 > len(head):  # cut off, or after a long DOS stub
        return b"This program " in head[64:128] and b"\0" in head[:64]
    return head[at : at + 4] == b"PE\0\0"
