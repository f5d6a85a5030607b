"""How the reports for code hosts and browsers name the place of a finding."""

import re

from buildaudit.model.report import Finding, Position, Remark

# A `!` ends an archive's name only after a file extension: in a directory's name it is text.
_MEMBER = re.compile(r"(.*?\.\w+)!(.+)", re.DOTALL)


def place_of(item: Finding | Remark) -> str:
    return item.path if item.line is None else f"{item.path}:{item.line}"


def file_and_member(item: Finding | Remark | Position) -> tuple[str, str]:
    """The file on disk that `item` is about and, if that is an archive, the member."""
    match = _MEMBER.fullmatch(item.path) if item.line is None and "!" in item.path else None
    return (match[1], match[2]) if match else (item.path, "")
