"""How a makefile stands to others: those that it could read, and builds that it only repeats."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from buildaudit.errors import InputError
from buildaudit.frontends.make.expression import parse
from buildaudit.frontends.make.invocation import MakeRun, is_make, with_arguments
from buildaudit.frontends.make.limits import MakeStopped
from buildaudit.frontends.make.makefile import Makefile, MakeFiles
from buildaudit.frontends.shell.script import trace
from buildaudit.frontends.shell.text import Text, plain
from buildaudit.frontends.shell.tree import Tree, resolve
from buildaudit.model.build import Request, Word
from buildaudit.model.place import Location

_COMPUTED_INCLUDE = re.compile(r"(?m)^ *[s-]?include +(?:\S*/)?([\w.-]+)\$[({]\w+[)}]([\w.-]*) *$")


class ParentBuilds:
    """Knows the sub-makes that only repeat what the audit of a makefile further up has covered."""

    def __init__(self, directory: str, request: Request, tree: Tree) -> None:
        self._tree = tree
        self._given = {**request.env, **request.defines}
        self._goals = {
            makefile: goals
            for makefile, goals in request.audited.items()
            if directory.startswith(posixpath.dirname(makefile) + "/")
        }

    def covers(self, submake: MakeRun, exactly: bool) -> bool:
        """Unless `exactly`, exported variables count only if they hold flags."""
        names = submake.find_makefiles(self._tree) if self._goals else ()
        if len(names) != 1 or submake.options or submake.include_directories:
            return False
        makefile = resolve(submake.directory, names[0])
        variables = [(each.name, each.value) for each in submake.settings]
        for name, value in submake.environment:
            if exactly or re.search(r"(?<!\S)-[gGOsf]", plain(value)):
                variables.append((name, value))
        return (
            posixpath.dirname(makefile) == submake.directory
            and set(submake.goals or ("",)) <= self._goals.get(makefile, frozenset())
            and all(self._changes_no_flag(name, value) for name, value in variables)
        )

    def _changes_no_flag(self, name: str, value: Text) -> bool:
        is_place = re.fullmatch(r"PWD|PREFIX|(BUILD|DEST|OBJ|OUT)_?DIR", name)
        return bool(is_place) or self._given.get(name) == plain(value)


def referenced_files(makefile: Makefile, goals: Iterable[str]) -> set[str]:
    """What the recipes of `goals`, and the lines that conditionals left out, would read."""
    lines = [line for _, skipped in makefile.skipped for line in skipped]
    for goal in goals:
        rules = makefile.rules.explicit.get(goal, ())
        lines += [line.written for rule in rules for line in rule.recipe]
    wanted = (line for line in dict.fromkeys(lines) if "make" in line.lower())
    return {path for line in wanted for path in _makefiles_of(line, makefile)}


def _makefiles_of(line: str, makefile: Makefile) -> Iterator[str]:
    expander = makefile.expander
    directory, tree = expander.external.directory, expander.external.tree
    include = re.match(r"\s*[s-]?include\s+", line)
    if "eval" in line or not (include or re.search(r"MAKE[)}]|\bmake\b", line)):
        return
    location = Location(makefile.files[0])
    expander.budget.start_line(location)
    try:
        text = plain(expander.expand(parse([Word(line[include.end() if include else 0 :])])))
    except (InputError, MakeStopped):  # make would not have expanded it
        return
    if include:
        yield from (resolve(directory, name) for name in text.split())
        return
    for run in trace([Word(text.lstrip("@-+ \t"))], directory, location, {}, tree):
        if is_make(run.words[0].text):
            submake = with_arguments(MakeRun(run.directory), run.words[1:])
            if not any("clean" in goal for goal in submake.goals):
                yield from (resolve(submake.directory, n) for n in submake.find_makefiles(tree))


def alternative_includes(workspace: MakeFiles) -> Iterator[str]:
    """`include Makefile.$(ARCH)` makes every Makefile.* beside it a part of the project."""
    for path, script in workspace.scripts.items():
        directory = posixpath.dirname(path)
        for prefix, suffix in _COMPUTED_INCLUDE.findall(script.source):
            names = workspace.tree.glob(directory, f"{prefix}*{suffix}")
            yield from (resolve(directory, name) for name in names)
