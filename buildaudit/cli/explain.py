"""`buildaudit explain`."""

import click

from buildaudit.cli import console
from buildaudit.cli.options import complete_rule
from buildaudit.errors import UsageError
from buildaudit.wording import suggestion


@click.command("explain")
@click.argument("name", metavar="[RULE]", required=False, shell_complete=complete_rule)
@click.option("--diagnoses", is_flag=True, help="List only the limiters and habits of `diagnose`.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="How to write the result.",
)
def command(name: str | None, diagnoses: bool, output_format: str) -> None:
    """List the rules, limiters and habits, or explain one."""
    from buildaudit.diagnose import catalog
    from buildaudit.engine.rules import all_rules
    from buildaudit.report import diagnosis_catalog, rule_text

    rules = [] if diagnoses else list(all_rules().values())
    entries = [*catalog.limiters().values(), *catalog.habits().values()]
    if name:
        known = {each.name for each in rules} | {each.name for each in entries}
        if name not in known:
            raise UsageError(f"unknown rule `{name}`; {suggestion(name, known)}")
        rules = [each for each in rules if each.name == name]
        entries = [each for each in entries if each.name == name]
    if output_format == "json":
        listed = list(map(diagnosis_catalog.as_json, entries))
        console.emit_json(
            {"schema": 1, "rules": list(map(rule_text.as_json, rules)), "diagnoses": listed}
        )
    elif output_format == "markdown":
        console.emit(rule_text.reference(rules) if rules else diagnosis_catalog.reference(entries))
    elif name:  # `register-spills` is both a rule and a limiter
        pages = [*map(rule_text.explanation, rules), *map(diagnosis_catalog.explanation, entries)]
        console.emit("\n\n".join(pages))
    else:
        tables = [diagnosis_catalog.overview(entries)]
        console.emit("\n\n".join([*tables, rule_text.overview(rules)] if rules else tables))
