"""The policies and macro arguments that are in effect where a command runs."""

from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.frontends.cmake.language.variables import Variables

# The policies that change what this evaluator does, and the version that turns each to NEW.
_POLICY_VERSIONS = {
    "CMP0054": (3, 1),  # if() takes a quoted argument literally
    "CMP0069": (3, 9),  # INTERPROCEDURAL_OPTIMIZATION is honoured
    "CMP0077": (3, 13),  # option() yields to a normal variable
    "CMP0099": (3, 17),  # link options pass through the private libraries of a static one
    "CMP0101": (3, 17),  # target_compile_options() honours BEFORE
    "CMP0104": (3, 18),  # CUDA gets a default architecture
    "CMP0115": (3, 20),  # a source's suffix is never guessed
    "CMP0124": (3, 21),  # foreach() leaves its variable unset
    "CMP0126": (3, 21),  # set(CACHE) keeps a normal variable
    "CMP0128": (3, 22),  # no -std for the default standard
    "CMP0140": (3, 25),  # return() reads its arguments
    "CMP0174": (3, 31),  # PARSE_ARGV keeps an empty value
    "CMP0186": (4, 1),  # ^ matches only once
    "CMP0210": (4, 3),  # CMAKE_<LANG>_LINK_FLAGS is for libraries too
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

    def new_among(self, policies: tuple[str, ...]) -> frozenset[str]:
        return frozenset(filter(self.is_new, policies))

    def is_new(self, policy: str) -> bool:
        for name, new in reversed(self.policies.chosen):
            if name == policy:
                return new
        if self.policies.version >= _POLICY_VERSIONS.get(policy, ()):
            return True
        return self.variables[f"CMAKE_POLICY_DEFAULT_{policy}"] == "NEW"
