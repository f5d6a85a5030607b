"""Reading one file of any format, with all that is nested in it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import CONTAINERS, list_members, open_source
from buildaudit.binary.debug_files import DebugFinder, DebugKey
from buildaudit.binary.facts import DeviceCode, HostFacts
from buildaudit.binary.formats import HEAD_BYTES, why_not_read
from buildaudit.binary.host_formats import read_host
from buildaudit.binary.mapping import is_blank, release_pages
from buildaudit.binary.source import Address, SkippedInput, Source
from buildaudit.errors import InputError
from buildaudit.model.artifact import Artifact
from buildaudit.model.device import Image
from buildaudit.model.place import Location, Unknown
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import ReadOptions


class PartialReading(NamedTuple):
    """What one job read, and what the search for debug files needs to know of it."""

    artifacts: tuple[Artifact, ...] = ()
    errors: tuple[InputError, ...] = ()  # SkippedInput ones too
    debug_files: tuple[tuple[DebugKey, Address], ...] = ()  # those that it came across
    lacking: tuple[tuple[DebugKey, Address], ...] = ()  # those that it missed, and for which binary


def join(readings: Sequence[PartialReading]) -> PartialReading:
    columns = zip(*readings, strict=True)
    return PartialReading(*(tuple(itertools.chain.from_iterable(column)) for column in columns))


class Reader:
    def __init__(self, options: ReadOptions) -> None:
        self.finder = DebugFinder(options.debug_dirs)
        self._options = options

    def read(
        self, source: Source, budget: SizeBudget, progress: Progress = no_progress
    ) -> PartialReading:
        try:
            if source.archive and source.why_skipped and not self._options.full:
                raise SkippedInput(source.archive.path, source.why_skipped)
            data = open_source(source)
            if source.format not in CONTAINERS:
                return self._read_binary(source, data, progress)
            members, errors = list_members(source, data, budget)
            readings = []
            for number, member in enumerate(members, 1):
                readings.append(self.read(member, budget))
                progress(number, len(members))
            source.members = {}  # lets go of what was unpacked
            return join([*readings, PartialReading(errors=tuple(errors))])
        except InputError as error:
            return PartialReading(errors=(error,))
        except OSError as error:  # no room in the temporary directory
            return PartialReading(errors=(InputError.from_os_error(source.path, error),))

    def read_again(self, binaries: Sequence[Address], progress: Progress) -> PartialReading:
        sources = filter(None, map(self.finder.archives.at, binaries))
        return join([self.read(source, SizeBudget(source.size), progress) for source in sources])

    def _read_binary(self, source: Source, data: memoryview, progress: Progress) -> PartialReading:
        by_name = DebugKey(name=source.base_name), source.address
        if source.format == "pdb" and source.archive:
            return PartialReading(debug_files=(by_name,))
        self.finder.lacking.clear()
        facts = self._read_host(source, data)
        if facts is None:
            return PartialReading()
        images, errors, skimming = self._read_device(facts.device_code, source.path, progress)
        release_pages(data)
        if errors and not images and not facts.host:
            return PartialReading(errors=tuple(errors))
        location, package = Location(source.path), source.package
        library = source.archive if source.archive and source.archive.format == "ar" else None
        artifact = Artifact(
            source.path,
            len(data),
            facts.host,
            tuple(images),
            unknowns=tuple(Unknown(location, why, rules=rules) for why, rules in facts.unknowns),
            sampling=tuple(filter(None, (facts.sampling, skimming))),
            library=library.path if library else None,
            package=package.path if package else None,
        )
        debug_files = []
        if facts.host and facts.host.kind == "debug-file":
            debug_files = [by_name, (DebugKey(facts.host.build_id or ""), source.address)]
        lacking = tuple((key, source.address) for key in sorted(self.finder.lacking))
        return PartialReading((artifact,), tuple(errors), tuple(debug_files), lacking)

    def _read_device(
        self, sections: Sequence[DeviceCode], path: str, progress: Progress
    ) -> tuple[list[Image], list[InputError], str]:
        """The images, what was damaged, and what was sampled."""
        if not sections:
            return [], [], ""
        from buildaudit.binary.device.images import read_images, sampling_note

        images: list[Image] = []
        errors = []
        for data, loadable in sections:
            release_pages(data)
            try:
                images += read_images(data, path, self._options, loadable, progress)
            except InputError as error:  # the host's facts still stand
                errors.append(error)
        return images, errors, sampling_note(images)

    def _read_host(self, source: Source, data: memoryview) -> HostFacts | None:
        """None for a member that is not an artifact."""
        if facts := read_host(source, data, self._options, self.finder):
            return facts
        if reason := why_not_read(bytes(data[:HEAD_BYTES]), source.base_name):
            raise SkippedInput(source.path, reason)
        if not source.archive:
            if not data or is_blank(data):
                raise InputError(source.path, f"the file is {'all zeros' if data else 'empty'}")
            raise InputError(source.path, "not a binary or an archive that buildaudit reads")
        return None
