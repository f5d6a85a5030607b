"""The source files that a binary's line tables name, for its host code and its CUDA code."""

import itertools
import re

from buildaudit.binary.device import fatbin, payload
from buildaudit.binary.elf.file import ElfFile
from buildaudit.binary.elf.line_tables import source_paths

_FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_NO_SOURCE = re.compile(r">$|(^|/)tmpxft_[^/]*$")  # "<built-in>", and nvcc's temporary files
_PTX_FILE = re.compile(rb'^[ \t]*\.file[ \t]+\d+[ \t]+"([^"\n]+)"', re.MULTILINE)


def named_sources(binary: ElfFile, debug: ElfFile, shared: ElfFile | None) -> set[str]:
    """`debug` is the binary's debug file, and `shared` the dwz file that it uses."""
    paths = source_paths(debug, shared)
    for section in filter(None, map(binary.section, _FATBIN_SECTIONS)):
        fatbins = fatbin.containers(binary.raw(section), binary.path)
        for image in itertools.chain.from_iterable(fatbins):
            if image.kind == "cubin" and not image.problem:
                paths |= source_paths(ElfFile(payload.unpack(image, binary.path), binary.path))
            elif image.kind == "ptx" and not image.problem:
                names = _PTX_FILE.findall(payload.unpack(image, binary.path))
                paths.update(name.decode(errors="surrogateescape") for name in names)
    return {path for path in paths if not _NO_SOURCE.search(path)}
