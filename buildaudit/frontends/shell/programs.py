"""What a program would print and how it would end, as far as that can be told from here."""

import operator
import posixpath
import re
import sys
from collections.abc import Callable, Container, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.shell import machine
from buildaudit.frontends.shell.filters import FILTERS, NotModelled, grep, split_options
from buildaudit.frontends.shell.runs import FAILURE, SUCCESS, ExitStatus
from buildaudit.frontends.shell.text import (
    Text,
    are_equal,
    is_filled,
    mark_conditional,
    placeholder,
    plain,
    retext,
    spaced,
    uncertainty,
)
from buildaudit.frontends.shell.tree import Tree, as_one_word, resolve
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown
from buildaudit.wording import shortened

MAX_CAT_BYTES = 1 << 16

_NEWLINE = Word("\n")
_SILENT = ("mkdir", "rm", "rmdir", "touch", "chmod", "cp", "mv", "ln", "sleep")
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class ProgramCall(NamedTuple):
    words: Sequence[Word]
    stdin: Text | None  # None where it comes from a file
    directory: str
    location: Location
    tree: Tree
    made: Container[str]  # the files that earlier commands have made
    building: bool  # in a recipe, where a file that is not there may have been made by now

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]

    def unknown(self, could_supply_flags: bool = False) -> Unknown:
        shown = self.tree.shown(" ".join(word.text for word in self.words[:12]))
        reason = f"the result of `{shortened(shown, 60)}` is not known"
        return Unknown(self.location, reason, could_supply_flags)

    def printed(self, lines: Sequence[str], succeeded: bool = True) -> "ProgramResult":
        text = "".join(line + "\n" for line in lines)
        return [retext(self.words[0], text)], ExitStatus(succeeded)


ProgramResult = tuple[Text, ExitStatus]


def outcome(call: ProgramCall) -> ProgramResult:
    name = call.words[0].text.rpartition("/")[2]
    if not call.building and machine.is_installed(name) is False:
        return (), FAILURE
    try:
        if name in _MODELS:
            return _MODELS[name](call)
    except NotModelled:
        return _unknown_outcome(name, call)
    answer = machine.answer(name, call.arguments)
    return _unknown_outcome(name, call) if answer is None else call.printed(answer.splitlines())


def _unknown_outcome(name: str, call: ProgramCall) -> ProgramResult:
    unknown = call.unknown(machine.could_print_flags(name, call.arguments))
    if call.stdin and (name in FILTERS or name in ("grep", "egrep", "uniq", "xargs", "cat")):
        unknown = uncertainty(call.stdin) or call.unknown(" -" in " " + plain(call.stdin))
    if name in ("grep", "egrep") and _finds_nothing(call.arguments):
        return call.printed(["0"] * ("-c" in call.arguments), succeeded=False)
    if name in ("grep", "egrep", "cmp", "diff", "expr"):
        status = ExitStatus(None, unknown)
    elif not call.building or machine.compiler_name(name) or name in ("make", "cmake"):
        status = SUCCESS
    else:
        status = ExitStatus(True, unknown)
    opening = "" if unknown.could_supply_flags else machine.opening_of_output(name, call.arguments)
    return [retext(call.words[0], opening), placeholder(unknown), _NEWLINE], status


def _finds_nothing(arguments: list[str]) -> bool:
    """Whether grep looks for another platform than ours."""
    pattern = next((word for word in arguments if not word.startswith("-")), "")
    is_inverted = any(re.fullmatch("-[a-zA-Z]*v[a-zA-Z]*", word) for word in arguments)
    choices = {machine.describes_us(choice) for choice in pattern.split("|")}
    return not is_inverted and choices == {False}


def _known_arguments(call: ProgramCall) -> list[str]:
    if uncertainty(call.words[1:]):
        raise NotModelled
    return call.arguments


def _echo(call: ProgramCall) -> ProgramResult:
    option = call.words[1].text if call.words[1:] else ""
    words = call.words[2 if option in ("-n", "-e") else 1 :]
    return [*spaced(words), *([] if option == "-n" else [_NEWLINE])], SUCCESS


def _printf(call: ProgramCall) -> ProgramResult:
    template, *values = [word for word in call.words[1:] if word.text != "--"] or [Word("")]
    literals = re.split("%[sdb]", template.text.replace("\\n", "\n"))
    if any("%" in literal or "\\" in literal for literal in literals):
        return [placeholder(call.unknown(any(w.text[:1] == "-" for w in call.words)))], SUCCESS
    output: list[Word] = []
    slots = len(literals) - 1
    for start in range(0, max(len(values), 1), slots) if slots else [0]:
        output.append(retext(template, literals[0]))
        for index, literal in enumerate(literals[1:], start):
            output += [*values[index : index + 1], retext(template, literal)]
    return output, SUCCESS


