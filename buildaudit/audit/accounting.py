"""Accounts for every build file that the walk saw: what was not audited is listed as skipped."""

from collections.abc import Iterator, Sequence

from buildaudit.audit.discover import Discovery
from buildaudit.engine.builds import project_directory
from buildaudit.engine.outcomes import ProjectOutcome
from buildaudit.engine.scopes import Scopes
from buildaudit.errors import InputError
from buildaudit.files import shown_path
from buildaudit.frontends.registry import reader_of
from buildaudit.model.place import Location, Skipped


def skipped_build_files(
    inputs: Discovery, outcomes: Sequence[ProjectOutcome], errors: Sequence[InputError]
) -> Iterator[Skipped]:
    read = {path for outcome in outcomes for path in (outcome.project.root, *outcome.project.files)}
    yield from (
        each for each in (*inputs.unread, *inputs.skipped) if each.location.path not in read
    )
    referrers = {
        path: outcome.project.root
        for outcome in outcomes
        for path in outcome.project.referenced_files
    }
    explained = {error.path for error in errors}
    explained |= {each.location.path for outcome in outcomes for each in outcome.project.skipped}
    for path in inputs.found:
        if path in read or path in explained:
            continue
        if path in referrers:
            reason = f"{shown_path(referrers[path])} reaches it only under other options"
        else:
            reason = "it belongs to a project that could not be read"
        yield Skipped(Location(path), f"{reason}; name it to audit it")
    for outcome in outcomes:
        yield from outcome.project.skipped
        if not outcome.does_work and not outcome.unknowns:
            reason = "no build that was read from it compiles native or GPU code"
            yield Skipped(Location(outcome.project.root), reason)


def main_build_is_unread(
    inputs: Discovery, outcomes: Sequence[ProjectOutcome], scopes: Scopes
) -> bool:
    """Whether what ships may come from a build that no audited one stands beside or above."""
    general = (o.project for o in outcomes if o.does_work and reader_of(o.project).is_general)
    audited = tuple(project_directory(project) + "/" for project in general)
    unread = [each.location.path for each in inputs.unread]
    unread += [outcome.project.root for outcome in outcomes if outcome.is_unread]
    return any(scopes.of_file(path) == "own" and not path.startswith(audited) for path in unread)
