"""Baselines: the findings that a project has accepted for now, known by what rather than where."""

import dataclasses
import json
import os
import posixpath
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.files import absolute_path, read_bytes, write_atomically
from buildaudit.model.report import Finding

SCHEMA = 1

# What changes in a built file's path from one release to the next: pkg-1.2.3-cp312.whl,
# libfoo.so.4.1, and the hash that auditwheel puts into libgomp-a34b3233.so.
_VERSIONS = re.compile(
    r"(?<=-)v?\d+(\.\d+)+([\w.+]*?)(?=-|\.tar|\.tgz|\.zip|/|!|$)|(?<=\.so\.)[\d.]+|(?<=-)[0-9a-f]{8}(?=\.)"
)
# The tags of a package and of the modules in it, which change with Python and the platform.
_TAGS = (
    (r"-[*\d][^/!]*\.(whl|conda|rpm)(?=!|$)", r"-*.\1"),
    (r"_[^/!]*\.(d?deb)(?=!|$)", r"_*.\1"),
    (r"\.(?:cpython-|cp\d|pypy|graalpy|abi3)[^/!]*\.(so|pyd)$", r".\1"),
    (r"(?<=/python)\d\.\d+t?(?=/)", "*"),
)


class _Key(NamedTuple):
    rule: str
    path: str
    role: str
    flag: str


def _key(finding: Finding, directory: str) -> _Key:
    archive, bang, member = finding.path.partition("!")
    path = posixpath.relpath(absolute_path(archive), directory) + bang + member
    stable = _VERSIONS.sub("*", path) if finding.line is None else path
    return _Key(finding.rule, stable, finding.role, finding.flag)


def _without_tags(key: _Key) -> _Key:
    """Applied on reading too, so that entries which were written with their tags still match."""
    path = key.path
    for pattern, replacement in _TAGS:
        path = re.sub(pattern, replacement, path)
    return key._replace(path=path)


def with_fingerprints(findings: Sequence[Finding]) -> list[Finding]:
    seen: Counter[_Key] = Counter()
    result = []
    for finding in findings:
        key = _key(finding, absolute_path("."))
        seen[key] += 1
        data = ascii(tuple(key)).encode()
        fingerprint = f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}:{seen[key]}"
        result.append(dataclasses.replace(finding, fingerprint=fingerprint))
    return result


def write_baseline(path: str, findings: Sequence[Finding]) -> None:
    directory = posixpath.dirname(absolute_path(path))
    if os.path.isfile(path) and os.path.getsize(path):
        _read(path)  # refuse to replace what is not a baseline, or is a later release's
    keyed = sorted((_key(finding, directory), sorted(finding.targets)) for finding in findings)
    entries = [{**key._asdict(), "targets": targets} for key, targets in keyed]
    document = {"schema": SCHEMA, "tool": "buildaudit", "accepted": entries}
    write_atomically(path, json.dumps(document, indent=2).encode() + b"\n")


def not_in_baseline(path: str, findings: Sequence[Finding]) -> list[Finding]:
    """Each entry accepts one finding with its key that shares a target with it."""
    directory = posixpath.dirname(absolute_path(path))
    accepted = _read(path)
    remaining = list(findings)
    # Exact matches first, so that a new finding cannot use up an old one's entry.
    for fits in (set.__eq__, lambda old, new: bool(old & new)):
        unmatched = []
        for finding in remaining:
            entries = accepted[_without_tags(_key(finding, directory))]
            entry = next((old for old in entries if fits(old, set(finding.targets))), None)
            if entry is None:
                unmatched.append(finding)
            elif finding.line is not None:  # a built file may be there once for each tag
                entries.remove(entry)
        remaining = unmatched
    return remaining


def _read(path: str) -> defaultdict[_Key, list[set[str]]]:
    accepted: defaultdict[_Key, list[set[str]]] = defaultdict(list)
    try:
        document = json.loads(read_bytes(path))
        if document["tool"] == "buildaudit" and document["schema"] != SCHEMA:
            cause = (
                f"a baseline of format {document['schema']!r}; this release reads format {SCHEMA}"
            )
            raise InputError(path, cause)
        for entry in document["accepted"]:
            key = _Key(*(entry[field] for field in _Key._fields))
            accepted[_without_tags(key)].append(set(entry["targets"]))
    except json.JSONDecodeError as error:
        raise InputError(path, f"not valid JSON: {error.msg}", error.lineno) from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(path, "not a baseline that `--write-baseline` wrote") from None
    return accepted
