"""Decides scikit-build-core's `[[overrides]]`, for a first build of a wheel on Linux."""

import re
from collections.abc import Iterable, Mapping

from buildaudit.errors import InputError
from buildaudit.frontends.common.toml import TomlValue

_ASSUMED = {
    "state": "wheel",
    "platform-system": "linux",
    "implementation-name": "cpython",
    "failed": False,
    "from-sdist": False,
}


def applies(override: TomlValue, env: Mapping[str, str]) -> bool | None:
    """None where that depends on the machine or the Python that builds."""
    condition = override.get("if")
    verdicts = _verdicts(condition, env)
    if condition.get("any").value is not None:
        verdicts.append(_any(_verdicts(condition.get("any"), env)))
    verdicts += map(_not, _verdicts(condition.get("not"), env))
    return _not(_any(map(_not, verdicts)))


def is_on(text: str) -> bool:
    """As scikit-build-core reads a switch from the environment."""
    return text.strip("0").lower() not in ("", "n", "no", "off", "false", "f")


def _verdicts(condition: TomlValue, env: Mapping[str, str]) -> list[bool | None]:
    verdicts: list[bool | None] = []
    for name, test in condition.entries().items():
        if name == "env":
            verdicts += (_matches(t, env.get(variable)) for variable, t in test.entries().items())
        elif name in _ASSUMED:
            verdicts.append(_matches(test, str(_ASSUMED[name])))
        elif name not in ("any", "not"):
            verdicts.append(None)
    return verdicts


def _matches(test: TomlValue, value: str | None) -> bool:
    if isinstance(test.value, bool):
        return is_on(value or "") == test.value
    try:
        return value is not None and bool(re.search(test.text, value))
    except (re.error, RecursionError, OverflowError) as error:
        path, line = test.place()
        raise InputError(path, f"not a valid regular expression: {error}", line) from None


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    if True in seen:
        return True
    return None if None in seen else False


def _not(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict
