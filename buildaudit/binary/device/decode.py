"""Decoding a stored GPU image, either whole or from its first bytes alone."""

import contextlib
from collections.abc import Iterator

from buildaudit.binary import streams
from buildaudit.binary.device import parts, ptx, toolkits
from buildaudit.binary.device.cubin import Cubin
from buildaudit.binary.device.occupancy import sm_number
from buildaudit.binary.device.payload import Payload, pieces, unpack
from buildaudit.binary.device.skim import skim
from buildaudit.binary.elf.constants import ELF_MAGIC
from buildaudit.binary.mapping import ZERO_FILLED
from buildaudit.errors import InputError
from buildaudit.model.device import Image

_ZERO_TAIL_BYTES = 16  # saved PTX may end with a NUL and its padding, and no more


def decode(payload: Payload, path: str, with_parts: bool = False) -> Image:
    if payload.kind == "lto":
        return _from_options(payload)
    if payload.problem:
        return _from_header(payload)._replace(problem=payload.problem)
    with _naming_the_image(payload, path):
        image = _read(payload, unpack(payload, path), path, with_parts)
    # Compressed line information is taken to shrink as much as the rest of its image.
    share = min(payload.file_size / max(payload.size, 1), 1)
    return image._replace(
        arch=max(payload.arch, image.arch, key=len),  # older containers leave the suffix out
        size=payload.file_size,
        compression=payload.compression,
        lineinfo_size=image.lineinfo_size and round(image.lineinfo_size * share),
        source=payload.source or image.source,
    )


def decode_unit(unit: list[Payload], path: str, may_skim: bool, with_parts: bool) -> list[Image]:
    """One translation unit's images.

    ptxas gets the same options for every architecture, so one cubin that is known to be
    optimised also decides for those that are skimmed, or too old to record it.
    """
    images: dict[int, Image] = {}
    optimized = False
    for index, payload in sorted(enumerate(unit), key=lambda item: item[1].size):
        image = _skimmed(payload, path, optimized) if may_skim else None
        images[index] = image = image or decode(payload, path, with_parts)
        optimized |= image.kind == "cubin" and image.has_code is True and image.debug is False
    return [
        image._replace(debug=False, problem="")
        if optimized and image.kind == "cubin" and image.has_code and _is_too_old_to_tell(image)
        else image
        for _, image in sorted(images.items())
    ]


def _is_too_old_to_tell(image: Image) -> bool:
    return image.debug is None and (sm_number(image.arch) or 0) < min(toolkits.TESTED_ARCHITECTURES)


def _skimmed(payload: Payload, path: str, optimized: bool) -> Image | None:
    """None where the start of the image does not settle its verdicts."""
    sm = sm_number(payload.arch) or 0
    is_new = sm > min(toolkits.TESTED_ARCHITECTURES) and sm not in toolkits.TESTED_ARCHITECTURES
    if payload.kind != "cubin" or payload.problem or is_new:
        return None
    with _naming_the_image(payload, path):
        start = skim(pieces(payload, path), sm, read_options=not optimized)
    if not start or (start.has_code and not optimized and not start.known_optimized):
        return None
    return _from_header(payload)._replace(
        has_code=start.has_code,
        lineinfo=False,
        debug=False,
        lineinfo_size=0,
        kernels=None if start.has_code else (),
        skimmed=start.has_code,
    )


def _read(payload: Payload, data: memoryview, path: str, with_parts: bool) -> Image:
    if payload.kind == "amdgpu":
        from buildaudit.binary.device.amdgpu import read_code_object

        return read_code_object(data, path, with_parts)
    if payload.kind == "cubin":
        abi = int.from_bytes(data[8:9], "little") if data[:4] == ELF_MAGIC else 0
        if abi > toolkits.NEWEST_CUBIN_ABI:
            problem = f"its cubin format (ABI {abi}) is newer than buildaudit"
            return Image("cubin", payload.arch or "unknown", problem=problem)
        cubin = Cubin(data, path)
        return cubin.image()._replace(parts=parts.of_cubin(cubin) if with_parts else None)
    if not payload.arch and bytes(data[-_ZERO_TAIL_BYTES:]) == bytes(_ZERO_TAIL_BYTES):
        raise InputError(path, f"damaged PTX: {ZERO_FILLED}")
    text = data if payload.arch else ptx.without_comments(data)  # a fatbin's are emptied
    image = ptx.read_ptx(text, payload.options, path)
    return image._replace(parts=parts.of_ptx(text, path) if with_parts else None)


def _from_header(payload: Payload) -> Image:
    image = Image(payload.kind, payload.arch, size=payload.file_size, source=payload.source)
    return image._replace(compression=payload.compression)


def _from_options(payload: Payload) -> Image:
    """LTO-IR cannot be decoded, but the options that made it are recorded. -dlto forbids -G."""
    options = [option.lstrip("-") for option in payload.options.split()]
    if not options:
        return _from_header(payload)._replace(problem="LTO-IR cannot be decoded")
    return _from_header(payload)._replace(
        has_code=True,
        lineinfo="generate-line-info" in options,
        debug=False,
        problem="LTO-IR has no kernels until it is linked",
    )


@contextlib.contextmanager
def _naming_the_image(payload: Payload, path: str) -> Iterator[None]:
    which = f"one of its {payload.arch} images"
    try:
        yield
    except streams.StreamError as error:
        raise InputError(path, f"damaged GPU code: {which} {error}") from None
    except InputError as error:
        if not payload.arch:  # a bare image, which the path names
            raise
        raise InputError(path, f"{which}: {error.cause}") from None
