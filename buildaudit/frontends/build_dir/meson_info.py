"""What Meson records about a build directory, in meson-info/."""

import json
import posixpath
from collections.abc import Mapping
from typing import Any, TypeVar

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem

Document = TypeVar("Document", list[Any], dict[str, Any])


def is_configured(directory: str) -> bool:
    return filesystem.is_file(posixpath.join(directory, "meson-info", "meson-info.json"))


def read_info(directory: str, name: str, shape: type[Document]) -> Document:
    path = posixpath.join(directory, "meson-info", f"{name}.json")
    try:
        document = json.loads(filesystem.read_text(path))
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, shape):
        raise InputError(path, "not the JSON that Meson writes; run `meson setup --reconfigure`")
    return document


def named_records(directory: str, name: str) -> list[dict[str, Any]]:
    records = read_info(directory, name, list)
    return [r for r in records if isinstance(r, dict) and isinstance(r.get("name"), str)]


def options(directory: str) -> dict[str, object]:
    return {o["name"]: o.get("value") for o in named_records(directory, "intro-buildoptions")}


def build_type(settings: Mapping[str, object]) -> str:
    """`-Doptimization=3` leaves the build type at "debug", though the build is then none."""
    name = str(settings.get("buildtype", ""))
    return "custom" if name == "debug" and settings.get("optimization") not in ("0", "g") else name


def strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
