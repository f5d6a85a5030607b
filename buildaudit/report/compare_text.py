"""What `compare` prints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from buildaudit.files import shown_path
from buildaudit.model.comparison import ArtifactPair, Aspect, CodeDifference, Comparison, Subject
from buildaudit.wording import counted, listed, printable, table

MAX_NAMES_SHOWN = 50  # of each pair; the JSON has them all

_SUBJECTS: dict[Subject, str] = {
    "gpu": "GPU code",
    "host": "host code",
    "flags": "flags",
    "contents": "contents",
}
_MARKS = {"same": "same", "expected": "expected", "drift": "DRIFT", "unknown": "unknown"}


def render(comparison: Comparison) -> str:
    blocks = [list(_pair(pair)) for pair in comparison.pairs]
    if comparison.aspects:
        whole = [*_heading(comparison.first, comparison.second), *_aspects(comparison.aspects)]
        for side, paths in (("A", comparison.only_in_first), ("B", comparison.only_in_second)):
            whole += [f"    only in {side}: {printable(shown_path(path))}" for path in paths]
        blocks.append(whole)
    return "\n\n".join([*map("\n".join, blocks), _conclusion(comparison)])


def _heading(first: str, second: str) -> list[str]:
    return [f"A: {printable(shown_path(first))}", f"B: {printable(shown_path(second))}"]


def _aspects(aspects: Sequence[Aspect]) -> list[str]:
    rows = [(_SUBJECTS[each.subject], _MARKS[each.status], each.detail) for each in aspects]
    return [f"  {line}" for line in table((), rows).splitlines()]


def _pair(pair: ArtifactPair) -> Iterator[str]:
    yield from _heading(pair.first, pair.second)
    yield from _aspects(pair.aspects) or ["  no code"]
    by_name: defaultdict[tuple[str, str], list[CodeDifference]] = defaultdict(list)
    for difference in pair.differences:
        by_name[difference.kind, difference.name].append(difference)
    if by_name:
        yield ""
    for (kind, name), differences in list(by_name.items())[:MAX_NAMES_SHOWN]:
        yield f"  {kind} {printable(name)}"
        targets = defaultdict(list)
        for each in differences:
            targets[each.changes].append(each.arch + (" PTX" if each.image_kind == "ptx" else ""))
        for changes, archs in targets.items():
            yield printable(f"    {', '.join(dict.fromkeys(archs))}: {', '.join(changes)}")
    if len(by_name) > MAX_NAMES_SHOWN:
        yield f"  and {len(by_name) - MAX_NAMES_SHOWN:,} more; --format json lists them all"


def _conclusion(comparison: Comparison) -> str:
    def subjects(status: str) -> str:
        found = {each.subject for each in comparison.all_aspects if each.status == status}
        return listed([name for subject, name in _SUBJECTS.items() if subject in found])

    compared = f"Compared {counted(len(comparison.pairs), 'pair')} of binaries"
    if comparison.drift:
        return f"{compared}: drift in {subjects('drift')}."
    if comparison.errors:
        unread = counted(len(comparison.errors), "input")
        return f"{compared}: no verdict, as {unread} could not be read."
    sentences = [f"{compared}: no drift."]
    if expected := subjects("expected"):
        sentences.append(f"Differing as in a profiling build: {expected}.")
    if unknown := subjects("unknown"):
        sentences.append(f"Not compared: {unknown}.")
    return " ".join(sentences)
