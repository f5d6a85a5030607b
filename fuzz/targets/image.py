"""Container images: their manifests, layers, whiteouts and package databases."""

import tarfile

from fuzz.host_code import read
from tests.binary import writers
from tests.binary.containers.packages import docker_archive, oci_files

run = read


def seeds():
    library = writers.library()
    lower = {"a/b": library, "c": (tarfile.LNKTYPE, "a/b"), "var/lib/dpkg/info/x.list": b"/a/b\n"}
    upper = {"a/.wh..wh..opq": b"", "d": library, "lib/apk/db/installed": b"F:a\nR:b\n"}
    return [
        docker_archive(lower, upper),
        writers.tarred(oci_files({"amd64": [lower], "arm64": [{"a": None, ".wh.c": b""}]})),
    ]
