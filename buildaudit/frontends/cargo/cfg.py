"""Decides Rust's `cfg(...)` conditions for the assumed platform."""

import re
from collections.abc import Collection, Iterator

from buildaudit.frontends.common import platform

TARGET = f"{platform.PROCESSOR}-unknown-linux-gnu"

_VALUES = {
    "target_os": "linux",
    "target_family": "unix",
    "target_env": "gnu",
    "target_vendor": "unknown",
    "target_arch": platform.PROCESSOR,
    "target_endian": "little",
    "target_pointer_width": "64",
}
_TOKEN = re.compile(r'(\w+)\s*\(|(\w+)\s*=\s*"([^"]*)"|(\w+)|\)')
_MAX_DEPTH = 20


def cfg_holds(condition: str, features: Collection[str] = (), is_debug: bool = False) -> bool:
    """`condition` starts with `cfg(` or `all(`. Names that the platform does not set are false."""

    def operands(tokens: Iterator[re.Match[str]], depth: int) -> list[bool]:
        verdicts = []
        for token in tokens:
            operator, key, value, name = token.groups()
            if operator:
                inner = operands(tokens, depth + 1) if depth < _MAX_DEPTH else []
                verdicts.append(
                    {"any": any(inner), "not": not any(inner)}.get(operator, all(inner))
                )
            elif key:
                verdicts.append(
                    value in features if key == "feature" else _VALUES.get(key) == value
                )
            elif name:
                verdicts.append(name == "unix" or (name == "debug_assertions" and is_debug))
            else:
                break
        return verdicts

    return all(operands(_TOKEN.finditer(condition), 0))
