"""Commands that run other code: include, add_subdirectory, cmake_language. And policies."""

import posixpath
import re

from buildaudit.errors import InputError
from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands.files import contents
from buildaudit.frontends.cmake.commands.keywords import value_after
from buildaudit.frontends.cmake.commands.unresolved import absent_include
from buildaudit.frontends.cmake.graph import Directory
from buildaudit.frontends.cmake.language.arguments import InvalidCall
from buildaudit.frontends.cmake.language.arithmetic import version
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.scope import Policies
from buildaudit.frontends.cmake.language.syntax import CMakeCall, parse
from buildaudit.frontends.cmake.language.text import join, split_list
from buildaudit.frontends.cmake.limits import MAX_DEFERRED_CALLS
from buildaudit.frontends.common import filesystem
from buildaudit.frontends.common.budget import LimitExceeded
from buildaudit.frontends.common.traced_string import concat, unknown_in

_CMAKE_MODULE = (
    r"(?:Check|CMake|CPack|CTest|Find|Test|Use|Write|Select|Generate|External|Fetch|Feature|Google"
    r"|GNU|Install|Processor|Bundle|Get|Fortran|Dart|AddFile|Documentation|Compiler/|Platform/)"
    r"[\w/-]*"
)
# Copies of these are modelled by name, so that the verdict is the same with and without them.
_MODELLED_FILE = (
    r"(?:pybind11\w*|nanobind-config|FindCUDA|FindCUDAToolkit|FindHIP|CPM\w*|get_cpm)\.cmake"
)
_MODELLED_TREES = ("tools/pybind11Common.cmake", "cmake/nanobind-config.cmake")


def module_file(cm: Interpreter, name: str) -> str | None:
    for folder in split_list(cm.variables["CMAKE_MODULE_PATH"]):
        path = cm.directory.source_path(f"{folder}/{name}.cmake")
        if not unknown_in(folder) and _is_readable(cm, path):
            return path
    return None


def _is_readable(cm: Interpreter, path: str) -> bool:
    if path in cm.presumed.written:
        return contents(cm, path) is not None
    return path in cm.sources.scripts or (cm.is_project_file(path) and filesystem.is_file(path))


def run_script(cm: Interpreter, path: str, own_policies: bool = True) -> None:
    name = posixpath.basename(path)
    if name != "CMakeLists.txt" and re.fullmatch(_MODELLED_FILE, name):
        return
    if path not in cm.presumed.written:
        cm.diagnostics.files.add(path)
        cm.run_file(path, cm.sources.script(path).body, own_policies)
        return
    # A generated file's lines are attributed to its template, which is what the user can edit.
    template = getattr(cm.presumed.written[path], "path", None)
    text = contents(cm, path) or ""
    cm.run_file(path, parse(text, template).body if template else _parsed_here(cm, text))


def _parsed_here(cm: Interpreter, code: str) -> list[CMakeCall]:
    cm.budget.steps += len(code) >> 5
    try:
        return parse(code, cm.call.location.path, cm.call.location.line or 1).body
    except InputError as error:
        raise ValueError(error.cause) from None


def include(cm: Interpreter, arguments: list[str]) -> None:
    name = arguments[0]
    path = None if posixpath.isabs(name) else module_file(cm, name)
    if path is None and not unknown_in(name) and _is_readable(cm, cm.directory.source_path(name)):
        path = cm.directory.source_path(name)
    standard = name.removeprefix(f"{cm.variables['CMAKE_ROOT']}/Modules/")
    is_standard = standard != name or (path is None and re.fullmatch(_CMAKE_MODULE, name))
    if path:
        run_script(cm, path, "NO_POLICY_SCOPE" not in arguments)
    elif is_standard:
        _include_standard(cm, standard.removesuffix(".cmake"))
    elif "OPTIONAL" not in arguments and not re.fullmatch(_MODELLED_FILE, posixpath.basename(name)):
        absent_include(cm, name)
    if result := value_after(arguments, "RESULT_VARIABLE"):
        cm.variables[result] = path or (name if is_standard else "NOTFOUND")


