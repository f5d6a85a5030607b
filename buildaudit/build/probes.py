"""Tells the commands that only test the compiler, or build a helper, from those of the build."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from buildaudit.build.jobs import BuildJob, is_older, option_values

_LOADABLE = re.compile(r"\.(so(\.\d+)*|cubin|fatbin|ptx)$")
# Where CMake, Meson, Autoconf, SCons, Waf and Cargo compile their tests and helpers.
_PROBE_PATH = re.compile(
    r"/CMakeFiles/(CMakeTmp|CMakeScratch|Check\w+|Find\w+|_CMakeLTOTest[-\w]*|\d+\.\d+[^/]*)(/|$)"
    r"|/(meson-private|\.sconf_temp|\.conf_check_\w+|conftest\.dir)(/|$)"
    r"|/(lib)?(conftest|flag_check|build_script_)[^/]*$|/CMakeFiles$|^/dev/null$"
)
_PROBE_NAME = re.compile(r"[._]*(test|try|probe|check|te?mp|has|have|detect|dummy)(?![a-z])")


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
            is_probe = _is_hand_written_probe(job, sources[index], start_ns)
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
    crate_types = option_values(job.recorded.arguments, "--crate-type")
    return any(map(_PROBE_PATH.search, paths)) or "proc-macro" in crate_types


def _is_hand_written_probe(job: BuildJob, sources: set[str], start_ns: int) -> bool:
    """One source that the build wrote, which is named for a test or whose result is not kept.

    pip removes all that it builds from a source archive too, and a JIT compiler moves its kernel
    into a cache. But those can be loaded, or have more sources.
    """
    is_archive = bool(job.inputs) and not job.links
    if not job.outputs or len(sources) > 1 or len(job.inputs) > 1 or is_archive:
        return False
    if any(is_older(path, start_ns) for path in sources):
        return False
    if any(_PROBE_NAME.match(os.path.basename(path)) for path in sources):
        return True
    return not any(os.path.exists(path) or _LOADABLE.search(path) for path in job.outputs)
