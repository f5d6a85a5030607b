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
    from buildaudit.record import toolchain
    from buildaudit.verify import doctor
    from buildaudit.verify.target import read_file

    artifacts = read_file(file) if file is not None else ()
    facts = machine.inspect_machine()._replace(recorder=toolchain.describe())
    checks = doctor.examine(facts, artifacts)
    if output_format == "json":
        emit_json(verification.machine_document(checks))
    else:
        emit(verification.machine_text(checks, use_color()))
    return int(any(check.status == "problem" for check in checks))
