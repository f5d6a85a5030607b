"""Loads the rules from their TOML files."""

import functools
import importlib
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, get_args

import tomli

from buildaudit.engine.results import CheckResults
from buildaudit.errors import InputError, UsageError
from buildaudit.files import read_text
from buildaudit.model.build import Role
from buildaudit.model.report import SEVERITIES
from buildaudit.model.rule import ASPECTS, FIX_TITLES, PARTS, Example, Rule
from buildaudit.wording import suggestion

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def rules_directory() -> str:
    """Inside the package once it is installed, and beside it in a checkout."""
    installed = os.path.join(_PACKAGE, "_rules")
    return installed if os.path.isdir(installed) else os.path.join(_PACKAGE, "..", "rules")


@functools.cache
def all_rules() -> Mapping[str, Rule]:
    names = sorted(name for name in os.listdir(rules_directory()) if name.endswith(".toml"))
    rules = [_load(os.path.join(rules_directory(), name)) for name in names]
    return {rule.name: rule for rule in rules}


def predicate(name: str) -> Callable[..., CheckResults]:
    """The function that a rule file names."""
    module, _, function = name.rpartition(".")
    home = importlib.import_module(f"{__package__}.{module}")
    found: Callable[..., CheckResults] = getattr(home, function)
    return found


def rule_named(name: str) -> Rule:
    rules = all_rules()
    if name not in rules:
        raise UsageError(f"unknown rule `{name}`; {suggestion(name, rules)}")
    return rules[name]


def _load(path: str) -> Rule:
    try:
        table: dict[str, Any] = tomli.loads(read_text(path))
        keys = [field.replace("_", "-") for field in Rule._fields]
        _require_known("key", table, keys)
        fields = {key.replace("-", "_"): value for key, value in table.items()}
        fields["examples"] = tuple(Example(**example) for example in fields.get("examples", ()))
        rule = Rule(name=os.path.basename(path).removesuffix(".toml"), **fields)
        _validate(rule)
    except (ValueError, TypeError, AttributeError, ImportError) as error:
        raise InputError(path, f"not a valid rule: {error}") from None
    return rule._replace(why=" ".join(rule.why.split()))


def _validate(rule: Rule) -> None:
    _require_known("role", rule.severity, get_args(Role))
    _require_known("severity", rule.severity.values(), SEVERITIES)
    _require_known("fix", rule.fix, FIX_TITLES)
    _require_known("aspect", rule.provides, ASPECTS)
    _require_known("auto-fix key", rule.auto_fix or (), ("missing", "written"))
    _require_known("auto-fix value", (rule.auto_fix or {}).values(), ("safe", "unsafe"))
    if rule.met_by_profile or rule.flag_meaning:
        _require_known("applies-to", [rule.applies_to], PARTS)
    if "other" not in rule.fix and (rule.in_builds or "artifact" not in rule.fix):
        raise ValueError("[fix] needs the key `other`")
    for name in filter(None, (rule.in_builds, rule.in_artifacts)):
        predicate(name)


def _require_known(noun: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"unknown {noun} `{name}`; {suggestion(name, known)}")
