"""Sorts a compiler driver's options by the tool that each one finally reaches."""

import re
from collections.abc import Callable
from typing import NamedTuple

from buildaudit.flags.tables import GCC, LINKER, NVCC, PTXAS, OptionTable
from buildaudit.flags.tokenizer import Option, Tokenizer
from buildaudit.flags.words import split_word
from buildaudit.model.build import Command, Family, Word

_FOR_ONE_SIDE = {"to-host", "to-device", "to-ptxas"}
_UNESCAPED_COMMA = re.compile(r"(?<!\\),")


class Routed(NamedTuple):
    """Each list is in the order that its tool sees."""

    driver: list[Option]  # inputs, outputs and phases
    host: list[Option]
    device: list[Option]
    ptxas: list[Option]
    linker: list[Option]


def route(family: Family, arguments: tuple[Word, ...], command: Command) -> Routed:
    tokenizer = Tokenizer(command.directory, command.location)
    if family == "nvcc":
        words = (*command.prepend_flags, *arguments, *command.append_flags)
        return _route_nvcc(tokenizer.options(words, NVCC), tokenizer)
    return _route_gcc(tokenizer.options(arguments, GCC), tokenizer)


def _route_gcc(options: list[Option], tokenizer: Tokenizer) -> Routed:
    if not any(option.meaning in _FOR_ONE_SIDE for option in options):
        return Routed(options, options, options, [], _linker_options(options, tokenizer))
    host: list[Option] = []
    device: list[Option] = []
    for option in options:
        if option.meaning == "to-host":
            host += _forward([option], _whole, GCC, tokenizer)
        elif option.meaning == "to-device":
            device += _forward([option], _whole, GCC, tokenizer)
        else:
            host.append(option)
            device.append(option)
    ptxas = _forward([o for o in options if o.meaning == "to-ptxas"], _whole, PTXAS, tokenizer)
    return Routed(options, host, device, ptxas, _linker_options(options, tokenizer))


def _route_nvcc(options: list[Option], tokenizer: Tokenizer) -> Routed:
    forwarded = [
        option
        for option in options
        if option.meaning in ("to-host", "unlisted", "unknown-text") or _is_host_level(option)
    ]
    host = _forward(forwarded, _nvcc_list, GCC, tokenizer)
    # nvcc puts its own options after the forwarded ones, and passes no -O0 at all.
    levels = [o for o in options if o.meaning == "optimize" and not _is_host_level(o)]
    if levels and levels[-1].value == "0" and not levels[-1].word.unresolved_condition:
        host.insert(0, levels[-1])
    else:
        host += [o for o in options if o in levels or (levels and o.meaning == "unknown-text")]
    host += [o for o in options if o.meaning in ("debug-info", "instrument", "define", "undefine")]
    ptxas = _forward([o for o in options if o.meaning == "to-ptxas"], _nvcc_list, PTXAS, tokenizer)
    to_linker = [option for option in options if option.meaning == "to-linker"]
    linker = _linker_options(host, tokenizer) + _forward(to_linker, _nvcc_list, LINKER, tokenizer)
    return Routed(options, host, options, ptxas, linker)


def _is_host_level(option: Option) -> bool:
    """nvcc takes only a number after -O, so -Os can only be meant for the host compiler."""
    return option.meaning == "optimize" and not option.value.isdigit()


def _linker_options(options: list[Option], tokenizer: Tokenizer) -> list[Option]:
    passed = [option for option in options if option.meaning in ("to-linker", "unknown-text")]
    stripping = [option for option in options if option.meaning == "strip-all"]
    return stripping + _forward(passed, _commas, LINKER, tokenizer)


def _whole(word: Word) -> list[Word]:
    return [word]


def _commas(word: Word) -> list[Word]:
    return [word._replace(text=text) for text in word.text.split(",") if text]


def _nvcc_list(word: Word) -> list[Word]:
    """nvcc splits at commas, and hands the result to a shell, which splits it again."""
    if word.unknown:  # the known flags beside the placeholder still count
        known = [word._replace(text=text, unknown=None) for text in re.split(r"[,\s]+", word.text)]
        return [*(part for part in known if part.text.startswith("-")), word]
    return split_word(word._replace(text=_UNESCAPED_COMMA.sub(" ", word.text)))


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
