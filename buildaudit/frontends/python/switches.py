"""A script's own switches: the environment variables and options that it looks at."""

import re
from collections.abc import Callable, Iterator

from buildaudit.errors import InputError
from buildaudit.flags.kinds import profiling_flags
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.python.commands import is_nvcc
from buildaudit.frontends.python.evaluation import ScriptRun
from buildaudit.frontends.python.state import MAX_STEPS
from buildaudit.model.build import Project, Switch
from buildaudit.model.place import Location

Evaluate = Callable[[tuple[str, ...]], ScriptRun]

_MAX_TRIALS = 12  # each is one more evaluation of the script
_MAX_CMAKE_TRIALS = 2
_MAX_STEPS_FOR_GUESSES = 20_000
_MAX_GPU_TRIALS = 40
_MAX_GPU_ROUNDS = 2
_FOR_SYMBOLS = re.compile(r"(?i)symbol|line_?info|profil|strip|deb(ug)?_?info")
_FOR_PROFILING = re.compile(r"(?i)debug|dbg|symbol|line|prof|strip|deb_?info|trace|dev|release")
_FOR_GPU_CODE = re.compile(r"(?i)cuda|gpu|nvcc|ext|ops\b|kernel|build|compile")
_NOT_A_SWITCH = re.compile(
    r"(?i)home|path|dir|root|jobs|threads|version|arch|flags|args|target|^(CC|CXX|NVCC)$|type$|level$"
)
_TURNS_OFF = re.compile(r"(?i)disable|skip|(^|[_-])no[_-]|cpu|rocm|hip|debug|clean|help")
_PROFILING_FLAG = re.compile(
    r"""["' ,=](-g\d?|-s|-lineinfo|--generate-line-info)["',\s)]|no-omit-frame"""
)
_COMPARED_WITH = re.compile(r"""==\s*["'](\w+)["']""")
_OPPOSITES = {"0": "1", "false": "true", "off": "on", "no": "yes", "n": "y"}
_OPPOSITES |= {on: off for off, on in _OPPOSITES.items()}


def profiling_switches(
    base: ScriptRun, built: Project, evaluate: Evaluate, as_project: Callable[[ScriptRun], Project]
) -> Iterator[Switch]:
    """Those that add a profiling flag, or take `-s` or `-G` away. `built` is what `base` gives."""
    if not any(_PROFILING_FLAG.search(filesystem.read_text(path)) for path in built.files):
        return
    before = _flags(built)
    candidates = _likeliest_first(base, _FOR_PROFILING)
    if base.cmake_commands:  # to configure it again takes long
        likely = [each for each in candidates if _FOR_SYMBOLS.search(each[0])][:_MAX_CMAKE_TRIALS]
    else:
        likely = [
            c for c in candidates if _FOR_PROFILING.search(c[0]) or not _TURNS_OFF.search(c[0])
        ]
    trials = _Trials(evaluate)
    for setting, place in likely[:_MAX_TRIALS]:
        trial = trials.run((*base.settings, setting))
        if not trial or len(trial.commands) < len(base.commands):
            continue
        after = _flags(as_project(trial))
        adds = dict.fromkeys(flag for program, flag in after if (program, flag) not in before)
        removes = dict.fromkeys(flag for program, flag in before if (program, flag) not in after)
        if any(map(profiling_flags, adds)) or removes.keys() & {"-s", "-Wl,-s", "-G", "-g0"}:
            yield Switch(setting, place, tuple(adds), tuple(removes))


def run_with_gpu_code(base: ScriptRun, evaluate: Evaluate) -> ScriptRun | None:
    """For a script whose default builds no GPU code: a run with the switches on that add some.

    Each is tried alone, which builds little and so is quick, and then those that add something are
    tried together. A second round finds a switch that is only read once another is on.
    """
    best, trials = base, _Trials(evaluate)
    for _ in range(_MAX_GPU_ROUNDS):
        start = best
        candidates = _likeliest_first(start, _FOR_GPU_CODE)
        settings = [setting for setting, _ in candidates if not _TURNS_OFF.search(setting)]
        adding: dict[frozenset[str], ScriptRun] = {}  # an option often repeats a variable
        for setting in settings[:_MAX_GPU_TRIALS]:
            trial = trials.run((*start.settings, setting))
            if trial and _extent(trial) > _extent(start):
                adding.setdefault(frozenset(each.target for each in trial.commands), trial)
        # The first switch names the build.
        runs = sorted(adding.values(), key=lambda run: "cuda" not in run.settings[-1].lower())
        together = tuple(dict.fromkeys(setting for run in runs for setting in run.settings))
        if len(runs) > 1:
            runs += filter(None, [trials.run(together)])
        best = max(runs, key=_extent, default=start)
        if best is start or best.compiles_cuda:
            break
    return None if best is base else best


def _extent(run: ScriptRun) -> tuple[int, int]:
    on_gpu = sum(is_nvcc(command) for command in run.commands)
    return on_gpu, len({command.target for command in run.commands}) + len(run.cmake_commands)


class _Trials:
    """Further evaluations of a script. Together they get twice the steps that one may take."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._steps_left = 2 * MAX_STEPS

    def run(self, settings: tuple[str, ...]) -> ScriptRun | None:
        if self._steps_left <= 0:
            return None
        try:
            trial = self._evaluate(settings)
        except InputError:  # a limit that the default build does not reach
            self._steps_left -= MAX_STEPS
            return None
        self._steps_left -= trial.script.state.budget.steps
        return trial


def _flags(project: Project) -> dict[tuple[str, str], None]:
    return {
        (command.words[0].text, word.text): None
        for build in project.builds
        for command in build.commands
        for word in (*command.words, *command.append_flags)
        if word.text.startswith("-") and not word.unresolved_condition
    }


def _likeliest_first(run: ScriptRun, telling: re.Pattern[str]) -> list[tuple[str, Location]]:
    """The candidates with a telling name, then the others if the script is quick to evaluate."""
    is_quick = run.script.state.budget.steps <= _MAX_STEPS_FOR_GUESSES
    kept = (pair for pair in _candidates(run) if is_quick or telling.search(pair[0]))
    return sorted(kept, key=lambda pair: not telling.search(pair[0]))


def _candidates(run: ScriptRun) -> Iterator[tuple[str, Location]]:
    """Each setting that would flip something, with the line that reads it."""
    library = run.script.library
    for name, (place, default) in library.environment.reads.items():
        if place.line and name not in library.environment and not _NOT_A_SWITCH.search(name):
            yield f"{name}={_flipped(default, place)}", place
    for option, place in library.arguments.reads.items():
        if option.startswith("--") and option not in run.settings:
            yield option, place


def _flipped(default: object, place: Location) -> str:
    line = filesystem.read_text(place.path).split("\n")[(place.line or 1) - 1]
    compared = _COMPARED_WITH.search(line)
    if compared and compared[1] != default:
        return compared[1]
    text = default if isinstance(default, str) else ""
    opposite = _OPPOSITES.get(text.lower(), "1")
    if text.isupper():
        return opposite.upper()
    return opposite.title() if text.istitle() else opposite
