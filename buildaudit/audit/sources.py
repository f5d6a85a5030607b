"""Reads the build files that were found, and has the rules run on each root."""

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from buildaudit.audit.discover import Discovery
from buildaudit.audit.settings import request_of
from buildaudit.config import Config
from buildaudit.engine.builds import Plan, plan_builds
from buildaudit.engine.evaluation import evaluate_project
from buildaudit.engine.outcomes import ProjectOutcome
from buildaudit.errors import InputError
from buildaudit.frontends.projects import read_project, read_roots, read_together
from buildaudit.model.build import Project, Request

if TYPE_CHECKING:
    from buildaudit.audit.cache import OutcomeCache

_Result = TypeVar("_Result", Plan, ProjectOutcome)


def plan_projects(
    inputs: Discovery, config: Config, every_build: bool = False
) -> tuple[list[Plan], list[InputError]]:
    """The projects that could be read, with all their commands, and every error so far."""
    request = request_of(config, every_build)
    return _read(inputs, request, partial(plan_builds, override=config.role_of), None)


def evaluate_projects(
    inputs: Discovery, config: Config, rules: Collection[str]
) -> tuple[list[ProjectOutcome], list[InputError]]:
    """What `rules` find in the projects that could be read, and every error so far."""
    evaluate = partial(evaluate_one, config=config, rules=rules)
    if not config.cache:
        return _read(inputs, request_of(config), evaluate, None)
    from buildaudit.audit.cache import OutcomeCache

    roles = (config.directory, config.roles_by_build, config.roles_by_path)
    cache = OutcomeCache((sorted(rules), config.arch, roles))
    outcomes = _read(inputs, request_of(config), evaluate, cache)
    cache.prune()
    return outcomes


def evaluate_one(project: Project, config: Config, rules: Collection[str]) -> ProjectOutcome:
    return evaluate_project(plan_builds(project, config.role_of), rules, config.arch)


def _read(
    inputs: Discovery,
    request: Request,
    finish: Callable[[Project], _Result],
    cache: "OutcomeCache | None",
) -> tuple[list[_Result], list[InputError]]:
    def finished(key: object, read: Callable[[], list[Project]]) -> list[_Result]:
        def compute() -> list[_Result]:
            return [finish(project) for project in read()]

        return cache.outcome(key, compute) if cache else compute()

    def read_root(path: str, request: Request) -> _Result:
        return finished((path, _key_of(request)), lambda: [read_project(path, request)])[0]

    results, errors = read_roots(
        inputs.found, inputs.named, request, read_root, lambda result: result.project
    )
    for (reader, directory), paths in inputs.by_suffix.items():
        key = (reader.name, directory, paths, _key_of(request))
        try:
            results += finished(key, partial(read_together, reader, directory, paths, request))
        except InputError as error:
            errors.append(error)
    return results, inputs.errors + errors


def _key_of(request: Request) -> object:
    """A set's order differs from one process to the next."""
    audited = {root: sorted(goals) for root, goals in request.audited.items()}
    return request._replace(audited={}), sorted(audited.items())
