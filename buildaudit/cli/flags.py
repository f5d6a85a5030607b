"""`buildaudit flags`."""

from typing import Any

import click

from buildaudit.cli import console
from buildaudit.cli.options import absolute, build_options
from buildaudit.errors import InputError, UsageError
from buildaudit.files import absolute_path
from buildaudit.wording import suggestion


@click.command("flags", short_help="Show each command, and where its flags come from.")
@click.argument("path", required=False, type=click.Path(readable=False), callback=absolute)
@build_options
@click.option("--build", "wanted", metavar="NAME", help="Only this configuration, preset or goal.")
@console.format_option
def command(path: str | None, wanted: str | None, output_format: str, **choices: Any) -> int:
    """Show each build's commands, and the file and line that each flag comes from."""
    from buildaudit.audit.discover import Discovery
    from buildaudit.audit.settings import settle
    from buildaudit.audit.sources import plan_projects
    from buildaudit.engine.builds import effective_commands
    from buildaudit.report import command_lines

    path = path or absolute_path(".")
    config = settle([path], **choices)
    inputs = Discovery([path], config)
    plans, errors = plan_projects(inputs, config, every_build=True)
    builds = [
        command_lines.ShownBuild(project, planned.build, planned.role, commands)
        for project, all_planned in plans
        for planned in all_planned
        if (commands := effective_commands(planned))
    ]
    if not builds and not errors:
        raise InputError(path, "no build file here compiles or links anything")
    names = {shown.build.name for shown in builds}
    if wanted and builds and wanted not in names:
        raise UsageError(f"there is no build `{wanted}`; {suggestion(wanted, names)}")
    builds = [shown for shown in builds if wanted in (None, shown.build.name)]
    for error in errors:
        console.print_error(error)
    if output_format == "json":
        console.emit_json(command_lines.as_json(builds))
    else:
        console.emit(command_lines.render(builds))
    return 2 if errors else 0
