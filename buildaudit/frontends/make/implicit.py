"""Make's search for a pattern or suffix rule that can make a target."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from buildaudit.frontends.make.defaults import SUFFIXES, default_suffix_rules
from buildaudit.frontends.make.makefile import Makefile
from buildaudit.frontends.make.rule_lines import expanded_again
from buildaudit.frontends.make.rules import ANYTHING, Pattern, PatternRule
from buildaudit.frontends.shell.text import PLACEHOLDER
from buildaudit.frontends.shell.tree import resolve

MAX_CHAIN = 4  # implicit rules, one making the prerequisite of the next


class Match(NamedTuple):
    rule: PatternRule
    directory: str  # set aside while matching, where the pattern has no slash
    stem: str
    prerequisites: list[str]


class _Candidate:
    """One target pattern of a rule, with what is the same for every target worked out once."""

    def __init__(self, pattern: Pattern, rule: PatternRule) -> None:
        self.pattern = pattern
        self.rule = rule
        self.has_slash = "/" in pattern.filled("")
        self.names = [each.prefix for each in rule.prerequisites]
        self.varying = [
            pair for pair in enumerate(rule.prerequisites) if pair[1].suffix is not None
        ]
        self.fixed_missing: list[str] | None = None


def _all_rules(makefile: Makefile) -> Iterator[PatternRule]:
    """Pattern rules as written, then suffix rules in the order of their suffixes."""
    rules = makefile.rules
    yield from rules.patterns.values()
    built_in = {} if makefile.options & {"r", "R"} else default_suffix_rules()
    known = rules.suffixes if built_in or rules.suffixes != SUFFIXES.split() else []
    prefixes = tuple(known)
    own = {
        name: rule.recipe
        for name in rules.explicit
        if name.startswith(prefixes) and (rule := rules.recipe_of(name))
    }
    recipes = built_in | own
    makefile.expander.budget.spend(len(own) * len(known) // 8)
    for source, result in _suffix_pairs(tuple(recipes), prefixes):
        shape = (Pattern("", result),), (Pattern("", source),)
        if (*shape, "") not in rules.patterns:
            yield PatternRule(*shape, recipes[source + result])


@lru_cache(maxsize=16)
def _suffix_pairs(names: tuple[str, ...], suffixes: tuple[str, ...]) -> list[tuple[str, str]]:
    """The suffix rules among `names`, each as the suffix that it reads and the one it makes."""
    order = {suffix: index for index, suffix in enumerate(("", *suffixes))}
    pairs = []
    for source in suffixes:
        results = [name[len(source) :] for name in names if name.startswith(source)]
        pairs += [(source, each) for each in sorted(order.keys() & results, key=order.__getitem__)]
    return pairs


def _keeps_name(rule: PatternRule) -> bool:
    """Whether it makes `%.x` or `%` from `%.y`."""
    return not any(target.prefix for target in rule.targets) and any(
        not source.prefix and source.suffix and source.suffix.startswith(".")
        for source in rule.prerequisites
    )


def _by_base(paths: Iterable[str]) -> dict[str, set[str]]:
    """File names, by what comes before their first dot."""
    names: dict[str, set[str]] = {}
    for path in paths:
        name = path.rpartition("/")[2]
        names.setdefault(name.partition(".")[0], set()).add(name)
    return names


class ImplicitRules:
    def __init__(self, makefile: Makefile, find: Callable[[str], str | None]) -> None:
        self._makefile = makefile
        self._find = find
        self._budget = makefile.expander.budget
        self._suffixes = tuple(makefile.rules.suffixes)
        self._all = [
            _Candidate(pattern, rule)
            for rule in _all_rules(makefile)
            if rule.recipe or not rule.prerequisites
            for pattern in rule.targets
        ]
        self._all.sort(key=lambda each: -len(each.pattern.filled("")))  # shortest stems first
        self._by_ending: dict[tuple[str, bool], list[_Candidate]] = {}
        self._intermediates: dict[str, bool] = {}
        self._renaming = [each.pattern.prefix for each in self._all if not _keeps_name(each.rule)]
        self._mentioned: dict[str, set[str]] | None = None
        self._on_disk: dict[str, dict[str, set[str]]] = {}

    def search(self, target: str, used: tuple[PatternRule, ...] = ()) -> Match | None:
        lacking: list[tuple[Match, list[str]]] = []
        for candidate, directory, stem in self._fitting(target, used):
            names, missing = self._prerequisites(candidate, target, directory, stem)
            if not missing:
                return Match(candidate.rule, directory, stem, names)
            if not (lacking or used or self._could_have_source(target)):
                return None
            lacking.append((Match(candidate.rule, directory, stem, names), missing))
        for match, missing in lacking if len(used) < MAX_CHAIN else ():
            chain = (*used, match.rule)
            if not match.rule.terminal and all(self._can_make(name, chain) for name in missing):
                return match
        return None

    def only_own_rule(self, target: str) -> Match | None:
        """The makefile's one rule whose pattern fits, whether or not its sources are there."""
        own = [
            (candidate, directory, stem)
            for candidate, directory, stem in self._fitting(target, ())
            if candidate.rule.recipe[0].location and candidate.pattern != ANYTHING
        ]
        if len({id(candidate.rule) for candidate, _, _ in own}) != 1:
            return None
        candidate, directory, stem = own[0]
        names, missing = self._prerequisites(candidate, target, directory, stem)
        if any(name.endswith(".o") for name in missing):  # it only reworks another object
            return None
        return Match(candidate.rule, directory, stem, names)

    def _could_have_source(self, target: str) -> bool:
        """Where rules only change suffixes, a chain must start from a file of the same name.

        This spares each `all` and `install` a search through every chain of built-in rules.
        """
        directory, _, name = target.rpartition("/")
        if any(target.startswith(prefix) or name.startswith(prefix) for prefix in self._renaming):
            return True
        rules, external = self._makefile.rules, self._makefile.expander.external
        if self._mentioned is None:
            self._mentioned = _by_base([*rules.explicit, *rules.prerequisites])
        if directory not in self._on_disk:
            places = {"", *(place for _, places in rules.search_paths for place in places)}
            paths = [
                resolve(external.directory, posixpath.join(each, directory)) for each in places
            ]
            self._on_disk[directory] = _by_base(n for p in paths for n in external.tree.listing(p))
        base = name.partition(".")[0]
        alike = self._mentioned.get(base, set()) | self._on_disk[directory].get(base, set())
        return bool(alike - {name, base}) or base == PLACEHOLDER

    def _can_make(self, name: str, chain: tuple[PatternRule, ...]) -> bool:
        if name not in self._intermediates:
            self._intermediates[name] = self.search(name, chain) is not None
        return self._intermediates[name]

    def _candidates(self, target: str, chained: bool) -> list[_Candidate]:
        """Those whose suffix fits the target from its first dot on."""
        name = target[target.rfind("/") + 1 :]
        ending = name[name.find(".") :] if "." in name else ""
        if (ending, chained) not in self._by_ending:
            self._budget.spend(len(self._all))
            specific = chained or ending.endswith(self._suffixes)
            self._by_ending[ending, chained] = [
                each
                for each in self._all
                if ending.endswith(suffix := each.pattern.suffix or "") or suffix.endswith(ending)
                if not specific or each.pattern != ANYTHING or each.rule.terminal
            ]
        return self._by_ending[ending, chained]

    def _fitting(
        self, target: str, used: tuple[PatternRule, ...]
    ) -> Iterator[tuple[_Candidate, str, str]]:
        """The rules that match, each with the directory and the stem: the shortest first."""
        candidates = self._candidates(target, bool(used))
        self._budget.spend(4 + len(candidates))
        slash = target.rfind("/", 0, -1) + 1
        taken = set(map(id, used))
        is_specific = False
        for each in candidates:
            start = 0 if each.has_slash else slash
            stem = each.pattern.stem(target[start:])
            if stem is None or not (stem or start):
                continue
            if each.pattern != ANYTHING:
                is_specific = True
            elif is_specific and not each.rule.terminal:
                continue
            if each.rule.recipe and id(each.rule) not in taken:
                yield each, target[:start], stem

    def _prerequisites(
        self, candidate: _Candidate, target: str, directory: str, stem: str
    ) -> tuple[list[str], list[str]]:
        """All of them, and those that neither exist nor are mentioned."""
        rule = candidate.rule
        self._budget.spend(2 + len(candidate.varying) + len(candidate.names) // 32)
        if rule.deferred:
            names = expanded_again(self._makefile, rule.deferred, target, directory + stem, [])
            return names, [name for name in names if not self._ought_to_exist(name)]
        if candidate.fixed_missing is None:
            fixed = [each.prefix for each in rule.prerequisites if each.suffix is None]
            candidate.fixed_missing = [name for name in fixed if not self._ought_to_exist(name)]
        names, missing = candidate.names.copy(), []
        for index, pattern in candidate.varying:
            names[index] = name = directory + pattern.filled(stem)
            if not self._ought_to_exist(name):
                missing.append(name)
        return names, missing + candidate.fixed_missing

    def _ought_to_exist(self, name: str) -> bool:
        rules = self._makefile.rules
        if name in rules.explicit or name in rules.prerequisites or name in rules.phony:
            return True
        if name.rpartition("/")[2].startswith(PLACEHOLDER + "."):  # one of an unknown list
            external = self._makefile.expander.external
            patterns = (name.replace(PLACEHOLDER, "*/" * depth + "*") for depth in range(3))
            return any(external.tree.glob(external.directory, pattern) for pattern in patterns)
        return name == "|" or self._find(name) is not None
