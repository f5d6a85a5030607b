"""The checks that a rule file may name."""

from collections.abc import Callable

from buildaudit.engine import artifact_checks, drift, flag_checks, lost_flags, stripping
from buildaudit.engine.builds import PlannedBuild
from buildaudit.engine.results import CheckResults, Context
from buildaudit.model.artifact import Artifact

BUILD_CHECKS: dict[str, Callable[[PlannedBuild, Context], CheckResults]] = {
    check.__name__: check
    for check in (
        drift.flag_drift,
        flag_checks.device_debug,
        flag_checks.instrumented,
        flag_checks.missing_arch,
        flag_checks.no_build_id,
        flag_checks.no_debug_info,
        flag_checks.no_frame_pointers,
        flag_checks.no_lineinfo,
        flag_checks.unoptimized,
        lost_flags.lost_flag,
        stripping.stripped,
    )
}
ARTIFACT_CHECKS: dict[str, Callable[[Artifact, Context], CheckResults]] = {
    check.__name__: check
    for check in (
        artifact_checks.bad_debug_file,
        artifact_checks.device_debug,
        artifact_checks.device_printf,
        artifact_checks.instrumented,
        artifact_checks.missing_arch,
        artifact_checks.no_build_id,
        artifact_checks.no_debug_info,
        artifact_checks.no_frame_pointers,
        artifact_checks.no_lineinfo,
        artifact_checks.register_spills,
        artifact_checks.stripped,
        artifact_checks.unoptimized,
    )
}
