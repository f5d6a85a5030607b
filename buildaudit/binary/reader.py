"""Reading one file of any format, with all that is nested in it."""

from collections.abc import Sequence

from buildaudit.binary.containers.limits import SizeBudget
from buildaudit.binary.containers.listing import list_members
from buildaudit.binary.debug_files import DebugFinder
from buildaudit.binary.facts import DeviceCode, HostFacts
from buildaudit.binary.formats import CONTAINERS, HEAD_BYTES, format_of
from buildaudit.binary.mapping import release_pages
from buildaudit.binary.source import Source
from buildaudit.errors import InputError
from buildaudit.model.artifact import Artifact
from buildaudit.model.device import Image
from buildaudit.model.place import Location, Unknown
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import Reading, ReadOptions


def open_source(source: Source) -> memoryview:
    """The bytes of `source`, whose format is known from then on."""
    data = source.load()
    source.format = format_of(bytes(data[:HEAD_BYTES]))
    return data


def join(readings: Sequence[Reading]) -> Reading:
    return Reading(
        tuple(artifact for reading in readings for artifact in reading.artifacts),
        tuple(error for reading in readings for error in reading.errors),
    )


class Reader:
    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._finder = DebugFinder(options.debug_dirs)

    def read(self, source: Source, budget: SizeBudget, progress: Progress = no_progress) -> Reading:
        try:
            data = open_source(source)
            if source.format not in CONTAINERS:
                return self._read_binary(source, data, progress)
            members, errors = list_members(source, data, budget)
            readings = []
            for number, member in enumerate(members, 1):
                readings.append(self.read(member, budget))
                progress(number, len(members))
            source.members = {}  # lets go of what was unpacked
            return join([*readings, Reading(errors=tuple(errors))])
        except InputError as error:
            return Reading(errors=(error,))
        except OSError as error:  # no room in the temporary directory
            return Reading(errors=(InputError.from_os_error(source.path, error),))

    def _read_binary(self, source: Source, data: memoryview, progress: Progress) -> Reading:
        facts = self._read_host(source, data)
        if facts is None:
            return Reading()
        images, errors, skimming = self._read_device(facts.device_code, source.path, progress)
        release_pages(data)
        if errors and not images and not facts.host:
            return Reading(errors=tuple(errors))
        location = Location(source.path)
        library = source.archive if source.archive and source.archive.format == "ar" else None
        artifact = Artifact(
            source.path,
            len(data),
            facts.host,
            tuple(images),
            unknowns=tuple(Unknown(location, reason) for reason in facts.unknowns),
            sampling=tuple(filter(None, (facts.sampling, skimming))),
            library=library.path if library else None,
        )
        return Reading((artifact,), tuple(errors))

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
        if source.format == "elf":
            from buildaudit.binary.elf.host import read_elf

            return read_elf(source, data, self._options, self._finder)
        if source.format in ("pe", "mach-o"):
            from buildaudit.binary import lief_support, macho, pe

            readers = {"pe": (pe.read_pe, "PE"), "mach-o": (macho.read_macho, "Mach-O")}
            read, kind = readers[source.format]
            with lief_support.guarded(source.path, kind):
                return read(source, data, self._options, self._finder)
        if source.format == "device":
            return HostFacts(device_code=(DeviceCode(data),))
        if source.format == "bitcode":
            return HostFacts(unknowns=("it holds LLVM bitcode, so its code is made at link time",))
        if not source.archive:
            cause = "not a binary or an archive that buildaudit reads"
            raise InputError(source.path, cause if data else "the file is empty")
        if source.name.endswith((".o", ".obj")):
            return HostFacts(unknowns=("it is not in an object format that buildaudit reads",))
        return None
