"""The policies and macro arguments that are in effect where a command runs."""

from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.frontends.cmake.language.variables import Variables

# The policies that change what this evaluator does, and the version that turns each to NEW.
_POLICY_VERSIONS = {
    "CMP0054": (3, 1),
    "CMP0077": (3, 13),
    "CMP0104": (3, 18),
    "CMP0126": (3, 21),
    "CMP0128": (3, 22),
}


class Policies(NamedTuple):
    version: tuple[int, ...] = (99,)
    chosen: tuple[tuple[str, bool], ...] = ()  # by cmake_policy(SET), latest last


class Scope:
    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.policies = Policies()
        self.saved_policies: list[Policies] = []  # by cmake_policy(PUSH)
        self.macro_arguments: Mapping[str, str] = {}

    def is_new(self, policy: str) -> bool:
        for name, new in reversed(self.policies.chosen):
            if name == policy:
                return new
        if self.policies.version >= _POLICY_VERSIONS.get(policy, ()):
            return True
        return self.variables[f"CMAKE_POLICY_DEFAULT_{policy}"] == "NEW"
