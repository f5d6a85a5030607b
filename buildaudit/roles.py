"""What a build is for, going by its name. No other module keeps a list of such names."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal

from buildaudit.model.build import Request, Role

Purpose = Literal["chore", "test", "foreign", "profile", "debug", "build"]

_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PROFILE = r"prof|profile|profiled|profiling|ncu|nsys|nvprof|nsight"
_DEBUG = r"(?!(?:n|no|non|lib)debug)\w*debug|debugging|dbg|gdb|noopt|valgrind|memcheck|helgrind|drd"
_INSTRUMENTED = r"[atmlu]san|ubsan|sanitiz\w*|gprof|[gl]?cov|coverage|fuzz"
_RELEASE_WITH_SYMBOLS = r"rel(ease)?[-_]?(with)?[-_]?(deb|dbg)|debug[-_]?(info|opt|sym)"
_NOT_FOR_SHIPPING: dict[Purpose, str] = {
    "chore": r"\w*clean\w*|clobber|mrproper|uninstall\w*|help|usage|tags|[ce]tags|cscope|docs?|man"
    r"|html|doxygen|depends?|format|fmt|lint|tidy|style|indent|list|print|show|size|stats|report",
    "test": r"(?!latest|fastest)\w*tests?|test\w+|check\w*|cppcheck|fuzz\w*|analy[sz]e|analysis"
    r"|ci|travis|verify|regress\w*",
    "foreign": r"win|windows|mingw\w*|msys|msvc|cygwin|exe|dll|mac|macos|macosx|osx|darwin|dylib"
    r"|ios|android|wasm|emscripten|emcc|js|(?:free|net|open)?bsd|solaris|sunos|aix|hpux|haiku|dos"
    r"|vc|nmake|watcom|borland|bcc|djgpp|os2|amiga|vms|beos|qnx|irix",
}
_WHY_SKIPPED: dict[Purpose, str] = {
    "chore": "is named for housekeeping",
    "test": "is named for testing",
    "foreign": "is named for another platform",
    "debug": "is a debug build",
}
_ROLE_DIRECTORY = (
    r"(?i)(?:cmake[-_])?(?:(?:build|out)[-_.]?)?(debug|profile|profiling)([-_.]build)?"
)
_EXTRA = (
    r"examples?|samples?|demos?|tutorials?|(?:unit|g)?tests?|testing|testsuite|testdata|fixtures"
    r"|(?:micro)?bench|(?:micro)?benchmarks?|benches|benchmarking|fuzz\w*|tools?|scripts|contrib"
    r"|docs?|documentation|stubs?|templates|playground|sandbox|experimental|experiments"
    r"|dev|attic|legacy|deprecated|obsolete"
)
_VENDORED = (
    r"(?i)_?(deps?|dependencies|vendor|vendored|extern|externals?|extlibs?|subprojects|submodules"
    r"|(third|3rd)[-_]?party|node_modules|site-packages|vcpkg|vcpkg_installed)"
)
# Where auditwheel and delocate put the libraries that they copy into a wheel. libtool's `.libs`
# holds the project's own.
_BUNDLED = r"(?:^|[/!])(?:[^/!]+\.libs|\.dylibs)/|\.whl!(?:.*/)?\.libs/"
_TRITON_HELPER = (
    r"/[\w-]{32,}/(?:__triton_launcher|cuda_utils|hip_utils)[^/]*\.so$"  # in Triton's cache
)


def name_parts(name: str) -> set[str]:
    """The words of a name in lower case: `RelWithDebInfo`, `build-asan`, `profile_gpt2cu`."""
    return {part.lower() for part in _NAME_PARTS.findall(name.rpartition("/")[2][:200])}


@lru_cache(maxsize=4096)
def role_of_name(name: str, build_type: str = "") -> Role:
    """The role that a goal's or a preset's name, and its build type, announce."""
    if _has_word(name, _PROFILE):
        return "profile"
    if _says_debug(name) or _says_debug(build_type):
        return "debug"
    return "profile" if _has_word(build_type, _PROFILE) else "release"


@lru_cache(maxsize=4096)
def purpose_of_goal(name: str) -> Purpose:
    """Finer than a role, since many of a makefile's goals build nothing that ships."""
    for purpose, words in _NOT_FOR_SHIPPING.items():
        if _has_word(name, words):
            return purpose
    role = role_of_name(name)
    return "build" if role == "release" else role


def configured_role(name: str, roles: Mapping[str, Role]) -> Role | None:
    """The role that the config gives a build of this name."""
    return next((role for key, role in roles.items() if fnmatch.fnmatchcase(name, key)), None)


def reason_to_skip(name: str, purpose: Purpose | Role, request: Request) -> str | None:
    """Why a reader may leave this build unevaluated, or None if it must evaluate it."""
    purpose = configured_role(name, request.roles) or purpose
    if purpose not in _WHY_SKIPPED or (purpose == "debug" and request.every_build):
        return None
    return f"`{name}` {_WHY_SKIPPED[purpose]}"


def role_of_artifact(directories: Sequence[str]) -> Role:
    """By the nearest directory that is plainly named for a role: build-debug, build/profile.

    The file's own name does not count, since a gate must not pass libdebug.so unread.
    """
    for name in reversed(directories):
        if match := re.fullmatch(_ROLE_DIRECTORY, name):
            return "debug" if match[1].lower() == "debug" else "profile"
    return "release"


@lru_cache(maxsize=4096)
def is_extra_name(name: str) -> bool:
    """Whether a directory or a goal is named for examples, tests, benchmarks, tools or docs."""
    return _has_word(name, _EXTRA)


def is_vendored_name(name: str) -> bool:
    """Whether a directory of this name holds other people's code."""
    return bool(re.fullmatch(_VENDORED, name))


def is_bundled_library(path: str) -> bool:
    """Whether a tool put this library, which is not the project's, among its built files."""
    return bool(re.search(_BUNDLED, path) or re.search(_TRITON_HELPER, path))


def _has_word(name: str, words: str) -> bool:
    return any(re.fullmatch(words, part) for part in name_parts(name))


def _says_debug(name: str) -> bool:
    if _has_word(name, _INSTRUMENTED):
        return True
    is_release = "no" in name_parts(name) or re.search(_RELEASE_WITH_SYMBOLS, name.lower())
    return _has_word(name, _DEBUG) and not is_release
