"""What `compare --format json` prints."""

from typing import Any

from buildaudit.files import shown_path
from buildaudit.model.comparison import ArtifactPair, Comparison


def document(comparison: Comparison) -> dict[str, Any]:
    return {
        "schema": 1,
        "drift": comparison.drift,
        "pairs": [_pair(pair) for pair in comparison.pairs],
        "aspects": [aspect._asdict() for aspect in comparison.aspects],
        "only_in_a": [shown_path(path) for path in comparison.only_in_first],
        "only_in_b": [shown_path(path) for path in comparison.only_in_second],
        "errors": [
            {"path": shown_path(error.path), "reason": error.cause} for error in comparison.errors
        ],
    }


def _pair(pair: ArtifactPair) -> dict[str, Any]:
    return {
        "a": shown_path(pair.first),
        "b": shown_path(pair.second),
        "aspects": [aspect._asdict() for aspect in pair.aspects],
        "identical_kernels": pair.identical_kernels,
        "differences": [difference._asdict() for difference in pair.differences],
    }
