"""The log of a verbose build."""

import pathlib
import tempfile

from buildaudit.frontends.build_dir.build_log import read_build_log
from buildaudit.model.build import Request


def seeds():
    return [
        b"make[1]: Entering directory '/a'\ncd b && gcc -O2 -c -o a.o a.c\n  CC  b.o\n"
        b"libtool: link: gcc -s a.o \\\n -o app\nmake[1]: Leaving directory '/a'\nstrip app\n",
        b'2026-01-02T03:04:05Z [1/2] \x1b[1mnvcc -G -c "k.cu" -o CMakeFiles/k.dir/k.o\n'
        b"#3 1.5 Running `rustc -O a.rs -o a`\n",
    ]


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "build.log")
        path.write_bytes(data)
        read_build_log(str(path), Request())
