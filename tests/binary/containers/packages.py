"""Small packages and images written byte by byte, for layouts that no tool here makes."""

import gzip
import hashlib
import io
import json
import struct
import tarfile

from tests.binary import writers


def rpm_header(tags):
    """Without its magic number. `tags` maps each to a list of strings or (type, numbers)."""
    index = values = b""
    for tag, value in tags.items():
        kind, items = value if isinstance(value, tuple) else (8, value)
        index += struct.pack(">4I", tag, kind, len(values), len(items))
        if kind == 8:
            values += b"".join(item.encode() + b"\0" for item in items)
        else:
            values += struct.pack(f">{len(items)}{'HIQ'[kind - 3]}", *items)
    return struct.pack(">II", len(tags), len(values)) + index + values


def indexed_rpm(library, compress=gzip.compress):
    """As RPM 6 writes it: a directory, two hard links to `library`, and a symlink."""
    header = rpm_header(
        {
            1030: (3, [0o40755, 0o100755, 0o100755, 0o120777]),
            1037: (4, [0, 0, 0, 0]),
            1096: (4, [1, 2, 2, 3]),
            1116: (4, [0, 1, 1, 1]),
            1117: ["lib", "a.so", "b.so", "link"],
            1118: ["/usr/", "/usr/lib/"],
            5008: (5, [4096, len(library), len(library), 4]),
        }
    )
    payload = b""
    for index, contents in {0: b"", 3: b"a.so", 1: b"", 2: library}.items():
        payload += b"07070X%08x\0\0" % index + contents + bytes(-len(contents) % 4)
    payload += b"070701" + b"0" * 88 + b"0000000b" + b"0" * 8 + b"TRAILER!!!\0\0\0\0"
    magic = b"\x8e\xad\xe8\x01\0\0\0\0"
    lead = b"\xed\xab\xee\xdb\4".ljust(96, b"\0")
    return lead + magic + rpm_header({}) + magic + header + compress(payload)


def layer(members):
    """A value is a file's bytes, None for a directory, or a link's (type, target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, value in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(value, bytes):
                info.size = len(value)
            else:
                info.type, info.linkname = value or (tarfile.DIRTYPE, "")
            archive.addfile(info, io.BytesIO(value) if info.size else None)
    return buffer.getvalue()


def docker_archive(*layers):
    files = {f"{number}/layer.tar": layer(each) for number, each in enumerate(layers)}
    manifest = json.dumps([{"RepoTags": ["demo:1"], "Layers": list(files)}]).encode()
    return writers.tarred({**files, "manifest.json": manifest})


def oci_files(layers_by_architecture):
    """An index for several platforms, with one that was not pulled and an attestation."""
    files = {"oci-layout": b"{}"}

    def blob(content, **fields):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        files[f"blobs/sha256/{hashlib.sha256(data).hexdigest()}"] = data
        return {"digest": f"sha256:{hashlib.sha256(data).hexdigest()}", **fields}

    manifests = [
        blob(
            {"layers": [blob(layer(each), mediaType="layer.v1.tar") for each in layers]},
            platform={"architecture": architecture},
        )
        for architecture, layers in layers_by_architecture.items()
    ]
    manifests.append(blob({"layers": [blob(b"{}", mediaType="application/vnd.in-toto+json")]}))
    manifests.append({"digest": "sha256:00"})
    index = {"manifests": [blob({"manifests": manifests})]}
    return {**files, "index.json": json.dumps(index).encode()}
