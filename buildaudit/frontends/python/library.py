"""What the standard library and torch answer on the assumed machine: Linux, with CUDA and a GPU."""

import collections
import itertools
import math
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple

from buildaudit.frontends.common import platform, traced_string
from buildaudit.frontends.python.methods import dict_method, shell_split
from buildaudit.frontends.python.paths import OTHER_ACCELERATORS, ScriptPaths
from buildaudit.frontends.python.state import ScriptState
from buildaudit.frontends.python.values import (
    Namespace,
    ScriptClass,
    ScriptError,
    ScriptObject,
    UnknownValue,
    Value,
    as_items,
    as_text,
    check_count,
    flattened,
    holds_flags,
    is_sequence,
    unknown_within,
)
from buildaudit.model.build import Word
from buildaudit.model.place import Location, Unknown

PYTHON_FLAGS = "-DNDEBUG -g -O3"  # what CPython's configure chooses
_PYTHON_VERSION = (3, 12, 0)
_TORCH_VERSION = "2.14.1"
_CUDA_RELEASE = platform.CUDA_VERSION.rpartition(".")[0]
_NVCC_VERSION = (
    "nvcc: NVIDIA (R) Cuda compiler driver\nCopyright (c) NVIDIA Corporation\nBuilt on 1\n"
    f"Cuda compilation tools, release {_CUDA_RELEASE}, V{platform.CUDA_VERSION}\n"
    f"Build cuda_{_CUDA_RELEASE}.r{_CUDA_RELEASE}/compiler.0_0\n"
)
# The names of functions and programs that give versions, paths, libraries or architectures.
_GIVES_NO_FLAGS = re.compile(
    r"(?i)version|include|arch|gencode|capabilit|path|dir|prefix|pkg.?config|-config|lib|count"
    r"|\bgit\b|which|root|home|name|smi|abi|time|date|memory|propert"
)
_BUILD_TOOLS = re.compile(
    r"(?<![^\s/])(cmake\d?|g?make|ninja|meson|bazel\w*|cargo|scons|nvcc|configure|[\w-]*build\w*\.sh)"
    r"(?!\S)"
)

_CONSTANTS: dict[str, Value] = {
    "os.name": "posix",
    "os.sep": "/",
    "os.path.sep": "/",
    "os.pathsep": ":",
    "os.linesep": "\n",
    "os.curdir": ".",
    "os.path.curdir": ".",
    "os.pardir": "..",
    "os.path.pardir": "..",
    "sys.platform": platform.SYSTEM.lower(),
    "sys.executable": "python",
    "sys.maxsize": (1 << 63) - 1,
    "sys.byteorder": "little",
    "sys.version_info": _PYTHON_VERSION,
    "sys.version_info.major": _PYTHON_VERSION[0],
    "sys.version_info.minor": _PYTHON_VERSION[1],
    "sys.implementation.name": "cpython",
    "typing.TYPE_CHECKING": False,
    "torch.__version__": _TORCH_VERSION,
    "torch.version.cuda": _CUDA_RELEASE,
    "torch.version.hip": None,
    "torch.version.xpu": None,
    "torch.version.debug": False,
    "torch._C._GLIBCXX_USE_CXX11_ABI": True,
}
# What these return, whatever their arguments.
_RESULTS: dict[str, Value] = {
    "platform.system": platform.SYSTEM,
    "platform.machine": platform.PROCESSOR,
    "platform.processor": platform.PROCESSOR,
    "platform.platform": f"{platform.SYSTEM}-{platform.KERNEL_VERSION}-{platform.PROCESSOR}",
    "platform.architecture": ("64bit", "ELF"),
    "platform.python_implementation": "CPython",
    "sysconfig.get_platform": f"linux-{platform.PROCESSOR}",
    "distutils.util.get_platform": f"linux-{platform.PROCESSOR}",
    "distutils.ccompiler.get_default_compiler": "unix",
    "torch.cuda.is_available": True,
    "torch.backends.cuda.is_built": True,
    "torch.cuda._is_compiled": True,
    "torch.cuda.device_count": 1,
    "torch.compiled_with_cxx11_abi": True,
}
# These give back their argument, in the form that it has here.
_CONVERSIONS = (
    *("packaging.version.parse", "packaging.version.Version", "pkg_resources.parse_version"),
    *("pkg_resources.packaging.version.parse", "torch.torch_version.TorchVersion"),
    *("distutils.version.LooseVersion", "distutils.version.StrictVersion", "shlex.quote"),
)


