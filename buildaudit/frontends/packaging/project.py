"""Reads what Python packaging tools do to native code without the project's files spelling it."""

import os

from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Project, Request

MAX_FILE_BYTES = 1 << 22

# A file that holds none of these is not parsed.
_KEYWORDS = {
    "pyproject.toml": ("scikit_build_core", "scikit-build", "maturin", "repair-wheel-command"),
    "setup.py": ("Pybind11Extension", "intree_extensions"),
    "Cargo.toml": ("strip",),
}


def read_packaging(path: str, request: Request) -> Project:
    """For pyproject.toml, setup.py or Cargo.toml. Most of those have no builds to audit."""
    name = os.path.basename(path)
    text = filesystem.read_text(path, MAX_FILE_BYTES)
    if not any(word in text for word in _KEYWORDS.get(name, ())):
        return Project(path, "packaging", ())
    from buildaudit.frontends.packaging import cargo, pyproject, setup_script

    readers = {
        "pyproject.toml": pyproject.read_pyproject,
        "setup.py": setup_script.read_setup_script,
        "Cargo.toml": cargo.read_manifest,
    }
    project = readers[name](path, text, request)
    return project._replace(files=project.files | {path})
