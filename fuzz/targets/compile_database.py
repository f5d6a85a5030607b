"""compile_commands.json: its JSON, its two kinds of quoting, and the folding of its entries."""

import json
import pathlib
import tempfile

from buildaudit.frontends.build_dir.database import read_compile_database
from buildaudit.model.build import Request


def seeds():
    entries = [
        {
            "directory": "b",
            "command": r"cc -DA=\"b\" -O0 -o CMakeFiles/a.dir/a.o -c a.c",
            "file": "a.c",
        },
        {
            "directory": "b",
            "arguments": ["nvcc", "-G", "-MF", "k.d", "-c", "k.cu"],
            "file": "x/k.cu",
        },
        {"directory": "C:/b", "command": r'"C:\a b\nvcc.exe" -DCMAKE_INTDIR=\"Debug\" -c k.cu'},
        {"directory": ".", "command": "cd a && A=1 sh -c 'gcc -g -c a.c'", "file": "a.c"},
    ]
    return [
        json.dumps([entry] * 2, indent=indent).encode() for entry in entries for indent in (None, 1)
    ]


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "compile_commands.json")
        path.write_bytes(data)
        read_compile_database(str(path), Request())