def _include_standard(cm: Interpreter, name: str) -> None:
    if name == "GNUInstallDirs":
        folders = {"BIN": "bin", "SBIN": "sbin", "LIB": "lib", "LIBEXEC": "libexec"}
        folders |= {"INCLUDE": "include", "DATA": "share", "DATAROOT": "share", "SYSCONF": "etc"}
        folders |= {"MAN": "share/man", "DOC": "share/doc"}
        for kind, folder in folders.items():
            cm.variables.declare(f"CMAKE_INSTALL_{kind}DIR", folder, "PATH")
            full = concat(cm.variables["CMAKE_INSTALL_PREFIX"], "/", folder)
            cm.variables[f"CMAKE_INSTALL_FULL_{kind}DIR"] = full
    elif name == "CTest":
        cm.invoke("option", ["BUILD_TESTING", "", "ON"])
    elif name.startswith("Find") and not name.startswith("FindPackage"):
        cm.invoke("find_package", [name.removeprefix("Find"), "NO_MODULE"])


def _include_guard(cm: Interpreter, arguments: list[str]) -> None:
    key = f"__INCLUDED_{cm.variables['CMAKE_CURRENT_LIST_FILE']}"
    tables = [cm.graph.global_properties] if "GLOBAL" in arguments else [cm.variables.normal]
    if "DIRECTORY" in arguments:
        tables = [directory.properties for directory in cm.directory.lineage()]
    cm.returning = any(key in table for table in tables)
    tables[0][key] = "TRUE"


def run_directory(cm: Interpreter, cmakelists: str) -> None:
    """Run the current directory's list file, then what was deferred to its end."""
    directory = cm.directory
    cm.variables.normal.update(
        CMAKE_CURRENT_SOURCE_DIR=directory.source, CMAKE_CURRENT_BINARY_DIR=directory.binary
    )
    run_script(cm, cmakelists, own_policies=False)
    for count, (_, call) in enumerate(cm.deferred.setdefault(directory, [])):
        if count > MAX_DEFERRED_CALLS:
            cause = f"more calls are deferred than the limit of {MAX_DEFERRED_CALLS:,}"
            raise cm.budget.error(cause, call.location)
        cm.run_file(cmakelists, [call])
    directory.variables = cm.variables.normal


def add_subdirectory(cm: Interpreter, arguments: list[str]) -> None:
    paths = [word for word in arguments if word not in ("EXCLUDE_FROM_ALL", "SYSTEM")]
    name, *rest = paths or ["?"]
    parent = cm.directory
    source = parent.source_path(name)
    cmakelists = posixpath.join(source, "CMakeLists.txt")
    if unknown_in(name) or not _is_readable(cm, cmakelists):
        cm.presumed.packages.setdefault(posixpath.basename(source).upper(), cm.call.location)
        if posixpath.basename(source) not in ("pybind11", "nanobind"):
            cm.note(
                f"`{cm.call.written()}` names a directory that was not found, so it is not audited"
            )
        return
    if any(filesystem.exists(posixpath.join(source, marker)) for marker in _MODELLED_TREES):
        cm.diagnostics.modelled_files.add(cmakelists)
        return
    binary = parent.binary_path(rest[0] if rest else posixpath.relpath(source, parent.source))
    if not rest and any(_is_same(source, above.source) for above in parent.lineage()):
        if cm.unresolved_condition:
            return
        raise LimitExceeded(f"{cm.call.written()} adds a directory to itself")
    child = Directory(source, binary, parent)
    child.is_excluded |= "EXCLUDE_FROM_ALL" in arguments
    parent.children.append(child)
    cm.graph.directories[source] = cm.graph.directories[binary] = cm.directory = child
    policies, site = cm.scope.policies, cm.call_site
    cm.call_site = None
    cm.variables.push()
    try:
        run_directory(cm, cmakelists)
    finally:
        cm.leave_scope()
        cm.directory, cm.scope.policies, cm.call_site = parent, policies, site


def _is_same(one: str, other: str) -> bool:
    return one == other or (
        filesystem.is_link(one) and filesystem.real_path(one) == filesystem.real_path(other)
    )


def _subdirs(cm: Interpreter, arguments: list[str]) -> None:
    for name in arguments:
        if name not in ("EXCLUDE_FROM_ALL", "PREORDER"):
            _defer(cm, cm.directory, "", "add_subdirectory", f"[==[{name}]==]")


