"""Imports run one way, and each outside library has one home."""

import ast
import graphlib

from tests.support import REPOSITORY

LAYERS = [
    "errors",
    "model",
    "files parallel tools wording roles",
    "flags config",
    "frontends binary",
    "profilers",
    "engine report generate split verify compare",
    "audit",
    "api",
    "__init__",
    "cli",
    "__main__",
]
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
ONLY_USER = {"click": "cli", "subprocess": "tools", "lief": "binary", "elftools": "binary"}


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


def test_a_module_imports_only_from_its_own_package_and_lower_layers():
    wrong = []
    for module, imports in imports_by_module().items():
        home = module.split(".")[1]
        for imported in imports:
            top, _, rest = imported.partition(".")
            other = rest.partition(".")[0]
            upward = (
                top == "buildaudit"
                and other not in ("", home)
                and LAYER_OF[other] >= LAYER_OF[home]
            )
            if upward or ONLY_USER.get(top, home) != home:
                wrong.append((module, imported))
    assert not wrong


def test_there_are_no_import_cycles():
    assert list(graphlib.TopologicalSorter(imports_by_module()).static_order())
