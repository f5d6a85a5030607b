"""Which of a project's presets is its release build."""

import os
from collections.abc import Sequence

from buildaudit.errors import InputError, UsageError
from buildaudit.files import read_text
from buildaudit.frontends.cmake.presets import Preset, preset_files
from buildaudit.frontends.generated.builds import CMAKE_FILE, DIRECTORY
from buildaudit.generate.presets_file import BUILD, Fields, parse
from buildaudit.model.build import Project
from buildaudit.roles import purpose_of_goal, role_of_name
from buildaudit.wording import suggestion

_USER_FILE = "CMakeUserPresets.json"


def choose(
    presets: Sequence[Preset], project: Project, asked: str | None, earlier: object
) -> Preset | None:
    """Only a preset that every contributor has, and that is no profiling build, will do."""
    shared = {
        preset.name: preset
        for preset in presets
        if os.path.basename(preset.location.path) != _USER_FILE
        if not any(value.endswith(f"{DIRECTORY}/{CMAKE_FILE}") for value in preset.cache.values())
    }
    if asked and asked not in shared:
        hint = suggestion(asked, shared)
        raise UsageError(f"--release: there is no configure preset `{asked}`; {hint}")
    if isinstance(name := asked or earlier, str) and name in shared:
        return shared[name]
    # The reader has left out those that are hidden, disabled or for another platform.
    types = {build.name: build.build_type for build in project.builds}
    candidates = [
        preset
        for name, preset in shared.items()
        if name in types and not preset.hidden and _is_release(name, types[name])
    ]
    return min(candidates, key=lambda p: _rank(p.name, types[p.name]), default=None)


def _is_release(name: str, build_type: str) -> bool:
    return purpose_of_goal(name) == "build" and role_of_name(name, build_type) == "release"


def _rank(name: str, build_type: str) -> tuple[bool, ...]:
    name = name.lower()
    return (
        name != "release",
        build_type.lower() != "release",
        "release" not in name,
        name != "default",
    )


def build_presets(directory: str, presets: Sequence[Preset]) -> list[tuple[str, Fields]]:
    """The build presets of both preset files and their includes, each with its file's path."""
    found = []
    paths = [*preset_files(directory), *(preset.location.path for preset in presets)]
    seen = set()
    while paths:
        path = paths.pop(0)
        if os.path.realpath(path) in seen or not os.path.isfile(path):
            continue
        seen.add(os.path.realpath(path))
        try:
            document = parse(read_text(path), path)
        except InputError:  # the reader, which is more lenient, has accepted it
            continue
        found += [(path, fields) for fields in document.get(BUILD, [])]
        paths += [os.path.join(os.path.dirname(path), name) for name in document.get("include", [])]
    return found


def build_preset_for(release: Preset, presets: Sequence[tuple[str, Fields]]) -> Fields:
    """The build preset that goes with `release`, or an empty one."""
    candidates = [
        fields
        for path, fields in presets
        if os.path.basename(path) != _USER_FILE and not fields.get("hidden")
        if fields.get("configurePreset") == release.name
        if _is_release(fields["name"], str(fields.get("configuration", "")))
        if fields["name"] == release.name or "targets" not in fields
    ]
    return min(candidates, key=lambda f: _rank(f["name"], str(f.get("configuration"))), default={})