def _which(call: ProgramCall) -> ProgramResult:
    names = [name for name in call.arguments if not name.startswith("-")]
    installed = [machine.is_installed(name) for name in names]
    found = [name for name, state in zip(names, installed, strict=True) if state is not False]
    output, status = call.printed([*map(machine.location_of, found)], found == names)
    if None in installed:
        return mark_conditional(output, call.unknown()), ExitStatus(None, call.unknown())
    return output, status


def _filter(call: ProgramCall) -> ProgramResult:
    if call.stdin is None or uncertainty(call.stdin):
        raise NotModelled
    name = call.words[0].text.rpartition("/")[2]
    arguments, lines = _known_arguments(call), plain(call.stdin).splitlines()
    if name in FILTERS:
        return call.printed(FILTERS[name](arguments, lines))
    return call.printed(*grep(["-E"] * (name == "egrep") + arguments, lines))


def _cat(call: ProgramCall) -> ProgramResult:
    if not call.arguments and call.stdin is not None:
        return call.stdin, SUCCESS
    output: list[Word] = []
    for path in [resolve(call.directory, name) for name in _known_arguments(call) or ["-"]]:
        if not call.tree.has(path):
            raise NotModelled
        try:
            lines = filesystem.read_text(path, MAX_CAT_BYTES).splitlines(keepends=True)
        except InputError:
            raise NotModelled from None
        output += [Word(line, Location(path, number)) for number, line in enumerate(lines, 1)]
    return output, SUCCESS


def _own_paths(call: ProgramCall, names: Sequence[str]) -> list[str]:
    """Those of `names` that exist. That is not known for system files and unbuilt ones."""
    paths = [resolve(call.directory, name) for name in names]
    found = [path in call.made or call.tree.exists(path) for path in paths]
    if None in found or (call.building and False in found):
        raise NotModelled
    return [name for name, exists in zip(names, found, strict=True) if exists]


def _ls(call: ProgramCall) -> ProgramResult:
    options, operands = split_options(_known_arguments(call), "", "1d")
    names = _own_paths(call, operands or ["."])
    lines = []
    for name in names:
        path = resolve(call.directory, name)
        if "d" in options or not filesystem.is_dir(path):
            lines.append(name)
        else:
            lines += sorted(entry for entry in call.tree.listing(path) if entry[0] != ".")
    return call.printed(lines, len(names) >= len(operands))


def _find(call: ProgramCall) -> ProgramResult:
    arguments = [word for word in _known_arguments(call) if word not in ("-L", "-print")]
    tops = []
    while arguments and arguments[0][:1] not in "-!(":
        tops.append(arguments.pop(0))
    # Tests joined by -o, after those that stand outside its parentheses.
    common: list[tuple[str, str, bool]] = []
    choices: list[list[tuple[str, str, bool]]] = [[]]
    depths = {"-mindepth": 0, "-maxdepth": sys.maxsize}
    current, wanted = common if "(" in arguments else choices[0], True
    rest = iter(arguments)
    for argument in rest:
        if argument in ("-name", "-iname", "-path", "-wholename", "-type"):
            current.append((argument, next(rest, ""), wanted))
        elif argument in depths and re.fullmatch("[0-9]{1,3}", depth := next(rest, "")):
            depths[argument] = int(depth)
        elif argument in ("-o", "-or") and current is not common:
            choices.append(current := [])
        elif argument in ("(", ")") and arguments.count("(") == 1 and wanted:
            current = choices[0] if argument == "(" else common
        elif argument not in ("!", "-not", "-a", "-and"):
            raise NotModelled
        wanted = argument not in ("!", "-not")
    found = []
    for top in _own_paths(call, tops or ["."]):
        for path, is_directory, level in call.tree.walk(call.directory, top, depths["-maxdepth"]):
            matches = any(_passes(common + tests, path, is_directory) for tests in choices)
            if matches and level >= depths["-mindepth"]:
                found.append(path)
    return call.printed(found)


