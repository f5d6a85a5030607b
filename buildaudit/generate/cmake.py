"""The `profile` presets, and the file that they have CMake include."""

import os
import re
import shlex
from collections.abc import Sequence

from buildaudit.errors import InputError
from buildaudit.files import read_text, shown_place
from buildaudit.flags.steps import Compilation, FileChange
from buildaudit.frontends.cmake.presets import Preset, read_presets
from buildaudit.frontends.cmake.project import configure, read_project
from buildaudit.frontends.generated.builds import CMAKE_FILE, DIRECTORY, LAUNCHER, WHEEL_BACKEND
from buildaudit.generate import release, release_preset, scripts
from buildaudit.generate.draft import Draft
from buildaudit.generate.presets_file import BUILD, CONFIGURE, Fields, PresetsFile, is_generated
from buildaudit.model.build import Build, Project, Request
from buildaudit.model.generation import ProfilingBuild
from buildaudit.roles import role_of_name

# Variables that make CMake include a file during project(). The first needs the oldest CMake.
_HOOKS = (
    "CMAKE_PROJECT_INCLUDE",
    "CMAKE_PROJECT_TOP_LEVEL_INCLUDES",
    "CMAKE_PROJECT_INCLUDE_BEFORE",
)
_BUILD_TYPE = "CMAKE_BUILD_TYPE"
_SHELL_SYNTAX = re.compile(r"""COMMAND\s+["\\]*(?:(?:if|for|while|until|case|!)\s|[({])""")
# Such a glob would find the compiler tests that CMake writes into a build directory in the tree.
_WHOLE_TREE_GLOB = re.compile(
    r"""GLOB_RECURSE\s[^)]*?[\s"](?:\./|\$\{\w+_(?:SOURCE|LIST)_DIR\}/)?\*+\.(?:c|cpp|cu)[\s")]"""
)
_MULTI_CONFIG = "Multi-Config"
_SOURCE_DIR = "${sourceDir}/"
_FIRST_WITH_OPTIONAL_GENERATOR = 3


def add(draft: Draft, cmakelists: str) -> None:
    file = PresetsFile(draft.directory)
    earlier = next(filter(is_generated, file.presets(CONFIGURE)), {})
    presets = [p for p in read_presets(draft.directory, {}) if p.name != earlier.get("name")]
    build_presets = [
        (path, fields)
        for path, fields in release_preset.build_presets(draft.directory, presets)
        if not is_generated(fields)
    ]
    project = read_project(cmakelists, Request(every_build=True))
    text = "\n".join(release.build_file_texts(project).values())
    taken = {preset.name for preset in presets} | {fields["name"] for _, fields in build_presets}
    name = release.choose_name(draft, earlier.get("name", ""), "preset", taken.__contains__)
    directory = _directory(draft, name, cmakelists, presets, earlier)

    parent = release_preset.choose(presets, project, draft.release, earlier.get("inherits"))
    parent_build = release_preset.build_preset_for(parent, build_presets) if parent else {}
    build_type = parent_build.get("configuration") or _build_type(project, parent)
    generator, hook = _required_generator(file, presets), _free_hook(cmakelists, parent, text)
    split = scripts.is_split(draft, CMAKE_FILE)
    launch_custom = "OFF" if _SHELL_SYNTAX.search(text) else "ON"
    values = {"NAME": name, "LAUNCH_CUSTOM": launch_custom}
    scripts.add_build_file(draft, CMAKE_FILE, values, split, needs=[LAUNCHER])
    preset = _configure_preset(name, directory, parent, generator, build_type, hook)
    file.put(draft, CONFIGURE, [preset])
    file.put(draft, BUILD, _build_presets(name, parent_build, build_type, split))
    file.save(draft)

    binary_dir = os.path.normpath(os.path.join(draft.directory, directory))
    build = _release_build(cmakelists, parent, build_type, binary_dir)
    release.note_faults(draft, build, project, "-D")
    _note_copies(draft, build, binary_dir)
    is_multi_config = parent is not None and _MULTI_CONFIG in parent.generator

    def built_path(program: str) -> str:
        # profile.cmake moves what the project would put among its sources into the build directory.
        path = os.path.relpath(program, binary_dir).removeprefix("../")
        if is_multi_config and build_type not in path.split("/"):
            path = os.path.join(os.path.dirname(path), build_type, os.path.basename(path))
        return f"{directory}/{path}"

    program, gpu_program = release.example_programs(build)
    build_command = f"cmake --preset {name} && cmake --build --preset"
    draft.builds.append(
        ProfilingBuild(
            "cmake",
            name,
            directory,
            command=f"{build_command} {name}",
            release_command=_release_command(draft, parent, parent_build, build_type),
            program=program and built_path(program),
            gpu_program=gpu_program and built_path(gpu_program),
            split_command=f"{build_command} {name}-split" if split else "",
            wheel_command=_wheel_command(draft.directory, directory),
        )
    )


