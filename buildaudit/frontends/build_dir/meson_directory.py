"""Reads a build directory that Meson configured."""

import posixpath

from buildaudit.frontends.build_dir import meson_info, ninja_steps
from buildaudit.frontends.build_dir.arguments import is_windows_path
from buildaudit.frontends.build_dir.directories import skipped_targets, source_directory, unread
from buildaudit.frontends.build_dir.meson_origins import OWN_OPTIONS, MesonTracer
from buildaudit.frontends.build_dir.ninja import NinjaFile
from buildaudit.frontends.build_dir.origins import placed
from buildaudit.frontends.build_dir.steps import StepReader
from buildaudit.frontends.common import filesystem
from buildaudit.model.build import Build, Command, Project, Request, Word
from buildaudit.model.place import Location, Unknown

_STRIPPED_ON_INSTALL = ("executable", "shared library", "shared module")


def read_meson_directory(directory: str, request: Request) -> Project:
    marker = posixpath.join(directory, "meson-info", "meson-info.json")
    folders = meson_info.read_info(directory, "meson-info", dict).get("directories")
    recorded, recorded_source = (
        str(folders.get(key, "")) if isinstance(folders, dict) else ""
        for key in ("build", "source")
    )
    path = posixpath.join(directory, "build.ninja")
    if is_windows_path(recorded):
        return unread(path, "meson", "builds that Meson set up on Windows are not read", request)
    if not filesystem.is_file(path):
        return unread(path, "meson", "Meson did not finish setting up a Ninja build", request)
    options = meson_info.options(directory)
    source = source_directory(directory, recorded, recorded_source)
    build_files = meson_info.strings(
        meson_info.read_info(directory, "intro-buildsystem_files", list)
    )
    build_files = [
        posixpath.join(source, posixpath.relpath(file, recorded_source))
        for file in sorted(build_files, key=len)  # the top one first
        if source and file.endswith("meson.build")
    ]
    tracer = MesonTracer(directory, build_files, options)
    manifest = NinjaFile(path)
    reader = StepReader(directory, recorded, request.env)
    steps, left_out = ninja_steps.default_steps(manifest)
    targets = meson_info.named_records(directory, "intro-targets")
    names = {
        posixpath.basename(file): target["name"]
        for target in targets
        for file in meson_info.strings(target.get("filename"))
    }
    unknowns: list[Unknown] = []
    commands = placed(
        (
            _unwrapped(command, unknowns)._replace(target=names.get(command.target, command.target))
            for command in reader.commands(steps)
        ),
        tracer.traced,
    )
    if options.get("strip") is True:
        place = tracer.option_place("strip") or Location(path)
        commands += tuple(
            _install_strip(reader.local(file), target["name"], directory, place)
            for target in targets
            if target.get("installed") and target.get("type") in _STRIPPED_ON_INSTALL
            for file in meson_info.strings(target.get("filename"))
        )
    build_type = meson_info.build_type(options)
    build = Build(posixpath.basename(directory), Location(path), commands, True, build_type)
    build = build._replace(forced=not tracer.chooses_build_type())
    return Project(
        directory,
        "meson",
        (build,),
        tuple(unknowns),
        skipped=skipped_targets(path, [names.get(target, target) for target in left_out]),
        files=frozenset([marker, tracer.command_line, *manifest.files]),
        referenced_files=frozenset([posixpath.join(directory, "compile_commands.json")]),
    )


def _unwrapped(command: Command, unknowns: list[Unknown]) -> Command:
    """The command that `meson --internal exe` runs. A pickled one is never loaded."""
    texts = [word.text for word in command.words]
    if "--internal" not in texts[:3] or "exe" not in texts[:4]:
        return command
    if "--" in texts[:-1]:
        return command._replace(words=command.words[texts.index("--") + 1 :])
    reason = f"Meson keeps the command of `{command.target}` in a private format, which is not read"
    unknowns.append(Unknown(command.location, reason, could_supply_flags=False))
    return command


def _install_strip(file: str, target: str, directory: str, place: Location) -> Command:
    words = (Word("strip", place, via=OWN_OPTIONS["strip"]), Word(file, place))
    return Command(words, directory, place, target, installs=True)
