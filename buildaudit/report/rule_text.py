"""Rules in words: for `explain`, and as the rule reference."""

import textwrap
from collections.abc import Iterable, Iterator

from buildaudit.model.rule import FIX_TITLES, Example, Rule
from buildaudit.wording import table

_WIDTH = 96


def _severities(rule: Rule) -> tuple[str, str]:
    return rule.severity.get("release", "-"), rule.severity.get("profile", "-")


def _caption(example: Example) -> str:
    options = f", with `{' '.join(example.arguments)}`" if example.arguments else ""
    built = ", once it is built" if example.built else ""
    return f"{example.verdict.capitalize()} (`{example.file}`{options}{built}):"


def overview(rules: Iterable[Rule]) -> str:
    rows = [(rule.name, *_severities(rule), rule.summary) for rule in rules]
    return (
        table(("rule", "release", "profile", "finds"), rows) + "\n\nMore: buildaudit explain RULE"
    )


def _prose(rule: Rule) -> Iterator[str]:
    release, profile = _severities(rule)
    in_release = "not judged" if release == "-" else release
    yield f"Finds {rule.summary}. Release build: {in_release}. Profiling build: {profile}."
    yield rule.why
    if "debug" in rule.severity:
        yield f"In a debug build it is a {rule.severity['debug']}."
    if rule.auto_fix:
        is_safe = "safe" in rule.auto_fix.values()
        yield f"`buildaudit check {'--fix' if is_safe else '--fix --unsafe-fixes'}` can mend it."
    if rule.met_by_profile:
        yield (
            "In a source tree, this rule is silent for the release build when a profiling build "
            "of the project passes it."
        )


def explanation(rule: Rule) -> str:
    blocks = [
        rule.name,
        *(textwrap.fill(text, _WIDTH, break_on_hyphens=False) for text in _prose(rule)),
    ]
    fixes = (
        textwrap.fill(
            f"{title}: {rule.fix[key]}",
            _WIDTH,
            initial_indent="  ",
            subsequent_indent="    ",
            break_on_hyphens=False,
        )
        for key, title in FIX_TITLES.items()
        if key in rule.fix
    )
    blocks.append("\n".join(("Fix", *fixes)))
    blocks += [
        f"{_caption(each)}\n{textwrap.indent(each.text.rstrip(), '    ')}" for each in rule.examples
    ]
    return "\n\n".join(blocks)


def as_json(rule: Rule) -> dict[str, object]:
    return {
        "name": rule.name,
        "summary": rule.summary,
        "why": rule.why,
        "severity": {role: rule.severity.get(role) for role in ("release", "profile")},
        "fix": dict(rule.fix),
        "examples": [example._asdict() for example in rule.examples],
    }


def reference(rules: list[Rule]) -> str:
    """The Markdown of docs/rules.md."""
    blocks = [
        "# Rules",
        "<!-- Made from rules/*.toml by: buildaudit explain --format markdown > docs/rules.md -->",
        "A build's [role](check.md#roles) sets the severity.",
        "\n".join(
            [
                "| Rule | Finds | release | profile |",
                "|---|---|---|---|",
                *(
                    f"| [`{r.name}`](#{r.name}) | {r.summary} | {' | '.join(_severities(r))} |"
                    for r in rules
                ),
            ]
        ),
    ]
    for rule in rules:
        blocks += [f"## {rule.name}", *_prose(rule)]
        blocks.append(
            "\n".join(f"- **{t}:** {rule.fix[k]}" for k, t in FIX_TITLES.items() if k in rule.fix)
        )
        for example in rule.examples:
            language = "make" if example.file == "Makefile" else "cmake"
            blocks += [_caption(example), f"```{language}\n{example.text.rstrip()}\n```"]
    return "\n\n".join(blocks)
