"""Reads makefiles line by line, as make does before it builds anything."""

import posixpath
import re
from functools import partial

from buildaudit.frontends.common import filesystem
from buildaudit.frontends.make.assignments import Assigner
from buildaudit.frontends.make.branches import Branches
from buildaudit.frontends.make.defaults import SUFFIXES, default_variables
from buildaudit.frontends.make.expander import Expander
from buildaudit.frontends.make.expression import as_written, parse
from buildaudit.frontends.make.external import ExternalFunctions
from buildaudit.frontends.make.invocation import MakeArgument, MakeRun, with_make_flags
from buildaudit.frontends.make.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES, STOPS, MakeStopped
from buildaudit.frontends.make.makefile import Exports, Makefile, MakeFiles
from buildaudit.frontends.make.rule_lines import RuleReader, file_names
from buildaudit.frontends.make.rules import ANYTHING, Pattern, Recipe, RecipeLine, Rules
from buildaudit.frontends.make.statements import (
    Conditional,
    Directive,
    MakeAssignment,
    MakeSource,
    RuleLine,
    Statement,
)
from buildaudit.frontends.make.variables import Origin, Variable, concatenated
from buildaudit.frontends.shell.text import PLACEHOLDER, Text, plain, uncertainty, words
from buildaudit.frontends.shell.tree import as_one_word, has_wildcard, resolve
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

_LISTS_HEADERS = r"\.(?:d|dd|p|po|plo|deps?)$|(?:^|[._])(?:depends?|dependencies|deps)(?:\.\w+)?$"
# A guard that looks for a file, a program, or the variable that says where one is.
_LOOKS_FOR_DEPENDENCY = r"wildcard|realpath|which|command -v|(?:HOME|PATH|ROOT|DIR|PREFIX|SDK)\b"


def read_makefile(workspace: MakeFiles, invocation: MakeRun) -> Makefile:
    reader = _MakefileReader(workspace, invocation)
    reader.read_preamble()
    for name in invocation.makefiles or invocation.find_makefiles(workspace.tree):
        reader.read_file(name, resolve(invocation.directory, name))
    return reader.finish()


