"""The evaluator as a whole: names, imports, and the models of build libraries."""

import ast
import builtins
import pkgutil
import posixpath
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from buildaudit.errors import InputError
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.python.builtin_functions import builtin_functions
from buildaudit.frontends.python.expressions import spelling
from buildaudit.frontends.python.library import ScriptLibrary, may_give_flags
from buildaudit.frontends.python.model_hooks import model_hooks
from buildaudit.frontends.python.paths import OTHER_ACCELERATORS, ScriptPaths
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.statements import StatementEvaluator
from buildaudit.frontends.python.syntax import parse_source, read_source
from buildaudit.frontends.python.values import (
    PendingImport,
    ScriptError,
    ScriptModule,
    ScriptScope,
    SuperProxy,
    UnknownValue,
    Value,
    leaves,
    unknown_within,
)
from buildaudit.model.place import Location, Unknown

# The file in models/ for each library. A name in any module of the library is looked up in it.
_MODELS = {
    "torch.utils.cpp_extension": "torch",
    "setuptools": "setuptools",
    "distutils": "setuptools",
    "numpy.distutils": "setuptools",
    "Cython": "helpers",
    "pybind11": "helpers",
    "cffi": "helpers",
    "skbuild": "helpers",
    "subprocess": "standard",
    "types": "standard",
    "argparse": "standard",
    "importlib": "standard",
    "runpy": "standard",
}
_MAX_MODULE_STEPS = 50_000
_NEVER_LOCAL = {*sys.stdlib_module_names, "torch", "setuptools", "pybind11", "numpy", "Cython"}


