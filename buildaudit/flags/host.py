"""What a compiler's options make of host code."""

import re
from collections.abc import Callable, Sequence

from buildaudit.flags.drivers import Driver
from buildaudit.flags.facts import NO, YES, Fact, any_of, decide, optimizes, votes
from buildaudit.flags.kinds import without_carrier
from buildaudit.flags.steps import HostSettings
from buildaudit.flags.tokenizer import Option
from buildaudit.model.build import Command
from buildaudit.model.place import Unknown

# Their ABIs have the compilers keep frame pointers unless told otherwise.
_KEEPS_FRAME_POINTERS = re.compile(r"aarch64|arm64|armv[89]|neoverse|power|ppc64|apple|darwin")
_GPROF = {"p", "pg", "profile"}
_HARDENING = ("sanitize=cfi", "sanitize=kcfi", "sanitize=safe-stack", "sanitize=shadow-call-stack")
_CHANGE_NO_VERDICT = {"define", "undefine", "input", "output", "unlisted"}

DEBUG_INFO = votes(debug_info=True, no_debug_info=False)
_FRAME_POINTERS = votes(frame_pointers=True, no_frame_pointers=False)


def host_settings(
    driver: Driver, program: str, options: list[Option], sources: Sequence[str], command: Command
) -> HostSettings:
    """`program` is the compiler's name, and `sources` are spelt as it gets them."""
    options = [option for option in options if option.meaning not in _CHANGE_NO_VERDICT]
    debug_info = _debug_info(options)
    optimized = decide(options, optimizes, _default_level(driver, program, options, command))
    instrumentation = _instrumentation(options)
    target = " ".join([program, *(o.value for o in options if o.meaning == "target")])
    for_gprof = not _GPROF.isdisjoint(instrumentation)
    if for_gprof and decide(options, _switch("fentry"), NO).holds is False:
        by_default = YES  # mcount needs them
    elif _KEEPS_FRAME_POINTERS.search(target):
        by_default = YES
    elif optimized.holds is None:
        by_default = Fact(None, unknown=optimized.unknown)
    else:
        keeps = driver.frame_pointers_optimized if optimized.holds else driver.frame_pointers_at_o0
        by_default = _default(keeps, f"whether `{program}` keeps frame pointers", command)
    return HostSettings(
        optimized,
        debug_info,
        decide(options, _FRAME_POINTERS, by_default),
        tuple(dict.fromkeys(instrumentation.values())),
        any_of(_eh_frame(options, sources), debug_info),
        _source_paths(options, sources, command.directory) if debug_info.holds else YES,
    )


def _default(holds: bool | None, question: str, command: Command) -> Fact:
    if holds is None:
        place = command.fix_location or command.location
        return Fact(None, unknown=Unknown(place, f"{question} by default is not known", False))
    return YES if holds else NO


def _default_level(driver: Driver, program: str, options: list[Option], command: Command) -> Fact:
    for option in options if driver.debug_implies_o0 else ():
        keeps_level = option.spelling.endswith(("-gopt", "-G2", "-G 2", "fast"))
        if option.meaning in ("debug-info", "no-debug-info") and not keeps_level:
            condition = option.word.unresolved_condition
            return Fact(None, unknown=condition) if condition else NO
    return _default(driver.optimizes, f"whether `{program}` optimises", command)


def _debug_vote(option: Option) -> bool | None:
    # It leaves out the units, without which gdb finds no lines.
    return False if option.spelling.endswith("-gline-directives-only") else DEBUG_INFO(option)


def _debug_info(options: list[Option]) -> Fact:
    fact = decide(options, _debug_vote, NO)
    vote = votes(toggle_debug_info=True, no_toggle_debug_info=False)
    toggled = decide(options, vote, NO, unknown_may_help=False)  # wherever it stands, it acts last
    if toggled.holds is False or fact.holds is None:
        return fact
    return toggled._replace(holds=not fact.holds) if toggled.holds else toggled


def _switch(name: str) -> Callable[[Option], bool | None]:
    """A vote for -fNAME or -mNAME, and against -fno-NAME or -mno-NAME."""
    views = {name: True, f"no-{name}": False}
    return lambda option: views.get(option.value) if option.meaning == "code" else None


def _eh_frame(options: list[Option], sources: Sequence[str]) -> Fact:
    fact = decide(options, _switch("asynchronous-unwind-tables"), YES, unknown_may_help=False)
    if fact.holds:
        return YES
    throws = NO if all(name.endswith((".c", ".i")) for name in sources) else YES
    fact = any_of(fact, decide(options, _switch("exceptions"), throws))
    return any_of(fact, decide(options, _switch("unwind-tables"), NO))


def _instrumentation(options: list[Option]) -> dict[str, Option]:
    """The kinds that are on at the end, as "pg" or "sanitize=address", each with its flag."""
    kinds: dict[str, Option] = {}
    for option in options:
        if option.meaning not in ("instrument", "no-instrument"):
            continue
        flag = without_carrier(option.spelling).replace(" ", "").lstrip("-")
        name, _, values = re.sub("^[fCZ]?(?:no-)?", "", flag).partition("=")
        named = [f"{name}={v}" for v in values.split(",")] if "sanitize" in name else [name]
        if option.meaning == "instrument":
            kinds |= {kind: option for kind in named if not kind.startswith(_HARDENING)}
        elif not option.word.unresolved_condition:
            if "sanitize=all" in named:
                named = [kind for kind in kinds if kind.startswith("sanitize=")]
            kinds = {kind: earlier for kind, earlier in kinds.items() if kind not in named}
    return kinds


def _source_paths(options: list[Option], sources: Sequence[str], directory: str) -> Fact:
    """A prefix map replaces text, not directories: `/p/=.` turns /p/src/a.c into .src/a.c."""
    maps = [o for o in reversed(options) if o.meaning == "prefix-map" and not o.word.unknown]
    for path in (*sources, directory) if maps else ():
        for option in maps:
            old, _, new = option.value.rpartition("=")
            if old and path.startswith(old):
                rest = path[len(old) :]
                has_slash = rest.startswith("/") or new.endswith("/")
                is_relative = not new and old.endswith("/")
                if rest and not has_slash and not is_relative:
                    condition = option.word.unresolved_condition
                    return Fact(None if condition else False, option, condition)
                break
    return YES
