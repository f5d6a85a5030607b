"""One evaluation of a setup script, with one set of environment variables and options."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.frontends.python import tools
from buildaudit.frontends.python.commands import extension_commands, is_nvcc
from buildaudit.frontends.python.interpreter import PythonInterpreter
from buildaudit.frontends.python.library import Process
from buildaudit.model.build import Command, Request

_LOADED_MODULE = "_JitModule"  # its class in models/torch.py.txt


class ScriptRun(NamedTuple):
    script: PythonInterpreter
    commands: list[Command]  # of compilers, linkers and strip
    cmake_commands: list[Command]
    settings: tuple[str, ...]

    @property
    def compiles_cuda(self) -> bool:
        return any(is_nvcc(command) for command in self.commands)


def evaluate_script(path: str, request: Request, settings: Sequence[str] = ()) -> ScriptRun:
    """Each of `settings` is NAME=VALUE for the environment, or an option such as `--cuda`."""
    options = [setting for setting in settings if setting.startswith("-")]
    variables = dict(setting.split("=", 1) for setting in settings if setting not in options)
    script = PythonInterpreter(path, {**request.env, **variables}, options)
    script.run_script()
    _drop_probes(script.library.processes)
    return finished_run(script, tuple(settings))


def _drop_probes(processes: list[Process]) -> None:
    """A script that has extensions calls torch's `load()` only to ask the machine something."""
    kinds = [each.extension.cls.name if each.extension else "" for each in processes]
    if set(kinds) - {"", _LOADED_MODULE}:
        processes[:] = [
            p for p, kind in zip(processes, kinds, strict=True) if kind != _LOADED_MODULE
        ]


def finished_run(script: PythonInterpreter, settings: tuple[str, ...] = ()) -> ScriptRun:
    processes, directory = script.library.processes, posixpath.dirname(script.main.path)
    started = script.guarded(lambda: tools.tool_commands(processes, script.paths))
    commands = script.guarded(lambda: extension_commands(processes, directory))
    commands += filter(tools.is_compiler, started)
    cmake_commands = list(filter(tools.configures_cmake, started))
    return ScriptRun(script, list(dict.fromkeys(commands)), cmake_commands, settings)
