"""Turns one fuzz input into a folder of files."""

import contextlib
import pathlib
import re
import tempfile


@contextlib.contextmanager
def folder_of(names, data):
    """Form feeds in `data` separate the contents of the files."""
    data = re.sub(rb"(?<!\w)/|\.\.", b"_", data)  # so that every path stays in the folder
    with tempfile.TemporaryDirectory() as folder:
        for name, content in zip(names, data.split(b"\f"), strict=False):
            path = pathlib.Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        yield folder
