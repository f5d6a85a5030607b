"""The build of the wheel that a pyproject.toml describes."""

from buildaudit.frontends.common.toml import parse_toml
from buildaudit.frontends.packaging import cargo, cibuildwheel, scikit_build
from buildaudit.model.build import Build, Project, Request

_NAME = "wheel"


def read_pyproject(path: str, text: str, request: Request) -> Project:
    pyproject = parse_toml(text, path)
    backend = pyproject.get("build-system", "build-backend")
    env = {**cibuildwheel.assignments(pyproject, "environment"), **request.env}
    wheel = Build(_NAME, backend.place(), (), default=True)
    project = None
    if scikit_build.is_backend(pyproject):
        given = cibuildwheel.assignments(pyproject, "config-settings")
        project = scikit_build.read_wheel(pyproject, request._replace(env=env), given)
    elif cargo.is_maturin(pyproject):
        project = cargo.read_maturin(pyproject, wheel, env)
    project = project or Project(path, "packaging", (wheel,))
    built, *others = project.builds
    commands = (*built.commands, *cibuildwheel.repair_commands(pyproject, _NAME, env))
    built = built._replace(name=_NAME, location=wheel.location, commands=commands)
    builds = (built, *others) if commands else ()
    return project._replace(root=path, system="packaging", builds=builds)
