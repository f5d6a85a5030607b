"""Loads the limiters and habits from their TOML files."""

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal

import tomli

from buildaudit.engine.rules import rules_directory
from buildaudit.errors import InputError
from buildaudit.files import read_text
from buildaudit.model.diagnosis import CatalogEntry


def limiters() -> Mapping[str, CatalogEntry]:
    return _entries("limiter")


def habits() -> Mapping[str, CatalogEntry]:
    return _entries("habit")


def predicate_of(entry: CatalogEntry) -> Callable[..., Any]:
    module, _, function = entry.predicate.rpartition(".")
    found: Callable[..., Any] = getattr(
        importlib.import_module(f"{__package__}.{module}"), function
    )
    return found


@functools.cache
def _entries(kind: Literal["limiter", "habit"]) -> Mapping[str, CatalogEntry]:
    directory = os.path.join(rules_directory(), kind + "s")
    names = sorted(name for name in os.listdir(directory) if name.endswith(".toml"))
    entries = (_load(os.path.join(directory, name), kind) for name in names)
    return {entry.name: entry for entry in entries}


def _load(path: str, kind: Literal["limiter", "habit"]) -> CatalogEntry:
    try:
        table = tomli.loads(read_text(path))
        fields = {key.replace("-", "_"): value for key, value in table.items()}
        for key in ("why", "signs"):
            fields[key] = " ".join(fields[key].split())
        fields["needs"] = tuple(fields.get("needs", ()))
        return CatalogEntry(os.path.basename(path).removesuffix(".toml"), kind, **fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(path, f"not a valid {kind}: {error}") from None
