"""The report for programs. Keys may be added; none is ever renamed or removed."""

import dataclasses
import json

from buildaudit.model.report import Report


def render(report: Report) -> str:
    document = {
        "schema": 1,
        "findings": [dataclasses.asdict(finding) for finding in report.findings],
        "unknown": [dataclasses.asdict(remark) for remark in report.unknown],
        "skipped": [dataclasses.asdict(remark) for remark in report.skipped],
        "errors": [dataclasses.asdict(remark) for remark in report.errors],
        "builds": [dataclasses.asdict(build) for build in report.builds],
        "artifacts": [
            {"path": artifact.path, "images": len(artifact.images)} for artifact in report.artifacts
        ],
        "assumptions": report.assumptions,
        "suppressed": report.suppressed,
        "profile": dict(report.overview.answers),
        "next": report.overview.next_command or None,
        "notices": report.notices,
        "outputs": report.outputs,
    }
    return json.dumps(document, indent=2) + "\n"
