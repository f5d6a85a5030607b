"""The Python interface. Import its names from `buildaudit`."""

import os
from collections.abc import Iterable, Mapping

from buildaudit.audit.run import audit
from buildaudit.audit.settings import settle
from buildaudit.files import absolute_path
from buildaudit.model.build import Role
from buildaudit.model.report import Report, Severity

PathLike = str | os.PathLike[str]


def check(
    paths: PathLike | Iterable[PathLike] = ".",
    *,
    defines: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    preset: str | None = None,
    role: Role | None = None,
    arch: Iterable[str] = (),
    debug_dirs: Iterable[PathLike] = (),
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    fail_on: Severity | None = None,
    baseline: PathLike | None = None,
    config: PathLike | None = None,
    isolated: bool = False,
    full: bool = False,
    strict: bool = False,
    cache: bool = False,
) -> Report:
    """Audit `paths` as `buildaudit check` does. Each argument is one of that command's options.

    An input that cannot be read is listed in `Report.errors`. A bad argument, config file or
    baseline raises `BuildauditError`.
    """
    inputs = _absolute(paths) or [absolute_path(".")]
    settings = settle(
        inputs,
        config_file=absolute_path(config) if config else None,
        isolated=isolated,
        defines=defines,
        env=env,
        preset=preset,
        role=role,
        arch=_names(arch),
        debug_dirs=_absolute(debug_dirs),
        select=_names(select),
        ignore=_names(ignore),
        fail_on=fail_on,
        baseline=absolute_path(baseline) if baseline else None,
        strict=strict,
        cache=cache,
    )
    return audit(inputs, settings, full=full).report


def _absolute(paths: PathLike | Iterable[PathLike]) -> list[str]:
    return [absolute_path(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
