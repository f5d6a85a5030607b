"""What each recorded command reads and writes."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.build.records import RecordedCommand
from buildaudit.build.session import SEALED_TOOLS
from buildaudit.flags.compiler import source_language
from buildaudit.flags.interpret import interpret
from buildaudit.flags.steps import Compilation, FileChange
from buildaudit.flags.tables import FLAG_VARIABLES
from buildaudit.flags.words import split_word
from buildaudit.model.build import Command, Role, Word
from buildaudit.model.place import Location

_COMPILED_FILE = re.compile(r"\.(o|obj|a|so(\.\d+)*|rlib|rmeta|cubin|fatbin)$")
_NOT_A_BUILD_STEP = frozenset(("-E", "-M", "-MM", "-fsyntax-only", "-cc1"))
# What a compiler names its result after the source, when there is no -o.
_DEFAULT_SUFFIXES = {
    **dict.fromkeys(("-c", "-dc", "-dw", "--compile", "--device-c"), ".o"),
    **{dashes + kind: f".{kind}" for dashes in ("-", "--") for kind in ("cubin", "fatbin", "ptx")},
    "-S": ".s",
}
_CRATE_FILES = {
    "bin": ("{}",),
    "staticlib": ("lib{}.a",),
    **dict.fromkeys(("lib", "rlib"), ("lib{}.rlib", "lib{}.rmeta")),
    **dict.fromkeys(("cdylib", "dylib", "proc-macro"), ("lib{}.so",)),
}


class BuildJob(NamedTuple):
    """Paths are absolute."""

    recorded: RecordedCommand
    sources: tuple[str, ...]
    inputs: tuple[str, ...]  # objects and libraries
    outputs: tuple[str, ...]
    links: bool = False  # it makes a program or a shared library
    changes: tuple[str, ...] = ()  # the files that strip or objcopy works on

    @property
    def program(self) -> str:
        return os.path.basename(self.recorded.arguments[0])


class FinishedBuild(NamedTuple):
    argv: Sequence[str]
    name: str
    role: Role
    start_ns: int
    jobs: list[BuildJob]  # without probes; first those of earlier runs whose objects were reused
    reused: int
    probes: int
    made: set[str]  # by the probes too
    old_files: list[str]
    files_here: list[str]  # what looks compiled under the working directory, new or old
    outputs: list[str]

    @property
    def compiles(self) -> bool:
        return any(job.sources and job.outputs for job in self.jobs)


def command_of(recorded: RecordedCommand, place: Location) -> Command:
    """The command as the readers of build files give it, with every word written at `place`."""

    def words_of(variable: str) -> tuple[Word, ...]:
        return tuple(split_word(Word(recorded.environment.get(variable, ""), place, via=variable)))

    return Command(
        tuple(Word(text, place) for text in recorded.arguments),
        recorded.directory,
        place,
        target=os.path.basename(place.path),
        prepend_flags=words_of("NVCC_PREPEND_FLAGS"),
        append_flags=words_of("NVCC_APPEND_FLAGS"),
        environment=tuple((n, words_of(n)) for n in FLAG_VARIABLES if n in recorded.environment),
    )


def job_of(recorded: RecordedCommand) -> BuildJob:
    program, *arguments = recorded.arguments
    if os.path.basename(program) == "rustc" or any(a.endswith("/rustc") for a in arguments[:1]):
        return _rustc_job(recorded)
    files = _paths(recorded, [text for text in arguments if not text.startswith("-")])
    compiled = [path for path in files if _COMPILED_FILE.search(path)]
    if re.search(r"(^|[-/])ar(-[\d.]+)?$", program):
        adds = bool(arguments) and not {"r", "q"}.isdisjoint(arguments[0])
        return BuildJob(recorded, (), tuple(compiled[1:]) * adds, tuple(compiled[:1]) * adds)

    steps = interpret(command_of(recorded, Location(recorded.directory)))
    changes = tuple(step.source for step in steps if isinstance(step, FileChange))
    if changes:
        results = tuple(step.result for step in steps if isinstance(step, FileChange))
        return BuildJob(recorded, (), (), tuple(set(results) - set(changes)), changes=changes)
    if os.path.basename(program) in SEALED_TOOLS or not _NOT_A_BUILD_STEP.isdisjoint(arguments):
        return BuildJob(recorded, (), (), ())
    outputs = _paths(recorded, option_values(arguments, "-o")[-1:])
    sources = [path for path in files if source_language(path) and path not in outputs]
    links = False
    for step in steps:
        if isinstance(step, Compilation):
            sources, links = list(step.sources), step.link is not None
            outputs = [step.output] if step.output else outputs
    suffix = next(filter(None, map(_DEFAULT_SUFFIXES.get, arguments)), "")
    if suffix and not outputs:
        stems = (os.path.splitext(os.path.basename(source))[0] for source in sources)
        outputs = _paths(recorded, [stem + suffix for stem in stems])
    inputs = [path for path in compiled if path not in outputs] + _libraries(recorded)
    return BuildJob(recorded, tuple(sources), tuple(inputs), tuple(outputs), links)


def _rustc_job(recorded: RecordedCommand) -> BuildJob:
    arguments = recorded.arguments
    sources = _paths(recorded, [text for text in arguments if text.endswith(".rs")])
    if not sources or "link" not in ",".join(option_values(arguments, "--emit") or ["link"]):
        return BuildJob(recorded, (), (), ())
    kinds = ",".join(option_values(arguments, "--crate-type") or ["bin"]).split(",")
    stem = os.path.basename(sources[0]).removesuffix(".rs")
    settings = dict(value.partition("=")[::2] for value in option_values(arguments, "-C"))
    name = _last(option_values(arguments, "--crate-name"), stem)
    name += settings.get("extra-filename", "")
    directory = _last(option_values(arguments, "--out-dir"), os.curdir)
    patterns = (pattern for kind in kinds for pattern in _CRATE_FILES.get(kind, ()))
    named = [os.path.join(directory, pattern.format(name)) for pattern in patterns]
    outputs = _paths(recorded, option_values(arguments, "-o") or named)
    crates = [value.partition("=")[2] for value in option_values(arguments, "--extern")]
    inputs = _paths(recorded, list(filter(None, crates))) + _libraries(recorded)
    links = not {"bin", "cdylib", "dylib"}.isdisjoint(kinds)
    return BuildJob(recorded, tuple(sources), tuple(inputs), tuple(outputs), links)


def _last(values: list[str], default: str) -> str:
    return values[-1] if values else default


def _paths(recorded: RecordedCommand, names: Sequence[str]) -> list[str]:
    return [os.path.normpath(os.path.join(recorded.directory, name)) for name in names]


def option_values(arguments: Sequence[str], option: str) -> list[str]:
    """The values in `-o X` and `-oX`, or in `--extern X` and `--extern=X`."""
    joined = option + "=" if option.startswith("--") else option
    values = []
    for text, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if text == option:
            values.append(following)
        elif text.startswith(joined):
            values.append(text.removeprefix(joined))
    return values


def _libraries(recorded: RecordedCommand) -> list[str]:
    """The files that -l finds in the -L directories. rustc writes `-l static=NAME`."""

    def values(option: str) -> list[str]:
        return [value.rpartition("=")[2] for value in option_values(recorded.arguments, option)]

    directories = _paths(recorded, values("-L"))
    found = []
    for name in values("-l"):
        candidates = (f"{d}/lib{name}.{suffix}" for d in directories for suffix in ("so", "a"))
        found.append(next(filter(os.path.isfile, candidates), ""))
    return list(filter(None, found))


def is_older(path: str, time_ns: int) -> bool:
    """False also for a file that is not there."""
    try:
        return os.stat(path).st_mtime_ns < time_ns
    except OSError:
        return False


def has_failed(job: BuildJob, start_ns: int) -> bool:
    """A compiler that fails leaves an earlier result as it was. A build may set its time back."""
    return any(
        is_older(path, start_ns) and os.stat(path).st_ctime_ns < start_ns for path in job.outputs
    )


def is_newer(path: str, time_ns: int) -> bool:
    return os.path.exists(path) and not is_older(path, time_ns)
