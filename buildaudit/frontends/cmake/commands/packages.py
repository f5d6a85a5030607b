"""Dependencies. Each is taken to be found; the well-known ones bring their usual variables."""

from buildaudit.frontends.cmake.commands.findcuda import architecture_flags
from buildaudit.frontends.cmake.commands.keywords import value_after
from buildaudit.frontends.cmake.commands.languages import enable_language
from buildaudit.frontends.cmake.commands.structure import add_subdirectory, module_file, run_script
from buildaudit.frontends.cmake.commands.targets import new_target
from buildaudit.frontends.cmake.language.interpreter import Handler, Interpreter
from buildaudit.frontends.cmake.language.text import join, split_list
from buildaudit.frontends.common import filesystem, platform
from buildaudit.frontends.common.traced_string import UnknownNonEmpty, placeholder, with_origin

_CUDA = platform.CUDA_ROOT
_MAJOR, _MINOR, _PATCH = platform.CUDA_VERSION.split(".")
_CUDA_LIBRARIES = (
    "cudart cublas cublasLt cufft curand cusolver cusparse nvrtc cuda_driver nvml cupti"
)
_VARIABLES = {
    "CUDAToolkit": {
        "CUDAToolkit_VERSION": platform.CUDA_VERSION,
        "CUDAToolkit_VERSION_MAJOR": _MAJOR,
        "CUDAToolkit_VERSION_MINOR": _MINOR,
        "CUDAToolkit_VERSION_PATCH": _PATCH,
        "CUDAToolkit_NVCC_EXECUTABLE": f"{_CUDA}/bin/nvcc",
        "CUDAToolkit_BIN_DIR": f"{_CUDA}/bin",
        "CUDAToolkit_TARGET_DIR": _CUDA,
        **{
            f"CUDA_{name}_LIBRARY": f"{_CUDA}/lib64/lib{name}.so"
            for name in _CUDA_LIBRARIES.split()
        },
    },
    "CUDA": {
        "CUDA_VERSION": f"{_MAJOR}.{_MINOR}",
        "CUDA_VERSION_STRING": f"{_MAJOR}.{_MINOR}",
        "CUDA_VERSION_MAJOR": _MAJOR,
        "CUDA_VERSION_MINOR": _MINOR,
    },
    "Threads": {"CMAKE_THREAD_LIBS_INIT": "", "CMAKE_USE_PTHREADS_INIT": "1"},
    "OpenMP": {f"OpenMP_{language}_FLAGS": "-fopenmp" for language in ("C", "CXX", "Fortran")},
    "MPI": {"MPI_C_COMPILER": "mpicc", "MPI_CXX_COMPILER": "mpicxx"},
    "SWIG": {"SWIG_USE_FILE": "UseSWIG"},
    "Git": {"GIT_EXECUTABLE": "/usr/bin/git"},
    "PkgConfig": {"PKG_CONFIG_FOUND": "TRUE", "PKG_CONFIG_EXECUTABLE": "/usr/bin/pkg-config"},
}
_CACHE_ENTRIES = {
    "CUDA": {
        "CUDA_NVCC_FLAGS": "",
        "CUDA_NVCC_EXECUTABLE": f"{_CUDA}/bin/nvcc",
        "CUDA_TOOLKIT_ROOT_DIR": _CUDA,
        "CUDA_PROPAGATE_HOST_FLAGS": "ON",
        "CUDA_HOST_COMPILATION_CPP": "ON",
    },
    "HIP": {"HIP_HIPCC_EXECUTABLE": "/opt/rocm/bin/hipcc", "HIP_PROPAGATE_HOST_FLAGS": "ON"},
}
_OTHER_PREFIXES = {"PythonInterp": "PYTHON", "PythonLibs": "PYTHON"}
_HIP_DEVICE = ("hip::device", "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-x hip>")
_IMPORTED_OPTIONS = {
    "OpenMP": [
        (f"OpenMP::OpenMP_{language}", f"$<$<COMPILE_LANGUAGE:{language}>:-fopenmp>")
        for language in ("C", "CXX", "Fortran")
    ],
    "hip": [_HIP_DEVICE],
    "HIP": [_HIP_DEVICE],
}


