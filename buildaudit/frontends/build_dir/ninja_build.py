"""Reads any Ninja file: one that GN or torch's extension builder wrote, or a person did."""

import posixpath

from buildaudit.frontends.build_dir.build_directory import is_build_directory, read_build_directory
from buildaudit.frontends.build_dir.directories import skipped_targets
from buildaudit.frontends.build_dir.layout import role_name
from buildaudit.frontends.build_dir.ninja import Edge, NinjaFile
from buildaudit.frontends.build_dir.ninja_steps import command_of
from buildaudit.frontends.build_dir.origins import placed, unseen_link
from buildaudit.frontends.build_dir.steps import ShellStep, StepReader
from buildaudit.model.build import Build, Command, Project, Request
from buildaudit.model.place import Location

_OBJECTS = (".o", ".obj")


def read_ninja_file(path: str, request: Request) -> Project:
    directory, name = posixpath.split(path)
    if name == "build.ninja" and is_build_directory(directory):
        return read_build_directory(directory, request)
    manifest = NinjaFile(path)
    edges = manifest.default_edges()
    # An object is known by what it is linked into, so that equal compiles are judged once.
    users = {
        need: _output(edge)
        for edge in reversed(manifest.edges)
        if edge.rule != "phony"
        for need in edge.inputs
    }

    def target(edge: Edge) -> str:
        if _output(edge).endswith(_OBJECTS):
            return users.get(edge.outputs[0], posixpath.basename(directory))
        return _output(edge)

    steps = [
        ShellStep(command_of(manifest, e), e.location, target(e), compiles=True) for e in edges
    ]
    commands = placed(StepReader(directory, "", request.env).commands(steps), _with_fix_location)
    built = {step.target for step in steps}
    compiled = dict.fromkeys(target(e) for e in manifest.edges if _output(e).endswith(_OBJECTS))
    return Project(
        path,
        "ninja",
        (Build(role_name(path), Location(path), commands, default=True),),
        unseen_link(commands, Location(path), "this Ninja file"),
        files=frozenset(manifest.files),
        referenced_files=frozenset([posixpath.join(directory, "compile_commands.json")]),
        skipped=skipped_targets(path, [name for name in compiled if name not in built]),
    )


def _output(edge: Edge) -> str:
    return posixpath.basename(edge.outputs[0]) if edge.outputs else ""


def _with_fix_location(command: Command) -> Command:
    """A missing flag belongs on the line that has the most of the others."""
    lines = [word.origin for word in command.words if word.text.startswith("-") and word.origin]
    return command._replace(fix_location=max(dict.fromkeys(lines), key=lines.count, default=None))
