"""A cubin: an ELF file with one section of machine code for each function."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from sys import intern
from typing import NamedTuple

from buildaudit.binary.device import nvinfo, sass, toolkits
from buildaudit.binary.device.calls import reaching
from buildaudit.binary.device.names import is_runtime, is_written_in_source
from buildaudit.binary.elf import constants as c
from buildaudit.binary.elf.file import ElfFile, Section
from buildaudit.binary.mapping import c_string
from buildaudit.model.device import Image, Kernel

_CODE_PREFIX = ".text."
_ENTRY_POINT = 0x10  # in st_other
_ARCH_SPECIFIC = 0x800  # in the e_flags of ABI 7
_PRINTF = b"vprintf\0"
_ARCH_OPTION = re.compile(rb"-arch sm_\d+([af]?)")
_LINE_INFO = re.compile(r"(?:\.nv\.merc)?(?:\.rela?)?\.(?:nv_debug_|debug_(?!frame))")
_RESERVED_SHARED_BYTES = 1024  # the linker adds them to a kernel's own, from sm_90 on
_FIRST_TOOLKIT_MARKING_SPILLS = 129


class CubinFunction(NamedTuple):
    symbol: str
    number: int  # in the symbol table
    section: Section
    is_kernel: bool


class Cubin:
    def __init__(self, data: memoryview, path: str) -> None:
        self.elf = elf = ElfFile(data, path)
        if elf.machine != c.EM_CUDA or elf.order != "<":
            raise elf.damaged("it is not a cubin")
        if not elf.sections:
            raise elf.damaged("it has no sections")
        if sum(section.stored_size for section in elf.sections) > 2 * len(data):
            raise elf.damaged("its sections overlap")  # which could multiply the work
        self.sm = (elf.flags >> 8 if elf.abi_version >= 8 else elf.flags) & 0xFF
        table = elf.section_of_type(c.SHT_SYMTAB)
        self.symbols = list(elf.symbol_rows(table)) if table else []
        self._names = elf.linked(table) if table else b""
        self.functions = list(self._functions())
        self._attached: defaultdict[int, list[Section]] = defaultdict(list)
        self._tool_notes = self.contents(elf.section(".note.nv.tkinfo"))
        self._runs = toolkits.ptxas_runs(self._tool_notes)
        self._recorded_debug = toolkits.recorded_as_unoptimized(self._runs, self.sm)
        self._attributes_by_section: dict[int, nvinfo.FunctionAttributes] = {}
        for section in elf.sections:
            if section.info and not section.name.startswith(_CODE_PREFIX):
                self._attached[section.info].append(section)

    @property
    def arch(self) -> str:
        if self.elf.abi_version < 8:
            return f"sm_{self.sm}{'a' if self.elf.flags & _ARCH_SPECIFIC else ''}"
        option = _ARCH_OPTION.search(self._tool_notes)
        return f"sm_{self.sm}{option[1].decode() if option else ''}"

    def symbol_name(self, number: int) -> str:
        return c_string(self._names, self.symbols[number][0]) if number < len(self.symbols) else ""

    def attached(self, owner: Section, prefix: str) -> Section | None:
        """The section named `prefix` and more that belongs to `owner`. Names are not unique."""
        return next((s for s in self._attached[owner.number] if s.name.startswith(prefix)), None)

    def contents(self, section: Section | None) -> memoryview:
        return self.elf.raw(section) if section else memoryview(b"")

    def relocations(self, target: Section) -> Iterator[tuple[int, int, int, int]]:
        """Offset, type, symbol number and addend."""
        shift = 32 if self.elf.bits == 64 else 8
        for prefix, fields in ((".rel.", "PP"), (".rela.", "PPP")):
            table = self.contents(self.attached(target, prefix))
            for offset, info, *addend in self.elf.rows(fields, table):
                yield offset, info & ((1 << shift) - 1), info >> shift, sum(addend)

    def image(self) -> Image:
        try:
            return self._image()
        except struct.error:
            raise self.elf.damaged("a record of .nv.info is cut off") from None

    def _image(self) -> Image:
        kernels = tuple(self._kernel(f) for f in self.functions if f.is_kernel)
        own = [f for f in self.functions if not is_runtime(f.symbol)]
        judged = [f for f in own if f.is_kernel or self._is_exported(f)]
        lacking = [f for f in judged if not self._has_lines(f)]
        undecided = [f for f in own if self._is_unoptimized(f) is None]
        debug: bool | None = any(map(self._is_unoptimized, own))
        problem = ""
        if undecided and not debug:
            debug, problem = None, toolkits.why_untested(self._toolkit(undecided[0]), self.sm)
        line_sections = {s.offset: s.stored_size for s in self._line_sections()}
        return Image(
            "cubin",
            self.arch,
            has_code=bool(own),
            lineinfo=not lacking and any(map(self._has_lines, own)),
            debug=debug,
            lineinfo_size=sum(line_sections.values()),
            kernels=kernels,
            problem=problem,
            functions_without_lines=tuple(f.symbol for f in lacking if not f.is_kernel),
        )

    def _functions(self) -> Iterator[CubinFunction]:
        """A function that ptxas did not inline but placed inside its caller is part of that."""
        sections = self.elf.sections
        starts = {
            section: (number, bool(other & _ENTRY_POINT))
            for number, (_, info, other, section, value, _) in enumerate(self.symbols)
            if info & 15 == c.STT_FUNC and not value
        }
        for section in sections:
            if section.name.startswith(_CODE_PREFIX) and section.stored_size:
                number, is_kernel = starts.get(section.number, (0, False))
                yield CubinFunction(
                    intern(section.name[len(_CODE_PREFIX) :]), number, section, is_kernel
                )

    def _kernel(self, function: CubinFunction) -> Kernel:
        section = function.section
        attributes = self._attributes(function)
        frame = self._sizes.frames.get(function.number)
        shared_section = self.attached(section, ".nv.shared.")
        shared = shared_section.size if shared_section else 0
        reserves = self.sm >= 90 and self.elf.type != c.ET_REL
        return Kernel(
            function.symbol,
            lineinfo=self._has_lines(function),
            # Older toolkits keep the registers and barriers in the section's header.
            registers=self._sizes.registers.get(function.number, section.info >> 24 or None),
            barriers=attributes.barriers or section.flags >> 20 & 0x7F,
            stack=self._sizes.stacks.get(function.number, frame),
            shared=shared,
            shared_reserved=min(shared, _RESERVED_SHARED_BYTES) if reserves else 0,
            max_threads=attributes.max_threads,
            spills=self._spills(function, attributes, frame),
            printf=function.number in self._printing
            or not self._printing.isdisjoint(attributes.externs),
            debug=self._is_unoptimized(function),
            code_size=section.size,
        )

    def _spills(
        self, function: CubinFunction, attributes: nvinfo.FunctionAttributes, frame: int | None
    ) -> int | None:
        if attributes.spills or attributes.toolkit >= _FIRST_TOOLKIT_MARKING_SPILLS:
            return attributes.spills
        if frame == 0 or not sass.may_refill(self.sm, self.elf.raw(function.section)):
            return 0
        return None  # spills or a local array: older toolkits do not say which

    def _is_exported(self, function: CubinFunction) -> bool:
        """Whether it can have come from an object of its own, built with other flags."""
        binding = self.symbols[function.number][1] >> 4 if function.number else c.STB_LOCAL
        return binding == c.STB_GLOBAL and is_written_in_source(function.symbol)

    def _has_lines(self, function: CubinFunction) -> bool:
        return function.section.number in self._sections_with_lines

    def _is_unoptimized(self, function: CubinFunction) -> bool | None:
        """By what ptxas recorded; where that is absent or mixed, by the function's own code."""
        if self._recorded_debug is not None:
            return self._recorded_debug
        if sass.is_unscheduled(self.sm, self.elf.raw(function.section)):
            return True
        if toolkits.is_tested(self._toolkit(function), self.sm):
            return False
        has_register_maps = self.elf.section(".nv_debug_info_reg_sass")  # only ptxas -g writes them
        return True if has_register_maps or any(run.unoptimized for run in self._runs) else None

    def _toolkit(self, function: CubinFunction) -> int:
        """The version that compiled it, or 0. A linked cubin may mix several."""
        return self._attributes(function).toolkit or self._newest_toolkit

    def _attributes(self, function: CubinFunction) -> nvinfo.FunctionAttributes:
        section = function.section
        if section.number not in self._attributes_by_section:
            records = self.contents(self.attached(section, ".nv.info."))
            self._attributes_by_section[section.number] = nvinfo.read_attributes(records)
        return self._attributes_by_section[section.number]

    def _line_sections(self) -> Iterator[Section]:
        return (s for s in self.elf.sections if s.stored_size and _LINE_INFO.match(s.name))

    @cached_property
    def _newest_toolkit(self) -> int:
        versions = [run.toolkit for run in self._runs]
        return max(versions or (self._attributes(f).toolkit for f in self.functions))

    @cached_property
    def _sizes(self) -> nvinfo.FunctionSizes:
        return nvinfo.read_sizes(self.contents(self.elf.section(".nv.info")))

    @cached_property
    def _sections_with_lines(self) -> set[int]:
        """A line table covers the functions that it is relocated against; an empty one, none."""
        table = self.elf.debug_section("line")
        if not table:
            return set()
        numbers = (number for _, _, number, _ in self.relocations(table))
        return {self.symbols[number][3] for number in numbers if number < len(self.symbols)}

    @cached_property
    def _printing(self) -> set[int]:
        """The symbol numbers of `vprintf` and of all that reach it."""
        printf = [
            number
            for number, (name, _, _, section, _, _) in enumerate(self.symbols)
            if section == c.SHN_UNDEF and self._names[name : name + len(_PRINTF)] == _PRINTF
        ]
        # Direct calls come first; a pair with a negative callee heads each kind of entry.
        pairs = self.elf.rows("ii", self.contents(self.elf.section(".nv.callgraph"))[8:])
        return reaching(printf, takewhile(lambda pair: pair[1] >= 0, pairs))
