"""string()."""

import re
from collections.abc import Callable, Mapping

from buildaudit.frontends.cmake.language import regex
from buildaudit.frontends.cmake.language.arithmetic import COMPARISONS, compare
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import computed, join, rewritten, split_list
from buildaudit.frontends.common.traced_string import (
    check_length,
    concat,
    cut,
    from_pieces,
    mark_conditional,
    part,
    pieces_of,
    replaced,
    stripped,
    uncertainty,
    unknown_in,
)

_HASHES = ("MD5", "SHA1", "SHA224", "SHA256", "SHA384", "SHA512")


def _each_piece(edit: Callable[[str], str]) -> Callable[[str], str]:
    def apply(value: str) -> str:
        if type(value) is str:
            return edit(value)
        return from_pieces([piece._replace(text=edit(piece.text)) for piece in pieces_of(value)])

    return apply


def _without_generator_expressions(value: str) -> str:
    spans, depth, start = [], 0, 0
    for match in re.finditer(r"\$<|>", value):
        if match[0] != ">":
            if not depth:
                spans.append((start, match.start()))
                start = match.start()
            depth += 1
        elif depth:
            depth -= 1
            start = start if depth else match.end()
    return join(split_list(concat(*cut(value, [*spans, (start, len(value))]))))


def c_identifier(value: str) -> str:
    return computed("_" * value[:1].isdigit() + re.sub(r"[^A-Za-z0-9_]", "_", value), value)


EDITS: dict[str, Callable[[str], str]] = {
    "TOUPPER": _each_piece(str.upper),
    "TOLOWER": _each_piece(str.lower),
    "STRIP": stripped,
    "GENEX_STRIP": _without_generator_expressions,
    "MAKE_C_IDENTIFIER": c_identifier,
    "LENGTH": lambda value: mark_conditional(
        str(len(value.encode(errors="surrogateescape"))), uncertainty(value)
    ),
    "HEX": lambda value: computed(value.encode(errors="surrogateescape").hex(), value),
}


def regex_replaced(cm: Interpreter, pattern: str, replacement: str, subject: str) -> str:
    matches = regex.find_all(pattern, subject, cm.scope.is_new("CMP0186"))
    cm.budget.steps += len(matches) >> 3
    cm.record_match(matches[-1] if matches else None, subject)
    if not matches:
        return subject
    check_length(len(matches) * len(replacement))
    result = join(regex.substitute(matches, replacement, subject), "")
    return rewritten(str(result), [subject, replacement], cm.place())


def _regex(cm: Interpreter, arguments: list[str]) -> None:
    mode, pattern, *rest = arguments
    if mode == "REPLACE":
        cm.variables[rest[1]] = regex_replaced(cm, pattern, rest[0], concat(*rest[2:]))
        cm.record_change(rest[1])
        return
    if mode == "QUOTE":
        cm.variables[pattern] = re.sub(r"[][$()*+.?\\^|]", r"\\\g<0>", concat(*rest))
        return
    subject = concat(*rest[1:])
    if mode == "MATCH":
        matches = list(filter(None, [regex.search(pattern, subject)]))
    elif mode == "MATCHALL":
        matches = regex.find_all(pattern, subject, cm.scope.is_new("CMP0186"))
    else:
        raise ValueError(mode)
    cm.budget.steps += len(matches) >> 3
    cm.record_match(matches[-1] if matches else None, subject)
    found = join(cut(subject, [match.span() for match in matches]))
    cm.variables[rest[0]] = computed("", subject) if unknown_in(subject) or not found else found


def configured(template: str, variables: Mapping[str, str], only_at: bool) -> str:
    """`template` with @NAME@, and unless `only_at` also ${NAME}, filled in."""
    pattern = r"@([\w./+-]+)@" + ("" if only_at else r"|\$\{([\w./+-]+)\}")
    parts, end = [], 0
    for match in re.finditer(pattern, template):
        parts += [
            part(template, end, match.start()),
            variables.get(match[match.lastindex or 1], ""),
        ]
        end = match.end()
    return concat(*parts, part(template, end))


def _substring(value: str, start: str, length: str) -> str:
    if unknown_in(value, start, length):
        return computed("", value, start, length)
    end = None if int(length) < 0 else int(start) + int(length)
    return mark_conditional(part(value, int(start), end), uncertainty(start, length))


def _find(value: str, wanted: str, reverse: bool) -> str:
    index = value.rfind(wanted) if reverse else value.find(wanted)
    deciding = value if index < 0 else part(value, index, index + len(wanted))
    return mark_conditional(str(index), uncertainty(deciding, wanted))


def _hash(algorithm: str, value: str) -> str:
    import hashlib

    return computed(
        hashlib.new(algorithm, value.encode(errors="surrogateescape")).hexdigest(), value
    )


def _string(cm: Interpreter, arguments: list[str]) -> None:
    action, *rest = arguments
    variables = cm.variables
    if action in ("APPEND", "PREPEND"):
        if rest[1:]:
            old = variables[rest[0]]
            parts = [old, *rest[1:]] if action == "APPEND" else [*rest[1:], old]
            variables[rest[0]] = concat(*parts)
            cm.record_edit(rest[0])
    elif action in EDITS:
        variables[rest[1]] = EDITS[action](rest[0])
    elif action == "REPLACE":
        variables[rest[2]] = replaced(concat(*rest[3:]), rest[0], rest[1])
        cm.record_change(rest[2])
    elif action == "REGEX":
        _regex(cm, rest)
    elif action == "CONCAT":
        variables[rest[0]] = concat(*rest[1:])
    elif action == "JOIN":
        variables[rest[1]] = join(rest[2:], rest[0])
    elif action == "SUBSTRING":
        variables[rest[3]] = _substring(rest[0], rest[1], rest[2])
    elif action == "FIND":
        variables[rest[2]] = _find(rest[0], rest[1], "REVERSE" in rest[3:])
    elif action == "COMPARE":
        test = rest[0].removeprefix("NOT")
        if test not in COMPARISONS:
            raise ValueError(test)
        holds = compare(f"STR{test}", rest[1], rest[2]) != rest[0].startswith("NOT")
        variables[rest[3]] = mark_conditional(str(int(holds)), uncertainty(*rest[1:3]))
    elif action == "REPEAT":
        check_length(max(1, len(rest[0])) * int(rest[1]))
        text, count = rest[0], int(rest[1])
        variables[rest[2]] = text * count if type(text) is str else concat(*[text] * count)
    elif action == "ASCII":
        variables[rest[-1]] = "".join(chr(int(code) % 256) for code in rest[:-1])
    elif action == "CONFIGURE":
        variables[rest[1]] = configured(rest[0], variables.snapshot(), "@ONLY" in rest[2:])
    elif action in _HASHES:
        variables[rest[0]] = _hash(action, rest[1])
    else:  # TIMESTAMP, RANDOM, UUID, JSON
        output = rest[-1] if action == "RANDOM" else rest[0]
        reason = f"the result of string({action}) is not known"
        variables[output] = cm.unknown(output, reason, could_supply_flags=action == "JSON")


COMMANDS: dict[str, Handler] = {"string": _string}
