"""Container images: their manifests, layers, whiteouts and package databases.

The input is the image's JSON files and then its layers, apart by SEPARATOR. A layer has a line for
each entry: a letter for its type, its name, and after a space its contents or link.
"""

import json
import tarfile

from fuzz.host_code import read
from tests.binary import writers
from tests.binary.containers.packages import layer

SEPARATOR = b"\n--\n"
_DOCUMENTS = ("manifest.json", "index.json", "blobs/sha256/a", "blobs/sha256/b")
_BINARY = writers.library()


def _entry(line):
    name, _, rest = line[1:].partition(b" ")
    link = rest.decode("latin-1")
    values = {
        b"d": None,
        b"b": _BINARY,
        b"h": (tarfile.LNKTYPE, link),
        b"s": (tarfile.SYMTYPE, link),
    }
    return name.decode("latin-1"), values.get(line[:1], rest.replace(b"|", b"\n"))


def run(data):
    parts = data.split(SEPARATOR)
    files = dict(zip(_DOCUMENTS, parts, strict=False))
    for number, text in enumerate(parts[len(_DOCUMENTS) :][:4]):
        files[f"blobs/sha256/{number}"] = layer(dict(map(_entry, text.split(b"\n")[:16])))
    read(writers.tarred({"oci-layout": b"{}", **files}))


def seeds():
    layers = [
        b"da\nba/b\nhc a/b\nsd c\nfvar/lib/dpkg/info/x.list /a/b|/c\n"
        b"fvar/lib/dpkg/status Package: x|Maintainer: <a@debian.org>||Package: y",
        b"fa/.wh..wh..opq\nf.wh.d\nflib/apk/db/installed F:a|R:b\nfvar/lib/rpm/rpmdb.sqlite x",
    ]
    docker = [{"RepoTags": ["a:1"], "Layers": ["blobs/sha256/0", "blobs/sha256/1"]}]
    index = {
        "manifests": [
            {"digest": "sha256:a", "platform": {"architecture": "arm", "variant": "v7"}},
            {"digest": "sha256:b", "annotations": {"org.opencontainers.image.ref.name": "1"}},
        ]
    }
    manifests = [
        {"layers": [{"mediaType": "tar", "digest": f"sha256:{number}"} for number in numbers]}
        for numbers in ((0, 1), (0,))
    ]
    return [
        SEPARATOR.join(
            [*(json.dumps(each).encode() for each in (first, index, *manifests)), *layers]
        )
        for first in (docker, None)
    ]