def _passes(tests: list[tuple[str, str, bool]], path: str, is_directory: bool) -> bool:
    name = posixpath.basename(path)
    subjects = {"-name": name, "-iname": name.lower(), "-type": "d" if is_directory else "f"}
    return all(
        fnmatchcase(subjects.get(test, path), value.lower() if test == "-iname" else value)
        == wanted
        for test, value, wanted in tests
    )


def _path_part(call: ProgramCall) -> ProgramResult:
    name = call.words[0].text.rpartition("/")[2]
    options, operands = split_options(_known_arguments(call), "", "fem")
    if not operands or (name == "readlink" and not options):
        raise NotModelled
    path = operands[0].rstrip("/") or "/"
    if name == "dirname":
        return call.printed([posixpath.dirname(path) or "."])
    if name == "basename":
        return call.printed([posixpath.basename(path).removesuffix("".join(operands[1:]))])
    return call.printed([as_one_word(resolve(call.directory, operand)) for operand in operands])


def _integer(text: str) -> int:
    if not re.fullmatch(r" *-?[0-9]{1,18} *", text):
        raise NotModelled
    return int(text)


def _expr(call: ProgramCall) -> ProgramResult:
    arguments = _known_arguments(call)
    if len(arguments) != 3 or arguments[1] not in _COMPARISONS.keys() | _ARITHMETIC.keys():
        raise NotModelled
    function = _COMPARISONS.get(arguments[1]) or _ARITHMETIC[arguments[1]]
    value = int(function(_integer(arguments[0]), _integer(arguments[2])))
    return call.printed([str(value)], value != 0)


def _test(call: ProgramCall) -> ProgramResult:
    words = list(call.words[1:] if call.words[0].text.endswith("test") else call.words[1:-1])
    try:
        holds = _holds(words[:50], call)
    except NotModelled:
        expects_a_file = call.building and plain(words[:1]) in ("-e", "-f", "-x")
        return (), ExitStatus(expects_a_file or None, uncertainty(words) or call.unknown())
    return (), ExitStatus(holds)


def _holds(words: list[Word], call: ProgramCall) -> bool:
    texts = [word.text for word in words]
    for joiners, decisive in ((("-o", "||"), True), (("-a", "&&"), False)):
        index = next((i for i, text in enumerate(texts[1:-1], 1) if text in joiners), 0)
        if index:
            first = _holds(words[:index], call)
            return first if first == decisive else _holds(words[index + 1 :], call)
    if texts[:1] == ["!"] and len(words) > 1:
        return not _holds(words[1:], call)
    if len(words) <= 1 or (len(words) == 2 and texts[0] in ("-n", "-z")):
        filled = is_filled(words[-1:])
        if isinstance(filled, Unknown):
            raise NotModelled
        return filled != (len(words) == 2 and texts[0] == "-z")
    if len(words) == 3 and texts[1] in ("=", "==", "!="):
        equal = are_equal(words[:1], words[2:])
        if isinstance(equal, Unknown):
            raise NotModelled
        equal = equal or (call.words[0].text == "[[" and fnmatchcase(texts[0], texts[2]))
        return equal != (texts[1] == "!=")
    if uncertainty(words):
        raise NotModelled
    if len(words) == 2 and texts[0] in ("-e", "-f", "-d", "-x", "-r", "-s"):
        return _is_there(texts[0], texts[1], call)
    if len(words) == 3 and texts[1] in _COMPARISONS:
        return _COMPARISONS[texts[1]](_integer(texts[0]), _integer(texts[2]))
    raise NotModelled


def _is_there(test: str, name: str, call: ProgramCall) -> bool:
    path = resolve(call.directory, name)
    if not name or not _own_paths(call, [name]):
        return False
    if test not in ("-d", "-f") or call.tree.is_system(path):
        return True
    return filesystem.is_dir(path) == (test == "-d")


_MODELS: dict[str, Callable[[ProgramCall], ProgramResult]] = {
    "echo": _echo,
    "printf": _printf,
    "cat": _cat,
    "ls": _ls,
    "find": _find,
    "expr": _expr,
    "pwd": lambda call: call.printed([as_one_word(call.directory)]),
    "false": lambda call: ((), FAILURE),
    **dict.fromkeys(("true", ":", *_SILENT), lambda call: ((), SUCCESS)),
    **dict.fromkeys(("test", "[", "[["), _test),
    **dict.fromkeys(("which", "type", "hash", "command"), _which),
    **dict.fromkeys(("dirname", "basename", "realpath", "readlink"), _path_part),
    **dict.fromkeys(("grep", "egrep", *FILTERS), _filter),
}
