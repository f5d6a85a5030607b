"""Runs calls in order: branches, loops, functions, macros and files."""

import enum
import itertools
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from buildaudit.frontends.cmake import sampling
from buildaudit.frontends.cmake.diagnostics import Overwrite
from buildaudit.frontends.cmake.graph import Directory
from buildaudit.frontends.cmake.language.arguments import InvalidCall
from buildaudit.frontends.cmake.language.conditions import Conditions, Truth
from buildaudit.frontends.cmake.language.scope import Policies
from buildaudit.frontends.cmake.language.state import State
from buildaudit.frontends.cmake.language.syntax import CMakeCall
from buildaudit.frontends.cmake.language.text import computed, join, split_list
from buildaudit.frontends.cmake.language.variables import Changes
from buildaudit.frontends.cmake.limits import MAX_CALL_DEPTH, MAX_LOOP_TURNS
from buildaudit.frontends.cmake.sampling import CallSampler
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import TracedString, uncertainty, unknown_in
from buildaudit.model.place import Unknown

Handler = Callable[["Interpreter", list[str]], object]  # the result is ignored
_PROGRAM_PARTS = {"EXECUTABLE", "UTILITY", "OBJECT_LIBRARY"}
_LANGUAGE_FLAGS = [f"CMAKE_{language}_FLAGS" for language in ("C", "CXX", "CUDA", "HIP")]


class Jump(enum.Enum):
    RETURN = "return"
    BREAK = "break"
    CONTINUE = "continue"


class Definition(NamedTuple):
    call: CMakeCall
    parameters: list[str]
    policies: Policies
    macro_arguments: Mapping[str, str]  # of the macro that it was defined in


