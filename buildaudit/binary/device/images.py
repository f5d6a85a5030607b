"""The entry point: from a section or file of GPU code to the facts about each image in it."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from buildaudit import parallel
from buildaudit.binary.device import bundle, cupy_cache, fatbin, ptx
from buildaudit.binary.device.decode import decode, decode_unit
from buildaudit.binary.device.payload import Payload, unpack
from buildaudit.binary.elf import constants as c
from buildaudit.binary.mapping import release_pages
from buildaudit.errors import InputError
from buildaudit.model.device import Image, ImageKind
from buildaudit.model.progress import Progress, no_progress
from buildaudit.model.reading import ReadOptions
from buildaudit.wording import counted

KERNEL_BUDGET_BYTES = 256 << 20  # a section that unpacks to more is skimmed, unless asked not to
MAX_WORKERS = 8  # each may hold an image in memory

_BATCH_BYTES = 16 << 20  # a worker's job, and how much of the file is held between releases
_UNPACKED_PER_BYTE = 16  # how many unpacked bytes weigh as much in a batch as one of the file
_BATCHES_PER_WORKER = 3  # with fewer, starting it costs more than it saves
_ELF_KINDS: dict[int, ImageKind] = {c.EM_CUDA: "cubin", c.EM_AMDGPU: "amdgpu"}

_Batch = list[list[Payload]]
_Result = TypeVar("_Result")


def is_device_file(head: bytes) -> bool:
    """Whether a file that starts so is a fatbin, an offload bundle, or a bare or cached image."""
    if cupy_cache.lists_names(head):
        return True
    head = bytes(cupy_cache.image_in(memoryview(head), ""))
    return head.startswith(fatbin.MAGIC) or _is_bundle(head) or bool(_bare_kind(head))


def read_images(
    data: memoryview,
    path: str,
    options: ReadOptions,
    loadable: bool = True,
    progress: Progress = no_progress,
) -> tuple[Image, ...]:
    """Raises InputError, naming `path`, if `data` is damaged."""
    data = cupy_cache.image_in(data, path)
    if _is_bundle(data):
        images = _read_bundles(data, path, options, progress)
    else:  # nobody asks for the kernels of a copy that is never loaded
        images = _read_batches(data, path, options if loadable else ReadOptions(), progress)
    release_pages(data)
    return tuple(images if loadable else (image._replace(loadable=False) for image in images))


def cubins(data: memoryview, path: str) -> Iterator[tuple[Image, bytes]]:
    """Each cubin in `data`, with its kernels, and its bytes as the driver would load them."""
    data = cupy_cache.image_in(data, path)
    if _is_bundle(data):
        return
    for payload in chain.from_iterable(_units(data, path)):
        if payload.kind == "cubin" and not payload.problem:
            yield decode(payload, path), bytes(unpack(payload, path))


def sampling_note(images: Sequence[Image]) -> str:
    """What was left unread, as a clause for the user; empty if nothing was."""
    skimmed = sum(image.skimmed and image.loadable for image in images)
    if not skimmed:
        return ""
    return (
        f"{counted(skimmed, 'cubin')} judged by the start alone, without reading the kernels, "
        f"since the GPU code unpacks to more than {KERNEL_BUDGET_BYTES >> 20} MiB"
    )


def _is_bundle(data: bytes | memoryview) -> bool:
    head = bytes(data[: len(bundle.MAGIC)])
    # Text may start with "CCOB" too, but does not go on with a small 16-bit number.
    return head == bundle.MAGIC or (head.startswith(bundle.COMPRESSED_MAGIC) and head[5:6] == b"\0")


def _read_bundles(
    data: memoryview, path: str, options: ReadOptions, progress: Progress
) -> list[Image]:
    """One at a time, as a compressed bundle is unpacked whole."""
    images: list[Image] = []
    done = 0
    for unit in bundle.bundles(data, path):
        images += (decode(payload, path, options.code) for payload in unit)
        done += sum(payload.file_size for payload in unit)
        progress(done, len(data))
        release_pages(data)
    return images


def _bare_kind(head: bytes | memoryview) -> ImageKind | None:
    if head[:4] == c.ELF_MAGIC:
        return _ELF_KINDS.get(int.from_bytes(head[18:20], "little"))
    return "ptx" if ptx.is_ptx(head) else None


def _units(data: memoryview, path: str) -> Iterable[list[Payload]]:
    kind = _bare_kind(data)
    if kind:
        return [[Payload(kind, "", data, len(data), len(data))]]
    return fatbin.containers(data, path)


def _batches(data: memoryview, path: str) -> Iterator[_Batch]:
    batch: _Batch = []
    weight = 0
    for unit in _units(data, path):
        batch.append(unit)
        weight += sum(payload.file_size + payload.size // _UNPACKED_PER_BYTE for payload in unit)
        if weight >= _BATCH_BYTES:
            release_pages(data)
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _read_batches(
    data: memoryview, path: str, options: ReadOptions, progress: Progress
) -> list[Image]:
    batches = list(_batches(data, path))
    unpacked = sum(payload.size for batch in batches for unit in batch for payload in unit)
    whole = options.full or options.kernels or options.code or unpacked <= KERNEL_BUDGET_BYTES

    def read(batch: _Batch) -> list[Image] | InputError:
        try:
            return [
                image
                for unit in batch
                for image in decode_unit(unit, path, may_skim=not whole, with_parts=options.code)
            ]
        except InputError as error:  # so that the first in the file is the one reported
            return error
        finally:
            release_pages(data)

    results: dict[int, list[Image] | InputError | None] = {}
    with contextlib.closing(_run([functools.partial(read, batch) for batch in batches])) as ended:
        for index, result in ended:
            results[index] = result
            progress(len(data) * len(results) // len(batches), len(data))
    images: list[Image] = []
    for _, result in sorted(results.items()):
        if not isinstance(result, list):
            raise result or InputError(path, "reading its GPU code ran out of memory")
        images += result
    return images


def _run(
    jobs: Sequence[Callable[[], _Result]],
) -> Generator[tuple[int, _Result | None], None, None]:
    """In processes, since parsing holds the interpreter's lock: threads measured no faster."""
    workers = min(parallel.usable_cores(), MAX_WORKERS, len(jobs) // _BATCHES_PER_WORKER)
    if workers > 1:
        import multiprocessing

        if not multiprocessing.parent_process():  # else other files have the other cores
            return parallel.run_all(jobs, workers)
    return ((index, job()) for index, job in enumerate(jobs))
