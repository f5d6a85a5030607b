"""The build of the wheel that a pyproject.toml describes."""

from buildaudit.frontends.common.toml import TomlValue, parse_toml
from buildaudit.frontends.packaging import cibuildwheel, maturin, scikit_build
from buildaudit.model.build import Build, Project, Request

_NAME = "wheel"


def read_pyproject(path: str, text: str, request: Request) -> Project:
    pyproject = parse_toml(text, path)
    env = {**cibuildwheel.assignments(pyproject, "environment"), **request.env}
    wheel = Build(_NAME, pyproject.get("build-system", "build-backend").place(), (), default=True)
    project = _backend_project(pyproject, wheel, request._replace(env=env))
    project = project or Project(path, "packaging", (wheel,))
    built, *others = project.builds
    commands = (*built.commands, *cibuildwheel.repair_commands(pyproject, _NAME, env))
    built = built._replace(name=_NAME, location=wheel.location, commands=commands)
    builds = (built, *others) if commands else ()
    return project._replace(root=path, system="packaging", builds=builds)


def _backend_project(pyproject: TomlValue, wheel: Build, request: Request) -> Project | None:
    if scikit_build.is_backend(pyproject):
        given = cibuildwheel.assignments(pyproject, "config-settings")
        return scikit_build.read_wheel(pyproject, request, given)
    if maturin.is_maturin(pyproject):
        return maturin.read_wheel(pyproject, wheel, request)
    if pyproject.get("tool", "setuptools", "ext-modules").value:
        from buildaudit.frontends.packaging import ext_modules

        return ext_modules.read_wheel(pyproject, request)
    return None
