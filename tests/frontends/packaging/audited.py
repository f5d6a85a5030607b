"""Packaging files, audited as a user would."""

from buildaudit.api import check
from tests.support import write_tree


def audited(root, files, rule="stripped", **options):
    """Check the first of `files`: the text of each line that `rule` names, and the report."""
    write_tree(root, files)
    report = check(root / next(iter(files)), **options)
    return [f.source.strip() for f in report.findings if f.rule == rule], report
