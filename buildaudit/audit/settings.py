"""Joins what the caller asks for with the config file. The caller wins."""

import os
from collections.abc import Iterable, Mapping, Sequence

from buildaudit.config import ROLES, Config, find_config, load_config
from buildaudit.engine.rules import all_rules, rule_named
from buildaudit.errors import InputError, UsageError
from buildaudit.files import absolute_path
from buildaudit.flags.arch import parse_arch
from buildaudit.model.build import Request, Role
from buildaudit.model.report import SEVERITIES, Severity
from buildaudit.model.rule import Rule
from buildaudit.wording import suggestion


def settle(
    paths: Sequence[str],
    *,
    config_file: str | None = None,
    isolated: bool = False,
    defines: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    preset: str | None = None,
    role: Role | None = None,
    arch: Iterable[str] = (),
    debug_dirs: Iterable[str] = (),
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    fail_on: Severity | None = None,
    baseline: str | None = None,
    strict: bool = False,
    cache: bool = False,
    tracked_only: bool = False,
    allow_empty: bool = False,
    debuginfod: bool = False,
) -> Config:
    """All paths are absolute."""
    if config_file:
        config = load_config(config_file, all_rules())
    else:
        config = Config(absolute_path(".")) if isolated else find_config(paths, all_rules())
    for value, known in ((role, ROLES), (fail_on, SEVERITIES)):
        if value is not None and value not in known:
            raise UsageError(f"unknown value `{value}`; {suggestion(value, known)}")
    selected = tuple(rule_named(name).name for name in select)
    ignored = tuple(rule_named(name).name for name in ignore)
    debug_dirs = tuple(debug_dirs)
    for directory in debug_dirs:
        if not os.path.isdir(directory):
            raise InputError(directory, "no such directory, for debug files")
    return config._replace(
        select=selected or config.select,
        ignore=(*(name for name in config.ignore if name not in selected), *ignored),
        fail_on=fail_on or config.fail_on,
        roles_by_build={"*": role} if role else config.roles_by_build,
        defines={**config.defines, **(defines or {})},
        env={**config.env, **(env or {})},
        preset=preset or config.preset,
        arch=tuple(dict.fromkeys(map(parse_arch, arch))) or _configured_arch(config),
        debug_dirs=(*debug_dirs, *config.debug_dirs),
        baseline=baseline or config.baseline,
        strict=strict or config.strict,
        cache=cache,
        tracked_only=tracked_only,
        allow_empty=allow_empty,
        debuginfod=debuginfod,
    )


def _configured_arch(config: Config) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(map(parse_arch, config.arch)))
    except UsageError as error:
        raise InputError(config.path, f"in arch, {error}") from None


def chosen_rules(config: Config) -> list[Rule]:
    names = config.select or all_rules()
    return [all_rules()[name] for name in dict.fromkeys(names) if name not in config.ignore]


def request_of(config: Config, every_build: bool = False) -> Request:
    # `--role` is the pattern "*". It is for the builds that are audited anyway, not for `clean`.
    roles = {pattern: role for pattern, role in config.roles_by_build.items() if pattern != "*"}
    return Request(config.defines, config.env, config.preset, every_build, roles)
