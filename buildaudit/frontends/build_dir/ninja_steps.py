"""The steps of a Ninja build."""

import posixpath
import re

from buildaudit.frontends.build_dir.layout import target_of
from buildaudit.frontends.build_dir.ninja import Edge, NinjaFile
from buildaudit.frontends.build_dir.steps import ShellStep
from buildaudit.frontends.shell.text import Text, cut, plain

# As in CXX_COMPILER__app_unscanned_Release, where "." and two hex digits stand for a character.
_CMAKE_RULE = re.compile(r"\w+?_(?:COMPILER|LINKER)__(.+?)(?:_(?:un)?scanned)?_[^_]*")
_ENCODED = re.compile(r"\.([0-9a-f]{2})")


def default_steps(manifest: NinjaFile) -> tuple[list[ShellStep], list[str]]:
    """What a plain `ninja` runs, and the targets with code of their own that it leaves out."""
    edges = manifest.default_edges()
    steps = [
        ShellStep(command_of(manifest, edge), edge.location, _target(edge), _compiles(edge))
        for edge in edges
    ]
    built = {step.target for step in steps}
    every = dict.fromkeys(_target(edge) for edge in manifest.edges if _compiles(edge))
    return steps, [target for target in every if target not in built]


def _compiles(edge: Edge) -> bool:
    return "_COMPILER" in edge.rule


def _target(edge: Edge) -> str:
    output = edge.outputs[0] if edge.outputs else ""
    folder = edge.bindings.get("OBJECT_DIR")
    if name := target_of(folder.text if folder else output):
        return name
    if rule := _CMAKE_RULE.fullmatch(edge.rule):
        return _ENCODED.sub(lambda match: chr(int(match[1], 16)), rule[1])
    return posixpath.basename(output).removesuffix(".util")


def command_of(manifest: NinjaFile, edge: Edge) -> Text:
    """With its response file written in, since Ninja makes that only while the command runs."""
    command = manifest.evaluate(edge, "command")
    name = plain(manifest.evaluate(edge, "rspfile")) if "rspfile" in edge.rule_bindings else ""
    use = name and re.search(f'(?:@|--options-file[ =])("?){re.escape(name)}\\1', plain(command))
    if not use:
        return command
    content = manifest.evaluate(edge, "rspfile_content")
    return [*cut(command, 0, use.start()), *content, *cut(command, use.end())]
