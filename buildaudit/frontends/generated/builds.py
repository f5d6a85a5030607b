"""Finds the profiling builds that `generate` added, and gives them the commands that really run.

Every project passes through here, so one without generated files costs a single stat().
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.registry import reader_of
from buildaudit.model.build import Build, Project, Request
from buildaudit.model.place import Location, Unknown
from buildaudit.roles import purpose_of_goal, role_of_name

FORMAT = 2  # of all generated files
STAMP = r"\(format (\d{1,9}), checksum (\w+)\)"

DIRECTORY = ".buildaudit"
LAUNCHER = "launch.sh"
CMAKE_FILE = "profile.cmake"
MAKE_FILE = "profile.mk"
MAKE_SCRIPT = "make.sh"
TOOLS_DIRECTORY = ".profile-tools"  # marks a profiling build's directory

WHEEL_BACKEND = "scikit_build_core.build"  # the one that takes CMake settings from pip

_NAME = "profile"
_SCRIPT_PATH = r" ((?:\.\./)*\.buildaudit)/(?:make|launch)\.sh "


def apply(project: Project, request: Request) -> Project:
    reader = reader_of(project)
    if not reader.is_source_tree:
        return _configured(project)
    if _is_in_a_copy(project.root):
        return project._replace(builds=(), unknowns=(), assumptions=(), switches=(), skipped=())
    generated = posixpath.join(posixpath.dirname(project.root), DIRECTORY)
    if not filesystem.is_dir(generated):
        return project
    if reader.name == "make":
        return _make(project, request, generated)
    if not reader.can_generate:
        return _wheel(project, generated)
    return _cmake(project, _launcher_for(posixpath.join(generated, CMAKE_FILE)))


def require_known_format(stamped_line: str, path: str) -> None:
    stamp = re.search(STAMP, stamped_line)
    if stamp and int(stamp[1]) > FORMAT:
        raise InputError(path, f"holds format {stamp[1]}, which needs a newer buildaudit")


def read_generated(path: str) -> str:
    text = filesystem.read_text(path)
    require_known_format(text.partition("\n")[0], path)
    return text


def scripts_directory(project_directory: str, text: str) -> str:
    """Where profile.mk or profile.cmake, with this text, has its launcher. Projects share one."""
    found = re.search(_SCRIPT_PATH, text)
    return posixpath.normpath(posixpath.join(project_directory, found[1] if found else DIRECTORY))


def _launcher_for(build_file: str) -> str:
    text = read_generated(build_file) if filesystem.is_file(build_file) else ""
    project_directory = posixpath.dirname(posixpath.dirname(build_file))
    return posixpath.join(scripts_directory(project_directory, text), LAUNCHER)


def make_setting(text: str, name: str) -> str:
    """The value that the text of profile.mk gives BUILDAUDIT_`name`."""
    found = re.search(rf"^BUILDAUDIT_{name} *[?:]?=(.*)", text, re.MULTILINE)
    return found[1].strip() if found else ""


def make_goal(text: str) -> str:
    """The goal that the text of profile.mk adds."""
    found = re.search(rf"^([\w-]+) *:.*{MAKE_SCRIPT}", text, re.MULTILINE)
    return found[1] if found else ""


def _with_launcher(build: Build, launcher: str, reaches_all: bool = False) -> Build:
    if not filesystem.is_file(launcher):
        unknown = Unknown(build.location, f"the launcher {DIRECTORY}/{LAUNCHER} was not found")
        return build._replace(commands=(), unknown_flag_sources=(unknown,))
    from buildaudit.frontends.generated.launcher import Launcher

    return Launcher(launcher, read_generated(launcher)).applied_to(build, reaches_all=reaches_all)


def _cmake(project: Project, launcher: str) -> Project:
    builds = []
    for build in project.builds:
        if not _uses_launcher(build):
            builds.append(build)
            continue
        builds.append(_with_launcher(build._replace(generated=True), launcher))
        # The reader turns GPU code on for the release build alone. The switch works here too.
        builds += [
            _derived(other, build.name, build.location, launcher)
            for other in project.builds
            if other.settings and other.name == other.build_type == build.build_type
        ]
    return project._replace(builds=tuple(builds))


def _uses_launcher(build: Build) -> bool:
    name = f"{DIRECTORY}/{LAUNCHER}"
    return any(w.text.endswith(name) for command in build.commands for w in command.words[:2])


def _configured(project: Project) -> Project:
    """A compile database does not show launchers, but its directory says that there is one."""
    root = filesystem.real_path(project.root)
    directory = root if filesystem.is_dir(root) else posixpath.dirname(root)
    settings = posixpath.join(directory, TOOLS_DIRECTORY, "env.sh")
    if not filesystem.is_file(settings):
        return project
    found = re.search(r"BUILDAUDIT_LAUNCH=((?:'[^']*'|\\')+)", filesystem.read_text(settings))
    launcher = found[1][1:-1].replace("'\\''", "'") if found else ""
    if not filesystem.is_file(launcher):  # the whole project has moved
        launcher = posixpath.join(posixpath.dirname(directory), DIRECTORY, LAUNCHER)
    # A multi-config generator adds a Debug build, which the preset never builds.
    builds = [b for b in project.builds if role_of_name(b.build_type) != "debug"]
    builds = builds or list(project.builds)
    return project._replace(builds=tuple(_with_launcher(build, launcher) for build in builds))


def _is_in_a_copy(path: str) -> bool:
    """`make profile` copies the build files too. They describe the release build, not the copy."""
    for found in re.finditer(r"/build-profile[^/]*(?=/)", path) if "/build-p" in path else ():
        if filesystem.is_dir(posixpath.join(path[: found.end()], TOOLS_DIRECTORY)):
            return True
    return False


def _make(project: Project, request: Request, generated: str) -> Project:
    path = posixpath.join(generated, MAKE_FILE)
    if path not in project.files:
        return project
    text = read_generated(path)
    name = make_goal(text)
    if not name:
        return project
    place = Location(path, text.count("\n", 0, text.index(f"\n{name}") + 1) + 1)
    own = [build for build in project.builds if build.name not in (name, f"{name}-split")]
    goals = request.defines.get("BUILDAUDIT_GOALS", make_setting(text, "GOALS")).split()
    goals = goals or [build.name for build in own if build.default]
    launcher = _launcher_for(path)
    derived = [_derived(build, name, place, launcher) for build in own if build.name in goals]
    if gpu_goal := other_gpu_goal(own, goals):
        settings = (*gpu_goal.settings, goal_setting(gpu_goal))
        derived.append(_derived(gpu_goal, name, place, launcher)._replace(settings=settings))
    skipped = tuple(each for each in project.skipped if each.location.path != path)
    return project._replace(builds=(*own, *derived), skipped=skipped)


def other_gpu_goal(builds: Sequence[Build], followed: Collection[str]) -> Build | None:
    """If the goals that `make profile` follows have no GPU code, a release goal that has some."""
    with_gpu_code = [
        build
        for build in builds
        if any(w.text.endswith((".cu", ".hip")) for c in build.commands for w in c.words)
    ]
    if any(build.name in followed for build in with_gpu_code):
        return None
    goals = (build for build in with_gpu_code if purpose_of_goal(build.name) == "build")
    return min(goals, key=lambda build: "/" in build.name, default=None)


def goal_setting(build: Build) -> str:
    """What has `make profile` build this goal. That of a sub-make is named DIRECTORY/GOAL."""
    directory, goal = posixpath.split(build.name)
    is_sub_make = directory and build.commands[0].directory.endswith(f"/{directory}")
    return "BUILDAUDIT_GOALS=" + shlex.quote(
        f"-C {directory} {goal}" if is_sub_make else build.name
    )


def _wheel(project: Project, generated: str) -> Project:
    """The guide's `pip wheel` command is scikit-build-core's profiling build."""
    path = posixpath.join(generated, CMAKE_FILE)
    uses_cmake = WHEEL_BACKEND in filesystem.read_text(project.root)
    if not uses_cmake or not filesystem.is_file(path):
        return project
    launcher = _launcher_for(path)
    derived = [_derived(b, _NAME, Location(path), launcher) for b in project.builds if b.default]
    return project._replace(builds=(*project.builds, *derived))


def _derived(release: Build, name: str, place: Location, launcher: str) -> Build:
    build = release._replace(name=name, location=place, default=False, inherits=release.name)
    return _with_launcher(build._replace(generated=True), launcher, reaches_all=True)
