"""Walks parsed sh text, and notes each program that it would start."""

import copy
import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from buildaudit.flags.programs import base_name
from buildaudit.frontends.common.budget import StepBudget
from buildaudit.frontends.shell import syntax
from buildaudit.frontends.shell.fields import arguments, unsplit
from buildaudit.frontends.shell.parser import MAX_NESTING, parse
from buildaudit.frontends.shell.programs import ProgramCall, outcome
from buildaudit.frontends.shell.runs import (
    DECLARATIONS,
    FAILURE,
    SHELLS,
    SUCCESS,
    WRAPPERS,
    Environment,
    ExitStatus,
    ProgramRun,
)
from buildaudit.frontends.shell.script_files import BUILD_TOOL, ScriptFile, find_script
from buildaudit.frontends.shell.syntax import ShellNode, ShellSyntaxError, ShellToken
from buildaudit.frontends.shell.text import (
    Text,
    cut,
    mark_conditional,
    merge_branches,
    pieces_of,
    placeholder,
    plain,
    spaced,
    uncertainty,
)
from buildaudit.frontends.shell.tree import Tree, as_one_word, resolve
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

MAX_STEPS = 100_000  # commands and arguments in one script, loops unrolled

_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")


class _ShellJump(Exception):
    """Raised by `exit`, `return`, `break` and `continue`."""

    def __init__(self, keyword: str, status: ExitStatus) -> None:
        self.keyword = keyword
        self.status = status