def _find_package(cm: Interpreter, arguments: list[str]) -> None:
    name, variables = arguments[0], cm.variables
    if variables.is_on(f"CMAKE_DISABLE_FIND_PACKAGE_{name}"):
        variables.update({f"{name}_FOUND": "FALSE", f"{name.upper()}_FOUND": "FALSE"})
        return
    by_module = not {"CONFIG", "NO_MODULE"} & set(arguments) and name not in cm.presumed.finding
    module = module_file(cm, f"Find{name}") if by_module else None
    if module and name not in ("CUDA", "CUDAToolkit", "HIP"):
        variables["CMAKE_FIND_PACKAGE_NAME"] = name
        cm.presumed.finding.add(name)
        run_script(cm, module)
        cm.presumed.finding.remove(name)
    _mark_found(cm, arguments)
    variables.update(_VARIABLES.get(name, {}))
    for entry, value in _CACHE_ENTRIES.get(name, {}).items():
        variables.declare(entry, value)
    for prefix in (name, _OTHER_PREFIXES.get(name, name)):
        cm.presumed.packages.setdefault(prefix.upper(), cm.call.location)
    if name.startswith("CUDA"):
        cm.presumed.found.add(_CUDA)
    if name in ("Torch", "Caffe2"):
        _configure_torch(cm)
    for target, options in _IMPORTED_OPTIONS.get(name, ()):
        imported = new_target(cm, target, "INTERFACE_LIBRARY", ["IMPORTED"])
        imported.properties["INTERFACE_COMPILE_OPTIONS"] = options


def _configure_torch(cm: Interpreter) -> None:
    """A CUDA build of PyTorch enables CUDA, and moves CUDA_NVCC_FLAGS into CMAKE_CUDA_FLAGS."""
    variables = cm.variables
    cm.presumed.packages.setdefault("TORCH", cm.call.location)
    variables["TORCH_CXX_FLAGS"] = ""
    if variables.is_on("PYTORCH_FOUND_HIP") or variables.is_on("CMAKE_DISABLE_FIND_PACKAGE_CUDA"):
        return
    for package in ("CUDA", "CUDAToolkit"):
        _find_package(cm, [package, "NO_MODULE"])
    enable_language(cm, ["CUDA"])
    variables["CMAKE_CUDA_ARCHITECTURES"] = "OFF"
    wanted = variables["TORCH_CUDA_ARCH_LIST"] or variables.lookup("ENV", "TORCH_CUDA_ARCH_LIST")
    flags = [*split_list(variables["CUDA_NVCC_FLAGS"]), *architecture_flags(cm, [wanted])]
    if variables.is_on("CUDA_DEVICE_DEBUG"):
        place = cm.place()._replace(via="CUDA_DEVICE_DEBUG")
        flags += [with_origin(flag, place) for flag in ("-g", "-G")]
    flags += ["--expt-relaxed-constexpr", "--expt-extended-lambda"]
    variables["CUDA_NVCC_FLAGS"] = join(flags)
    variables["CMAKE_CUDA_FLAGS"] = join([variables["CMAKE_CUDA_FLAGS"], *flags], " ")


def _unknown_result(cm: Interpreter, arguments: list[str]) -> None:
    reason = f"the result of {cm.call.name}() depends on the machine"
    cm.variables[arguments[0]] = placeholder(
        arguments[0], UnknownNonEmpty(cm.call.location, reason, False)
    )


def _generated_sources(cm: Interpreter, arguments: list[str]) -> None:
    cm.variables[arguments[0]] = cm.directory.binary_path(f"{arguments[0]}.pb.cc")


def _mark_found(cm: Interpreter, arguments: list[str]) -> None:
    name = arguments[0]
    cm.variables.update({f"{name}_FOUND": "TRUE", f"{name.upper()}_FOUND": "TRUE"})


