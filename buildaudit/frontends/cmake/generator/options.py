"""COMPILE_OPTIONS and LINK_OPTIONS: de-duplication, SHELL: and LINKER:."""

from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.cmake.language.text import as_word, join, shell_words, split_list
from buildaudit.frontends.common.traced_string import concat, from_pieces, part
from buildaudit.model.build import LostFlag, Word

_OTHER_TOOLS = ("-Xptxas", "-Xlinker", "-Xnvlink", "-Xassembler")
_OPPOSITES = {"-fno-omit-frame-pointer": "-fomit-frame-pointer"}


def option_words(value: str, dropped: list[LostFlag]) -> list[Word]:
    """The words of a list of options. Repeats that would have mattered are added to `dropped`."""
    words: list[Word] = []
    first_at: dict[str, int] = {}
    for option in split_list(value):
        new = _expanded(option)
        if option not in first_at:
            if not any(word.unresolved_condition or word.unknown for word in new):
                first_at[option] = len(words)
            words += new
        elif is_profiling_flag(option) and _matters(option, words, first_at[option]):
            first = words[first_at[option]]
            how = "CMake drops it as a repeat of an earlier option; SHELL: keeps a group whole"
            dropped.append(LostFlag(new[0], how, first.origin))
    return words


def with_linker_prefix(words: list[Word]) -> list[Word]:
    """Since CMake 4.0, `LINKER:` also works in the linker's flag variables and among libraries."""
    return [
        new
        for word in words
        for new in (_expanded(from_pieces([word])) if word.text[:7] == "LINKER:" else [word])
    ]


def _matters(option: str, words: list[Word], first: int) -> bool:
    """Whether the earlier copy was since undone, or was handed to another tool."""
    opposite = _OPPOSITES.get(option.rpartition("=")[2], "-g0")
    elsewhere = first > 0 and words[first - 1].text in _OTHER_TOOLS
    return elsewhere or any(word.text.endswith(opposite) for word in words[first:])


def _expanded(option: str) -> list[Word]:
    if option.startswith("LINKER:SHELL:"):
        words = [from_pieces([word]) for word in shell_words(part(option, 13))]
        return [as_word(join(["-Wl", *words], ","))]
    if option.startswith("LINKER:"):
        return [as_word(concat("-Wl,", part(option, 7)))]
    return shell_words(part(option, 6)) if option.startswith("SHELL:") else [as_word(option)]
