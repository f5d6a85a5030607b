"""What each recorded command reads and writes, and which ones only test the compiler."""

import os
import re
from collections import defaultdict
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
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
# Where CMake, Meson, Autoconf, SCons, Waf and Cargo compile their tests and helpers.
_PROBE_PATH = re.compile(
    r"/CMakeFiles/(CMakeTmp|CMakeScratch|Check\w+|Find\w+|_CMakeLTOTest[-\w]*|\d+\.\d+[^/]*)(/|$)"
    r"|/(meson-private|\.sconf_temp|\.conf_check_\w+|conftest\.dir)(/|$)"
    r"|/(lib)?(conftest|flag_check|build_script_)[^/]*$|^/dev/null$"
)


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
    outputs = _paths(recorded, _option_values(arguments, "-o")[-1:])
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
    crates = [value.partition("=")[2] for value in _option_values(arguments, "--extern")]
    outputs = _paths(recorded, _option_values(arguments, "-o"))
    if sources and not outputs:
        stem = os.path.basename(sources[0]).removesuffix(".rs")
        name = _last(_option_values(arguments, "--crate-name"), stem)
        settings = dict(value.partition("=")[::2] for value in _option_values(arguments, "-C"))
        name += settings.get("extra-filename", "")
        (directory,) = _paths(recorded, [_last(_option_values(arguments, "--out-dir"), ".")])
        names = [name, *(f"lib{name}.{suffix}" for suffix in ("so", "a", "rlib", "rmeta"))]
        outputs = [path for name in names if os.path.isfile(path := f"{directory}/{name}")]
    kinds = set(",".join(_option_values(arguments, "--crate-type") or ["bin"]).split(","))
    links = bool(sources and kinds & {"bin", "cdylib", "dylib"})
    inputs = _paths(recorded, list(filter(None, crates))) + _libraries(recorded)
    return BuildJob(recorded, tuple(sources), tuple(inputs), tuple(outputs), links)


def _last(values: list[str], default: str) -> str:
    return values[-1] if values else default


def _paths(recorded: RecordedCommand, names: Sequence[str]) -> list[str]:
    return [os.path.normpath(os.path.join(recorded.directory, name)) for name in names]


def _option_values(arguments: Sequence[str], option: str) -> list[str]:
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
        return [value.rpartition("=")[2] for value in _option_values(recorded.arguments, option)]

    directories = _paths(recorded, values("-L"))
    found = []
    for name in values("-l"):
        candidates = (f"{d}/lib{name}.{suffix}" for d in directories for suffix in ("so", "a"))
        found.append(next(filter(os.path.isfile, candidates), ""))
    return list(filter(None, found))


def without_probes(jobs: Sequence[BuildJob], start_ns: int) -> list[BuildJob]:
    """Leave out configure's tests, Cargo's build scripts, and all that only those use."""
    producer: dict[str, int] = {}
    users: defaultdict[int, list[int]] = defaultdict(list)
    sources: list[set[str]] = []  # of each job, with those of its objects
    for index, job in enumerate(jobs):
        sources.append(set(job.sources))
        for earlier in {producer[path] for path in job.inputs if path in producer}:
            users[earlier].append(index)
            sources[index].update(jobs[earlier].sources)
        producer.update(dict.fromkeys(job.outputs, index))

    probes: set[int] = set()
    for index, job in reversed(list(enumerate(jobs))):
        if users[index]:
            is_probe = probes.issuperset(users[index])
        else:
            is_probe = _is_thrown_away(job, sources[index], start_ns)
        if is_probe or _is_known_probe(job):
            probes.add(index)
    probe_files = {path for path, index in producer.items() if index in probes}
    return [
        job
        for index, job in enumerate(jobs)
        if index not in probes and not (job.changes and probe_files.issuperset(job.changes))
    ]


def _is_known_probe(job: BuildJob) -> bool:
    paths = (job.recorded.directory, *job.sources, *job.outputs, *job.changes)
    crate_types = _option_values(job.recorded.arguments, "--crate-type")
    return any(map(_PROBE_PATH.search, paths)) or "proc-macro" in crate_types


def _is_thrown_away(job: BuildJob, sources: set[str], start_ns: int) -> bool:
    """A hand-written test: one source that the build wrote, and a result that it did not keep.

    pip removes all that it builds from a source archive too, but that is a library or has more
    sources.
    """
    if not job.outputs or len(sources) > 1 or len(job.inputs) > 1:
        return False
    if any(os.path.exists(path) or _SHARED_LIBRARY.search(path) for path in job.outputs):
        return False
    is_archive = bool(job.inputs) and not job.links
    return not is_archive and not any(is_older(path, start_ns) for path in sources)


def is_older(path: str, time_ns: int) -> bool:
    """False also for a file that is not there."""
    try:
        return os.stat(path).st_mtime_ns < time_ns
    except OSError:
        return False


def is_newer(path: str, time_ns: int) -> bool:
    return os.path.exists(path) and not is_older(path, time_ns)
