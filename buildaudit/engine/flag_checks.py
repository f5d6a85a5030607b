"""The checks that look at one compilation at a time."""

from collections.abc import Callable

from buildaudit.engine.builds import PlannedBuild
from buildaudit.engine.results import CheckResult, CheckResults, Context, blame
from buildaudit.files import shown_place
from buildaudit.flags.arch import GpuCode, built_for, describe, is_named, same_vendor, support
from buildaudit.flags.facts import Fact
from buildaudit.flags.steps import Compilation
from buildaudit.model.place import Unknown
from buildaudit.model.report import Severity
from buildaudit.wording import listed

FactOf = Callable[[Compilation], Fact | None]

# nvcc with no -arch builds for sm_52 (CUDA 11 and 12) or sm_75 (13), with PTX.
_NEWEST_DEFAULT_ARCH = "sm_75"


def device_debug(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.device.optimized if step.device else None,
        "turns off the optimisation of GPU code",
        "GPU code is compiled without optimisation: clang needs an `-O` for it",
    )


def no_lineinfo(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.device.lineinfo if step.device else None,
        "removes the source lines of GPU code",
        "GPU code is compiled without line info",
    )


def no_frame_pointers(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.host.frame_pointers if step.host else None,
        "drops frame pointers from host code",
        "optimised host code is compiled without frame pointers",
    )


def no_debug_info(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.host.debug_info if step.host else None,
        "removes the line tables of host code",
        "host code is compiled without line tables",
    )


def unoptimized(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.host.optimized if step.host else None,
        "turns off the optimisation of host code",
        "host code is compiled with no `-O`, which means `-O0`",
    )


def no_build_id(build: PlannedBuild, context: Context) -> CheckResults:
    return _failures(
        build,
        context,
        lambda step: step.link.build_id if step.link else None,
        "leaves the linked file without a build-id",
        "the linker is run directly, without `--build-id`",
    )


def mangled_source_paths(build: PlannedBuild, context: Context) -> CheckResults:
    effect = "turns source paths into ones that do not exist: end both sides in a slash, or neither"
    return _failures(build, context, _source_paths, effect, "")


def _source_paths(step: Compilation) -> Fact | None:
    has_lines = step.host and step.host.debug_info.holds is not False
    return step.host.source_paths if step.host and has_lines else None


def no_unwind_tables(build: PlannedBuild, context: Context) -> CheckResults:
    effect = "drops the unwind tables of code that has no frame pointers"
    return _failures(build, context, _unwind_tables, effect, "host code has no unwind tables")


def _unwind_tables(step: Compilation) -> Fact | None:
    needs_them = step.host and step.host.frame_pointers.holds is False
    return step.host.unwind_tables if step.host and needs_them else None


def instrumented(build: PlannedBuild, context: Context) -> CheckResults:
    for step in build.compilations:
        for option in step.host.instrumentation if step.host else ():
            unresolved = option.word.unresolved_condition or step.command.unresolved_condition
            yield unresolved or blame(option, step.command, "instruments the code")


def not_reached(build: PlannedBuild, context: Context) -> CheckResults:
    for location, reason in build.build.unreached:
        yield CheckResult(location, reason)


def missing_arch(build: PlannedBuild, context: Context) -> CheckResults:
    for step in build.compilations if context.arch else ():
        for gpu in context.arch if step.device else ():
            if same_vendor(gpu, "gfx" if step.language == "HIP" else "sm"):
                yield from _missing_arch(build, step, gpu)


def lacks_arch(codes: list[GpuCode], gpu: str) -> tuple[str, Severity] | None:
    """The message and severity for code that does not run natively on `gpu`."""
    has = listed(sorted(map(describe, codes), key=lambda name: (len(name.split()[0]), name)), 6)
    match support(codes, gpu):
        case "native":
            return None
        case "jit":
            return f"{gpu} gets only PTX, which is compiled at start-up (built: {has})", "warning"
        case _:
            return f"no GPU code runs on {gpu} (built: {has})", "error"


def _missing_arch(build: PlannedBuild, step: Compilation, gpu: str) -> CheckResults:
    command = step.command
    home = command.fix_location or command.location
    codes = built_for(step.options.device)
    if any(code.arch in ("all", "all-major") for code in codes):
        return
    lack = lacks_arch([code for code in codes if is_named(code)], gpu)
    if not lack:
        return
    unknowns = [
        option.word.unknown or option.word.unresolved_condition for option in codes.values()
    ]
    unknowns += [
        option.word.unknown for option in step.options.device if option.meaning == "unknown-text"
    ]
    if unresolved := next(
        filter(None, (*unknowns, *build.build.unknown_flag_sources, command.unresolved_condition)),
        None,
    ):
        yield unresolved
    elif unnamed := [option for code, option in codes.items() if not is_named(code)]:
        reason = f"`{unnamed[0].spelling}` depends on the machine that builds"
        yield Unknown(unnamed[0].place or home, reason)
    elif codes:
        option = list(codes.values())[-1]
        yield blame(option, command, "")._replace(message=lack[0], severity=lack[1], flag=gpu)
    elif step.family == "nvcc" and int(gpu[3:].rstrip("af")) > int(_NEWEST_DEFAULT_ARCH[3:]):
        message = f"{gpu} gets only the PTX of nvcc's default architecture, compiled at start-up"
        yield CheckResult(
            home, message, (command.target,), gpu, command=command, severity="warning"
        )
    else:
        yield Unknown(home, "no GPU architecture is named, and the default depends on the compiler")


def _failures(
    build: PlannedBuild, context: Context, fact_of: FactOf, effect: str, if_missing: str
) -> CheckResults:
    unread = [each for each in build.build.unknown_flag_sources if each.concerns(context.rule)]
    for step in build.compilations:
        fact = fact_of(step)
        if fact is None or fact.holds:
            continue
        command = step.command
        unread_source = unread[0] if unread and not fact.option else None
        if unknown := fact.unknown or command.unresolved_condition or unread_source:
            yield unknown
        elif fact.option:
            yield blame(fact.option, command, effect, _overriding(fact))
        else:
            home = command.fix_location or command.location
            yield CheckResult(home, if_missing, (command.target,), command=command, lacking=step)


def _overriding(fact: Fact) -> tuple[str, ...]:
    earlier = fact.overrides
    if not earlier:
        return ()
    place = f" ({shown_place(earlier.place)})" if earlier.place else ""
    return (f"it comes after `{earlier.spelling}`{place}, and the last flag wins",)
