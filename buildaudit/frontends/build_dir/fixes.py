"""Advice for a configured build directory: the option to configure again with, or the edit."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.frontends.build_dir import meson_info
from buildaudit.frontends.build_dir.cache import CACHE_FILE, read_cache
from buildaudit.frontends.build_dir.meson_origins import LANGUAGE_NAMES, OWN_OPTIONS
from buildaudit.model.build import Word
from buildaudit.model.fix import Fix, FixRequest

_AUTOTOOLS_VARIABLES = {"C": "CFLAGS", "CXX": "CXXFLAGS", "Fortran": "FCFLAGS", "CUDA": "NVCCFLAGS"}
_OPTIMIZES = re.compile(r"-O[^0]")
_MESON_REMEDIES = {
    "device-debug": "--buildtype=release",
    "unoptimized": "--buildtype=release",
    "stripped": "-Dstrip=false",
    "instrumented": "-Db_sanitize=none -Db_coverage=false",
}


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    """A setting of this directory changes no other, so it comes before any edit to the sources."""
    try:
        if request.project.system == "cmake":
            yield from _for_cmake(request)
        elif request.project.system == "meson":
            yield from _for_meson(request)
        elif request.project.system == "autotools":
            yield from _for_autotools(request)
    except InputError:  # the finding stands without this advice
        return


def _directory(request: FixRequest) -> str:
    return shlex.quote(shown_path(request.project.root))


def _changed(flags: list[str], request: FixRequest) -> list[str] | None:
    """`flags` with the wanted one, and without the one at fault. None if that is not there."""
    culprit = request.culprit
    if culprit and request.rule != "lost-flag":
        if culprit.text not in flags:
            return None
        flags = [flag for flag in flags if flag != culprit.text]
    return [*flags, request.flag] if request.flag else flags


def _for_cmake(request: FixRequest) -> Iterator[Fix]:
    from buildaudit.frontends.cmake import fixes as in_sources

    command, culprit = request.command, request.culprit
    cache = read_cache(request.project.root)
    place = (culprit.origin if culprit else None) or command.fix_anchor or command.fix_location
    if request.rule == "unoptimized" and not culprit and not request.build.build_type:
        command_line = f"cmake -DCMAKE_BUILD_TYPE=Release {_directory(request)}"
        yield Fix(f"with no build type, CMake adds no `-O`: run `{command_line}`")
    elif place and posixpath.basename(place.path) == CACHE_FILE and request.rule != "lost-flag":
        for name, entry in cache.entries.items():
            flags = _changed(entry.value.split(), request) if entry.location == place else None
            if flags is not None and request.rule != "stripped":
                setting = shlex.quote(f"-D{name}={' '.join(flags)}")
                yield Fix(f"run `cmake {setting} {_directory(request)}`")
    else:
        yield from in_sources.suggest_fix(request)


def _for_meson(request: FixRequest) -> Iterator[Fix]:
    configure = f"meson configure {_directory(request)}"
    culprit, options = request.culprit, meson_info.options(request.project.root)
    if _is_from_meson(culprit) or (request.rule == "unoptimized" and not culprit):
        if remedy := _MESON_REMEDIES.get(request.rule):
            cause = f"the build type is `{options.get('buildtype')}`: " * ("buildtype" in remedy)
            then = ", and ship through `buildaudit split`" * (request.rule == "stripped")
            yield Fix(f"{cause}run `{configure} {remedy}`{then}")
        return
    name = f"{LANGUAGE_NAMES.get(request.language or '')}_args"
    flags = _changed(meson_info.strings(options.get(name)), request)
    if name in options and flags is not None and request.rule != "stripped":
        setting = shlex.quote(f"-D{name}={shlex.join(flags)}")
        yield Fix(f"run `{configure} {setting}`")


def _is_from_meson(word: Word | None) -> bool:
    return word is not None and word.via in OWN_OPTIONS.values()


def _for_autotools(request: FixRequest) -> Iterator[Fix]:
    """A variable given to `configure` replaces its default, `-g -O2`, so that is repeated."""
    from buildaudit.frontends.build_dir.autotools_directory import makefile_variable

    name = _AUTOTOOLS_VARIABLES.get(request.language or "", "")
    words = (word.text for command in request.build.commands for word in command.words)
    if request.rule == "unoptimized" and not request.culprit and any(map(_OPTIMIZES.match, words)):
        # The user's variable comes last, so it would override the level of all the other targets.
        yield Fix(f"add `{request.flag}` to this target's own `_{name}` in its Makefile.am")
        return
    old = name and makefile_variable(posixpath.join(request.project.root, "Makefile"), name)
    flags = _changed(old.split(), request) if name and old is not None else None
    if flags is not None and request.rule != "stripped":
        yield Fix(f"run `configure` again with `{name}={shlex.quote(' '.join(flags))}`")
