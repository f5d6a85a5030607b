"""`make profile`: an included file, and the line that includes it."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping

from buildaudit.errors import InputError, UsageError
from buildaudit.files import shown_path
from buildaudit.flags.programs import COMPILERS, program_named
from buildaudit.frontends.common.platform import MAKEFILE_NAMES
from buildaudit.frontends.generated.builds import (
    DIRECTORY,
    LAUNCHER,
    MAKE_FILE,
    MAKE_SCRIPT,
    goal_setting,
    make_goal,
    make_setting,
    other_gpu_goal,
)
from buildaudit.frontends.make.project import read_project
from buildaudit.generate import make_copy, release, scripts
from buildaudit.generate.draft import Draft, TextFile
from buildaudit.model.build import Build, Project, Request
from buildaudit.model.generation import ProfilingBuild
from buildaudit.roles import purpose_of_goal
from buildaudit.wording import suggestion

_INCLUDED_PATH = f"{DIRECTORY}/{MAKE_FILE}"
_INCLUDE = f"-include {_INCLUDED_PATH}"
_INCLUDED = re.compile(rf"^ *[-s]?include\s.*{re.escape(DIRECTORY)}/{MAKE_FILE}", re.MULTILINE)
_RULE_TARGETS = re.compile(r"^(?:\.PHONY\s*:(.*)|([^\t#=:\n][^#=:\n]*):(?!:?=))", re.MULTILINE)
_CATCH_ALL = re.compile(r"^(?:\.DEFAULT|%)\s*:", re.MULTILINE)  # may hand any goal to a sub-make
_COMPILER_VARIABLE = re.compile(r"\$[({](CC|CXX|FC|NVCC|HIPCC)[)}]")
_USUAL_GOALS = ("all", "release", "build")


def add(draft: Draft, makefile: str) -> None:
    project = read_project(makefile, Request(every_build=True))
    earlier = scripts.existing(draft.directory, MAKE_FILE).text
    texts = release.build_file_texts(project)
    builds = [b for b in project.builds if not b.location.path.endswith(_INCLUDED_PATH)]
    own_texts = _top_level_texts(project.root, texts)
    forwards = any(_CATCH_ALL.search(text) for text in own_texts.values())
    taken = _targets(draft.directory, (texts if forwards else own_texts).values(), builds)
    name = release.choose_name(draft, make_goal(earlier), "goal", taken.__contains__)
    goal = _release_goal(draft, makefile, builds, taken, make_setting(earlier, "GOALS"))
    build = next((b for b in builds if (b.name == goal if goal else b.default)), None)
    directory = _directory(draft, name, own_texts, make_setting(earlier, "DIR"))
    copy = make_copy.plan(draft, directory, texts, build)
    split = scripts.is_split(draft, MAKE_FILE)
    make = _make_command(project.root)
    values = {
        "NAME": name,
        "DIRECTORY": directory,
        "GOALS": _spaced([goal] if goal else []),
        "SOURCES": " ".join(copy.sources),
        "SKIP": _spaced(copy.stamps),
        "KEEP": _spaced(copy.prebuilt),
        "MAKEFILE": make.removeprefix("make"),
    }
    scripts.add_build_file(draft, MAKE_FILE, values, split, needs=[LAUNCHER, MAKE_SCRIPT])
    _include(draft, project.root, name)
    release.note_faults(draft, build, project, "")
    if build and (gpu_goal := other_gpu_goal(builds, [build.name])):
        draft.notes.append(
            f"{shown_path(makefile)}: GPU code is in other goals; build one as in "
            f"`{make} {name} {goal_setting(gpu_goal)}`"
        )
    program, gpu_program = release.example_programs(build)
    draft.builds.append(
        ProfilingBuild(
            "make",
            name,
            directory,
            command=f"{make} {name}",
            release_command=make + _spaced([goal] if goal else []),
            program=program and copy.path_of(program),
            gpu_program=gpu_program and copy.path_of(gpu_program),
            split_command=f"{make} {name}-split" if split else "",
        )
    )


def compiles_by_itself(project: Project) -> bool:
    """False for a makefile that only drives CMake."""
    places = (s.command.location for build in project.builds for s in release.compilations(build))
    return any(not place.path.endswith(("CMakeLists.txt", ".cmake")) for place in places)


def includes_generated_file(makefile: str) -> bool:
    return bool(_INCLUDED.search(TextFile(makefile).text))


def mentions_a_compiler(text: str) -> bool:
    """Whether a recipe seems to run one, be its sources known or not."""
    recipes = " ".join(re.findall(r"^\t.*", text, re.MULTILINE))
    is_named = any(program_named(word) in COMPILERS for word in recipes.split() if word != "link")
    return is_named or bool(_COMPILER_VARIABLE.search(recipes))


def _top_level_texts(makefile: str, texts: Mapping[str, str]) -> dict[str, str]:
    """The makefile and its includes, without the makefiles of sub-makes."""
    directory = os.path.dirname(makefile)
    return {
        path: text
        for path, text in texts.items()
        if path == makefile
        or os.path.basename(path) not in MAKEFILE_NAMES
        or f"include {os.path.relpath(path, directory)}" in texts[makefile]
    }


def _targets(directory: str, texts: Iterable[str], builds: list[Build]) -> set[str]:
    """Every name that is already a target."""
    names = {build.name for build in builds}
    names.update(c.target for build in builds for c in build.commands if c.directory == directory)
    for text in texts:
        for phony, targets in _RULE_TARGETS.findall(text.replace("\\\n", " ")):
            names.update((phony or targets).split())
    return names


def _directory(draft: Draft, name: str, texts: Mapping[str, str], earlier: str) -> str:
    has_cmake = os.path.isfile(f"{draft.directory}/CMakeLists.txt")
    searching = (path for path, text in texts.items() if make_copy.searches_whole_tree(text))
    return release.choose_directory(
        draft,
        f"build-{name}-make" if has_cmake else f"build-{name}",
        earlier,
        searching_file=next(searching, ""),
        is_taken=lambda path: any(path in text for text in texts.values()),
    )


def _release_goal(
    draft: Draft, makefile: str, builds: list[Build], targets: set[str], earlier: str
) -> str:
    """The goal that makes the release build; empty for the default goal."""
    if draft.release:
        if draft.release not in targets or not make_copy.is_plain(draft.release):
            hint = suggestion(draft.release, [build.name for build in builds])
            raise UsageError(f"--release: there is no goal `{draft.release}`; {hint}")
        return draft.release
    if earlier in targets:
        return earlier
    useful = [build for build in builds if release.build_compiles(build)]
    if default := next((build for build in useful if build.default), None):
        named = next((build for build in useful if build.name == "release"), None)
        # A `release` goal often uploads too, so follow it only if it alone optimises.
        if not named or release.is_optimized(default) or not release.is_optimized(named):
            return ""
        draft.notes.append("the default goal is a debug build, so this one follows `release`")
        return named.name
    goals = [build.name for build in useful if make_copy.is_plain(build.name)]
    if not goals:
        draft.notes.append("no goal was seen to compile; --release names the one that does")
        return ""
    goal = min(goals, key=lambda name: (name not in _USUAL_GOALS, purpose_of_goal(name) != "build"))
    draft.notes.append(
        f"{shown_path(makefile)}: the default goal compiles nothing, so the profiling build "
        f"follows `{goal}`; --release names another goal"
    )
    return goal


def _make_command(makefile: str) -> str:
    directory, name = os.path.split(makefile)
    found = (default for default in MAKEFILE_NAMES if os.path.exists(f"{directory}/{default}"))
    if name == next(found, None):
        return "make"
    if "$" in name or not name.isprintable():
        raise InputError(makefile, "this name cannot be written in a makefile")
    return f"make -f {shlex.quote(name)}"


def _spaced(words: Iterable[str]) -> str:
    return "".join(" " + word for word in words)


def _include(draft: Draft, makefile: str, name: str) -> None:
    file = TextFile(makefile)
    if not _INCLUDED.search(file.text):
        comment = f"# `make {name}` builds the same code so that it can be profiled."
        draft.edit(file, file.with_paragraph(f"{comment}\n{_INCLUDE}\n"))
    template = next(filter(os.path.isfile, (makefile + ".am", makefile + ".in")), None)
    if template and not includes_generated_file(template):
        draft.notes.append(
            f"configure will overwrite {shown_path(makefile)}: "
            f"add `{_INCLUDE}` to the end of {shown_path(template)}"
        )
