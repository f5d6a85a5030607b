"""The `buildaudit build` commands for projects that have no preset or goal to add."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator, Sequence

from buildaudit.files import read_text
from buildaudit.frontends.jit.project import read_jit
from buildaudit.generate import release
from buildaudit.model.build import Project, Request
from buildaudit.model.generation import ProfilingBuild
from buildaudit.roles import is_extra_name

BAZEL_FLAGS = (
    "-c opt --strip=never --copt=-g --copt=-fno-omit-frame-pointer --linkopt=-Wl,--build-id"
)

_MAX_FILES_SEARCHED = 20_000
_PREFIX = "buildaudit build -- "
_PYTHON_FILES = ("setup.py", "pyproject.toml")
_NATIVE_BACKEND = re.compile(r"""build-backend\s*=\s*["'](mesonpy|maturin|scikit_build_core)""")
_BUILDS_EXTENSION = re.compile(r"\b(ext_modules|rust_extensions|cffi_modules)\b")
_PEP_517 = "--use-pep517"  # without it, an older pip ignores -C
_MESON_SETUP = "meson setup --buildtype=release"

# By the file that marks each: the system, the release command, the profiling command if it is not
# that one under `buildaudit build`, and where it builds. The first that a directory has is used.
_SYSTEMS = {
    "meson.build": (
        "meson",
        f"{_MESON_SETUP} build && meson compile -C build",
        f"{_MESON_SETUP} build-profile && {_PREFIX}meson compile -C build-profile",
        "build-profile",
    ),
    "Cargo.toml": (
        "cargo",
        "cargo build --release",
        f"{_PREFIX}cargo build --release --target-dir target/profile",
        "target/profile/release",
    ),
    "configure": ("autotools", "./configure && make", f"./configure && {_PREFIX}make", ""),
    "configure.ac": (
        "autotools",
        "autoreconf -i && ./configure && make",
        f"autoreconf -i && ./configure && {_PREFIX}make",
        "",
    ),
    **dict.fromkeys(
        ("MODULE.bazel", "WORKSPACE.bazel", "WORKSPACE"),
        ("bazel", "bazel build -c opt //...", f"bazel build {BAZEL_FLAGS} //...", "bazel-bin"),
    ),
    # SCons goes by its own record of each command, so it must be told to start afresh.
    "SConstruct": ("scons", "scons", f"scons --clean && {_PREFIX}scons", ""),
    "build.ninja": ("ninja", "ninja", "", ""),
    "build.sh": ("script", "bash build.sh", "", ""),
}
FILE_NAMES = (*_PYTHON_FILES, *_SYSTEMS)


def for_other_systems(
    top: str, projects: Sequence[Project], added: Sequence[ProfilingBuild]
) -> list[tuple[str, ProfilingBuild]]:
    """Each with its directory. `added` are the builds that have a preset or a goal."""
    builds = [(top, build) for build in builds_in(top, projects, added)]
    has_main_build = bool(builds or added)
    for directory in sorted({os.path.dirname(project.root) for project in projects}):
        is_extra = any(map(is_extra_name, os.path.relpath(directory, top).split(os.sep)))
        if is_extra or not directory.startswith(top + os.sep):
            continue
        is_covered = has_main_build or any(directory.startswith(d + os.sep) for d, _ in builds)
        # The build above it covers all but a Python package, which pip builds on its own.
        inner = builds_in(directory, projects, added)
        builds += [(directory, b) for b in inner if b.system == "python" or not is_covered]
    if not builds and not added and _runs_compilers(top):
        run = "python SCRIPT.py"
        builds.append((top, ProfilingBuild("python", "profile", "", _PREFIX + run, run)))
    return builds


def builds_in(
    directory: str, projects: Sequence[Project], added: Sequence[ProfilingBuild]
) -> list[ProfilingBuild]:
    builds = []
    roots = [os.path.join(directory, name) for name in _PYTHON_FILES]
    packages = [project for project in projects if project.root in roots]
    if not any(build.wheel_command for build in added) and _has_extension(directory, packages):
        builds.append(_pip_install(packages))
    marks = (name for name in _SYSTEMS if os.path.isfile(os.path.join(directory, name)))
    mark = next(marks, None)
    # Beside a preset, a goal or a package, other files are most often a lesser port or a helper.
    has_own_build = any(not build.command.startswith("(") for build in added)
    if mark and not has_own_build and (not builds or mark == "meson.build"):
        system, release_command, command, output = _SYSTEMS[mark]
        command = command or _PREFIX + release_command
        builds.append(ProfilingBuild(system, "profile", output, command, release_command))
    return builds


def project_files(top: str) -> Iterator[str]:
    """The first files under `top`, less hidden directories and Python environments."""

    def walk() -> Iterator[str]:
        for directory, inner, names in os.walk(top):
            if "pyvenv.cfg" in names or "conda-meta" in inner:
                inner.clear()
            inner[:] = sorted(name for name in inner if name[0] != "." and name != "CMakeFiles")
            yield from (os.path.join(directory, name) for name in sorted(names))

    return itertools.islice(walk(), _MAX_FILES_SEARCHED)


def _runs_compilers(top: str) -> bool:
    """Whether its Python starts one. CuPy, Triton and their like compile inside the program."""
    scripts = [path for path in project_files(top) if path.endswith(".py")]
    projects = read_jit(top, scripts, Request())
    return any(each.builds and each.build_command != "" for each in projects)


def _has_extension(directory: str, packages: Sequence[Project]) -> bool:
    is_partly_read = any(project.unknowns or project.skipped for project in packages)
    return (
        any(map(release.compiles, packages))
        or bool(_NATIVE_BACKEND.search(_text_of(directory, "pyproject.toml")))
        or (is_partly_read and bool(_BUILDS_EXTENSION.search(_text_of(directory, "setup.py"))))
    )


def _pip_install(packages: Sequence[Project]) -> ProfilingBuild:
    """With the switches that turn GPU code on, as far as the first that is named for CUDA."""
    usual = next((each.build_command for each in packages if each.build_command), "pip install .")
    variables, install = "", usual.removesuffix(" .")
    scripts = (project for project in packages if project.system == "setuptools")
    for setting in (each for script in scripts for b in script.builds for each in b.settings):
        if setting.startswith("-"):
            install = install if _PEP_517 in install else f"{install} {_PEP_517}"
            install += " " + shlex.quote(f"-C--build-option={setting}")
        else:
            variables += f"{shlex.quote(setting)} "
        if "cuda" in setting.lower():
            break
    profiling, shipping = f"{variables}{_PREFIX}{install} .", f"{variables}{install} ."
    return ProfilingBuild("python", "profile", "", profiling, shipping)


def _text_of(directory: str, name: str) -> str:
    path = os.path.join(directory, name)
    return read_text(path) if os.path.isfile(path) else ""
