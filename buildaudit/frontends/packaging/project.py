"""Reads a Python package's build: its pyproject.toml or its setup.py."""

import posixpath
import re

from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project, Request

MAX_FILE_BYTES = 1 << 22

# A file that holds none of these builds no native code, and is not parsed.
_NATIVE_PYPROJECT = r"scikit_build_core|scikit-build|maturin|repair-wheel-command|ext-modules"
_NATIVE_SETUP = r"(?i)extension|ext_modules|build_ext|cmdclass|make|nvcc|cython|cffi|skbuild|\*\*"


def read_packaging(path: str, request: Request) -> Project:
    text = filesystem.read_text(path, MAX_FILE_BYTES)
    is_script = path.endswith(".py")
    if not re.search(_NATIVE_SETUP if is_script else _NATIVE_PYPROJECT, text):
        return Project(path, "packaging", ())
    if is_script:
        project = _read_script(path, request)
    else:
        from buildaudit.frontends.packaging.pyproject import read_pyproject

        project = read_pyproject(path, text, request)
    return project._replace(files=project.files | {path})


def _read_script(path: str, request: Request) -> Project:
    from buildaudit.frontends.python.project import read_setup_script

    beside = posixpath.join(posixpath.dirname(path), "pyproject.toml")
    if filesystem.is_file(beside) and "cibuildwheel" in filesystem.read_text(beside):
        from buildaudit.frontends.common.toml import read_toml
        from buildaudit.frontends.packaging.cibuildwheel import assignments

        env = {**assignments(read_toml(beside), "environment"), **request.env}
        request = request._replace(env=env)
    return read_setup_script(path, request)