class PythonInterpreter(StatementEvaluator):
    """Evaluates the script at `path`, as if started in its directory with `options`."""

    def __init__(self, path: str, env: Mapping[str, str], options: Sequence[str] = ()) -> None:
        state = ScriptState(path)
        paths = ScriptPaths(state, posixpath.dirname(path))
        super().__init__(state, paths, ScriptLibrary(state, paths, env, list(options)))
        self.modules: dict[str, ScriptModule] = {}  # the project's, by path
        self.main = self._module_at(path, "__main__")
        self.import_roots = _import_roots(posixpath.dirname(path))
        self.dropped: list[tuple[Value, str, Location]] = []  # flags, how, and by which line
        self._importing: list[PendingImport] = []
        self._models: dict[str, ScriptModule] = {}
        self._builtins = builtin_functions(self)
        self.library.names |= {
            **{name: function for name, function in self._builtins.items() if "." in name},
            "<model>.drop": lambda flags, how: self.dropped.append((flags, how, state.location)),
            "<model>.module_at": lambda path: self._module_at(paths.on_disk(path), "module"),
            "<model>.import_module": self._import,
            "<model>.objects": lambda: self.objects,
            **model_hooks(state, paths),
        }

    def guarded(self, action: Callable[[], Value]) -> Value:
        """Run `action`, and report input that is past a limit as an InputError."""
        try:
            return action()
        except LimitExceeded as error:
            raise self.state.budget.error(str(error)) from None
        except RecursionError:
            raise self.state.budget.error("too deeply nested to evaluate") from None

    def run_script(self) -> None:
        self.guarded(partial(self._run_module, self.main))
        finish = self.model("setuptools").attributes["finish"]
        self.guarded(partial(self.call, finish, [self.main.attributes.get("build")], {}))

    def variable(self, name: str, scope: ScriptScope) -> Value:
        outer: ScriptScope | None = scope
        while outer:
            if name in outer.variables:
                return self._imported(outer.variables[name])
            if name == "super" and outer.method_of:
                return partial(_super, *outer.method_of)
            outer = outer.parent
        if name in ("globals", "locals"):
            return lambda: scope.variables if name == "locals" else scope.module.attributes
        if name in self._builtins:
            return self._builtins[name]
        if hasattr(builtins, name):
            return self.state.unknown(f"the result of `{name}()` is not known")
        return self._from_star_import(scope.module, name)

    def _imported(self, value: Value) -> Value:
        if not isinstance(value, PendingImport):
            return value
        if value in self._importing:  # two modules import it from each other
            return self.state.unknown(f"the value of `{value.name}` is not known")
        self._importing.append(value)
        try:
            return self.attribute(*value)
        finally:
            self._importing.pop()

    def _from_star_import(self, module: ScriptModule, name: str) -> Value:
        sources, module.star_imports = module.star_imports, []  # they may import each other
        try:
            for source in sources:
                value = self.attribute(source, name)
                if not isinstance(value, UnknownValue):
                    return value
        finally:
            module.star_imports = sources
        return self.state.unknown(f"the value of `{name}` is not known")

    def note_overwrite(self, target: ast.expr, old: Value) -> None:
        # One that is replaced under a condition of its own was replaced on purpose.
        flags = [
            leaf
            for leaf in (leaves(old) if isinstance(old, list | dict) else ())
            if any(p.origin and p.condition == self.guard for p in getattr(leaf, "pieces", ()))
        ]
        if flags:
            how = f"line {self.state.location.line} overwrites `{spelling(target)}`"
            self.dropped.append((flags, how, self.state.location))

    def run_import(self, node: ast.Import | ast.ImportFrom, scope: ScriptScope) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                module = self._import(alias.name if alias.asname else top)
                self.bind(alias.asname or top, module, scope)
            return
        if node.level:
            package = posixpath.normpath(posixpath.join(scope.module.path, *[".."] * node.level))
            source: Value = self._find([package], node.module or "")
        else:
            source = self._import(node.module or "", as_name=True)
        source = source or self.state.unknown(f"the module `{node.module}` was not found")
        for alias in node.names:
            if alias.name == "*":
                scope.module.star_imports.append(source)
            else:
                self.bind(alias.asname or alias.name, PendingImport(source, alias.name), scope)

    def _import(self, dotted_name: str, as_name: bool = False) -> Value:
        top = dotted_name.partition(".")[0]
        if top not in _NEVER_LOCAL:
            added = [each for each in self.library.module_path if isinstance(each, str)]
            roots = [
                self.paths.on_disk(each)
                for each in added
                if not unknown_within(self.paths.absolute(each))
            ]
            if module := self._find([*roots, *self.import_roots], dotted_name):
                return module
        if self.state.open_try_blocks and OTHER_ACCELERATORS.search(dotted_name):
            raise ScriptError
        return self._unmodelled(dotted_name) if as_name else self.external(dotted_name)

    def _find(self, roots: list[str], dotted_name: str) -> ScriptModule | None:
        stems = [posixpath.join(root, *dotted_name.split(".")) for root in roots]
        for stem in stems:
            for path in (posixpath.join(stem, "__init__.py"), f"{stem}.py"):
                if filesystem.is_file(path):
                    return self._module_at(path, dotted_name)
        for stem in filter(filesystem.is_dir, stems):  # a package with no __init__.py
            if any(name.endswith(".py") for name in filesystem.list_dir(stem)):
                return self._module_at(posixpath.join(stem, "__init__.py"), dotted_name)
        return None

    def _module_at(self, path: str, name: str) -> ScriptModule:
        if path not in self.modules:
            self.modules[path] = ScriptModule(path, name)
            self.modules[path].attributes["__file__"] = path
        return self.modules[path]

    def module_attribute(self, module: ScriptModule, name: str) -> Value:
        directory, file_name = posixpath.split(module.path)
        inner = self._find([directory], name) if file_name == "__init__.py" else None
        if inner:  # without running the package, which often imports the whole project
            return inner
        if not module.was_run and not module.failure:
            self._run_imported(module)
        if module.failure:
            return UnknownValue(module.failure)
        if name == "__dict__":
            return module.attributes
        if name in module.attributes:
            return self._imported(module.attributes[name])
        if "__getattr__" in module.attributes:
            return self.call(module.attributes["__getattr__"], [name], {})
        return self._from_star_import(module, name)

    def _run_imported(self, module: ScriptModule) -> None:
        """A setup.py may import a whole package for its version. That must not end the audit."""
        budget, limit, guard = self.state.budget, self.state.budget.max_steps, self.guard
        budget.max_steps = min(limit, budget.steps + _MAX_MODULE_STEPS)
        try:
            self._run_module(module)
        except InputError as error:
            cause = error.cause if not module.was_run else "it is too large to evaluate"
            place = Location(module.path, error.line if error.path == module.path else None)
            module.failure = Unknown(place, f"what this module defines is not known: {cause}")
        finally:
            budget.max_steps, self.guard = limit, guard

    def _run_module(self, module: ScriptModule) -> None:
        if module.was_run or not (module.is_model or filesystem.is_file(module.path)):
            return
        text = _model_source(module.path) if module.is_model else read_source(module.path)
        body = parse_source(text, module.path).body
        module.was_run = True
        guard, self.guard = self.guard, ""
        with self.state.unconditionally():
            self.run_block(body, ScriptScope(module, None))
        self.guard = guard

    def external(self, dotted_name: str) -> Value:
        if dotted_name in self.library.names:
            return self.library.names[dotted_name]
        library = next((name for name in _MODELS if dotted_name.startswith(f"{name}.")), None)
        if library:
            model, name = self.model(_MODELS[library]), dotted_name.rpartition(".")[2]
            value = model.attributes.get(name)
            if name in model.attributes and not isinstance(value, UnknownValue):
                return self._imported(value)
            if dotted_name.count(".") == 3 and ".command." in dotted_name:
                return self.model("setuptools").attributes["Command"]
        return self._unmodelled(dotted_name)

    def model(self, name: str) -> ScriptModule:
        if name not in self._models:
            self._models[name] = module = ScriptModule(name, name, is_model=True)
            module.attributes["model"] = self._unmodelled("<model>")
            self._run_module(module)
        return self._models[name]

    def _unmodelled(self, dotted_name: str) -> UnknownValue:
        reason = f"the value of `{dotted_name}` is not known"
        unknown = Unknown(self.state.location, reason, may_give_flags(dotted_name))
        return UnknownValue(unknown, dotted_name)


def _import_roots(directory: str) -> list[str]:
    """A script's own directory and, if that is in a package, those above it up to its root."""
    roots = [directory]
    while filesystem.is_file(posixpath.join(roots[-1], "__init__.py")) and len(roots) < 16:
        roots.append(posixpath.dirname(roots[-1]))
    return roots


def _super(owner: Value, receiver: Value, *explicit: Value) -> SuperProxy:
    return SuperProxy(*explicit) if explicit else SuperProxy(owner, receiver)


@cache
def _model_source(name: str) -> str:
    return (pkgutil.get_data(__package__, f"models/{name}.py.txt") or b"").decode()