class Interpreter(State):
    def __init__(
        self,
        sources: Sources,
        binary: str,
        environment: Mapping[str, str],
        handlers: Mapping[str, Handler],
        on_unknown: Handler,
    ) -> None:
        super().__init__(sources, binary, environment)
        self.commands: dict[str, Handler | Definition] = dict(handlers)
        self.deferred: dict[Directory, list[tuple[str, CMakeCall]]] = {}
        self.propagated: list[str] = []  # by return(PROPAGATE)
        self.returning = False  # set by a command that ends its caller, as include_guard() may
        self._on_unknown = on_unknown
        self._conditions = Conditions(self, self.commands.__contains__)
        self._active: list[str] = []  # the functions and files being run
        self._maybe_left: list[Unknown] = []  # for each jump that may or may not have been made
        self._blocks: dict[str, Callable[[CMakeCall], Jump | None]] = {
            "if": self._if,
            "foreach": self._foreach,
            "while": self._while,
            "block": self._block,
            "function": self._define,
            "macro": self._define,
            "return": self._return,
            "break": lambda _: Jump.BREAK,
            "continue": lambda _: Jump.CONTINUE,
        }

    def run(self, body: Sequence[CMakeCall]) -> Jump | None:
        for call in body:
            self.call = call
            self.budget.location = call.location
            self.budget.spend()
            try:
                block = self._blocks.get(call.name)
                jump = block(call) if block else self.invoke(call.name, self.arguments(call))
            except (ValueError, IndexError) as error:
                self.call = call
                self._refuse_if_certain(error)
                self.note(f"`{call.written()}` was skipped: its arguments make no sense here")
                continue
            except LimitExceeded as error:
                raise self.budget.error(str(error), call.location) from None
            if jump:
                return jump
        return None

    def _refuse_if_certain(self, error: Exception) -> None:
        """A mistake is an error only if no assumption of ours led to it."""
        call = self.call
        if not isinstance(error, InvalidCall) or call.guard or self.unresolved_condition:
            return
        if call.name == "elseif" or self.call_site:
            return
        # A target is often named by a variable, and its value is not what is wrong.
        operands = call.source.split(None, 1)[-1] if "target" in call.name else call.source
        if "}" not in operands:
            raise self.budget.error(f"cmake rejects `{call.written()}`: {error}", call.location)

    def invoke(self, name: str, arguments: list[str]) -> Jump | None:
        command = self.commands.get(name, self._on_unknown)
        if not isinstance(command, Definition):
            command(self, arguments)
            returning, self.returning = self.returning, False
            return Jump.RETURN if returning else None
        if self.sampler and not self.call_site and command.call.name == "function":
            return self._call_sampled(self.sampler, name, command, arguments)
        return self._call(name, command, arguments)

    def _call_sampled(
        self, sampler: CallSampler, name: str, function: Definition, arguments: list[str]
    ) -> Jump | None:
        path = self.call.location.path
        kind = None
        if self.budget.steps > sampling.FULL_EVALUATION_STEPS and path in self.sources.scripts:
            inner_path = posixpath.relpath(path, self.top.source)
            kind = sampler.kind_of(name, arguments, inner_path, self.sources.scripts[path])
        if kind is None:
            return self._call(name, function, arguments)
        variables, directory = self.variables, self.directory
        if sampler.has_seen(kind, variables, directory):
            self.diagnostics.sampled_out.append(self.call.location)
            return None
        before, count = variables.normal.copy(), len(directory.targets)
        read_earlier, variables.read = variables.read, set()
        self._call(name, function, arguments)
        made = {target.kind for target in directory.targets[count:]}
        is_a_program = made & {"EXECUTABLE", "UTILITY"} and made <= _PROGRAM_PARTS
        if is_a_program and before == variables.normal and not self.unresolved_condition:
            sampler.remember(kind, variables.read, variables, directory)
        variables.read |= read_earlier
        return None

    def _call(self, name: str, command: Definition, arguments: list[str]) -> Jump | None:
        values = {f"ARGV{index}": value for index, value in enumerate(arguments)}
        values["ARGC"] = str(len(arguments))
        values["ARGV"] = join(arguments)
        values["ARGN"] = join(arguments[len(command.parameters) :])
        values.update(
            itertools.zip_longest(
                command.parameters, arguments[: len(command.parameters)], fillvalue=""
            )
        )
        site = self.call_site
        self.call_site = site or self.call.location
        jump = None
        if command.call.name == "macro":
            bound = {**values, **command.macro_arguments}
            jump = self._enter(f"{name}()", command.call.body, bound, command.policies, True)
        else:
            self._call_function(name, command, values)
        self.call_site = site
        return jump

    def _call_function(self, name: str, function: Definition, values: dict[str, str]) -> None:
        variables, probes = self.variables, self.diagnostics.probes
        path, line = function.call.location
        variables.push()
        variables.normal.update(
            values,
            CMAKE_CURRENT_FUNCTION=name,
            CMAKE_CURRENT_FUNCTION_LIST_FILE=path,
            CMAKE_CURRENT_FUNCTION_LIST_DIR=posixpath.dirname(path),
            CMAKE_CURRENT_FUNCTION_LIST_LINE=str(line),
        )
        self._enter(f"{name}()", function.call.body, function.macro_arguments, function.policies)
        inner = self.leave_scope()
        for flags in (
            _LANGUAGE_FLAGS if probes == self.diagnostics.probes else ()
        ):  # not those set for a probe
            value = inner.get(flags)
            if isinstance(value, TracedString) and value != variables.normal.get(flags):
                how = f"{name}() sets {flags} without PARENT_SCOPE"
                self.diagnostics.overwrites.append(
                    Overwrite(value, flags, how, function.call.location)
                )

    def leave_scope(self) -> dict[str, str]:
        """Drop the innermost scope, but for what is to be propagated. Returns it."""
        inner = self.variables.normal
        self.variables.pop()
        for name in self.propagated:
            self.variables[name] = inner.get(name)
        self.propagated = []
        return inner

    def run_file(self, path: str, body: Sequence[CMakeCall], own_policies: bool = True) -> None:
        self.budget.max_steps = self.sources.most_steps
        scope = self.variables.normal
        own = {"CMAKE_CURRENT_LIST_FILE": path, "CMAKE_CURRENT_LIST_DIR": posixpath.dirname(path)}
        own["CMAKE_PARENT_LIST_FILE"] = scope.get("CMAKE_CURRENT_LIST_FILE", path)
        outer = {name: scope[name] for name in own if name in scope}
        scope.update(own)
        self._enter(path, body, {}, self.scope.policies if own_policies else None)
        scope.update(outer)

    def run_code(self, body: Sequence[CMakeCall]) -> None:
        self.returning = self._enter("cmake_language(EVAL)", body, {}, None, True) is Jump.RETURN

    def _enter(
        self,
        name: str,
        body: Sequence[CMakeCall],
        macro_arguments: Mapping[str, str],
        policies: Policies | None,
        is_macro: bool = False,
    ) -> Jump | None:
        if self.unresolved_condition and self._active.count(name) > 1:
            return None  # a recursion whose end cannot be decided
        if len(self._active) >= MAX_CALL_DEPTH:
            culprit = posixpath.basename(name)
            cause = f"{culprit} reaches itself again and again" if name in self._active else ""
            raise LimitExceeded(
                f"{cause or 'calls nest'}, past the limit of {MAX_CALL_DEPTH} levels"
            )
        outer = self.call, self.scope.macro_arguments, self.scope.policies
        unresolved, left = self.unresolved_condition, len(self._maybe_left)
        self._active.append(name)
        self.scope.macro_arguments, self.scope.policies = (
            macro_arguments,
            policies or self.scope.policies,
        )
        jump = self.run(body)
        self._active.pop()
        self.call, self.scope.macro_arguments = outer[:2]
        if policies:
            self.scope.policies = outer[2]
        if not is_macro:  # a macro's return() is its caller's
            self._rejoin(left, unresolved)
        return jump

    def _maybe_leave(self, unresolved: Unknown) -> None:
        """A jump may have been made, so all is conditional up to where it would land."""
        self._maybe_left.append(unresolved)
        self.variables.begin()
        self.unresolved_condition = self.unresolved_condition or unresolved

    def _rejoin(self, depth: int, unresolved: Unknown | None) -> None:
        while len(self._maybe_left) > depth:
            self.variables.merge([self.variables.roll_back(), {}], self._maybe_left.pop())
        self.unresolved_condition = unresolved

    def decide(self, call: CMakeCall) -> Truth:
        self.call = call
        try:
            truth = call.name == "else" or self._conditions.decide(call)
        except (ValueError, IndexError) as error:
            self._refuse_if_certain(error)
            return Unknown(call.location, f"`{call.written()}` is malformed here")
        if isinstance(truth, Unknown):
            cause = truth.reason.rpartition(" cannot be decided: ")[2]
            return Unknown(call.location, f"`{call.written()}` cannot be decided: {cause}")
        return truth

    def _if(self, call: CMakeCall) -> Jump | None:
        possible: list[list[CMakeCall]] = []
        unresolved = None
        arms = iter((call, *call.arms))
        for arm in arms:
            truth = self.decide(arm)
            if truth is False:
                self.diagnostics.untaken[arm] = self.directory
                continue
            possible.append(arm.body)
            if truth is True:
                break
            unresolved = unresolved or truth
        else:
            possible.append([])
        for arm in arms:
            self.diagnostics.untaken[arm] = self.directory
        if unresolved is None:
            return self.run(possible[0])
        # The project is taken to configure, so an arm that stops cmake is not the one.
        possible = [body for body in possible if not _stops_cmake(body)] or [[]]
        return (
            self.run(possible[0]) if len(possible) == 1 else self._run_one_of(possible, unresolved)
        )

    def _run_one_of(
        self, bodies: Sequence[Sequence[CMakeCall]], unresolved: Unknown
    ) -> Jump | None:
        outer, left = self.unresolved_condition, len(self._maybe_left)
        outcomes: list[Changes] = []
        jumps = []
        may_leave = False
        for body in bodies:
            self.unresolved_condition = unresolved
            self.variables.begin()
            jumps.append(self.run(body))
            may_leave |= len(self._maybe_left) > left
            self._rejoin(left, outer)
            outcomes.append(self.variables.roll_back())
        self.variables.merge(outcomes, unresolved)
        if all(jumps):
            return jumps[0]
        if may_leave or any(jumps):
            self._maybe_leave(unresolved)
        return None

    def _loop(self, call: CMakeCall, turns: Iterable[Truth]) -> Jump | None:
        unresolved, left = self.unresolved_condition, len(self._maybe_left)
        jump = None
        for count, truth in enumerate(turns):
            if count >= MAX_LOOP_TURNS:
                raise LimitExceeded(f"{call.name}() exceeds the limit of {MAX_LOOP_TURNS:,} turns")
            self.budget.spend()
            if isinstance(truth, Unknown):
                jump = self._run_one_of([call.body, []], truth)
                break
            jump = self.run(call.body)
            may_have_left = len(self._maybe_left) > left
            if jump in (Jump.BREAK, Jump.RETURN) or (may_have_left and call.name == "while"):
                break
            self._rejoin(left, unresolved)
        self._rejoin(left, unresolved)
        return jump if jump is Jump.RETURN else None

    def _while(self, call: CMakeCall) -> Jump | None:
        return self._loop(call, iter(lambda: self.decide(call), False))

    def _foreach(self, call: CMakeCall) -> Jump | None:
        names, rows = self._foreach_rows(self.arguments(call))
        before = {name: self.variables.normal.get(name) for name in names}

        def turns() -> Iterable[Truth]:
            for row in rows:
                for name, value in zip(names, row, strict=False):
                    self.variables[name] = value
                # An item that may not be in the list at all gets a turn that may not happen.
                if unresolved := None if unknown_in(row[0] or "") else uncertainty(row[0] or ""):
                    self._maybe_leave(unresolved)
                yield True

        jump = self._loop(call, turns())
        for name, value in before.items():
            self.variables[name] = value if self.scope.is_new("CMP0124") else value or ""
        return jump

    def _foreach_rows(self, words: list[str]) -> tuple[list[str], Iterable[Sequence[str | None]]]:
        if words[1:2] == ["RANGE"]:
            if unknown_in(*words[2:]):
                return words[:1], [[computed("", *words[2:])]]
            numbers = [int(word) for word in words[2:5]]
            start, stop = (0, numbers[0]) if len(numbers) == 1 else numbers[:2]
            step = (numbers[2:] or [0])[0] or (1 if stop >= start else -1)
            return words[:1], ([str(n)] for n in range(start, stop + (1 if step > 0 else -1), step))
        if "IN" not in words[1:] or (words[1] != "IN" and "ZIP_LISTS" not in words):
            return [words[0]], [[word] for word in words[1:]]
        names, rest = words[: words.index("IN", 1)], words[words.index("IN", 1) + 1 :]
        if rest[:1] == ["ZIP_LISTS"]:
            lists = [split_list(self.variables[name], keep_empty=True) for name in rest[1:]]
            if len(names) == 1:
                names = [f"{names[0]}_{index}" for index in range(len(lists))]
            return names, itertools.zip_longest(*lists)
        items, mode = [], ""
        for word in rest:
            if word in ("LISTS", "ITEMS"):
                mode = word
            else:
                items += split_list(self.variables[word], True) if mode == "LISTS" else [word]
        return names, [[item] for item in items]

    def _block(self, call: CMakeCall) -> Jump | None:
        words, policies = self.arguments(call), self.scope.policies
        scoped = "SCOPE_FOR" not in words or "VARIABLES" in words
        if scoped:
            self.variables.push()
        jump = self.run(call.body)
        if scoped:
            returned = self.propagated
            named = words[words.index("PROPAGATE") + 1 :] if "PROPAGATE" in words else []
            self.propagated = returned + named
            self.leave_scope()
            self.propagated = returned
        if "SCOPE_FOR" not in words or "POLICIES" in words:
            self.scope.policies = policies
        return jump

    def _define(self, call: CMakeCall) -> None:
        name, *parameters = self.arguments(call)
        name = name.lower()
        if name in self.commands:
            self.commands[f"_{name}"] = self.commands[name]
        self.commands[name] = Definition(
            call, parameters, self.scope.policies, self.scope.macro_arguments
        )

    def _return(self, call: CMakeCall) -> Jump:
        self.propagated = self.arguments(call)[1:] if self.scope.is_new("CMP0140") else []
        return Jump.RETURN


def _stops_cmake(body: Sequence[CMakeCall]) -> bool:
    return any(
        call.name == "message" and call.source.lstrip().startswith(("FATAL_ERROR", "SEND_ERROR"))
        for call in body
    )
