"""A file's metadata: owner, mode, times, capabilities, ACLs and signatures."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.split.refusal import Refusal

_ACL = "system.posix_acl_access"
_CAPABILITIES = "security.capability"
_LABEL = "security.selinux"
_IMA = "security.ima"
_KERNEL_DIGESTS = (_IMA, "security.evm")  # the kernel works these out anew for a new file
_IMA_SIGNATURE_TYPES = (b"\x03", b"\x06")
_SIGNATURE_FILES = (
    "{}.sig",
    "{}.asc",
    "{}.minisig",
    "{}.sigstore",
    "{}.sigstore.json",
    "{}.publish.attestation",
    ".{}.hmac",  # a FIPS library tests itself against this when it is loaded
    "{}.hmac",
)
_SET_ID = stat.S_ISUID | stat.S_ISGID


class FileAttributes(NamedTuple):
    status: os.stat_result
    extended: dict[str, bytes]


def read(path: str) -> FileAttributes:
    return FileAttributes(os.stat(path), _extended(path))


def has_changed(path: str, before: FileAttributes) -> bool:
    """Whether the file was written, replaced or given other attributes since `before`."""
    # The change time also moves when another of a file's hard links is split.
    fields = ["st_dev", "st_ino", "st_size", "st_mtime_ns", "st_mode", "st_uid", "st_gid"]
    if before.status.st_nlink == 1:
        fields.append("st_ctime_ns")
    now = os.stat(path)
    return any(getattr(now, field) != getattr(before.status, field) for field in fields)


def require_unchanged(before: FileAttributes, *paths: str) -> None:
    if any(has_changed(path, before) for path in paths):
        raise Refusal("changed while it was being split; split it again once it is finished")


def require_no_signature_beside(path: str, exists: Callable[[str], bool]) -> None:
    directory, name = os.path.split(path)
    for pattern in _SIGNATURE_FILES:
        if exists(os.path.join(directory, pattern.format(name))):
            raise Refusal(f"is signed by {pattern.format(name)}; split before signing")


def require_replaceable(path: str, attributes: FileAttributes) -> None:
    """Refuse a file that would lose something by being replaced."""
    require_no_signature_beside(path, os.path.exists)
    if attributes.extended.get(_IMA, b"")[:1] in _IMA_SIGNATURE_TYPES:
        raise Refusal(f"is signed in its {_IMA} attribute; split before signing")
    if os.geteuid() not in (0, attributes.status.st_uid):
        raise Refusal("would lose its owner; split it as that user, or with --output-dir")


def copy_to_binary(path: str, attributes: FileAttributes, in_place: bool) -> None:
    """Copy the metadata. In --output-dir, what does not affect running the file may be lost."""
    status = attributes.status
    left_out = _KERNEL_DIGESTS if in_place else (*_KERNEL_DIGESTS, _LABEL)
    # In this order, since chown clears capabilities and set-id bits.
    if not _set_owner(path, status) and (in_place or status.st_mode & _SET_ID):
        raise Refusal("would lose its owner or group; split it as root")
    inherited = _drop_inherited_acl(path)
    for name, value in sorted(attributes.extended.items(), key=lambda item: item[0] == _ACL):
        if name in left_out or inherited.get(name) == value:
            continue
        if not _attempt_to_set(path, name, value) and (in_place or name in (_CAPABILITIES, _ACL)):
            raise Refusal(f"would lose its {name} attribute, which cannot be set here")
    os.chmod(path, stat.S_IMODE(status.st_mode))
    if (os.stat(path).st_mode ^ status.st_mode) & (0o7777 if in_place else _SET_ID):
        raise Refusal(f"would lose its mode {stat.S_IMODE(status.st_mode):o}; split it as root")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def copy_to_debug_file(path: str, attributes: FileAttributes) -> None:
    """Give the debug file the same owner and read permissions as its binary."""
    mode = attributes.status.st_mode & 0o666 | 0o400
    _set_owner(path, attributes.status)
    _drop_inherited_acl(path)
    acl = attributes.extended.get(_ACL)
    if acl and not _attempt_to_set(path, _ACL, acl):
        mode &= 0o600  # with an ACL the group bits are a mask, not the group's rights
    os.chmod(path, mode)


def _extended(path: str) -> dict[str, bytes]:
    if not hasattr(os, "listxattr"):
        return {}
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return {}


def _drop_inherited_acl(path: str) -> dict[str, bytes]:
    """Remove the ACL that a new file inherits from its directory; return its other xattrs."""
    inherited = _extended(path)
    if inherited.pop(_ACL, None):
        os.removexattr(path, _ACL)
    return inherited


def _attempt_to_set(path: str, name: str, value: bytes) -> bool:
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.EOPNOTSUPP, errno.EINVAL):
            raise
        return False
    return True


def _set_owner(path: str, wanted: os.stat_result) -> bool:
    status = os.stat(path)
    if (status.st_uid, status.st_gid) == (wanted.st_uid, wanted.st_gid):
        return True
    with contextlib.suppress(OSError):
        os.chown(path, -1, wanted.st_gid)
        os.chown(path, wanted.st_uid, -1)
        return True
    return False
