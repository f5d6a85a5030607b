"""The wheel that maturin builds: one crate in one Cargo profile, and maturin's own `strip`."""

import posixpath

from buildaudit.frontends.cargo.project import read_crates
from buildaudit.frontends.cargo.workspace import MANIFEST
from buildaudit.frontends.common.toml import TomlValue, read_toml
from buildaudit.frontends.packaging.cibuildwheel import strip_command
from buildaudit.frontends.packaging.overrides import is_on
from buildaudit.model.build import Build, Project, Request
from buildaudit.roles import role_of_name


def is_maturin(pyproject: TomlValue) -> bool:
    """`maturin build` reads `[tool.maturin]` whatever the backend is."""
    backend = pyproject.get("build-system", "build-backend").text
    return backend == "maturin" or pyproject.get("tool", "maturin").value is not None


def read_wheel(pyproject: TomlValue, wheel: Build, request: Request) -> Project:
    """Its first build is the wheel's. The crate's profiling builds follow."""
    maturin = pyproject.get("tool", "maturin")
    name = maturin.get("manifest-path").text or MANIFEST
    manifest = read_toml(posixpath.normpath(posixpath.join(pyproject.file.path, "..", name)))
    project = read_crates(manifest, request, maturin.get("profile").text or "release")
    built, *others = project.builds or (wheel,)
    others = [build for build in others if role_of_name(build.name) == "profile"]
    strip = maturin.get("strip")
    if is_on(request.env.get("MATURIN_STRIP", str(strip.value is True))):
        # It applies whatever the profile, so none of them makes up for it.
        command = strip_command(strip.place(), "maturin's `strip`", wheel.name)
        compiles = (each for each in built.commands if each.words[0].text != "strip")
        built, others = built._replace(commands=(*compiles, command)), []
    return project._replace(builds=(built, *others))
