"""The builds of a Cargo.toml: one for each profile, over the crate or its whole workspace."""

import posixpath
from collections.abc import Iterator

from buildaudit import roles
from buildaudit.frontends.cargo.commands import Crate, CrateBuild
from buildaudit.frontends.cargo.workspace import CargoWorkspace
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.toml import TomlValue, parse_toml
from buildaudit.model.build import Build, LostFlag, Project, Request, Word
from buildaudit.model.place import Location, Skipped, Unknown

MAX_FILE_BYTES = 1 << 22

_ASSUMPTION = "Cargo builds are read for x86-64 Linux, with default features and `cuda`"


def read_manifest(path: str, request: Request) -> Project:
    manifest = parse_toml(filesystem.read_text(path, MAX_FILE_BYTES), path)
    beside = posixpath.join(posixpath.dirname(path), "pyproject.toml")
    is_for_maturin = filesystem.is_file(beside) and "maturin" in filesystem.read_text(beside)
    if is_for_maturin and not manifest.get("workspace", "members").value:
        reason = "maturin chooses its profile, so it is audited with pyproject.toml"
        return Project(path, "packaging", (), skipped=(Skipped(Location(path), reason),))
    return read_crates(manifest, request)


def read_crates(manifest: TomlValue, request: Request, default: str = "release") -> Project:
    """`default` is the profile that ships."""
    workspace = CargoWorkspace(manifest, request.env)
    is_root = workspace.root is manifest
    crates = list(map(Crate, workspace.members() if is_root else [manifest]))
    builds, skipped = [], []
    for name in dict.fromkeys((default, *workspace.profile_names())):
        is_dev = workspace.lineage(name)[-1] == "dev"
        place, build_type = workspace.profile_place(name), "Debug" if is_dev else ""
        role = "test" if name in ("test", "bench") else roles.role_of_name(name, build_type)
        reason = roles.reason_to_skip(name, role, request) if name != default else None
        if reason and (role == "test" or not workspace.setting(name, "strip").origin):
            if workspace.root.get("profile", name).value is not None:
                skipped.append(Skipped(place, f"the profile {reason}"))
            continue
        commands = [c for crate in crates for c in CrateBuild(crate, workspace, name).commands()]
        lost = tuple(_lost_flags(workspace, crates, name))
        is_default = name == default
        builds.append(
            Build(
                name, place, tuple(commands), is_default, build_type, lost=lost, forced=is_default
            )
        )
    files = {each.file.path for each in (manifest, workspace.root, *workspace.configs)}
    files.update(crate.manifest.file.path for crate in crates)
    files.update(crate.script.path for crate in crates if crate.script)
    return Project(
        manifest.file.path,
        "packaging",
        tuple(builds) if crates else (),
        tuple(_unread_cuda(crates)),
        (_ASSUMPTION,),
        files=frozenset(files),
        skipped=tuple(skipped),
    )


def _unread_cuda(crates: list[Crate]) -> Iterator[Unknown]:
    for script in filter(None, (crate.script for crate in crates)):
        if script.names_cuda_source and not any(each.is_cuda for each in script.compilers):
            reason = "this script compiles CUDA in a way that is not followed"
            advice = "`buildaudit build --observe -- cargo build --release` audits it"
            yield Unknown(script.names_cuda_source, f"{reason}; {advice}")


def _lost_flags(workspace: CargoWorkspace, crates: list[Crate], profile: str) -> Iterator[LostFlag]:
    used, *ignored = workspace.rustflags() or [[]]
    winner = "RUSTFLAGS" if "RUSTFLAGS" in workspace.env else "the target's own `rustflags`"
    for word in (word for words in ignored for word in words):
        by = used[0].origin if used else None
        yield LostFlag(word, f"Cargo uses {winner} in their place", by, "Rust")
    for crate in crates:
        debug = crate.manifest.get("profile", profile, "debug")
        if debug.value and crate.manifest.file.path != workspace.root.file.path:
            how = "Cargo ignores the profiles of all but the workspace's root manifest"
            yield LostFlag(Word("-Cdebuginfo=2", debug.place()), how, None, "Rust")
