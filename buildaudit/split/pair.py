"""Making a stripped file and its debug file from a private copy, and verifying both."""

import contextlib
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from buildaudit.binary.elf.constants import NAMES_ONLY_SECTION
from buildaudit.binary.elf.file import DebugLink, ElfFile
from buildaudit.binary.mapping import map_file
from buildaudit.binary.streams import crc32
from buildaudit.errors import InputError, ToolError
from buildaudit.model.split import SplitOptions, SplitResult
from buildaudit.split import attributes, mini_debuginfo, objcopy, preflight, proof, repack, sections
from buildaudit.split.objcopy import Objcopy, Rejected, UnknownMachine
from buildaudit.split.refusal import Refusal, VerificationError
from buildaudit.split.session import Session
from buildaudit.split.workspace import Workspace

SAMPLE_ADDRESSES = 16
_NAMES_ONLY_VERSION = b"1"
_CONCURRENT_BYTES = 8 << 20  # a larger file is worth two threads
_STREAMED_BYTES = 32 << 20  # objcopy would hold a file this large in memory, LLVM's twice over

_First = TypeVar("_First")
_Second = TypeVar("_Second")


class Original(NamedTuple):
    elf: ElfFile  # its `path` is the one that the user knows
    copy: str  # the private file that `elf` maps, and the only one that a tool is shown


class DebugData(NamedTuple):
    path: str
    size: int
    crc: int


class SplitPair(NamedTuple):
    stripped: str
    size: int
    debug: DebugData
    tool: str | None = None  # None for a file that was split already


def describe(path: str) -> DebugData:
    data = map_file(path)
    return DebugData(path, len(data), crc32(data))


def result(
    path: str,
    elf: ElfFile,
    output: str,
    debug_file: str,
    made: SplitPair,
    options: SplitOptions,
    notes: tuple[str, ...] = (),
    is_written: bool = True,
) -> SplitResult:
    is_new = bool(made.tool) and is_written
    notes = (*preflight.remarks(elf), *notes) if is_new else ()
    if options.mini_debuginfo and not (made.tool or elf.section(sections.MINI_DEBUGINFO)):
        notes = ("was split before, without MiniDebugInfo; build it again to add that",)
    return SplitResult(
        path,
        "split" if is_new else "already-split",
        output=output,
        debug_file=debug_file,
        build_id=elf.build_id,
        size_before=len(elf.data) if made.tool else None,
        size_after=made.size,
        debug_size=made.debug.size,
        debug_crc=made.debug.crc,
        tool=made.tool,
        notes=notes,
    )


def linked_places(elf: ElfFile, directory: str = "") -> list[str]:
    """Where its debug link leads, if it is in `directory`."""
    if not elf.debug_link:
        return []
    name = os.path.basename(elf.debug_link.name)
    return [os.path.join(directory, name), os.path.join(directory, ".debug", name)]


def linked_debug_file(
    elf: ElfFile, by_link: Sequence[str], by_build_id: Sequence[str]
) -> DebugData | None:
    """The debug file of a binary that has been split. As in gdb, a build-id needs no CRC."""
    if sections.has_dwarf(elf) or (sections.has_symbols(elf) and not elf.debug_link):
        return None
    matches = []
    for path in (*by_build_id, *by_link):
        with contextlib.suppress(InputError):
            debug = ElfFile.open(path)
            if sections.is_whole_debug_data(debug) and debug.build_id == elf.build_id:
                matches.append(describe(path))
                if matches[-1].crc == elf.debug_link.crc if elf.debug_link else elf.build_id:
                    return matches[-1]
    return next((match for match in matches if match.path in by_build_id), None)


def sound_debug_file(original: Original, path: str, session: Session) -> DebugData | None:
    """The existing file at `path`, if it passes the same verification as a new debug file."""
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    try:
        if sections.is_debug_file(ElfFile.open(path)):  # and not a copy of the whole binary
            tool = next(iter(session.tools_for(original.elf)), None)
            return _prove_debug_file(original, path, tool, session)
    except (VerificationError, InputError):
        pass
    return None


def make_pair(
    original: Original,
    link_name: str,
    existing: DebugData | None,
    spaces: tuple[Workspace, Workspace],
    session: Session,
) -> SplitPair:
    """The stripped file is made in the first of `spaces`, a new debug file in the second."""
    copied = attributes.read(original.copy)
    with session.slots:
        debug, outcome = run_both(
            len(original.elf.data),
            lambda: existing or _make_debug_file(original, spaces[1], session),
            lambda: _make_stripped(original, link_name, spaces[0], session),
        )
    attributes.require_unchanged(copied, original.copy)  # the outputs were verified against it
    stripped, tool = outcome
    _complete_link(stripped, DebugLink(link_name, debug.crc))
    return SplitPair(stripped.path, len(stripped.data), debug, tool)


def run_both(
    size: int, first: Callable[[], _First], second: Callable[[], _Second]
) -> tuple[_First, _Second]:
    if size < _CONCURRENT_BYTES:
        return first(), second()
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


