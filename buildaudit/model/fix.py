"""Remedies for a finding, as edits to build files."""

from typing import NamedTuple

from buildaudit.model.build import Build, Command, Family, Language, Project, Word


class Edit(NamedTuple):
    """Replaces columns `start` to `end` of one line. They count characters from 0."""

    path: str
    line: int  # from 1; one past the last line appends to the file
    start: int
    end: int
    text: str  # a "\n" in it becomes the file's own line end


class Fix(NamedTuple):
    description: str  # an instruction for the user: "add `-lineinfo` to NVCCFLAGS on line 6"
    edits: tuple[Edit, ...] = ()  # none where it can only be described


class FixRequest(NamedTuple):
    """One command that breaks a rule, for the reader that knows how its build system is edited."""

    project: Project
    build: Build
    command: Command
    rule: str
    language: Language | None
    family: Family | None
    flag: str  # the flag that the command should get; empty if one only has to go
    culprit: Word | None = None  # the flag at fault, or the lost one; None if one is just missing
