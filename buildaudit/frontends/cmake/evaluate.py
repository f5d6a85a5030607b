"""One configure of a source tree: what `cmake -S . -B build -D...` does before it generates."""

import posixpath
from collections.abc import Mapping

from buildaudit.frontends.cmake import toolchain
from buildaudit.frontends.cmake.commands import (
    assignments,
    bindings,
    custom,
    files,
    findcuda,
    languages,
    lists,
    packages,
    paths,
    probes,
    properties,
    strings,
    structure,
    targets,
    unresolved,
)
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.sampling import CallSampler
from buildaudit.frontends.cmake.sources import Sources
from buildaudit.frontends.common import filesystem

# Commands of CMake and its modules that cannot change a flag.
_WITHOUT_EFFECT = """
    add_compiler_export_flags add_feature_info add_file_dependencies add_flex_bison_dependency
    add_jar add_test bison_target block build_command check_pie_supported cmake_diagnostic
    cmake_file_api cmake_instrumentation cmake_print_properties cmake_print_variables
    configure_package_config_file cpack_add_component cpack_add_component_group
    cpack_add_install_type cpack_configure_downloads create_javadoc create_test_sourcelist
    cuda_add_cublas_to_target cuda_add_cufft_to_target cuda_build_clean_target
    cuda_include_directories define_property discover_tests doxygen_add_docs enable_testing export
    export_library_dependencies externaldata_add_target externaldata_add_test
    externalproject_add_step externalproject_add_stepdependencies externalproject_add_steptargets
    feature_summary fetchcontent_getproperties fetchcontent_setpopulated find_package_message
    flex_target fortrancinterface_header fortrancinterface_verify generate_export_header
    get_test_property gettext_create_translations gettext_process_po_files gettext_process_pot_file
    gtest_add_tests gtest_discover_tests include_directories include_regular_expression
    install_files install_jar install_programs link_directories load_cache make_directory
    mark_as_advanced print_enabled_features protobuf_generate protobuf_generate_python
    pybind11_extension select_library_configurations set_feature_info set_package_info
    set_package_properties set_tests_properties source_group swig_link_libraries
    target_include_directories target_link_directories target_precompile_headers variable_watch
    write_basic_package_version_file write_compiler_detection_header
"""


def _credited(handler: Handler) -> Handler:
    """What a modelled macro adds is credited to it: the user's line does not spell it."""

    def modelled(cm: Interpreter, arguments: list[str]) -> None:
        cm.via = cm.call.name
        try:
            handler(cm, arguments)
        finally:
            cm.via = ""

    return modelled


_MODULES = [assignments, custom, files, findcuda, languages, lists, packages, paths, probes]
_MODULES += [properties, strings, structure, targets]
HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(_WITHOUT_EFFECT.split(), lambda cm, arguments: None),
    **{name: handler for module in _MODULES for name, handler in module.COMMANDS.items()},
    **{name: _credited(handler) for name, handler in bindings.COMMANDS.items()},
}


def start(
    sources: Sources, binary: str, cache: Mapping[str, str], environment: Mapping[str, str]
) -> Interpreter:
    """cmake as it stands before the first line is read."""
    cm = Interpreter(sources, binary, environment, HANDLERS, unresolved.unknown_command)
    cm.variables.cache.update({"CMAKE_GENERATOR": "Unix Makefiles", **cache})
    cm.variables.update(toolchain.HOST_VARIABLES)
    cm.variables.update(toolchain.version_variables(toolchain.CMAKE_VERSION))
    cm.variables.update({"CMAKE_SOURCE_DIR": sources.top, "CMAKE_BINARY_DIR": binary})
    cm.variables["CMAKE_HOME_DIRECTORY"] = sources.top
    return cm


def _implicit_project(cm: Interpreter) -> None:
    """cmake supplies a project() that is missing. A file with no preamble at all is a fragment."""
    names = {call.name for call in cm.sources.script(cm.sources.cmakelists).calls}
    if "project" in names:
        return
    is_fragment = "cmake_minimum_required" not in names
    cm.invoke("project", ["Project", "C", "CXX", *["CUDA", "HIP"] * is_fragment])
    above = posixpath.join(posixpath.dirname(cm.top.source), "CMakeLists.txt")
    if cm.sources.holds(above) and filesystem.is_file(above):
        cm.add_unknown_flags(
            "this file has no project(), so the one above it may add flags: check that one"
        )


def evaluate(
    sources: Sources,
    binary: str,
    cache: Mapping[str, str],
    environment: Mapping[str, str],
    exhaustive: bool = True,
) -> Interpreter:
    cm = start(sources, binary, cache, environment)
    cm.sampler = None if exhaustive else CallSampler()
    try:
        _implicit_project(cm)
        structure.run_directory(cm, sources.cmakelists)
    except RecursionError:
        raise cm.budget.error("calls and blocks nest too deeply") from None
    return cm
