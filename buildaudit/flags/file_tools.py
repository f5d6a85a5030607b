"""What strip, objcopy, install and cp do to the files that they are given."""

import posixpath
import re

from buildaudit.flags.compiler import resolve
from buildaudit.flags.programs import Launched, base_name
from buildaudit.flags.steps import FileChange
from buildaudit.flags.tables import RAW_FORMATS, Meaning, OptionTable, rows
from buildaudit.flags.tokenizer import Option, Tokenizer
from buildaudit.model.build import Command, Word

_SYMBOL_SECTIONS = re.compile(r"\.z?debug_?(\*|info|line)|\.symtab")
_DEBUG_FILE_NAME = re.compile(r"[._-](debug|dbg|sym|symbols|unstripped|full)$")
_DO_NOTHING = ("true", ":", "echo")

_SECTIONS = rows(
    ("remove-section", "-R --remove-section"),
    ("selective", "-N --strip-symbol --strip-symbols"),
    ("ignored", "-K --keep-symbol --keep-symbols --keep-section -I --input-target -F --target"),
)

STRIP = OptionTable(
    switches=rows(
        ("strip-all", "-s --strip-all --strip-all-gnu --strip-unneeded --strip-sections"),
        ("strip-all", "-x --discard-all"),
        ("strip-debug", "-g -S -d --strip-debug"),
        ("keep-debug", "--only-keep-debug"),
        ("selective", "--strip-dwo -X --discard-locals"),
        ("no-output", "-V --version --help --info"),
    ),
    valued=_SECTIONS | rows(("output", "-o"), ("debug-output", "-f"), ("ignored", "-O")),
    prefixes=rows(("output", "-o"), ("remove-section", "-R")),
    clusters=True,
)

OBJCOPY = OptionTable(
    switches=rows(
        ("strip-all", "-S --strip-all --strip-all-gnu --strip-unneeded --strip-sections"),
        ("strip-all", "-x --discard-all"),
        ("strip-debug", "-g --strip-debug"),
        ("keep-debug", "--only-keep-debug"),
        ("no-output", "-V --version --help --info"),
    ),
    valued=_SECTIONS
    | rows(
        ("raw-output", "-O --output-target"),
        ("ignored", "--add-gnu-debuglink --add-section --rename-section --set-section-flags -B"),
        ("ignored", "-j --only-section -G --keep-global-symbol --keep-global-symbols -L -W"),
        ("ignored", "--redefine-sym --redefine-syms --prefix-symbols --localize-symbols"),
    ),
    prefixes=rows(("raw-output", "-O"), ("remove-section", "-R")),
    clusters=True,
)

# A file that upx has packed shows a profiler no symbols.
UPX = OptionTable(
    rows(("no-output", "-d -t -l -V -h -L --decompress --test --list --version --help")),
    rows(("output", "-o")),
    rows(("output", "-o")),
    at_files=False,
)

INSTALL = OptionTable(
    switches=rows(("strip-all", "-s --strip"), ("no-output", "-d --directory")),
    valued=rows(
        ("directory", "-t --target-directory"),
        ("ignored", "-m --mode -o --owner -g --group -S --suffix"),
        ("selective", "--strip-program"),
    ),
    prefixes=rows(("ignored", "-m -o -g")),
    at_files=False,
    clusters=True,
)

COPY = OptionTable({}, rows(("directory", "-t --target-directory")), {}, at_files=False)


def read_strip(launched: Launched, command: Command) -> list[FileChange]:
    is_upx = base_name(launched.word.text).startswith("upx")
    options = _options(launched, command, UPX if is_upx else STRIP)
    strips = _stripping(options)
    if strips or not (_values(options, "selective") or _values(options, "keep-debug")):
        # To run strip at all is the cause, whatever its flags and wherever STRIP is set.
        spelling = f"{base_name(launched.word.text)} {strips.spelling if strips else ''}".strip()
        meaning = strips.meaning if strips else "strip-all"
        strips = Option(meaning, "", spelling, _where_it_runs(launched.word, command))
    saves = bool(_values(options, "keep-debug") or _values(options, "debug-output"))
    outputs = _values(options, "output")
    sources = _values(options, "input") or ["*"]  # from xargs, or from unknown text
    return [
        _change(command, source, outputs[-1] if outputs else source, strips, saves)
        for source in (sources if options or len(command.words) > 1 else ())
        if not _values(options, "no-output")
    ]


