"""Limiters and habits in words: for `explain`, and as their reference."""

import textwrap
from collections.abc import Sequence

from buildaudit.model.diagnosis import CatalogEntry
from buildaudit.wording import table

_WIDTH = 96
_HEADINGS = {"limiter": "Limiters of a kernel", "habit": "Habits of a program"}


def overview(entries: Sequence[CatalogEntry]) -> str:
    rows = [(entry.name, entry.kind, entry.summary) for entry in entries]
    return table(("diagnosis", "kind", "means"), rows)


def _prose(entry: CatalogEntry) -> tuple[str, str]:
    subject = "a kernel" if entry.kind == "limiter" else "a program"
    opening = f"A {entry.kind} of {subject}: {entry.summary}. {entry.why}"
    return opening, f"How `diagnose` tells: {entry.signs[0].lower()}{entry.signs[1:]}"


def _fixes(entry: CatalogEntry) -> list[str]:
    return [f"{fix[0].upper()}{fix[1:]}.".replace("{sm}", "90") for fix in entry.fix.values()]


def explanation(entry: CatalogEntry) -> str:
    def fill(text: str, first: str = "", later: str = "") -> str:
        return textwrap.fill(
            text, _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )

    fixes = "\n".join(fill(fix, "  - ", "    ") for fix in _fixes(entry))
    examples = (
        f"{title}:\n{textwrap.indent(code.rstrip(), '    ')}"
        for title, code in (("Bad", entry.bad), ("Good", entry.good))
    )
    return "\n\n".join((entry.name, *map(fill, _prose(entry)), f"Fix\n{fixes}", *examples))


def as_json(entry: CatalogEntry) -> dict[str, object]:
    keys = ("name", "kind", "summary", "why", "signs", "bad", "good")
    return {key: getattr(entry, key) for key in keys} | {"fix": _fixes(entry)}


def reference(entries: Sequence[CatalogEntry]) -> str:
    """The Markdown of docs/limiters.md."""
    blocks = [
        "# Limiters and habits",
        "<!-- Made from rules/limiters/ and rules/habits/ by: "
        "buildaudit explain --diagnoses --format markdown > docs/limiters.md -->",
        "What [`diagnose`](diagnose.md) can say of a kernel and of a program.",
    ]
    for kind, heading in _HEADINGS.items():
        chosen = [entry for entry in entries if entry.kind == kind]
        blocks += [f"## {heading}"] if chosen else []
        for entry in chosen:
            blocks += [f"### {entry.name}", *_prose(entry)]
            blocks.append("\n".join(f"- {fix}" for fix in _fixes(entry)))
            blocks += ["Bad:", f"```\n{entry.bad}```", "Good:", f"```\n{entry.good}```"]
    return "\n\n".join(blocks)