def _defer(cm: Interpreter, directory: Directory, key: str, name: str, source: str) -> None:
    call = CMakeCall(name.lower(), source, cm.call.location, cm.call.guard)
    cm.deferred.setdefault(directory, []).append((key, call))


def _cmake_language(cm: Interpreter, arguments: list[str]) -> None:
    action = arguments[0]
    if action == "CALL":
        cm.returning = bool(cm.invoke(arguments[1].lower(), arguments[2:]))
    elif action == "EVAL" and unknown_in(*arguments):
        cm.add_unknown_flags("the code that cmake_language(EVAL) runs is not known")
    elif action == "EVAL":
        cm.run_code(_parsed_here(cm, join(arguments[2:], " ")))
    elif action == "DEFER":
        _language_defer(cm, arguments)


def _language_defer(cm: Interpreter, arguments: list[str]) -> None:
    options = arguments[: arguments.index("CALL")] if "CALL" in arguments else arguments
    where = cm.directory.source_path(value_after(options, "DIRECTORY", "."))
    directory = cm.graph.directories.get(where, cm.directory)
    pending = cm.deferred.setdefault(directory, [])
    if "CALL" in arguments:
        key = value_after(options, "ID", f"__{len(pending)}")
        if name := value_after(options, "ID_VAR"):
            cm.variables[name] = key
        # The call's own arguments are expanded when it runs, not now.
        rest = re.search(r"\bCALL\s+\S+(.*)", cm.call.source, re.DOTALL)
        _defer(cm, directory, key, arguments[len(options) + 1], rest[1] if rest else "")
    elif "CANCEL_CALL" in options:
        pending[:] = [entry for entry in pending if entry[0] not in options]
    elif name := value_after(options, "GET_CALL_IDS"):
        cm.variables[name] = join([key for key, _ in pending])


def _minimum_required(cm: Interpreter, arguments: list[str]) -> None:
    if arguments[0] != "VERSION":
        raise InvalidCall(f"expected VERSION, found `{arguments[0]}`")
    least, _, most = arguments[1].partition("...")
    wanted = version(most or least)
    cm.scope.policies = Policies(max(wanted, version(cm.variables["CMAKE_POLICY_VERSION_MINIMUM"])))
    if cm.call.name == "cmake_minimum_required":
        cm.variables["CMAKE_MINIMUM_REQUIRED_VERSION"] = least
    if version(least)[:2] > toolchain.NEWEST_CMAKE:
        newest = ".".join(map(str, toolchain.NEWEST_CMAKE))
        cm.note(f"this needs CMake {least}, and what changed after {newest} is not known")
    # Nobody configures with an older cmake than the project requires, or was last updated for.
    running = max(version(least), min(wanted, toolchain.NEWEST_CMAKE))
    if running > version(cm.variables["CMAKE_VERSION"]):
        cm.variables.update(toolchain.version_variables(running))


def _cmake_policy(cm: Interpreter, arguments: list[str]) -> None:
    action = arguments[0]
    if action == "VERSION":
        _minimum_required(cm, arguments)
    elif action == "SET":
        chosen = {**dict(cm.scope.policies.chosen), arguments[1]: arguments[2] == "NEW"}
        cm.scope.policies = cm.scope.policies._replace(chosen=tuple(chosen.items()))
    elif action == "GET":
        cm.variables[arguments[2]] = "NEW" if cm.scope.is_new(arguments[1]) else "OLD"
    elif action == "PUSH":
        cm.scope.saved_policies.append(cm.scope.policies)
    elif action == "POP":
        cm.scope.policies = cm.scope.saved_policies.pop()


def _message(cm: Interpreter, arguments: list[str]) -> None:
    if arguments[:1] in (["FATAL_ERROR"], ["SEND_ERROR"]) and not cm.unresolved_condition:
        cm.diagnostics.fatal_errors.setdefault(
            cm.call.location, " ".join("".join(arguments[1:]).split())
        )


COMMANDS: dict[str, Handler] = {
    "include": include,
    "include_guard": _include_guard,
    "add_subdirectory": add_subdirectory,
    "subdirs": _subdirs,
    "cmake_language": _cmake_language,
    "cmake_minimum_required": _minimum_required,
    "cmake_policy": _cmake_policy,
    "message": _message,
}
