"""Tries the switches that a makefile seems to have, to see what each really changes."""

from collections.abc import Iterator, Sequence

from buildaudit.errors import InputError
from buildaudit.flags.kinds import is_profiling_flag
from buildaudit.frontends.make.commands import gpu_compilers
from buildaudit.frontends.make.goal_selection import GoalSelection
from buildaudit.frontends.make.invocation import MakeRun
from buildaudit.frontends.make.limits import MakeStopped
from buildaudit.frontends.make.loader import MakeLoader
from buildaudit.frontends.make.switches import (
    HARMFUL_FLAGS,
    VariableOverride,
    flags_of,
    gpu_overrides,
    opt_outs,
    profiling_overrides,
)
from buildaudit.frontends.make.walk import Walk
from buildaudit.model.build import Command, Switch

MAX_TRIALS = 4  # switches tried for GPU code, and again for profiling flags


def gpu_switches(loader: MakeLoader, selection: GoalSelection) -> Iterator[VariableOverride]:
    """Those that bring in a GPU compiler."""
    switches = gpu_overrides(selection.makefiles())
    present = set()
    if switches and selection.goals:
        present = gpu_compilers(selection.goals[0].walk.commands)
    for switch in switches[:MAX_TRIALS]:
        is_for_amd = any(name in str(switch).lower() for name in ("hip", "rocm", "amd"))
        if "nvcc" in present and not is_for_amd:
            continue
        commands = _sample(loader, switch.applied_to(_main_invocation(selection)))
        if added := gpu_compilers(commands) - present:
            present |= added
            yield switch


def profiling_switches(loader: MakeLoader, selection: GoalSelection) -> Iterator[Switch]:
    """Each is tried on the makefile that has it, which may be a small part of the project."""
    trials: dict[str, tuple[VariableOverride, MakeRun]] = {}
    commands = selection.goals[0].walk.commands if selection.goals else []
    harmful = (word for each in commands for word in each.words if word.text in HARMFUL_FLAGS)
    guards = dict.fromkeys(word.condition for word in harmful)
    for makefile in selection.makefiles() if commands else ():
        run = makefile.invocation if makefile.invocation.level else _main_invocation(selection)
        switches = opt_outs(makefile, guards)
        if not makefile.unknown_flag_sources:  # else no flag is reported as missing
            switches += profiling_overrides(makefile)
        for switch in switches:
            trials.setdefault(str(switch), (switch, run))
    for switch, run in list(trials.values())[:MAX_TRIALS]:
        before = flags_of(_sample(loader, run))
        sample = _sample(loader, switch.applied_to(run))
        after = flags_of(sample)
        adds = tuple(flag for flag in after if flag not in before)
        removes = tuple(flag for flag in before if flag not in after)
        if any(map(is_profiling_flag, adds)) or (sample and not HARMFUL_FLAGS.isdisjoint(removes)):
            yield Switch(str(switch), switch.location, adds, removes)


def _sample(loader: MakeLoader, invocation: MakeRun) -> Sequence[Command]:
    """A setting that breaks the build gives no commands."""
    walk = Walk(loader, samples=True)
    try:
        walk.run(invocation)
    except (MakeStopped, InputError):
        return ()
    return walk.commands


def _main_invocation(selection: GoalSelection) -> MakeRun:
    goals = [goal for goal in selection.goals if "/" not in goal.name]
    typed = (goals[0].name,) if goals and not goals[0].default else ()
    return selection.invocation._replace(goals=typed)
