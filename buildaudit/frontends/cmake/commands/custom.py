"""Custom commands, custom targets and install steps."""

from buildaudit.frontends.cmake.commands.keywords import by_keyword
from buildaudit.frontends.cmake.commands.targets import new_target
from buildaudit.frontends.cmake.graph import CustomCommand, InstallCode, InstalledTargets
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.shell_line import is_plain_cmake_call

_KEYWORDS = frozenset(
    "OUTPUT TARGET PRE_BUILD PRE_LINK POST_BUILD MAIN_DEPENDENCY DEPENDS BYPRODUCTS COMMENT DEPFILE"  # noqa: SIM905
    " IMPLICIT_DEPENDS WORKING_DIRECTORY JOB_POOL JOB_SERVER_AWARE VERBATIM APPEND USES_TERMINAL"
    " CODEGEN COMMAND_EXPAND_LISTS DEPENDS_EXPLICIT_ONLY SOURCES".split()
)
_INSTALL_KINDS = ("RUNTIME", "LIBRARY", "ARCHIVE")
_OTHER_INSTALL_KINDS = ("OBJECTS", "FRAMEWORK", "BUNDLE", "PUBLIC_HEADER", "PRIVATE_HEADER")


def _read(cm: Interpreter, arguments: list[str]) -> tuple[CustomCommand, dict[str, list[str]]]:
    current: list[str] = []
    lines = [current]
    groups: dict[str, list[str]] = {}
    for word in arguments:
        if word == "COMMAND":
            current = []
            lines.append(current)
        elif word in _KEYWORDS:
            current = groups.setdefault(word, [])
        elif word != "ARGS":
            current.append(word)
    command = CustomCommand(
        [line for line in lines if line],
        cm.place(),
        cm.directory,
        "".join(groups.get("WORKING_DIRECTORY", [])[:1]),
        (*groups.get("DEPENDS", ()), *groups.get("MAIN_DEPENDENCY", ())),
        "VERBATIM" in groups,
        "COMMAND_EXPAND_LISTS" in groups,
    )
    return command, groups


def _add_custom_command(cm: Interpreter, arguments: list[str]) -> None:
    command, groups = _read(cm, arguments)
    if not all(map(is_plain_cmake_call, command.lines)):  # else the script has the lines that count
        command, groups = _read(cm, cm.located_arguments())
    if "TARGET" in groups:
        if target := cm.target(groups["TARGET"][0]):
            early = "PRE_BUILD" in groups or "PRE_LINK" in groups
            (target.before_link if early else target.after_link).append(command)
        return
    for output in (*groups.get("OUTPUT", ()), *groups.get("BYPRODUCTS", ())):
        path = cm.directory.binary_path(output)
        if "APPEND" in groups and path in cm.graph.rules:
            cm.graph.rules[path].lines.extend(command.lines)
        else:
            cm.graph.rules[path] = command


def _add_custom_target(cm: Interpreter, arguments: list[str]) -> None:
    always = arguments[1:2] == ["ALL"]
    command, groups = _read(cm, cm.located_arguments()[1 + always :])
    sources = [*groups.get("SOURCES", []), *["EXCLUDE_FROM_ALL"] * (not always)]
    new_target(cm, arguments[0], "UTILITY", sources).after_link.append(command)


def _install(cm: Interpreter, arguments: list[str]) -> None:
    if arguments[0] == "TARGETS":
        cm.graph.installs.append(_installed_targets(cm, arguments[1:]))
    elif arguments[0] in ("CODE", "SCRIPT"):
        words = cm.located_arguments()
        for kind, value in zip(words, words[1:], strict=False):  # noqa: RUF007
            if kind in ("CODE", "SCRIPT"):
                cm.graph.installs.append(
                    InstallCode(value, kind == "SCRIPT", cm.place(), cm.directory)
                )


def _installed_targets(cm: Interpreter, arguments: list[str]) -> InstalledTargets:
    kinds = " ".join((*_INSTALL_KINDS, *_OTHER_INSTALL_KINDS, "INCLUDES FILE_SET RESOURCE"))
    sections = by_keyword(arguments, kinds)
    keywords = "EXPORT DESTINATION CONFIGURATIONS COMPONENT PERMISSIONS OPTIONAL EXCLUDE_FROM_ALL"
    groups = {kind: by_keyword(words, keywords) for kind, words in sections.items()}
    destinations = {
        kind: group["DESTINATION"][0] for kind, group in groups.items() if group.get("DESTINATION")
    }
    configurations = [name.upper() for name in groups[""].get("CONFIGURATIONS", [])]
    return InstalledTargets(groups[""][""], destinations, cm.place(), configurations)


COMMANDS: dict[str, Handler] = {
    "add_custom_command": _add_custom_command,
    "add_custom_target": _add_custom_target,
    "install": _install,
}
