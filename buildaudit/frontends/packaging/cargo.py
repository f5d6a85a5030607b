"""The `strip` of maturin, and of the Cargo profile that builds a native library."""

import os
import re
from collections.abc import Mapping

from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.toml import TomlValue, parse_toml, read_toml
from buildaudit.frontends.packaging.cibuildwheel import strip_command
from buildaudit.frontends.packaging.overrides import is_on
from buildaudit.model.build import Build, Command, Project, Request, Word
from buildaudit.model.place import Location

_MANIFEST = "Cargo.toml"
_NATIVE_CRATE = re.compile(r"pyo3.*|cc|cmake|cxx-build|cust|cudarc|.*cuda.*")
_STRIP_OPTIONS = {"true": (), "symbols": (), "debuginfo": ("--strip-debug",)}


def read_manifest(path: str, text: str, request: Request) -> Project:
    """A crate counts only if it is a library for other languages, or builds C or CUDA."""
    manifest = parse_toml(text, path)
    beside = read_toml(os.path.join(os.path.dirname(path), "pyproject.toml"))
    if not _is_native(manifest) or is_maturin(beside):  # maturin chooses the profile
        return Project(path, "packaging", ())
    target = manifest.get("package", "name").text or "workspace"
    root = _workspace_root(manifest)
    strips = _profile_strip(root, "release", target, request.env)
    release = Build("release", Location(path), strips, default=True)
    builds = (release, *_profiling_builds(root, target)) if strips else ()
    return Project(path, "packaging", builds, files=frozenset([root.file.path]))


def is_maturin(pyproject: TomlValue) -> bool:
    """`maturin build` reads `[tool.maturin]` whatever the backend is."""
    backend = pyproject.get("build-system", "build-backend").text
    return backend == "maturin" or pyproject.get("tool", "maturin").value is not None


def read_maturin(pyproject: TomlValue, wheel: Build, env: Mapping[str, str]) -> Project:
    """`wheel` with the strip that maturin or Cargo gives it, if any."""
    path = pyproject.file.path
    maturin = pyproject.get("tool", "maturin")
    strip = maturin.get("strip")
    if is_on(env.get("MATURIN_STRIP", str(strip.value is True))):
        command = strip_command(strip.place(), "maturin's `strip`", wheel.name)
        return Project(path, "packaging", (wheel._replace(commands=(command,)),))
    name = maturin.get("manifest-path").text or _MANIFEST
    root = _workspace_root(read_toml(os.path.normpath(os.path.join(path, os.pardir, name))))
    strips = _profile_strip(root, maturin.get("profile").text or "release", wheel.name, env)
    others = _profiling_builds(root, wheel.name) if strips else []
    builds = (wheel._replace(commands=strips), *others)
    return Project(path, "packaging", builds, files=frozenset([root.file.path] if strips else ()))


def _is_native(manifest: TomlValue) -> bool:
    kinds = {kind.text for kind in manifest.get("lib", "crate-type").elements()}
    tables = (("dependencies",), ("build-dependencies",), ("workspace", "dependencies"))
    crates = (name for table in tables for name in manifest.get(*table).entries())
    return bool(kinds & {"cdylib", "staticlib"}) or any(map(_NATIVE_CRATE.fullmatch, crates))


def _workspace_root(manifest: TomlValue) -> TomlValue:
    """Cargo reads profiles from the root of a workspace alone."""
    crate = directory = os.path.dirname(manifest.file.path)
    root = manifest
    while root.get("workspace").value is None:
        if directory == os.path.dirname(directory) or filesystem.exists(f"{directory}/.git"):
            return manifest
        directory = os.path.dirname(directory)
        root = read_toml(os.path.join(directory, _MANIFEST))
    excluded = (
        os.path.join(directory, e.text) for e in root.get("workspace", "exclude").elements()
    )
    is_member = not any(f"{crate}/".startswith(f"{os.path.normpath(e)}/") for e in excluded)
    return root if is_member else manifest


def _profiling_builds(root: TomlValue, target: str) -> list[Build]:
    """Profiles named for profiling: one that keeps its symbols excuses a stripped release."""
    builds = []
    for name, profile in root.get("profile").entries().items():
        if name.startswith("profil"):
            words = tuple(map(Word, ("cc", "<objects>.o", "-o", target)))
            link = Command(words, os.path.dirname(root.file.path), profile.place(), target)
            commands = (link, *_profile_strip(root, name, target, {}))
            builds.append(Build(name, profile.place(), commands))
    return builds


def _profile_strip(
    root: TomlValue, name: str, target: str, env: Mapping[str, str]
) -> tuple[Command, ...]:
    strip = _inherited_strip(root.get("profile").entries(), name)
    if not strip:
        return ()
    value = str(env.get(f"CARGO_PROFILE_{name.upper()}_STRIP", strip.value)).lower()
    if value not in _STRIP_OPTIONS:
        return ()
    return (strip_command(strip.place(), "the Cargo profile", target, *_STRIP_OPTIONS[value]),)


def _inherited_strip(profiles: dict[str, TomlValue], name: str) -> TomlValue | None:
    for _ in profiles:  # no chain is longer, unless it is a cycle
        if name not in profiles:
            break
        if profiles[name].get("strip").value is not None:
            return profiles[name].get("strip")
        name = profiles[name].get("inherits").text
    return None
