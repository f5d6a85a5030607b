"""The file under test: what the profilers are asked about, and why they might not answer."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.device.images import cubins
from buildaudit.binary.device.names import is_runtime
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.dwarf import has_dwarf, read_units
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.functions import Function
from buildaudit.binary.elf.host import device_code
from buildaudit.binary.elf.linkage import Linkage
from buildaudit.binary.elf.memory import Memory
from buildaudit.binary.elf.scan import scan
from buildaudit.binary.facts import DeviceCode
from buildaudit.binary.mapping import map_file
from buildaudit.binary.read import read_artifacts
from buildaudit.binary.source import Source
from buildaudit.engine.artifact_advice import DEBUG_FAULT_ADVICE
from buildaudit.errors import InputError
from buildaudit.model.artifact import Artifact, Host
from buildaudit.model.device import Image
from buildaudit.model.reading import ReadOptions
from buildaudit.model.verify import Problem, VerifyRequest
from buildaudit.verify.results import GENERATE, NotTested, named, short_path, spread

_KINDS = {"object": "an object file", "debug-file": "a debug file"}


def read_file(path: str, options: ReadOptions | None = None) -> tuple[Artifact, ...]:
    reading = read_artifacts([path], options or ReadOptions())
    if reading.errors:
        raise reading.errors[0]
    if not reading.artifacts:
        raise InputError(path, "holds no binary")
    return reading.artifacts


class InputFile:
    def __init__(self, request: VerifyRequest) -> None:
        self.path = request.path
        self.name = os.path.basename(request.path)
        self._request = request
        artifacts = read_file(self.path, ReadOptions(request.debug_dirs))
        if [artifact.path for artifact in artifacts] != [self.path]:
            raise InputError(self.path, "an archive; unpack it, and verify a file from it")
        self._artifact = artifacts[0]
        self.is_at = cache(self._is_at)

    @property
    def host(self) -> Host:
        if not self._artifact.host:
            raise NotTested(f"{self.name} holds no host code")
        return self._artifact.host

    def require_command(self) -> None:
        if not self._request.command:
            raise NotTested(
                "no command was given", "add `-- COMMAND`, a command that runs this file"
            )

    def require_linked_elf(self) -> None:
        if self.host.format != "elf":
            raise NotTested(f"{self.name} is not an ELF file")
        if kind := _KINDS.get(self.host.kind):
            raise NotTested(f"{self.name} is {kind}", "verify the program or library itself")

    @property
    def debug_path(self) -> str | None:
        """Its sound debug file, unless that is inside an archive, where no tool can read it."""
        found = self.host.debug_file
        return found.path if found and not found.problem and os.path.isfile(found.path) else None

    @property
    def debug_file_is_beside(self) -> bool:
        """Whether the debug link leads to it, so that no tool needs to be told of it."""
        home = os.path.dirname(os.path.realpath(self.path))
        link = self.host.debug_link or ""
        linked = (os.path.join(home, link), os.path.join(home, ".debug", link))
        return os.path.realpath(self.debug_path or "") in map(os.path.realpath, linked)

    def sample_functions(self, most: int) -> dict[int, int]:
        """The sizes of the user's own functions, by address."""
        if not self.host.has_code:
            return {}
        own, _ = self._functions
        text = self._elf.section(".text")
        unlisted = {text.address if text else self._elf.entry: 1}  # no symbols, no unwind table
        return {function.start: function.size for function in spread(own, most)} or unlisted

    def is_users_code(self, offset: int) -> bool:
        """False in the PLT and in a static runtime, which no flag of the user's gives lines."""
        address = next(
            (
                segment.address + offset - segment.offset
                for segment in self._elf.segments
                if segment.type == c.PT_LOAD and 0 <= offset - segment.offset < segment.file_size
            ),
            None,
        )
        if address is None or not self._memory.code(address, 1):
            return False
        _, foreign = self._functions
        before = bisect_right(foreign, address, key=lambda function: function.start) - 1
        return before < 0 or address >= foreign[before].start + foreign[before].size

    def why_unresolved(self, tool: str, functions: Sequence[str]) -> Problem:
        """Why `tool` found no lines; `functions` are those that it could at least name."""
        host, rebuild = self.host, f"compile with -g ({GENERATE})"
        resplit = "keep the symbols with `buildaudit split` in place of -s or strip"
        if host.debug_file and host.debug_file.problem:
            cause = f"its debug file {short_path(host.debug_file.path)} {host.debug_file.problem}"
            return Problem(cause, "build with -g, and run `buildaudit split` on that very build")
        if host.debug_file and not self.debug_path:
            cause = f"its debug file is in an archive: {short_path(host.debug_file.path)}"
            return Problem(cause, f"unpack that file beside {self.name}")
        if host.debug_link and not host.debug_file and not host.lines:
            return Problem(
                f"{self.name} is stripped, and its debug file {host.debug_link} was not found",
                f"put that file beside {self.name}, or name its directory with --debug-dir",
            )
        if host.symbols is False and not host.lines:
            return Problem(f"{self.name} is stripped", f"{rebuild}, and {resplit}")
        if host.missing_dwo:
            cause = f"its split DWARF is missing ({named(host.missing_dwo)})"
            return Problem(cause, "ship the .dwo files, or build without -gsplit-dwarf")
        if faults := self.debug_problems():
            return faults[0]
        if not host.lines and not host.line_coverage:
            return Problem(f"{self.name} has no line tables", rebuild)
        if not host.lines:
            return Problem(f"there are no line tables for {named(functions)}", rebuild)
        if self.debug_path and not functions:
            return Problem(
                f"{tool} does not find the debug file {short_path(self.debug_path)}",
                "lay it out as `buildaudit split` does: beside the file, or in a .build-id tree",
            )
        cause = f"{tool} finds no lines for {named(functions) or 'its functions'}"
        if host.debug_compression == "zstd":
            remedy = "use zlib: `-gz=zlib`, or `objcopy --compress-debug-sections=zlib`"
            return Problem(f"{cause}, whose debug sections are compressed with zstd", remedy)
        return Problem(
            cause,
            "compile their sources with -g, and without -gsplit-dwarf; "
            f"an old {tool} may also need -gdwarf-4 and uncompressed debug sections",
        )

    def debug_problems(self) -> list[Problem]:
        """Faults that make the lines wrong or incomplete, even where a tool shows some."""
        return [
            Problem(detail, DEBUG_FAULT_ADVICE[kind]) for kind, detail in self.host.debug_faults
        ]

    def require_nvidia_code(self) -> None:
        if not any(image.kind != "amdgpu" for image in self._images):
            raise NotTested(f"{self.name} holds no NVIDIA GPU code")

    def cubins(self) -> Iterator[tuple[Image, bytes]]:
        for code in self._device_code():
            yield from cubins(code.data, self.path) if code.loadable else ()

    def kernel_symbols(self) -> set[str]:
        images = self._images
        if any(image.kernels is None for image in images):
            images = read_file(self.path, ReadOptions(kernels=True))[0].images
        kernels = (kernel for image in images if image.loadable for kernel in image.kernels or ())
        return {kernel.symbol for kernel in kernels if not is_runtime(kernel.symbol)}

    def device_notes(self) -> list[str]:
        if not any(image.debug for image in self._images):
            return []
        return ["its GPU code is unoptimised (-G), so a profile of it says little of the release"]

    @property
    def _images(self) -> Sequence[Image]:
        return [i for i in self._artifact.images if i.loadable and i.has_code is not False]

    def _device_code(self) -> Sequence[DeviceCode]:
        data = map_file(self.path)
        if not self._artifact.host:
            return [DeviceCode(data)]
        if self.host.format == "elf":
            return device_code(self._elf)
        from buildaudit.binary.pe import read_pe  # Mach-O files hold no GPU code

        source = Source(self.path, len(data), lambda: data)
        return read_pe(source, data, ReadOptions(), DebugFinder(())).device_code

    def _is_at(self, path: str) -> bool:
        try:
            return os.path.isabs(path) and os.path.samefile(path, self.path)
        except (OSError, ValueError):
            return False

    @cached_property
    def _elf(self) -> ElfFile:
        return ElfFile.open(self.path)

    @cached_property
    def _memory(self) -> Memory:
        return Memory(self._elf)

    @cached_property
    def _functions(self) -> tuple[Sequence[Function], Sequence[Function]]:
        """The user's functions, and the toolchain's."""
        debug = Memory(ElfFile.open(self.debug_path)) if self.debug_path else self._memory
        units = read_units(debug) if has_dwarf(debug.elf) else ()
        every = bool(self._request.command)  # perf can land in any function; gdb takes a sample
        found = scan(Linkage(self._elf), self._memory, debug, units, every)
        own, doubtful = found.ownership.own, found.ownership.doubtful
        kept = {function.start for function in (*own, *doubtful)}
        return own or doubtful, [f for f in found.functions.items if f.start not in kept]