class Process(NamedTuple):
    """A program that the script, or a library on its behalf, would start."""

    arguments: Value  # a list, or a string for the shell
    directory: Value
    env: Mapping[str, Value]
    location: Location
    assumed: tuple[Unknown, ...]  # the undecided conditions under which it is started
    extension: ScriptObject | None = None  # what a modelled library starts it for


class RecordingEnvironment(dict[str, Value]):
    """`os.environ`. It notes where each variable is first read, and with what default."""

    def __init__(self, state: ScriptState, values: Mapping[str, Value]) -> None:
        super().__init__(values)
        self._state = state
        self.reads: dict[str, tuple[Location, Value]] = {}

    def get(self, name: str, default: Value = None) -> Value:
        self.reads.setdefault(str(name), (self._state.location, default))
        return super().get(name, default)

    def __getitem__(self, name: str) -> Value:
        self.get(name)
        return super().__getitem__(name)


class RecordingArguments(list[Value]):
    """`sys.argv`. It notes where each option is first looked for."""

    def __init__(self, state: ScriptState, arguments: list[str]) -> None:
        super().__init__(arguments)
        self._state = state
        self.reads: dict[str, Location] = {}

    def __contains__(self, option: object) -> bool:
        self.reads.setdefault(str(option), self._state.location)
        return super().__contains__(option)


class ScriptLibrary:
    """`names` holds each modelled constant and function under its dotted name."""

    def __init__(
        self, state: ScriptState, paths: ScriptPaths, env: Mapping[str, str], options: list[str]
    ) -> None:
        self._state = state
        self._paths = paths
        given = {
            name: traced_string.with_origin(value, Word("", via=name))
            for name, value in env.items()
        }
        self.environment = RecordingEnvironment(state, {"CUDA_HOME": platform.CUDA_ROOT, **given})
        self.arguments = RecordingArguments(state, ["setup.py", "bdist_wheel", *options])
        self.module_path: list[Value] = []
        self.processes: list[Process] = []
        self.unknowns: list[Unknown] = []  # what could have been built, but is not known
        flags = traced_string.from_pieces([Word(PYTHON_FLAGS, via="Python's own flags")])
        config = {"CC": "gcc", "CXX": "g++", "CFLAGS": flags, "OPT": flags, "EXT_SUFFIX": ".so"}
        self.names: dict[str, Value] = {
            **_CONSTANTS,
            **{name: _returning(result) for name, result in _RESULTS.items()},
            **dict.fromkeys(_CONVERSIONS, as_text),
            **paths.functions(),
            "os.environ": self.environment,
            "os.getenv": dict_method(state, self.environment, "get"),
            "os.system": self._call,
            "sys.argv": self.arguments,
            "sys.path": self.module_path,
            "subprocess.call": self._call,
            "subprocess.check_call": self._call,
            "subprocess.check_output": self._output,
            "distutils.spawn.spawn": self._call,
            "distutils.spawn.find_executable": _which,
            "distutils.util.strtobool": lambda text: (
                text.lower() in ("1", "y", "yes", "true", "on")
            ),
            "shutil.which": _which,
            "shlex.split": shell_split,
            "copy.copy": lambda value: _copy(value, 1),
            "copy.deepcopy": lambda value: _copy(value, 3),
            "collections.OrderedDict": dict,
            "collections.defaultdict": collections.defaultdict,
            "collections.namedtuple": _named_tuple,
            "itertools.chain": lambda *lists: _chain(lists),
            "itertools.chain.from_iterable": _chain,
            "itertools.product": _product,
            "<model>.spawn": self._spawn,
            "<model>.output_of": self._output,
            "<model>.report_unknown": self._report_unknown,
            "<model>.runs_build_tool": lambda: any(map(is_build_tool, self.processes)),
        }
        for module in ("sysconfig", "distutils.sysconfig", "setuptools._distutils.sysconfig"):
            self.names[f"{module}.get_config_var"] = config.get
            self.names[f"{module}.get_config_vars"] = lambda *names: (
                [config.get(name) for name in names] if names else config
            )

    def result_of_call(self, dotted_name: str, arguments: list[Value]) -> Value:
        """For a function that has no model."""
        if OTHER_ACCELERATORS.search(dotted_name):
            if "is_" in dotted_name:
                return False
            if self._state.open_try_blocks:
                raise ScriptError
        name = dotted_name.rpartition(".")[2]
        gives_flags = holds_flags(arguments) or may_give_flags(dotted_name)
        return self._state.unknown(f"the result of `{name}()` is not known", gives_flags)

    def _spawn(
        self, arguments: Value, extension: ScriptObject | None = None, **given: Value
    ) -> None:
        state, env = self._state, given.get("env")
        process = Process(
            list(arguments) if is_sequence(arguments) else arguments,
            self._paths.absolute(given.get("cwd") or "."),
            dict(env if isinstance(env, dict) else self.environment),
            extension.location if extension else state.location,
            (*state.assumed, *(extension.assumed if extension else ())),
            extension,
        )
        self.processes.append(process)

    def _report_unknown(self, values: Value, what: str) -> None:
        for value in flattened(values):
            if isinstance(value, UnknownValue):
                place, cause = value.unknown[:2]
                self.unknowns.append(Unknown(place, f"{what} are not all known: {cause}"))

    def _call(self, args: Value, **options: Value) -> int:
        self._output(args, **options)
        return 0

    def _output(self, args: Value, **options: Value) -> Value:
        words = as_items(args) if not isinstance(args, str) else shell_split(args)
        program = posixpath.basename(as_text(words[0])) if words else ""
        if OTHER_ACCELERATORS.match(program) and self._state.open_try_blocks:
            raise ScriptError
        if program == "nvcc" and words[1:] in (["-V"], ["--version"]):
            return _NVCC_VERSION
        if program == "which" and len(words) == 2:
            return _which(words[1])
        self._spawn(args, cwd=options.get("cwd"), env=options.get("env"))
        spelled = " ".join(word for word in words if isinstance(word, str))
        reason = f"the output of `{program}` is not known"
        return self._state.unknown(reason, may_give_flags(spelled))


