"""Sorts a compiler driver's options by the tool that each one finally reaches."""

import re
from collections.abc import Callable
from typing import NamedTuple, cast

from buildaudit.flags.drivers import Driver, driver_of
from buildaudit.flags.programs import program_named
from buildaudit.flags.tables import CLANG_FRONTEND, GCC, LINKER, PTXAS, Meaning, OptionTable
from buildaudit.flags.tokenizer import Option, Tokenizer
from buildaudit.flags.words import split_word
from buildaudit.model.build import Command, Family, Word
from buildaudit.model.place import Unknown

_FOR_ONE_SIDE = {"to-host", "to-device", "to-ptxas", "to-preprocessor", "to-frontend"}
_NVCC_LIST_ITEM = re.compile(r'(?:"[^"]*"|\\.?|[^,])+', re.DOTALL)
# Spec files of distributions and C libraries, which change no flag that matters here.
_HARMLESS_SPECS = r"hardened|annobin|package-notes|(?:no-)?pie-|nano\.|nosys|rdimon|musl|picolibc"
_FLAG_IN_SPECS = (
    r"(?<![\w-])(?:-|%<)(?:[gOsSx]\w{0,4}\b|-strip|.*frame-pointer|fsanitize|pg)|%include"
)


class Routed(NamedTuple):
    """Each list is in the order that its tool sees."""

    driver: list[Option]  # inputs, outputs and phases
    host: list[Option]
    device: list[Option]
    ptxas: list[Option]
    linker: list[Option]

    def unknowns(self) -> list[Unknown]:
        """The unknown text that reaches any of the tools, with the rules that it concerns there."""
        found: dict[Unknown, Unknown] = {}
        for options, rules in (
            (self.linker, ("stripped", "no-build-id")),
            (self.ptxas, ("device-debug", "no-lineinfo")),
            *((each, ()) for each in (self.host, self.device, self.driver)),
        ):
            for option in _having(options, "unknown-text"):
                if unknown := option.word.unknown:
                    found[unknown] = unknown._replace(rules=rules) if rules else unknown
        return list(found.values())


def route(driver: Driver, arguments: tuple[Word, ...], command: Command) -> Routed:
    routed = _route(driver, arguments, command)
    # These come first, since they could supply a missing flag and cannot undo a written one.
    words = [Word("", unknown=unknown) for unknown in command.unknown_flag_sources]
    if unread := [Option("unknown-text", "", "", word) for word in words]:
        return routed._replace(host=unread + routed.host, device=unread + routed.device)
    return routed


def _route(driver: Driver, arguments: tuple[Word, ...], command: Command) -> Routed:
    tokenizer = Tokenizer(command.directory, command.location)
    environment = dict(command.environment)
    if driver.family == "nvcc":
        words = (*command.prepend_flags, *arguments, *command.append_flags)
        routed = _route_nvcc(tokenizer.options(words, driver.table), tokenizer)
        routed.ptxas.extend(tokenizer.options(environment.get("PTXAS_FLAGS", ()), PTXAS))
        return routed
    if driver.family == "hipcc":
        arguments += environment.get("HIPCC_COMPILE_FLAGS_APPEND", ())
        arguments += environment.get("HIPCC_LINK_FLAGS_APPEND", ())
    options = tokenizer.options(arguments, driver.table)
    if driver.family == "ptxas":
        return Routed(options, [], options, options, [])
    if driver.family == "rustc":
        for_cc = _forward(_having(options, "to-link-driver"), split_word, GCC, tokenizer)
        return Routed(options, options, [], [], _linker_options(for_cc, tokenizer))
    if driver.family != "gcc" and (edits := environment.get("CCC_OVERRIDE_OPTIONS")):
        options.append(_unknown_text(edits[0], command, "CCC_OVERRIDE_OPTIONS edits the flags"))
    return _route_gcc(options, driver.table, command, tokenizer)


def host_driver(driver: Driver, options: list[Option]) -> tuple[Driver, str]:
    """The compiler of host code, and its name if nvcc's -ccbin gives one."""
    if driver.family != "nvcc":
        return driver, ""
    name = next((option.value for option in reversed(_having(options, "host-compiler"))), "")
    kind = program_named(name)
    return driver_of(cast(Family, kind) if kind in ("clang", "intel", "nvhpc") else "gcc"), name


def _having(options: list[Option], *meanings: Meaning) -> list[Option]:
    return [option for option in options if option.meaning in meanings]


def _unknown_text(word: Word, command: Command, reason: str) -> Option:
    unknown = Unknown(word.origin or command.location, reason)
    return Option("unknown-text", "", word.text, word._replace(unknown=unknown))


