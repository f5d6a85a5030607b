"""The results of `verify` and `doctor`, as text and as JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from buildaudit.model.verify import Check, FunctionSamples, MachineCheck
from buildaudit.report.paint import painter
from buildaudit.wording import counted, printable, shortened

_STYLES = {"passed": "help", "failed": "error", "not-tested": "dim"}
_STYLES |= {"ok": "help", "problem": "error", "warning": "warning", "unknown": "unknown"}
# Only these tools' samples say where time goes. perf's are evidence enough with a few functions.
_SHOWN_FUNCTIONS = {"perf": 3, "ncu": 64}
_TEXT_WIDTH = 80
_INDENT = " " * 7


def checks_text(checks: Sequence[Check], color: bool = False) -> str:
    paint = painter(color)
    blocks = ["\n".join(_check_lines(check, paint)) for check in checks]
    counts = Counter(check.status.replace("-", " ") for check in checks)
    order = ("failed", "passed", "not tested")
    summary = ", ".join(f"{counts[status]} {status}" for status in order if counts[status])
    return "\n".join([*blocks, "", paint("bold", summary)])


def checks_document(checks: Sequence[Check]) -> dict[str, object]:
    return {"schema": 1, "checks": [_check_object(check) for check in checks]}


def machine_text(checks: Sequence[MachineCheck], color: bool = False) -> str:
    paint = painter(color)
    width = max(len(check.topic) for check in checks)
    lines = []
    for topic, status, detail, remedy in checks:
        lines.append(
            f"{paint(_STYLES[status], f'{status:7}')}  {topic:{width}}  {printable(detail)}"
        )
        if remedy:
            lines.append(f"{'':{width + 11}}{paint('help', 'help')}: {printable(remedy)}")
    counts = Counter(check.status for check in checks)
    found = [counted(counts[status], status) for status in ("problem", "warning") if counts[status]]
    return "\n".join([*lines, "", paint("bold", ", ".join(found) or "no problems found")])


def machine_document(checks: Sequence[MachineCheck]) -> dict[str, object]:
    return {"schema": 1, "checks": [check._asdict() for check in checks]}


def _check_lines(check: Check, paint: Callable[[str, str], str]) -> Iterator[str]:
    first, *rest = printable(check.detail).split("; ")
    status = paint(_STYLES[check.status], check.status.replace("-", " "))
    yield f"{paint('bold', check.tool.ljust(len(_INDENT)))}{status}: {first}"
    yield from (_INDENT + clause for clause in rest)
    for function in check.functions[: _SHOWN_FUNCTIONS.get(check.tool, 0)]:
        yield from (f"{_INDENT}  {printable(line)}" for line in _function_lines(function))
    for note in check.notes:
        yield f"{_INDENT}{paint('note', 'note')}: {printable(note)}"
    for remedy in filter(None, check.help.split("; ")):
        yield f"{_INDENT}{paint('help', 'help')}: {printable(remedy)}"


def _function_lines(function: FunctionSamples) -> Iterator[str]:
    lines = "" if function.has_lines else ", no source lines"
    yield f"{shortened(function.name, _TEXT_WIDTH)}: {counted(function.samples, 'sample')}{lines}"
    for path, line, samples, text in function.lines:
        share = samples / function.samples
        yield f"  {share:4.0%}  {path}:{line}  {shortened(text, _TEXT_WIDTH)}".rstrip()


def _check_object(check: Check) -> dict[str, object]:
    return {
        "tool": check.tool,
        "status": check.status,
        "detail": check.detail,
        "help": check.help,
        "notes": list(check.notes),
        "figures": dict(check.figures),
        "functions": [_function_object(function) for function in check.functions],
        "command": {"status": check.ending.status} if check.ending else None,
    }


def _function_object(function: FunctionSamples) -> dict[str, object]:
    return {
        "name": function.name,
        "samples": function.samples,
        "with_line": function.resolved,
        "has_lines": function.has_lines,
        "lines": [
            {"path": path, "line": line, "samples": samples}
            for path, line, samples, _ in function.lines
        ],
    }