def may_give_flags(name: str) -> bool:
    """By the name of a function, a constant or a program that has no model."""
    return not _GIVES_NO_FLAGS.search(name)


def is_build_tool(process: Process) -> bool:
    """Whether the script itself starts a compiler or a build system, and not to ask its version."""
    text = " ".join(word for word in flattened(process.arguments) if isinstance(word, str))
    return not process.extension and bool(_BUILD_TOOLS.search(text)) and "-version" not in text


def _returning(result: Value) -> Value:
    return lambda *args, **keywords: result


def _which(program: Value, **options: Value) -> str | None:
    if unknown_within(program):
        raise TypeError("not known")
    if OTHER_ACCELERATORS.search(program) or program in ("ccache", "sccache", "cl", "cl.exe"):
        return None
    directory = f"{platform.CUDA_ROOT}/bin" if program == "nvcc" else "/usr/bin"
    return posixpath.join(directory, as_text(program))


def _named_tuple(name: str, fields: Value, **options: Value) -> ScriptClass:
    cls = ScriptClass(name, [], Namespace())
    cls.fields = fields.replace(",", " ").split() if isinstance(fields, str) else list(fields)
    return cls


def _copy(value: Value, depth: int) -> Value:
    if isinstance(value, list) and depth:
        return [_copy(item, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {key: _copy(item, depth - 1) for key, item in value.items()}
    if isinstance(value, ScriptObject) and depth:
        copied = ScriptObject(value.cls, value.location, value.assumed)
        copied.attributes.update(_copy(value.attributes, depth))
        return copied
    return value


def _chain(lists: Value) -> list[Value]:
    parts = [as_items(items) for items in as_items(lists)]
    check_count(sum(map(len, parts)))
    return [item for part in parts for item in part]


def _product(*lists: Value) -> list[Value]:
    factors = [as_items(items) for items in lists]
    check_count(math.prod(map(len, factors)))
    return list(itertools.product(*factors))