class Shell:
    def __init__(
        self, directory: str, location: Location, inherited: Environment, tree: Tree, building: bool
    ) -> None:
        self.directory = directory
        self.tree = tree
        self.runs: list[ProgramRun] = []
        self.output: list[Word] = []
        self.status = SUCCESS
        self._location = location
        self._building = building
        self._inherited = inherited
        self._variables: dict[str, Text] = {}
        self._exported: set[str] = set()
        self._parameters = [Word("sh")]  # $0 and on
        self._sourced: Text | None = None  # what a variable may be after `. FILE`
        self._line: Location | None = None  # of the command that runs, in a script file
        self._in_file = False
        self._functions: dict[str, ShellNode] = {}
        self._earlier_directories: tuple[str, ...] = ()
        self._stdin: Text | None = ()
        self._condition: Unknown | None = None
        self._made = tree.made if building else set()
        self.budget = StepBudget(location, MAX_STEPS, 2 * MAX_NESTING)  # shared with subshells

    def run_text(self, text: Text) -> ExitStatus:
        try:
            return self._until(("exit", "return", "break", "continue"), parse(text))
        except ShellSyntaxError as error:
            reason = f"this shell command cannot be read: {error}"
            unknown = uncertainty(text) or Unknown(self._location, reason)
            if self._building:
                unknown = Unknown(self._location, reason, bool(re.search(BUILD_TOOL, plain(text))))
            self.runs.append(
                ProgramRun([placeholder(unknown)], self.directory, {}, self._condition)
            )
            self.output.append(placeholder(unknown))
            return ExitStatus(True, unknown)

    def value(self, name: str) -> Text | None:
        if name == "?":
            return [self.status.code()]
        if name == "PWD":
            return [Word(as_one_word(self.directory))]
        if name in ("@", "*"):
            return spaced(self._parameters[1:])
        if name == "#":
            return [Word(str(len(self._parameters) - 1))]
        if name.isdigit():
            return self._parameters[int(name) : int(name) + 1] or None
        if name in self._variables:
            return self._variables[name]
        return self._inherited.get(name, self._sourced)

    def assign(self, name: str, value: Text) -> None:
        if self._condition:
            value = merge_branches(self._condition, value, self.value(name) or ())
        self._variables[name] = value

    def output_of(self, body: ShellNode) -> Text:
        child = self._child()
        child.output, child.runs, child._condition = [], [], None
        self.status = child._until(("exit",), body)
        return child.output

    def _child(self) -> "Shell":
        child = copy.copy(self)
        child._variables = dict(self._variables)
        child._exported = set(self._exported)
        return child

    # Control flow

    def _until(self, keywords: Sequence[str], node: ShellNode) -> ExitStatus:
        try:
            return self._run(node)
        except _ShellJump as leave:
            if leave.keyword not in keywords:
                raise
            return leave.status

    def _run(self, node: ShellNode, unresolved: Unknown | None = None) -> ExitStatus:
        outer = self._condition
        self._condition = outer or unresolved
        self.budget.descend()
        try:
            self.budget.spend(1)
            self.status = _HANDLERS[type(node)](self, node)
        except _ShellJump:
            if unresolved is None:  # an exit that may not happen is taken not to
                raise
        finally:
            self._condition = outer
            self.budget.depth -= 1
        return self.status

    def _chain(self, node: syntax.Chain) -> ExitStatus:
        status = SUCCESS
        for operator, link in node.links:
            wanted = operator == "&&"
            if operator == ";" or status == ExitStatus(wanted):
                status = self._run(link)
            elif wanted and status.succeeded:  # a build goes on only if its steps succeed
                latest = self._run(link)
                status = latest if latest.unresolved_condition or not latest.succeeded else status
            elif status.unresolved_condition:
                latest = self._run(link, status.unresolved_condition)
                status = latest if latest == ExitStatus(not wanted) else status
        return status

    def _pipeline(self, node: syntax.Pipeline) -> ExitStatus:
        status, piped = SUCCESS, self._stdin
        for stage in node.stages:
            child = self._child()
            child._stdin, child.output = piped, []
            status, piped = child._until(("exit",), stage), child.output
        self.output += piped or ()
        if node.negated:
            succeeded = None if status.unresolved_condition else not status.succeeded
            return status._replace(succeeded=succeeded)
        return status

    def _redirected(self, node: syntax.Redirected) -> ExitStatus:
        output, stdin = self.output, self._stdin
        self.output = [] if node.hides_output else output
        self._stdin = None if node.replaces_input else stdin
        try:
            return self._run(node.body)
        finally:
            self.output, self._stdin = output, stdin

    def _if(self, node: syntax.If) -> ExitStatus:
        status = self._run(node.condition)
        if not status.unresolved_condition:
            return self._run(node.then if status.succeeded else node.otherwise)
        output = self.output
        arms: list[list[Word]] = [[], []]
        for self.output, arm in zip(arms, (node.then, node.otherwise), strict=True):
            self._run(arm, status.unresolved_condition)
        self.output = output
        output += merge_branches(status.unresolved_condition, *arms)
        return SUCCESS

    def _for(self, node: syntax.For) -> ExitStatus:
        values = self._parameters[1:] if node.values is None else arguments(node.values, self)
        for value in values:
            self._variables[node.name] = [value]
            try:
                self._until(("continue",), node.body)
            except _ShellJump as leave:
                if leave.keyword != "break":
                    raise
                break
        return SUCCESS

    def _while(self, node: syntax.While) -> ExitStatus:
        """A loop over a script's arguments is followed. Of any other, one turn is enough."""
        status = self._run(node.condition)
        while status == ExitStatus(not node.until):
            count = len(self._parameters)
            self._until(("continue", "break"), node.body)
            if len(self._parameters) >= count:
                return SUCCESS
            status = self._run(node.condition)
        if status.unresolved_condition:
            self._run(node.body, status.unresolved_condition)
        return SUCCESS

    def _case(self, node: syntax.Case) -> ExitStatus:
        subject = unsplit(node.subject.parts or (), self)
        unresolved = uncertainty(subject)
        for patterns, body in node.arms:
            if unresolved:
                self._run(body, unresolved)
            elif any(
                fnmatchcase(plain(subject), plain(unsplit(each.parts or (), self)))
                for each in patterns
            ):
                return self._run(body)
        return SUCCESS

    def _define(self, node: syntax.FunctionDefinition) -> ExitStatus:
        self._functions = {**self._functions, node.name: node.body}
        return SUCCESS

    # Simple commands

    def _assignment(self, token: ShellToken) -> tuple[str, Text]:
        name = token.raw.partition("=")[0]
        return name, cut(unsplit(token.parts or (), self), len(name) + 1)

    def _simple(self, node: syntax.Simple) -> ExitStatus:
        tokens = list(node.words)
        if self._in_file and tokens and tokens[0].parts:
            first = tokens[0].parts[0]
            self._line = (first.piece if isinstance(first, syntax.Literal) else first.at).origin
        if tokens and tokens[0].raw in DECLARATIONS:
            return self._declare(tokens)
        settings: dict[str, Text] = {}
        count = next((i for i, t in enumerate(tokens) if not _ASSIGNMENT.match(t.raw)), len(tokens))
        if count == len(tokens):
            for token in tokens:
                self.assign(*self._assignment(token))
            return self.status if any("`" in t.raw or "$(" in t.raw for t in tokens) else SUCCESS
        settings.update(map(self._assignment, tokens[:count]))
        words = arguments(tokens[count:], self)
        self.budget.spend(len(words) + sum(len(word.text) for word in words) // 200)
        return self._start(self._unwrapped(words, settings), settings)

    def _declare(self, tokens: list[ShellToken]) -> ExitStatus:
        for token in tokens[1:]:
            if _ASSIGNMENT.match(token.raw):
                self.assign(*self._assignment(token))
            if tokens[0].raw == "export":
                self._exported.add(token.raw.partition("=")[0])
        return SUCCESS

    def _unwrapped(self, words: list[Word], settings: dict[str, Text]) -> list[Word]:
        start = 0
        piped: list[Word] = []
        while start < len(words) and (name := words[start].text.rpartition("/")[2]) in WRAPPERS:
            if name == "command" and plain(words[start + 1 : start + 2]) in ("-v", "-V"):
                break
            if name == "xargs":
                piped = [placeholder(Unknown(self._location, "xargs supplies these", False))]
            start += 1
            while start < len(words):
                word = words[start]
                if match := _ASSIGNMENT.match(word.text):
                    settings[match[0][:-1]] = cut(pieces_of(word), match.end())
                elif not word.text.startswith("-"):
                    break
                start += 2 if word.text in WRAPPERS[name] else 1
        return words[start:] + piped

    def _start(self, words: list[Word], settings: dict[str, Text]) -> ExitStatus:
        if not words:
            return SUCCESS
        name = words[0].text
        if name in _BUILTINS:
            return _BUILTINS[name](self, words)
        if name in self._functions:
            outer, self._parameters = self._parameters, [self._parameters[0], *words[1:]]
            try:
                return self._until(("return",), self._functions[name])
            finally:
                self._parameters = outer
        environment = self._environment(settings)
        if name.rpartition("/")[2] in SHELLS and (index := _script_operand(words)):
            child = self._new_shell(environment, words[index + 1 :] or words[:1])
            return child.run_text(pieces_of(words[index]))
        script = self._building and find_script(words, self.directory, self.tree)
        if isinstance(script, ScriptFile) and script.text:
            child = self._new_shell(environment, script.arguments)
            child._in_file = True
            return child.run_text(script.text)
        if isinstance(script, ScriptFile):
            path = resolve(self.directory, script.arguments[0].text)
            place = Location(path) if self.tree.has(path) else self._location
            reason = f"`{base_name(path)}` may strip what is built, and is not followed"
            unknown = Unknown(place, reason, rules=("stripped",))
            self.runs.append(ProgramRun([placeholder(unknown)], self.directory, {}))
        if name in (".", "source") and words[1:]:
            reason = f"what `{self.tree.shown(words[1].text)}` sets is not known"
            self._sourced = [placeholder(Unknown(self._location, reason))]
        self.runs.append(
            ProgramRun(words, self.directory, environment, self._condition, self._line)
        )
        if name == "find":
            self._find_actions(words, environment)
        state = self.tree, self._made, self._building
        call = ProgramCall(words, self._stdin, self.directory, self._location, *state)
        output, status = outcome(call)
        if not self._building and "-o" in call.arguments[:-1]:  # a probe may look for its output
            self._made.add(resolve(self.directory, call.arguments[call.arguments.index("-o") + 1]))
        self.budget.spend(len(output))
        self.output += mark_conditional(output, self._condition)
        return status

    def _new_shell(self, environment: Environment, parameters: list[Word]) -> "Shell":
        child = self._child()
        child._inherited, child._variables, child._parameters = environment, {}, parameters
        return child

    def _environment(self, settings: dict[str, Text]) -> Environment:
        own = {
            name: value
            for name, value in self._variables.items()
            if name in self._exported or name in self._inherited
        }
        if not own and not settings:
            return self._inherited
        return ChainMap(settings, own, self._inherited)  # type: ignore[arg-type]  # only read

    def _find_actions(self, words: list[Word], environment: Environment) -> None:
        texts = [word.text for word in words]
        if "-exec" in texts:
            found = placeholder(Unknown(self._location, "find supplies these", False))
            action = words[texts.index("-exec") + 1 :]
            end = next((i for i, word in enumerate(action) if word.text in (";", "+")), None)
            if action := [found if word.text == "{}" else word for word in action[:end]]:
                self.runs.append(ProgramRun(action, self.directory, environment, self._condition))

    # Built-in commands

    def _cd(self, words: list[Word]) -> ExitStatus:
        if words[0].text == "popd" or words[-1].text == "-":
            self.directory = (self.directory, *self._earlier_directories)[-1]
            self._earlier_directories = self._earlier_directories[:-1]
        elif words[1:]:
            self._earlier_directories = (*self._earlier_directories[-20:], self.directory)
            self.directory = resolve(self.directory, words[-1].text)[:4096]
        return SUCCESS

    def _leave(self, words: list[Word]) -> ExitStatus:
        raise _ShellJump(words[0].text, SUCCESS if plain(words[1:]) in ("", "0") else FAILURE)

    def _unset(self, words: list[Word]) -> ExitStatus:
        for word in words[1:]:
            self.assign(word.text, ())
        return SUCCESS

    def _set(self, words: list[Word]) -> ExitStatus:
        if plain(words[1:2]) == "--":
            self._parameters = [self._parameters[0], *words[2:]]
        return SUCCESS

    def _shift(self, words: list[Word]) -> ExitStatus:
        count = int(words[1].text) if re.fullmatch("[0-9]{1,3}", plain(words[1:])) else 1
        self._parameters = [self._parameters[0], *self._parameters[1 + count :]]
        return SUCCESS

    def _read(self, words: list[Word]) -> ExitStatus:
        unknown = Unknown(self._location, "what the shell reads here is not known", False)
        for word in words[1:]:
            self.assign(word.text, [placeholder(unknown)])
        return ExitStatus(None, unknown)


def _script_operand(words: list[Word]) -> int:
    """Where the text of `sh -c` is; 0 if the shell is to run a file."""
    runs_text = False
    for index, word in enumerate(words[1:], 1):
        if not word.text.startswith("-") and not re.fullmatch("-[a-z]*o", words[index - 1].text):
            return index if runs_text else 0
        runs_text = runs_text or bool(re.fullmatch("-[a-z]*c[a-z]*", word.text))
    return 0


_HANDLERS: dict[type, Callable[..., ExitStatus]] = {
    syntax.Simple: Shell._simple,
    syntax.Redirected: Shell._redirected,
    syntax.Chain: Shell._chain,
    syntax.Pipeline: Shell._pipeline,
    syntax.Subshell: lambda shell, node: shell._child()._until(("exit",), node.body),
    syntax.If: Shell._if,
    syntax.For: Shell._for,
    syntax.While: Shell._while,
    syntax.Case: Shell._case,
    syntax.FunctionDefinition: Shell._define,
}
_BUILTINS: dict[str, Callable[[Shell, list[Word]], ExitStatus]] = {
    "eval": lambda shell, words: shell.run_text(spaced(words[1:])),
    "unset": Shell._unset,
    "set": Shell._set,
    "read": Shell._read,
    "shift": Shell._shift,
    **dict.fromkeys(("cd", "pushd", "popd"), Shell._cd),
    **dict.fromkeys(("exit", "return", "break", "continue"), Shell._leave),
    **dict.fromkeys(("trap", "umask", "ulimit", "wait"), lambda shell, words: SUCCESS),
}
