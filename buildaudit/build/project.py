"""The recorded commands as a project for the audit, and as a compile database."""

import json
import os
from collections.abc import Sequence

from buildaudit.build.jobs import BuildJob, command_of
from buildaudit.build.session import COMPILER_BACK_ENDS
from buildaudit.frontends.build_dir.shared_origins import SharedOrigins
from buildaudit.model.build import Command
from buildaudit.model.place import Location


def commands_of(jobs: Sequence[BuildJob]) -> tuple[Command, ...]:
    """No build file is known, so a flag, or its absence, is placed at the first file it affects."""
    origins = SharedOrigins()
    first_by_suffix: dict[str, Location] = {}
    shared_variables: dict[str, Command] = {}
    commands = []
    for job in jobs:
        files = (*job.sources, *job.outputs, *job.changes)
        if not files or job.program in COMPILER_BACK_ENDS:
            continue
        command = origins.shared(command_of(job.recorded, Location(files[0])))
        first = shared_variables.setdefault(repr(job.recorded.environment), command)
        suffix = os.path.splitext(files[0])[1] if job.sources else ""
        commands.append(
            command._replace(
                fix_location=first_by_suffix.setdefault(suffix, command.location),
                prepend_flags=first.prepend_flags,
                append_flags=first.append_flags,
                environment=first.environment,
            )
        )
    return tuple(commands)


def compile_database(jobs: Sequence[BuildJob]) -> bytes:
    entries = [
        {
            "directory": job.recorded.directory,
            "file": source,
            "arguments": _effective_arguments(job),
            **({"output": job.outputs[0]} if len(job.outputs) == 1 else {}),
        }
        for job in jobs
        for source in job.sources
        if job.outputs and job.program not in COMPILER_BACK_ENDS
    ]
    return json.dumps(entries, indent=2).encode() + b"\n"


def _effective_arguments(job: BuildJob) -> list[str]:
    """With the flags that nvcc takes from the environment, for which the format has no field."""
    arguments = list(job.recorded.arguments)
    names = [os.path.basename(text) for text in arguments[:2]]
    if "nvcc" not in names:
        return arguments
    command = command_of(job.recorded, Location(job.recorded.directory))
    position = names.index("nvcc") + 1
    arguments[position:position] = [word.text for word in command.prepend_flags]
    return arguments + [word.text for word in command.append_flags]