def _where_it_runs(program: Word, command: Command) -> Word:
    origin, start = program.origin, command.location
    if origin and origin.path == start.path and (origin.line or 0) >= (start.line or 0):
        return program  # on a later line of a long command
    return program._replace(origin=start, condition="")


def read_objcopy(launched: Launched, command: Command) -> list[FileChange]:
    options = _options(launched, command, OBJCOPY)
    files = _values(options, "input")
    if not files or set(_values(options, "raw-output")).intersection(RAW_FORMATS):
        return []
    saves = bool(_values(options, "keep-debug"))
    return [_change(command, files[0], files[-1], _stripping(options), saves)]


def read_install(launched: Launched, command: Command) -> list[FileChange]:
    options = _options(launched, command, INSTALL)
    if _values(options, "no-output"):
        return []
    harmless = any(base_name(name) in _DO_NOTHING for name in _values(options, "selective"))
    strips = None if harmless else _stripping(options)
    return _copies(options, command, strips and strips._replace(spelling="install -s"))


def read_copy(launched: Launched, command: Command) -> list[FileChange]:
    return _copies(_options(launched, command, COPY), command, None)


def read_splitter(launched: Launched, command: Command) -> list[FileChange]:
    """dsymutil and `buildaudit split` put the debug info of their arguments in a safe place."""
    files = [word.text for word in launched.arguments if not word.text.startswith("-")]
    if base_name(launched.word.text) == "buildaudit" and files[:1] != ["split"]:
        return []
    return [_change(command, name, name, None, saves=True) for name in files]


def read_cmake(launched: Launched, command: Command) -> list[FileChange]:
    texts = [word.text for word in launched.arguments]
    if texts[:2] in (["-E", "copy"], ["-E", "copy_if_different"], ["-E", "rename"]):
        return read_copy(launched._replace(arguments=launched.arguments[2:]), command)
    if "--install" in texts and "--strip" in texts:
        word = launched.arguments[texts.index("--strip")]
        strips = Option("strip-all", "", "cmake --install --strip", word)
        return [_change(command, "*", "*", strips, saves=False)]
    return []


def _options(launched: Launched, command: Command, table: OptionTable) -> list[Option]:
    options = Tokenizer(command.directory, command.location).options(launched.arguments, table)
    return [
        o._replace(meaning="input", value=o.spelling) if o.meaning == "unknown-text" else o
        for o in options
    ]


def _values(options: list[Option], meaning: Meaning) -> list[str]:
    return [option.value for option in options if option.meaning == meaning]


def _stripping(options: list[Option]) -> Option | None:
    for option in options:
        if option.meaning in ("strip-all", "strip-debug"):
            return option
        if option.meaning == "remove-section" and _SYMBOL_SECTIONS.match(option.value):
            return option._replace(meaning="strip-debug")
    return None


def _copies(options: list[Option], command: Command, strips: Option | None) -> list[FileChange]:
    *sources, destination = _values(options, "input") + _values(options, "directory") or [""]
    changes = []
    for source in sources:
        saves = not strips and bool(_DEBUG_FILE_NAME.search(destination))
        changes.append(_change(command, source, destination, strips, saves))
        # Whether the destination is a directory cannot be told before the build has run.
        inside = posixpath.join(destination, base_name(source))
        changes.append(_change(command, source, inside, None, saves))
    return changes


def _change(
    command: Command, source: str, result: str, strips: Option | None, saves: bool
) -> FileChange:
    return FileChange(command, resolve(command, source), resolve(command, result), strips, saves)