def _route_gcc(
    options: list[Option], table: OptionTable, command: Command, tokenizer: Tokenizer
) -> Routed:
    meanings = {option.meaning for option in options}
    if "config-file" in meanings or "specs-file" in meanings:
        options = _with_flag_files(options, table, command, tokenizer)
        meanings = {option.meaning for option in options}
    linker = _linker_options(options, tokenizer)
    if meanings.isdisjoint(_FOR_ONE_SIDE):
        return Routed(options, options, options, [], linker)
    # The compiler proper gets what is meant for the preprocessor first, and -Xclang's last.
    host = _forward(_having(options, "to-preprocessor"), _commas, table, tokenizer)
    device = host.copy()
    for option in options:
        if option.meaning == "to-host":
            host += _forward([option], _whole, table, tokenizer)
        elif option.meaning == "to-device":
            device += _forward([option], _whole, table, tokenizer)
        else:
            host.append(option)
            device.append(option)
    last = _forward(_having(options, "to-frontend"), _whole, CLANG_FRONTEND, tokenizer)
    ptxas = _forward(_having(options, "to-ptxas"), _whole, PTXAS, tokenizer)
    return Routed(options, host + last, device + last, ptxas, linker)


def _with_flag_files(
    options: list[Option], table: OptionTable, command: Command, tokenizer: Tokenizer
) -> list[Option]:
    """A config file is a list of flags. A spec file is a program, and is not evaluated."""
    first: list[Option] = []
    last: list[Option] = []
    for option in options:
        if option.meaning == "config-file":
            first += tokenizer.options(tokenizer.file_words(option.value, option.word), table)
        elif option.meaning == "specs-file" and not re.search(_HARMLESS_SPECS, option.value):
            words = tokenizer.file_words(option.value, option.word)
            if any(word.unknown or re.search(_FLAG_IN_SPECS, word.text[:200]) for word in words):
                reason = f"the spec file {option.value} may change the flags, and is not evaluated"
                last.append(_unknown_text(option.word, command, reason))
    return first + options + last


def _route_nvcc(options: list[Option], tokenizer: Tokenizer) -> Routed:
    forwarded = [
        option
        for option in options
        if option.meaning in ("to-host", "unlisted", "unknown-text") or _is_host_level(option)
    ]
    host = _forward(
        forwarded, _nvcc_list, host_driver(driver_of("nvcc"), options)[0].table, tokenizer
    )
    # nvcc puts its own options after the forwarded ones, and passes no -O0 at all.
    levels = [o for o in options if o.meaning == "optimize" and not _is_host_level(o)]
    if levels and levels[-1].value == "0" and not levels[-1].word.unresolved_condition:
        host.insert(0, levels[-1])
    else:
        host += [o for o in options if o in levels or (levels and o.meaning == "unknown-text")]
    host += _having(options, "debug-info", "instrument", "define", "undefine")
    ptxas = _forward(_having(options, "to-ptxas"), _nvcc_list, PTXAS, tokenizer)
    linker = _linker_options(host, tokenizer)
    linker += _forward(_having(options, "to-linker"), _nvcc_list, LINKER, tokenizer)
    return Routed(options, host, options, ptxas, linker)


def _is_host_level(option: Option) -> bool:
    """nvcc takes only a number after -O, so -Os can only be meant for the host compiler."""
    return option.meaning == "optimize" and not option.value.isdigit()


def _linker_options(options: list[Option], tokenizer: Tokenizer) -> list[Option]:
    passed = _having(options, "to-linker", "unknown-text")
    return _having(options, "strip-all") + _forward(passed, _commas, LINKER, tokenizer)


def _whole(word: Word) -> list[Word]:
    return [word]


def _commas(word: Word) -> list[Word]:
    parts = [word._replace(text=text) for text in word.text.split(",") if text]
    if not word.unknown or "{" not in word.text:
        return parts
    # Where one item of the list is unknown, the others still count.
    return [part if "{" in part.text else part._replace(unknown=None) for part in parts]


def _nvcc_list(word: Word) -> list[Word]:
    """nvcc splits at commas outside quotes. A shell then splits the result again."""
    if word.unknown:  # the known flags beside the placeholder still count
        known = [word._replace(text=text, unknown=None) for text in re.split(r"[,\s]+", word.text)]
        return [*(part for part in known if part.text.startswith("-")), word]
    return split_word(word._replace(text=" ".join(_NVCC_LIST_ITEM.findall(word.text))))


def _forward(
    carriers: list[Option],
    split: Callable[[Word], list[Word]],
    table: OptionTable,
    tokenizer: Tokenizer,
) -> list[Option]:
    """The options that `carriers` such as -Xlinker hand to another tool."""
    if not carriers:
        return []
    words: list[Word] = []
    leads: dict[Word, str] = {}
    for carrier in carriers:
        if not carrier.meaning.startswith("to-"):
            words.append(carrier.word)
            continue
        parts = split(carrier.word._replace(text=carrier.value))
        words += parts
        leads.update(dict.fromkeys(parts, carrier.spelling.removesuffix(carrier.value)))
    options = tokenizer.options(words, table)
    return [each._replace(spelling=leads.get(each.word, "") + each.spelling) for each in options]
