"""`buildaudit doctor`: say why this machine cannot profile."""

import click

from buildaudit.cli.console import color_option, emit, emit_json, format_option, use_color
from buildaudit.report import verification


@click.command("doctor", short_help="Say why this machine cannot profile.")
@click.argument("file", required=False, type=click.Path())
@format_option
@color_option
def command(file: str | None, output_format: str) -> int:
    """Say why profiles come back empty on this machine, and what would mend it.

    Changes nothing. Given FILE, also says whether it holds machine code for this GPU.
    """
    from buildaudit.profilers import machine
    from buildaudit.verify import doctor
    from buildaudit.verify.target import read_file

    artifacts = read_file(file) if file is not None else ()
    diagnoses = doctor.diagnose(machine.survey(), artifacts)
    if output_format == "json":
        emit_json(verification.diagnoses_document(diagnoses))
    else:
        emit(verification.diagnoses_text(diagnoses, use_color()))
    return int(any(diagnosis.status == "problem" for diagnosis in diagnoses))
