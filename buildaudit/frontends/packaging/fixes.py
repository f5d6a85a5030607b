"""Remedies for a Python package, from the reader of the file that holds the command."""

from collections.abc import Iterator

from buildaudit.frontends.python import fixes as script_fixes
from buildaudit.model.fix import Fix, FixRequest


def suggest_fix(request: FixRequest) -> Iterator[Fix]:
    yield from script_fixes.suggest_fix(request)