class _MakefileReader:
    def __init__(self, workspace: MakeFiles, invocation: MakeRun) -> None:
        self._workspace = workspace
        self._budget = budget = workspace.budget
        external = ExternalFunctions(invocation.directory, workspace.tree, budget, workspace.probes)
        self._expander = Expander(external, budget, self._evaluate, self._stop)
        rules = Rules([] if invocation.options & {"r", "R"} else SUFFIXES.split())
        self._makefile = Makefile(invocation, self._expander, rules)
        external.environment = Exports(self._makefile)
        self._assigner = Assigner(self._expander)
        self._makefile.dropped = self._assigner.dropped
        self._rule_reader = RuleReader(self._makefile, self._assigner)
        self._branches = Branches(self._expander, None)
        self._including: list[str] = []
        self._absent: list[tuple[str, Location, bool]] = []  # name, place, and whether optional
        self._prefix = "\t"
        self._start(invocation)

    def _start(self, invocation: MakeRun) -> None:
        variables = self._expander.globals
        variables.update(default_variables("R" not in invocation.options))
        origin: Origin = "environment override" if "e" in invocation.options else "environment"
        for name, value in invocation.environment:
            if name not in ("SHELL", "MAKEFILE_LIST"):
                defined_at = next(
                    (word.origin for word in value if word.origin), None
                )  # if exported
                variables[name] = Variable(parse(value), True, origin, defined_at)
                self._makefile.exports[name] = True
        variables["CURDIR"] = Variable((Word(as_one_word(invocation.directory)),))
        variables["MAKELEVEL"] = Variable((Word(str(invocation.level)),), origin="environment")
        if goals := " ".join(invocation.goals):
            variables["MAKECMDGOALS"] = Variable((Word(goals),), origin="default")
        for setting in invocation.settings:
            self._set(setting)
            self._makefile.exports[setting.name] = True
        self._makefile.settings = tuple(
            MakeArgument(
                name, "=" if variable.recursive else ":=", tuple(as_written(variable.body))
            )
            for name, variable in variables.items()
            if variable.origin == "command line"
        )

    def _set(self, setting: MakeArgument) -> None:
        assignment = MakeAssignment((), setting.operator, parse(setting.value), frozenset())
        place = setting.value[0].origin if setting.value else None
        self._assigner.assign(setting.name, assignment, place, origin="command line")

    def read_preamble(self) -> None:
        """What --eval and the variable MAKEFILES give comes before the makefile."""
        for text in self._makefile.invocation.evaluated:
            self._evaluate(text)
        chosen_goal = self._expander.globals.get(".DEFAULT_GOAL", Variable(()))
        if names := plain(self._expander.value("MAKEFILES")).split():
            for name in names:
                self._include(name, self._budget.location, optional=True)
            self._expander.globals[".DEFAULT_GOAL"] = chosen_goal

    def finish(self) -> Makefile:
        makefile = self._makefile
        flags = with_make_flags(MakeRun(""), words(self._expander.value("MAKEFLAGS")))
        makefile.options |= flags.options & {"r", "R", "B"}
        for setting in flags.settings:
            if setting.name not in self._expander.globals:
                self._set(setting)
        if "R" in makefile.options:
            for name, variable in list(self._expander.globals.items()):
                if variable.origin == "default" and name not in default_variables(False):
                    del self._expander.globals[name]
        directories = plain(self._expander.value("VPATH")).replace(":", " ").split()
        if everywhere := [each for each in directories if each != "."]:  # that is searched anyway
            makefile.rules.search_paths.append((ANYTHING, everywhere))
        makefile.exports_all |= ".EXPORT_ALL_VARIABLES" in makefile.rules.explicit
        for absent in self._absent:
            note_absent_include(makefile, *absent)
        makefile.state = 0
        return makefile

    def read_file(self, name: str, path: str) -> None:
        if len(self._including) >= MAX_INCLUDE_DEPTH:
            cycle = f"`{name}` includes itself, directly or through others"
            too_deep = f"includes nest more than {MAX_INCLUDE_DEPTH} deep"
            raise self._budget.error(cycle if path in self._including else too_deep)
        if len(self._makefile.files) > MAX_INCLUDES:
            raise self._budget.error(f"includes exceed the limit of {MAX_INCLUDES:,} files")
        script = self._workspace.script(path)
        self._makefile.files.append(path)
        listed = self._expander.globals.get("MAKEFILE_LIST", Variable(()))
        self._expander.globals["MAKEFILE_LIST"] = listed._replace(
            body=concatenated(listed.body, (Word(name),))
        )
        self._including.append(path)
        try:
            self._read(script)
        finally:
            self._including.pop()

    def _evaluate(self, text: Text) -> None:
        self._makefile.state = hash((self._makefile.state, plain(text)))
        location = self._budget.location
        self._budget.spend(20 + len(text))
        unknown = uncertainty(text) if plain(text).strip() == PLACEHOLDER else None
        if unknown and unknown.could_supply_flags:
            self._makefile.unknown_flag_sources.append(unknown)
        self._read(MakeSource(text, location))
        self._budget.location = location

    def _stop(self, at: Word, message: str) -> None:
        guard = at.condition or self._branches.guard
        if only_misses_a_dependency(guard, message) and not self._branches.unresolved_condition:
            return
        message = self._workspace.tree.shown(" ".join(message.split()))[:120]
        reason = f'make stops here ("{message}"), so this is not audited; -D sets a variable'
        raise MakeStopped(at.origin or self._budget.location, reason)

    def _read(self, script: MakeSource) -> None:
        outer = self._branches
        self._branches = Branches(self._expander, outer.unresolved_condition)
        self._budget.descend()
        try:
            self._read_lines(script, self._branches)
        finally:
            self._branches = outer
            self._budget.depth -= 1

    def _read_lines(self, script: MakeSource, branches: Branches) -> None:
        recipe: Recipe | None = None
        resume = 0
        for index, line in enumerate(script.lines):
            if index < resume or not line:
                continue
            in_recipe = recipe is not None and line.startswith(self._prefix)
            if branches.skipped:
                resume = script.end_of_arm(index, self._prefix if recipe is not None else "")
                if resume > index:
                    self._makefile.skipped.append((branches.skipped, script.lines[index:resume]))
                    self._budget.spend(1 + (resume - index) // 16)
                    continue
            if recipe is not None and in_recipe:
                parsed = partial(script.recipe, index, branches.guard)
                recipe.append(
                    RecipeLine(line, parsed, script.location(index), branches.unresolved_condition)
                )
                continue
            statement = script.statement(index, branches.guard)
            if statement is None:
                continue
            location = script.location(index)
            self._budget.start_line(location)
            self._budget.spend(10)
            if isinstance(statement, MakeAssignment) and statement.value is None:
                definition = script.definition(index, branches.guard, self._prefix)
                if definition is None:
                    raise self._budget.error("`endef` is missing")
                statement, resume = statement._replace(value=definition[0]), definition[1] + 1
                self._budget.spend(10 * (resume - index))
            try:
                if isinstance(statement, Conditional):
                    branches.follow(statement, location)
                    if not branches.skipped:
                        arm, is_decided = branches.innermost_arm()
                        self._makefile.arms[branches.guard] = arm
                        self._makefile.undecided += [] if is_decided else [arm]
                elif isinstance(statement, Directive) and statement.keyword == "endif":
                    branches.close()
                elif branches.skipped:
                    self._makefile.skipped.append((branches.skipped, [line]))
                else:
                    recipe = self._carry_out(statement, location)
            except STOPS as error:
                branches.rule_out(error)
        branches.finish()

    def _carry_out(self, statement: Statement, location: Location) -> Recipe | None:
        guard, unresolved = self._branches.guard, self._branches.unresolved_condition
        if isinstance(statement, RuleLine):
            return self._rule_reader.read(statement, location, guard, unresolved)
        if isinstance(statement, MakeAssignment):
            name = plain(self._expander.expand(statement.name)).strip()
            self._assigner.assign(name, statement, location, guard)
            if "export" in statement.modifiers:
                self._makefile.exports[name] = True
            if name == ".RECIPEPREFIX":
                self._prefix = plain(self._expander.value(name))[:1] or "\t"
        elif isinstance(statement, Directive):
            self._directive(statement, location)
        return None

    def _directive(self, directive: Directive, location: Location) -> None:
        keyword = directive.keyword
        operand = plain(self._expander.expand(directive.operand))
        if keyword.endswith("include"):
            for name in file_names(self._makefile, operand):
                self._budget.start_line(location)
                self._include(name, location, optional=keyword != "include")
        elif keyword.endswith("load"):
            self._expander.loads_objects = True
        elif keyword == "vpath":
            self._vpath(operand.replace(":", " ").split())
        elif keyword.endswith("export") and not plain(as_written(directive.operand)).strip():
            self._makefile.exports_all = keyword == "export"
        elif keyword.endswith("export"):
            for name in operand.split():
                self._makefile.exports[name] = keyword == "export"
                if keyword == "export":
                    self._expander.globals.setdefault(name, Variable(()))

    def _include(self, name: str, location: Location, optional: bool) -> None:
        invocation = self._makefile.invocation
        if name.endswith(".d"):  # lists of headers, which a clean tree does not have
            return
        for directory in ("", *invocation.include_directories):
            found = posixpath.join(directory, name)
            path = resolve(invocation.directory, found)
            if self._workspace.tree.has(path) and filesystem.is_file(path):
                self.read_file(found, path)
                return
        if not has_wildcard(name):
            self._absent.append((name, location, optional))

    def _vpath(self, operands: list[str]) -> None:
        rules = self._makefile.rules
        pattern = Pattern.parse(operands[0]) if operands else None
        if pattern and operands[1:]:
            rules.search_paths.append((pattern, operands[1:]))
        else:
            rules.search_paths = [
                path for path in rules.search_paths if pattern and path[0] != pattern
            ]


def note_absent_include(makefile: Makefile, name: str, location: Location, optional: bool) -> None:
    """Record a missing include as an unknown. Call once all the rules are known."""
    external = makefile.expander.external
    directory, base = posixpath.split(resolve(external.directory, name))
    base = base.lower()
    if "version" in base or re.search(_LISTS_HEADERS, base):
        return
    generated = name in makefile.rules.explicit
    configured = "conf" in base and "configure" in external.tree.listing(directory)
    if optional and not generated and not configured:
        return
    why = "is made by the build" if generated else "was not found"
    unknown = Unknown(location, f"the included `{external.tree.shown(name)}` {why}")
    if not optional or "conf" in base or "flag" in base:
        makefile.unknown_flag_sources.append(unknown)
    else:
        makefile.notes.append(unknown._replace(could_supply_flags=False))


def only_misses_a_dependency(guard: str, message: str) -> bool:
    """Whether a $(error) would not be reached where dependencies are found, as we assume."""
    if "configur" in message.lower():
        return False
    return "not found" in message or bool(re.search(_LOOKS_FOR_DEPENDENCY, guard or message))
