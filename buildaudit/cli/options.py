"""The options that several commands share."""

from collections.abc import Callable
from typing import TypeVar

import click

from buildaudit.files import absolute_path

_Command = TypeVar("_Command", bound=Callable[..., object])


def _assignments(
    _ctx: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or not name.partition(":")[0].strip():
            raise click.BadParameter(f"{text!r} is not NAME=VALUE")
        values[name.partition(":")[0]] = value  # CMake's NAME:TYPE=VALUE
    return values


def comma_separated(
    _ctx: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def absolute(_ctx: click.Context, _option: click.Parameter, paths: object) -> object:
    if isinstance(paths, tuple):
        return [absolute_path(path) for path in paths]
    return absolute_path(paths) if isinstance(paths, str) else None


def complete_rule(_ctx: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from buildaudit.engine.rules import all_rules

    return [name for name in all_rules() if name.startswith(start)]


debug_dirs_option = click.option(
    "--debug-dir",
    "debug_dirs",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Look for debug files here too, as `split --debug-dir` leaves them. May be repeated.",
)


def build_options(command: _Command) -> _Command:
    options = (
        click.option(
            "-D",
            "--define",
            "defines",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_assignments,
            help="A CMake cache entry, or a variable on make's command line.",
        ),
        click.option(
            "--env",
            metavar="NAME=VALUE",
            multiple=True,
            callback=_assignments,
            help="A variable in the build's environment. Your own environment is never used.",
        ),
        click.option("--preset", metavar="NAME", help="Only this CMake configure preset."),
        click.option(
            "--config",
            "config_file",
            type=click.Path(readable=False),
            metavar="FILE",
            callback=absolute,
            help="Use this config file.",
        ),
        click.option("--isolated", is_flag=True, help="Use no config file."),
    )
    for option in reversed(options):
        command = option(command)
    return command
