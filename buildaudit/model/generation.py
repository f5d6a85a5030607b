"""What `generate` changes in a project, and how to use the builds that it adds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Change(NamedTuple):
    path: str
    before: bytes | None  # None for a new file
    after: bytes


class ProfilingBuild(NamedTuple):
    """Commands run, and paths start, in the project's directory."""

    system: Literal["cmake", "make"]
    name: str
    directory: str
    command: str
    release_command: str
    program: str  # one that it builds, as a shell word; PROGRAM stands in if none is known
    split_command: str = ""  # only in the split layout
    wheel_command: str = ""


@dataclass
class Generation:
    directory: str
    changes: list[Change] = field(default_factory=list)
    builds: list[ProfilingBuild] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
