"""Under --store, removing from beside the inputs the debug data that the store now has."""

import contextlib
import os
from collections.abc import Iterable, Iterator

from buildaudit.errors import InputError
from buildaudit.model.split import MANIFEST_NAME, SplitResult
from buildaudit.split import attributes, refusal
from buildaudit.split.inputs import SplitInputs
from buildaudit.split.manifest import Manifest
from buildaudit.split.session import Session

_MOVED, _COPIED = "is debug data, and was moved to the store", "is debug data, copied to the tree"


def remove(
    inputs: SplitInputs, results: Iterable[SplitResult], session: Session
) -> Iterator[SplitResult]:
    """Yields a result for each file that the tree has a copy of. Call it once all else is done."""
    options = session.options
    results = [each for result in results for each in (result, *result.members)]
    paths = {name.source for job in inputs.jobs for name in job.names}
    # A binary that stays unsplit still finds a dwz file only where it is.
    is_all_split = not any(
        _may_hold_dwarf(result) for result in results if result.path not in session.stored_files
    )
    for path, (before, is_shared) in sorted(session.stored_files.items()):
        is_ours = path in paths and is_all_split if is_shared else _is_beside_input(path, inputs)
        roots = (root for root in inputs.directories if path.startswith(root))
        if any(session.exclusions.excludes(path, root, named=False) for root in roots):
            continue
        if not (options.store and is_ours) or options.output_dir:
            if path in paths:
                yield SplitResult(path, "skipped", _COPIED)
            continue
        try:
            if not options.dry_run:
                attributes.require_unchanged(before, path)
                os.unlink(path)
            yield SplitResult(path, "skipped", _MOVED)
        except FileNotFoundError:  # another split came first
            continue
        except refusal.EXPECTED as error:
            yield refusal.result_of_error(path, error, named=True)
    if options.store and not (options.output_dir or options.dry_run):
        for directory in inputs.directories - {options.store}:
            _remove_spent_manifest(os.path.join(directory, MANIFEST_NAME), options.manifest)


def _may_hold_dwarf(result: SplitResult) -> bool:
    is_left_out = result.reason.startswith((refusal.EXCLUDED, refusal.BUNDLED))
    return is_left_out or result.status in ("refused", "failed")


def _is_beside_input(path: str, inputs: SplitInputs) -> bool:
    """A symlink may have led to a file elsewhere, which is not ours to remove."""
    return os.path.dirname(path).removesuffix(f"{os.sep}.debug") in inputs.directories


def _remove_spent_manifest(path: str, in_use: str | None) -> None:
    """An earlier run's manifest goes once none of the debug files that it lists is there."""
    if path == in_use or os.path.islink(path) or not os.path.isfile(path):
        return
    with contextlib.suppress(InputError, OSError):
        listed = Manifest(path).debug_files()
        # A tree's manifest stays, even if the tree is elsewhere now.
        if not any(os.path.lexists(file) or ".build-id/" in file for file in listed):
            os.unlink(path)
