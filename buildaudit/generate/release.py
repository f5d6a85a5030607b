"""What the readers can tell about the release build that a profiling build is derived from."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator

from buildaudit.errors import InputError
from buildaudit.files import read_text, shown_path, shown_place
from buildaudit.flags.interpret import interpret
from buildaudit.flags.programs import COMPILERS, find_program
from buildaudit.flags.steps import Compilation, Opaque, Step
from buildaudit.flags.tokenizer import Option
from buildaudit.frontends.generated.builds import DIRECTORY, LAUNCHER, TOOLS_DIRECTORY
from buildaudit.generate.draft import Draft
from buildaudit.model.build import Build, Project
from buildaudit.roles import purpose_of_goal

_NOT_A_PROGRAM = re.compile(r"\.(so|dylib|o|a)\b|[{<*]")
_WITHOUT_FLAGS = ("other-compiler", "nvhpc", "cray")  # launch.sh has none for these


def compilations(build: Build | None) -> list[Compilation]:
    return [step for step in steps_of(build) if isinstance(step, Compilation)]


def steps_of(build: Build | None) -> Iterator[Step]:
    return (step for command in (build.commands if build else ()) for step in interpret(command))


def compiles(project: Project) -> bool:
    return any(map(build_compiles, project.builds))


def build_compiles(build: Build) -> bool:
    """A compiler counts even if it is not audited, or if its sources cannot be told."""
    launched = (find_program(command) for command in build.commands if command.words)
    return any(each.program in COMPILERS and each.arguments for each in launched) or any(
        isinstance(step, Opaque) and step.unknown for step in steps_of(build)
    )


def example_programs(build: Build | None) -> tuple[str, str]:
    """For the guide, the path of a program and of one with GPU code. Either may be empty."""
    steps = compilations(build)
    programs = [
        step.output
        for step in steps
        if step.link and step.output and all(w.text != "-shared" for w in step.command.words)
        if not _NOT_A_PROGRAM.search(os.path.basename(step.output))
    ]
    programs.sort(key=lambda path: (_is_test(path), path.count("/"), len(path)))
    with_gpu_code = _files_with_gpu_code(build) if any(step.device for step in steps) else set()
    gpu_program = next((path for path in programs if path in with_gpu_code), "")
    return gpu_program or next(iter(programs), ""), gpu_program


def _is_test(path: str) -> bool:
    return any(purpose_of_goal(name) == "test" for name in path.split("/")[-2:])


def _files_with_gpu_code(build: Build | None) -> set[str]:
    """Follows GPU code into objects, libraries and programs, by file name or by target."""
    found: set[str] = set()
    names: set[str] = set()
    for command in build.commands if build else ():
        steps = [step for step in interpret(command) if isinstance(step, Compilation)]
        words = {os.path.basename(word.text) for word in command.words} | {command.target}
        if any(step.device for step in steps) or not names.isdisjoint(words):
            outputs = [step.output for step in steps if step.output]
            found.update(outputs)
            for name in map(os.path.basename, (*outputs, command.target)):
                names.update((name, re.sub(r"^lib(.*)\.(a|so)$", r"-l\1", name)))
    return found


def is_optimized(build: Build) -> bool:
    steps = compilations(build)
    return not _device_debug_flag(steps) and not _unoptimized_source(steps)


def _device_debug_flag(steps: list[Compilation]) -> Option | None:
    facts = (step.device.optimized for step in steps if step.device)
    return next((fact.option for fact in facts if fact.holds is False and fact.option), None)


def _unoptimized_source(steps: list[Compilation]) -> str:
    """One unoptimised source, if at least half of the host compilations are unoptimised."""
    slow = [step for step in steps if step.host and step.host.optimized.holds is False]
    is_most = 2 * len(slow) >= sum(step.host is not None for step in steps) > 0
    return slow[0].sources[0] if is_most else ""


def note_faults(draft: Draft, build: Build | None, project: Project, switch_prefix: str) -> None:
    """Say what the profiling build will lack because the release build does."""
    steps = compilations(build)
    flag = _device_debug_flag(steps)
    if flag and flag.place:
        place = shown_place(flag.place)
        draft.notes.append(
            f"{place}: `{flag.spelling}` leaves the release build's GPU code unoptimised; remove it"
        )
    if source := _unoptimized_source(steps):
        # Sibling projects often share the fault, and then share one note.
        what = shown_path(source) if draft.directory == draft.top else "a subproject's host code"
        draft.notes.append(
            f"the release build compiles {what} without optimisation, so the "
            "profiling build does too; add -O2 to the release flags, or pass the setting that does"
        )
    switch = next((other.settings[0] for other in project.builds if other.settings), "")
    if switch and not any(step.device for step in steps):
        draft.notes.append(
            f"GPU code is off by default: pass {switch_prefix}{switch}, as for release"
        )
    launched = map(find_program, build.commands if build else ())
    other = next((each.word.text for each in launched if each.program in _WITHOUT_FLAGS), "")
    if other:
        draft.notes.append(f"`{other}` gets the flags only if {DIRECTORY}/{LAUNCHER} lists it")


def build_file_texts(project: Project) -> dict[str, str]:
    """The text of each of the project's own build files, and of the scripts that they run."""
    scripts = {command.location.path for build in project.builds for command in build.commands}
    texts = {}
    for path in sorted({project.root, *project.files, *project.referenced_files, *scripts}):
        if os.path.basename(os.path.dirname(path)) != DIRECTORY:
            with contextlib.suppress(InputError):  # one that only another configuration reads
                texts[path] = read_text(path)
    return texts


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def choose_name(draft: Draft, earlier: str, kind: str, is_taken: Callable[[str], bool]) -> str:
    """A name keeps "profile" in it, since that gives the build its role."""
    names = itertools.chain(filter(None, [earlier, "profile"]), _numbered("profile-build"))
    name = next(name for name in names if not is_taken(name) and not is_taken(f"{name}-split"))
    if name != "profile" and is_taken("profile"):
        draft.notes.append(f"the project has a {kind} named `profile`, so this one is `{name}`")
    return name


def choose_directory(
    draft: Draft, stem: str, earlier: str, searching_file: str, is_taken: Callable[[str], bool]
) -> str:
    """`searching_file` globs the whole tree for sources, so it must not find the new build."""
    if searching_file:
        name = shown_path(searching_file)
        draft.notes.append(f"{name} searches the whole tree, so this build goes beside the project")
        stem = f"../{stem}"
    if re.fullmatch(re.escape(stem) + r"[\w.-]*", earlier):
        return earlier
    if searching_file:
        stem += "-" + re.sub(r"[^A-Za-z0-9.-]", "_", os.path.basename(draft.directory))
    free = itertools.filterfalse(is_taken, _numbered(stem))
    return next(p for p in free if not _holds_other_files(os.path.join(draft.directory, p)))


def _holds_other_files(directory: str) -> bool:
    """Whether something other than a generated profiling build is at this path."""
    if not os.path.isdir(directory):
        return os.path.lexists(directory)
    return bool(os.listdir(directory)) and not os.path.isdir(f"{directory}/{TOOLS_DIRECTORY}")
