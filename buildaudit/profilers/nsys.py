"""Having Nsight Systems turn its report into an SQLite file."""

import os
import shutil

from buildaudit import tools
from buildaudit.errors import InputError
from buildaudit.profilers import locate

REPORT_MAGIC = b"NVIDIA Tegra Profiler Report"


def export(report: str, database: str) -> None:
    program = locate.find_nsys()
    if not program:
        raise InputError(
            report,
            "reading an Nsight Systems report needs `nsys`, which was not found; put it on PATH, "
            "or pass the output of `nsys export --type sqlite REPORT`",
        )
    # nsys goes by the extension, and may rewrite a report that an older version made.
    copy = shutil.copyfile(report, database + ".nsys-rep")
    outcome = tools.run([program, "export", "--type", "sqlite", "--output", database, copy])
    if outcome.status or not os.path.exists(database):
        said = " ".join(outcome.stderr.replace(copy, "it").split())[:200]
        raise InputError(
            report, f"truncated, damaged, or made by a newer Nsight Systems (nsys says: {said})"
        )
