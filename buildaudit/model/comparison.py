"""How two builds differ. Texts call the first A and the second B."""

from typing import Literal, NamedTuple

from buildaudit.errors import InputError
from buildaudit.model.device import ImageKind, PartKind

# "expected" is a difference that a profiling build is meant to have.
Status = Literal["same", "expected", "drift", "unknown"]
Subject = Literal["gpu", "host", "flags", "contents"]


class Aspect(NamedTuple):
    subject: Subject
    status: Status
    detail: str


class CodeDifference(NamedTuple):
    """A kernel, device function or device variable that is not the same in both."""

    arch: str
    image_kind: ImageKind
    kind: PartKind
    symbol: str
    name: str
    changes: tuple[str, ...]  # "registers 32 -> 40", "only in A"


class ArtifactPair(NamedTuple):
    first: str
    second: str
    aspects: tuple[Aspect, ...]
    differences: tuple[CodeDifference, ...] = ()
    identical_kernels: int = 0  # each counted once for every architecture


class Comparison(NamedTuple):
    first: str
    second: str
    pairs: tuple[ArtifactPair, ...]
    aspects: tuple[Aspect, ...] = ()  # of the two as wholes
    only_in_first: tuple[str, ...] = ()
    only_in_second: tuple[str, ...] = ()
    errors: tuple[InputError, ...] = ()

    @property
    def all_aspects(self) -> list[Aspect]:
        return [*(aspect for pair in self.pairs for aspect in pair.aspects), *self.aspects]

    @property
    def drift(self) -> bool:
        return any(aspect.status == "drift" for aspect in self.all_aspects)
