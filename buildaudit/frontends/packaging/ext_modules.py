"""The extensions that setuptools builds from `[tool.setuptools] ext-modules`."""

import re
from functools import partial

from buildaudit.frontends.common.toml import TomlValue, read_toml
from buildaudit.frontends.common.traced_string import from_pieces
from buildaudit.frontends.python.evaluation import finished_run
from buildaudit.frontends.python.interpreter import PythonInterpreter
from buildaudit.frontends.python.project import project_of_run
from buildaudit.model.build import Project, Request, Word
from buildaudit.model.fix import Edit, Fix, FixRequest
from buildaudit.model.place import Location

_KEY = ("tool", "setuptools", "ext-modules")


def read_wheel(pyproject: TomlValue, request: Request) -> Project | None:
    script = PythonInterpreter(pyproject.file.path, request.env)
    setuptools = script.model("setuptools").attributes
    extensions = []
    for table in pyproject.get(*_KEY).elements():
        script.state.budget.location = _place(table)
        keywords = {name.replace("-", "_"): _value(v) for name, v in table.entries().items()}
        extensions.append(
            script.guarded(partial(script.call, setuptools["Extension"], [], keywords))
        )
    script.guarded(partial(script.call, setuptools["setup"], [], {"ext_modules": extensions}))
    project = project_of_run(finished_run(script), request)
    return project if project.builds else None


def add_flag(request: FixRequest) -> Fix:
    path, flag = request.command.location.path, f'"{request.flag}"'
    description = f"add `{flag}` to the extension's `extra-compile-args`"
    for table in read_toml(path).get(*_KEY).elements():
        if table.get("name").text != request.command.target:
            continue
        start, rows = _place(table).line or 1, table.file.rows
        existing = table.get("extra-compile-args")
        if existing.value is not None:
            first = existing.place().line or 1
            for line in range(start if first <= start else first, len(rows) + 1):
                if found := re.search(r"extra-compile-args\s*=\s*\[", rows[line - 1]):
                    return Fix(
                        description, (Edit(path, line, found.end(), found.end(), f"{flag}, "),)
                    )
        elif found := re.search(r"""\bname\s*=\s*["'][^"']*["']""", rows[start - 1]):
            separator = ", " if "{" in rows[start - 1] else "\n"
            text = f"{separator}extra-compile-args = [{flag}]"
            return Fix(description, (Edit(path, start, found.end(), found.end(), text),))
    return Fix(description)


def _place(table: TomlValue) -> Location:
    return table.get("name").place(f'"{table.get("name").text}"')


def _value(setting: TomlValue) -> object:
    if not isinstance(setting.value, list):
        return setting.value
    return [from_pieces([Word(each.text, each.place(each.text))]) for each in setting.elements()]
