"""What `generate` changes in a project, and how to use the builds that it adds."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Change(NamedTuple):
    path: str
    before: bytes | None  # None for a new file
    after: bytes


class ProfilingBuild(NamedTuple):
    """Commands run, and paths start, in the directory that `generate` was given."""

    system: str  # "cmake" and "make" get a preset or a goal, and the others only a command
    name: str
    directory: str  # empty if it builds where the release build does
    command: str
    release_command: str
    program: str = ""  # one that it builds, if any is known
    gpu_program: str = ""  # one that has GPU code
    split_command: str = ""  # only in the split layout
    wheel_command: str = ""


@dataclass
class Generation:
    directory: str
    changes: list[Change] = field(default_factory=list)
    builds: list[ProfilingBuild] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