def _make_debug_file(original: Original, space: Workspace, session: Session) -> DebugData:
    mark = None
    if not (original.elf.debug_section("info") and original.elf.debug_section("line")):
        with open(space.new_path(), "xb") as file:
            file.write(_NAMES_ONLY_VERSION)
        mark = f"{NAMES_ONLY_SECTION}={file.name}"

    def attempt(tool: Objcopy, target: str) -> DebugData:
        tool.keep_debug(original.copy, target, session.options.compress, mark)
        return _prove_debug_file(original, target, tool, session)

    attempts = ((tool.name, partial(attempt, tool)) for tool in session.tools_for(original.elf))
    return _first_proven(attempts, "debug file", original.elf, space, session)[0]


def _prove_debug_file(
    original: Original, path: str, tool: Objcopy | None, session: Session
) -> DebugData:
    debug = ElfFile.open(path)
    identical = proof.prove_debug_file(original.elf, debug)
    # Identical tables resolve every address alike, and two addr2line runs cost more than all the
    # rest of a small file's split. So of such files only a run's first, and largest, are sampled.
    if tool and sections.has_dwarf(original.elf) and (not identical or session.take_sample()):
        addresses = _sample(original.elf)
        before, after = run_both(
            len(debug.data),
            lambda: tool.resolve(original.copy, addresses),
            lambda: tool.resolve(path, addresses),
        )
        if before is not None and after != before:
            raise VerificationError("addresses resolve to other functions or lines")
    return describe(path)


def _sample(elf: ElfFile) -> list[int]:
    code = max(filter(sections.is_code, elf.sections), key=lambda s: s.size, default=None)
    if not code:
        return []
    halves = range(1, 2 * SAMPLE_ADDRESSES, 2)
    return [code.address + code.size * half // (2 * SAMPLE_ADDRESSES) for half in halves]


def _make_stripped(
    original: Original, link_name: str, space: Workspace, session: Session
) -> tuple[ElfFile, str]:
    """The debug link names an empty file, so this need not wait; its CRC is patched later."""
    stripping = sections.Stripping(session.options.keep_symbols)
    if session.options.mini_debuginfo:
        stripping = stripping._replace(mini_debuginfo=space.new_path())
        mini_debuginfo.make(original.elf, stripping.mini_debuginfo)
    stand_in = space.empty_file(link_name)

    def attempt(tool: Objcopy | None, target: str) -> ElfFile:
        if tool:
            tool.strip(original.copy, target, stand_in, stripping)
        else:
            repack.strip(original.elf, target, link_name, stripping)
        stripped = ElfFile.open(target)
        proof.prove_stripped(original.elf, stripped, stripping)
        proof.prove_link(stripped, link_name)
        if stripping.mini_debuginfo:
            mini_debuginfo.prove(original.elf, stripped)
        return stripped

    def attempts() -> Iterator[tuple[str, Callable[[str], ElfFile]]]:
        is_streamed = len(original.elf.data) > _STREAMED_BYTES and not session.options.objcopy
        if is_streamed:
            yield repack.NAME, partial(attempt, None)
        for tool in session.tools_for(original.elf):
            yield tool.name, partial(attempt, tool)
        if not is_streamed and (not session.options.objcopy or repack.was_patched(original.elf)):
            yield repack.NAME, partial(attempt, None)

    return _first_proven(attempts(), "stripped file", original.elf, space, session)


def _first_proven(
    attempts: Iterable[tuple[str, Callable[[str], _First]]],
    product: str,
    elf: ElfFile,
    space: Workspace,
    session: Session,
) -> tuple[_First, str]:
    """The first attempt that succeeds, and the name of its tool."""
    unproven, broken = [], []
    for name, attempt in attempts:
        session.raise_if_cancelled()
        target = space.new_path()
        try:
            return attempt(target), name
        except VerificationError as why:
            unproven.append(f"in the {product} from {name}, {why}")
        except InputError as error:
            if error.path != target:
                raise
            unproven.append(f"the {product} from {name} is unreadable ({error.cause})")
        except UnknownMachine:
            pass
        except Rejected as error:
            broken.append(str(error))
        if os.path.lexists(target):
            os.unlink(target)
    if unproven:
        raise Refusal(f"cannot be split safely: {'; '.join(unproven + broken)}")
    raise ToolError("; ".join(broken) or objcopy.what_to_install(elf))


def _complete_link(stripped: ElfFile, link: DebugLink) -> None:
    section = next(s for s in stripped.sections if s.name == sections.DEBUG_LINK)
    os.chmod(stripped.path, 0o600)
    with open(stripped.path, "r+b") as file:
        file.seek(section.offset + section.size - 4)
        file.write(struct.pack(stripped.layout("I"), link.crc))
    if stripped.debug_link != link:  # read back, through the mapping
        raise Refusal("cannot be split safely: its debug link did not read back as written")
