"""Reads a Python package's build: its pyproject.toml or its setup.py."""

import posixpath
import re

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project, Request
from buildaudit.model.place import Location, Unknown

MAX_FILE_BYTES = 1 << 22

# A pyproject.toml that holds none of these builds no native code, and is not parsed.
_NATIVE_PYPROJECT = r"scikit_build_core|scikit-build|maturin|repair-wheel-command|ext-modules"
_NATIVE_SETUP = r"(?i)extension|ext_modules|build_ext|cmake|nvcc|cuda|cython|cffi|skbuild"
_IMPORTS_TORCH = r"(?m)^\s*(import|from) torch\b"


def read_packaging(path: str, request: Request) -> Project:
    text = filesystem.read_text(path, MAX_FILE_BYTES)
    project = Project(path, "packaging", ())
    if path.endswith(".py"):
        try:
            project = _read_script(path, request)
        except InputError as error:
            if re.search(_NATIVE_SETUP, text):
                raise
            # A Python 2 script that builds nothing native is no reason to fail a run.
            unknown = Unknown(Location(error.path, error.line), error.cause, False)
            project = project._replace(unknowns=(unknown,))
        if re.search(_IMPORTS_TORCH, text):  # it must be built against the torch that will load it
            project = project._replace(build_command="pip install --no-build-isolation .")
    elif re.search(_NATIVE_PYPROJECT, text):
        from buildaudit.frontends.packaging.pyproject import read_pyproject

        project = read_pyproject(path, text, request)
    if not project.builds:  # so that the setup.py beside it can take it as a part of itself
        project = project._replace(system="setuptools")
    return project._replace(files=project.files | {path})


def _read_script(path: str, request: Request) -> Project:
    from buildaudit.frontends.python.project import read_setup_script

    beside = posixpath.join(posixpath.dirname(path), "pyproject.toml")
    if not filesystem.is_file(beside):
        return read_setup_script(path, request)
    if "cibuildwheel" in filesystem.read_text(beside):
        from buildaudit.frontends.common.toml import read_toml
        from buildaudit.frontends.packaging.cibuildwheel import assignments

        env = {**assignments(read_toml(beside), "environment"), **request.env}
        request = request._replace(env=env)
    project = read_setup_script(path, request)
    return project._replace(files=project.files | {beside})
