"""Imports run one way, and each outside library has one home."""

import ast
import collections
import functools
import graphlib
import re

import pytest

from tests.support import REPOSITORY

# For each package, its parts from the lowest layer up. Parts of one layer do not import each other.
LAYERS = {
    "buildaudit": [
        "errors",
        "model",
        "observations",
        "files parallel tools wording roles",
        "flags config jit changes",
        "frontends binary",
        "profilers",
        "profiles record",
        "engine report generate split compare",
        "audit verify",
        "build diagnose fix",
        "api profile",
        "__init__",
        "cli",
        "__main__",
    ],
    "buildaudit.frontends": [
        "common",
        "shell",
        "cmake",
        "make",
        "cargo python",
        "build_dir jit",
        "packaging",
        "registry",
        "generated",
        "projects",
    ],
}
ONLY_USER = {"click": "cli", "subprocess": "tools", "lief": "binary", "elftools": "binary"}


@functools.cache
def imports_by_module():
    modules = {
        ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): path
        for path in (REPOSITORY / "buildaudit").rglob("*.py")
    }
    graph = {name: set() for name in modules}
    for name, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                inner = {f"{node.module}.{alias.name}" for alias in node.names}
                graph[name] |= {each if each in modules else node.module for each in inner}
    return graph


def part_of(module, package):
    return module.removeprefix(package).split(".")[1] if module.startswith(package + ".") else None


@pytest.mark.parametrize("package", LAYERS)
def test_a_module_imports_only_from_its_own_part_and_lower_layers(package):
    layer = {name: level for level, names in enumerate(LAYERS[package]) for name in names.split()}
    upward = [
        (module, imported)
        for module, imports in imports_by_module().items()
        for imported in imports
        if (home := part_of(module, package)) and (other := part_of(imported, package))
        if other != home and layer[other] >= layer[home]
    ]
    assert not upward


def test_each_outside_library_has_one_home():
    strays = [
        (module, imported)
        for module, imports in imports_by_module().items()
        for imported in imports
        if (home := ONLY_USER.get(imported.partition(".")[0]))
        if part_of(module, "buildaudit") != home
    ]
    assert not strays


def test_there_are_no_import_cycles():
    assert list(graphlib.TopologicalSorter(imports_by_module()).static_order())


def test_readers_touch_the_disk_only_through_the_module_that_the_cache_observes():
    direct = re.compile(
        r"\bos\.(listdir|scandir|walk|stat|access|readlink|getcwd)\b|\bglob\.|(?<![\w.])open\("
        r"|\bos\.path\.(is(file|dir|link)|l?exists|realpath|getsize|samefile|expanduser)\b"
    )
    offenders = [
        (path.name, ast.unparse(node))
        for package in ("frontends", "flags")
        for path in (REPOSITORY / "buildaudit" / package).rglob("*.py")
        if path.name != "filesystem.py"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and direct.match(ast.unparse(node.func) + "(")
    ]
    assert not offenders


def test_a_type_name_occurs_once():
    names = collections.Counter(
        node.name
        for path in (REPOSITORY / "buildaudit").rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in names.items() if count > 1]
