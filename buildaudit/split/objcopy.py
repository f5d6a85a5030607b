"""Finding and running the objcopy programs of this machine, and the addr2line beside each."""

import functools
import glob
import os
import shutil
import signal
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from buildaudit import tools
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile
from buildaudit.errors import ToolError
from buildaudit.split.sections import DEBUG_LINK, MINI_DEBUGINFO, Stripping

MAX_OBJCOPY_SECONDS = 3600
MAX_ADDR2LINE_SECONDS = 120

_SHORTAGES = (
    "No space left",
    "quota exceeded",
    "File too large",
    "File size limit",
    "Input/output error",
    "memory exhausted",
    "Killed",
)
# Where a cross toolchain's name does not start with ours for the machine.
_CROSS_PREFIXES = {"x86-64": "x86_64", "x86": "i686", "s390": "s390x", "riscv": "riscv64"}


class Rejected(ToolError):
    """This objcopy failed on the file; another one may succeed."""


class UnknownMachine(Rejected):
    """This objcopy was not built for the file's machine."""


class Objcopy(NamedTuple):
    path: str

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    def keep_debug(self, source: str, target: str, compress: bool, added: str | None) -> None:
        """`added` is one more section, as NAME=FILE."""
        options = ["--compress-debug-sections=zlib"] if compress else []
        options += ["--add-section", added] if added else []
        self._run("--only-keep-debug", *options, "-R", DEBUG_LINK, source, target)

    def strip(self, source: str, target: str, link_to: str, stripping: Stripping) -> None:
        # LLVM's own --strip-all drops every section that is not loaded, whatever it holds.
        strip_all = "--strip-all-gnu" if _is_llvm(self.path) else "--strip-all"
        how = "--strip-debug" if stripping.keep_symbols else strip_all
        options = [how, "-R", DEBUG_LINK, f"--add-gnu-debuglink={link_to}"]
        if mini := stripping.mini_debuginfo:
            options += ["-R", MINI_DEBUGINFO, "--add-section", f"{MINI_DEBUGINFO}={mini}"]
        self._run(*options, source, target)

    def resolve(self, path: str, addresses: Sequence[int]) -> str | None:
        """The function and line of each address; None without an addr2line that reads the file."""
        program = _addr2line_beside(self.path)
        if not program:
            return None
        argv = [program, "-f", "-e", path, *map(hex, addresses)]
        outcome = tools.run(argv, timeout=MAX_ADDR2LINE_SECONDS, env={"DEBUGINFOD_URLS": ""})
        return outcome.stdout if outcome.status == 0 else None

    def _run(self, *arguments: str) -> None:
        outcome = tools.run([self.path, *arguments], timeout=MAX_OBJCOPY_SECONDS, env=_english())
        if outcome.status == 0:
            return
        if "Unable to recognise" in outcome.stderr or "format not recognized" in outcome.stderr:
            raise UnknownMachine(f"{self.name} cannot read it")
        if outcome.timed_out:
            raise ToolError(f"{self.name} took over {MAX_OBJCOPY_SECONDS} seconds")
        if outcome.status < 0:
            cause = signal.strsignal(-outcome.status)
        else:  # the message starts with the names of temporary files, which mean nothing
            cause = outcome.stderr.strip().rpartition("\n")[2].rpartition(": ")[2]
        # No other tool is tried after a full disk or the like: output must be reproducible.
        is_shortage = any(shortage in f"{outcome.stderr}{cause}" for shortage in _SHORTAGES)
        failure = ToolError if is_shortage else Rejected
        raise failure(f"{self.name} failed: {cause or f'exit status {outcome.status}'}")


def named(program: str) -> Objcopy:
    path = shutil.which(program)
    if not path:
        raise ToolError(f"--objcopy: there is no program {program}")
    return Objcopy(os.path.abspath(path))


def installed_for(elf: ElfFile) -> Iterator[Objcopy]:
    """Each objcopy that may handle the file, best first. Later ones are looked for on demand."""
    seen = set()
    for pattern in ("objcopy", f"{_cross_prefix(elf)}*-objcopy", "llvm-objcopy", "llvm-objcopy-*"):
        for path, real in _on_path(pattern, os.environ.get("PATH", os.defpath)):
            if real not in seen:
                seen.add(real)
                yield Objcopy(path)


def what_to_install(elf: ElfFile) -> str:
    machine = c.MACHINE_NAMES.get(elf.machine)
    prefix = _cross_prefix(elf)
    native = prefix == os.uname().machine or not machine
    package = "binutils" if native else f"binutils-{prefix.replace('_', '-')}-linux-gnu"
    return (
        f"no objcopy here handles {machine or 'such'} files; "
        f"install {package} or llvm, or name one with --objcopy"
    )


def _cross_prefix(elf: ElfFile) -> str:
    machine = c.MACHINE_NAMES.get(elf.machine, "unknown")
    if machine == "powerpc64" and elf.order == "<":
        return "powerpc64le"
    return _CROSS_PREFIXES.get(machine, machine)


@functools.cache
def _on_path(pattern: str, search_path: str) -> list[tuple[str, str]]:
    """The programs on PATH that match, each with its symlinks resolved."""
    # A relative entry would run whatever the tree being split happens to hold.
    directories = filter(os.path.isabs, search_path.split(os.pathsep))
    return [
        (path, os.path.realpath(path))
        for directory in directories
        for path in sorted(glob.glob(os.path.join(glob.escape(directory), pattern)))
        if os.path.isfile(path) and os.access(path, os.X_OK)
    ]


@functools.cache
def _english() -> dict[str, str]:
    """The environment that makes objcopy's messages English. Empty if they are: it is faster."""
    settings = (os.environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    is_english = all(value.startswith(("C", "POSIX", "en_")) for value in settings if value)
    return {} if is_english else {"LC_ALL": "C"}


@functools.cache
def _is_llvm(path: str) -> bool:
    return "LLVM" in tools.run([path, "--version"], timeout=MAX_OBJCOPY_SECONDS).stdout


@functools.cache
def _addr2line_beside(objcopy: str) -> str | None:
    directory, name = os.path.split(objcopy)
    beside = os.path.join(directory, name.replace("objcopy", "addr2line"))
    names = [beside] * (beside != objcopy) + ["addr2line", "llvm-addr2line"]
    return next(filter(None, map(shutil.which, names)), None)