def _pkg_check_modules(cm: Interpreter, arguments: list[str]) -> None:
    cm.variables.declare(f"{arguments[0]}_FOUND", "1", "INTERNAL")
    cm.presumed.packages.setdefault(arguments[0].upper(), cm.call.location)


def _declare_content(cm: Interpreter, arguments: list[str]) -> None:
    folder = value_after(arguments, "SOURCE_DIR")
    if folder and not any(word.endswith(("_REPOSITORY", "URL")) for word in arguments):
        source = cm.directory.source_path(folder)
        cm.graph.global_properties.setdefault(f"__CONTENT_{arguments[0].lower()}", source)


def _populate(cm: Interpreter, arguments: list[str]) -> str | None:
    """The content's directory, if it is in the project and no download."""
    name = arguments[0].lower()
    source = cm.variables[f"FETCHCONTENT_SOURCE_DIR_{name.upper()}"]
    source = source or cm.graph.global_properties.get(f"__CONTENT_{name}", "")
    reason = f"{arguments[0]} is downloaded when the project is configured"
    elsewhere = placeholder(f"{name}_SOURCE_DIR", UnknownNonEmpty(cm.call.location, reason, False))
    cm.presumed.packages.setdefault(name.upper(), cm.call.location)
    for prefix in (name, arguments[0]):
        cm.variables[f"{prefix}_POPULATED"] = "TRUE"
        cm.variables[f"{prefix}_SOURCE_DIR"] = source or elsewhere
        cm.variables[f"{prefix}_BINARY_DIR"] = f"{cm.top.binary}/_deps/{name}-build"
    return source or None


def _make_available(cm: Interpreter, arguments: list[str]) -> None:
    for name in arguments:
        source = _populate(cm, [name])
        if source and source not in cm.graph.directories and filesystem.is_dir(source):
            add_subdirectory(cm, [source, cm.variables[f"{name}_BINARY_DIR"]])


def _cpm_add_package(cm: Interpreter, arguments: list[str]) -> None:
    shorthand = arguments[0].rpartition("/")[2].partition("@")[0].partition("#")[0]
    name = value_after(arguments, "NAME", shorthand)
    _declare_content(cm, [name, *arguments])
    _make_available(cm, [name])
    cm.variables[f"{name}_ADDED"] = "YES"


def _default_build_type(cm: Interpreter, arguments: list[str]) -> None:
    if not cm.variables["CMAKE_BUILD_TYPE"]:
        cm.variables.write(cm.variables.cache, "CMAKE_BUILD_TYPE", arguments[0])


def _external_project(cm: Interpreter, arguments: list[str]) -> None:
    new_target(cm, arguments[0], "UTILITY", [])
    cm.note(
        f"the external project {arguments[0]} has a build of its own, which is not audited here"
    )


def _external_property(cm: Interpreter, arguments: list[str]) -> None:
    reason = f"{arguments[0]} is an external project"
    for name in arguments[1:]:
        cm.variables[name] = placeholder(name, UnknownNonEmpty(cm.call.location, reason, False))


COMMANDS: dict[str, Handler] = {
    "find_package": _find_package,
    "find_dependency": _find_package,
    "rapids_find_package": _find_package,
    "rapids_cmake_build_type": _default_build_type,
    "find_package_handle_standard_args": _mark_found,
    "protobuf_generate_cpp": _generated_sources,
    "pkg_get_variable": _unknown_result,
    "find_jar": _unknown_result,
    "gnuinstalldirs_get_absolute_install_dir": _unknown_result,
    "pkg_check_modules": _pkg_check_modules,
    "pkg_search_module": _pkg_check_modules,
    "fetchcontent_declare": _declare_content,
    "fetchcontent_populate": _populate,
    "fetchcontent_makeavailable": _make_available,
    "cpmaddpackage": _cpm_add_package,
    "cpmfindpackage": _cpm_add_package,
    "externalproject_add": _external_project,
    "externalproject_get_property": _external_property,
}
