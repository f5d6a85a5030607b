"""Remedies in Cargo's own terms: profile settings, rustflags, and calls in build.rs."""

import posixpath
import re
from collections.abc import Iterator

from buildaudit.files import shown_path
from buildaudit.frontends.cargo.build_script import BuildScript
from buildaudit.frontends.cargo.commands import CC_DEBUG
from buildaudit.frontends.cargo.workspace import MANIFEST, CargoWorkspace
from buildaudit.frontends.common.toml import TomlValue, read_toml, set_key
from buildaudit.model.build import Command
from buildaudit.model.fix import Edit, Fix, FixRequest

_DEBUG_ONLY_IN_DEV = ".debug(cfg!(debug_assertions))"
_FRAME_POINTERS = '"-C", "force-frame-pointers=yes"'


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    if request.language == "CUDA":
        yield from _for_cuda(request)
        return
    workspace = CargoWorkspace(read_toml(posixpath.join(request.command.directory, MANIFEST)), {})
    profile = request.build.name if request.build.name in workspace.profile_names() else "release"
    rule, culprit = request.rule, request.culprit
    if rule == "stripped":
        yield Fix('add a `[profile.profiling]` with `inherits = "release"` and `strip = false`')
    elif rule == "no-frame-pointers" or (rule == "lost-flag" and "frame" in request.flag):
        yield _frame_pointers(workspace)
    elif rule == "unoptimized" and (not culprit or culprit.via):
        edits = set_key(workspace.root.get("profile", profile), "opt-level", "3")
        yield Fix(f"set `opt-level = 3` in `[profile.{profile}]`", edits)
    elif rule in ("no-debug-info", "lost-flag"):
        yield _debug_info(request, workspace, profile)


def _for_cuda(request: FixRequest) -> Iterator[Fix]:
    culprit, script = request.culprit, shown_path(request.command.location.path)
    if culprit and culprit.via == CC_DEBUG:
        calls = f'{_DEBUG_ONLY_IN_DEV}.flag("-lineinfo")'
        edits = _calls_on_compiler(request.command, calls)
        if culprit.origin and culprit.origin.path == request.command.location.path:
            edits = ()  # the script's own `.debug(true)` would come after these
        yield Fix(f"call `{calls}` on the `cc::Build` in {script}", edits)
    elif request.flag and (not culprit or culprit.via or request.rule == "lost-flag"):
        method = "flag" if _is_cc(request.command) else "arg"
        call = f'.{method}("{request.flag}")'
        yield Fix(f"call `{call}` on this builder", _calls_on_compiler(request.command, call))


def _is_cc(command: Command) -> bool:
    return any(word.via.startswith("the cc crate") for word in command.words)


def _calls_on_compiler(command: Command, calls: str) -> tuple[Edit, ...]:
    script = BuildScript(command.location.path)
    for compiler in script.compilers:
        if compiler.location == command.location and compiler.insertion:
            line, column = compiler.insertion
            return (Edit(script.path, line, column, column, calls),)
    return ()


def _debug_info(request: FixRequest, workspace: CargoWorkspace, profile: str) -> Fix:
    """With `debug` on, the cc crate compiles CUDA with -G, unless the script forbids that."""
    description = f'set `debug = "line-tables-only"` in `[profile.{profile}]`'
    edits = set_key(workspace.root.get("profile", profile), "debug", '"line-tables-only"')
    for command in request.build.commands:
        if _is_cc(command) and command.words[0].text == "nvcc":
            compilers = BuildScript(command.location.path).compilers
            if not any(name == "debug" for each in compilers for name, _ in each.settings):
                guard = _calls_on_compiler(command, _DEBUG_ONLY_IN_DEV)
                edits = (*edits, *guard) if edits and guard else ()
                if "-G" not in description:
                    description += (
                        f", with `{_DEBUG_ONLY_IN_DEV}` on the `cc::Build` to keep `-G` out"
                    )
    return Fix(description, edits)


def _frame_pointers(workspace: CargoWorkspace) -> Fix:
    settings = workspace.rustflags_settings()
    if settings:
        setting = settings[0][-1]
        description = f"add `{_FRAME_POINTERS}` to `rustflags` in {shown_path(setting.file.path)}"
        return Fix(description, _prepended(setting))
    description = f"set `rustflags = [{_FRAME_POINTERS}]` under `[build]` in .cargo/config.toml"
    if not workspace.configs:
        return Fix(description)
    return Fix(
        description, set_key(workspace.configs[0].get("build"), "rustflags", f"[{_FRAME_POINTERS}]")
    )


def _prepended(rustflags: TomlValue) -> tuple[Edit, ...]:
    path, line = rustflags.place()
    opening = re.search(
        r"""rustflags\s*=\s*(\[|["'](?!["']))""", rustflags.file.rows[(line or 1) - 1]
    )
    if not opening or not line:
        return ()
    text = f"{_FRAME_POINTERS}, " if opening[1] == "[" else "-C force-frame-pointers=yes "
    return (Edit(path, line, opening.end(), opening.end(), text),)