def _directory(
    draft: Draft, name: str, cmakelists: str, presets: Sequence[Preset], earlier: Fields
) -> str:
    used = {preset.binary_dir for preset in presets}
    return release.choose_directory(
        draft,
        f"build-{name}",
        str(earlier.get("binaryDir")).removeprefix(_SOURCE_DIR),
        searching_file=cmakelists if _WHOLE_TREE_GLOB.search(read_text(cmakelists)) else "",
        is_taken=lambda path: os.path.normpath(f"{draft.directory}/{path}") in used,
    )


def _configure_preset(
    name: str, directory: str, parent: Preset | None, generator: str, build_type: str, hook: str
) -> Fields:
    return {
        "name": name,
        "displayName": "Release, plus what a profiler needs",
        **({"inherits": parent.name} if parent else {}),
        **({"generator": generator} if generator and not (parent and parent.generator) else {}),
        "binaryDir": _SOURCE_DIR + directory,
        "cacheVariables": {
            **({_BUILD_TYPE: build_type} if _needs_build_type(parent) else {}),
            hook: f"{_SOURCE_DIR}{DIRECTORY}/{CMAKE_FILE}",
        },
    }


def _build_presets(name: str, parent: Fields, build_type: str, split: bool) -> list[Fields]:
    build = {
        "name": name,
        **({"inherits": parent["name"]} if parent else {}),
        "configurePreset": name,
        **({} if "configuration" in parent else {"configuration": build_type}),
    }
    splitting = {"name": f"{name}-split", "inherits": name, "targets": [f"{name}-split"]}
    return [build, splitting] if split else [build]


def _build_type(project: Project, parent: Preset | None) -> str:
    builds = (b for b in project.builds if (b.name == parent.name if parent else b.default))
    build_type = next((build.build_type for build in builds), "")
    return build_type if build_type and role_of_name(build_type) != "debug" else "Release"


def _needs_build_type(parent: Preset | None) -> bool:
    return not parent or (_BUILD_TYPE not in parent.cache and _MULTI_CONFIG not in parent.generator)


def _required_generator(file: PresetsFile, presets: Sequence[Preset]) -> str:
    if file.version >= _FIRST_WITH_OPTIONAL_GENERATOR:
        return ""
    return "Ninja" if any(preset.generator == "Ninja" for preset in presets) else "Unix Makefiles"


def _free_hook(cmakelists: str, parent: Preset | None, text: str) -> str:
    for hook in _HOOKS:
        in_preset = parent is not None and hook in parent.cache
        if not in_preset and not re.search(rf"(?i:set|append)\s*\(?\s*{hook}\s", text):
            return hook
    raise InputError(cmakelists, f"the release build uses all of {', '.join(_HOOKS)}; free one")


def _release_build(
    cmakelists: str, parent: Preset | None, build_type: str, binary_dir: str
) -> Build:
    """The release build as it would be configured in the profiling build's directory."""
    preset = parent.name if parent and not parent.hidden else None
    request = Request({_BUILD_TYPE: build_type}, preset=preset)
    return configure(cmakelists, request, binary_dir).builds[0]


def _note_copies(draft: Draft, build: Build, binary_dir: str) -> None:
    steps = list(release.steps_of(build))
    binaries = {step.output for step in steps if isinstance(step, Compilation) and step.link}
    for step in steps:
        if not isinstance(step, FileChange) or step.command.installs or step.source not in binaries:
            continue
        if step.result not in binaries and not f"{step.result}/".startswith(f"{binary_dir}/"):
            place = shown_place(step.command.location)
            draft.notes.append(
                f"{place}: this copies a binary out of the build directory, "
                "so the copy comes from whichever build ran last"
            )


def _release_command(
    draft: Draft, parent: Preset | None, parent_build: Fields, build_type: str
) -> str:
    quoted_type = shlex.quote(build_type)
    if not parent or parent.hidden:
        return f"cmake -B build -D{_BUILD_TYPE}={quoted_type} && cmake --build build"
    first = f"cmake --preset {shlex.quote(parent.name)}"
    first += f" -D{_BUILD_TYPE}={quoted_type}" if _needs_build_type(parent) else ""
    if parent_build:
        return f"{first} && cmake --build --preset {shlex.quote(parent_build['name'])}"
    where = os.path.relpath(parent.binary_dir or draft.directory, draft.directory)
    return f"{first} && cmake --build {shlex.quote(where)} --config {quoted_type}"


def _wheel_command(directory: str, build_directory: str) -> str:
    """Empty for a project that scikit-build-core does not build.

    It has a build directory of its own, so that our settings never reach the release wheel.
    """
    pyproject = os.path.join(directory, "pyproject.toml")
    if not os.path.isfile(pyproject) or WHEEL_BACKEND not in read_text(pyproject):
        return ""
    settings = (
        f'cmake.define.CMAKE_PROJECT_INCLUDE="$PWD/{DIRECTORY}/{CMAKE_FILE}"',
        "install.strip=false",
        f"build-dir={build_directory}-wheel",
    )
    options = " ".join(f"--config-settings={setting}" for setting in settings)
    return f"pip wheel . --no-deps --wheel-dir {build_directory}-wheel/dist {options}"
