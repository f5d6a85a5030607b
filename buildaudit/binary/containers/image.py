"""Container images, in the OCI layout or as `docker save` writes them, with their layers merged."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Generator, Iterator
from functools import cache
from typing import Any, NamedTuple

from buildaudit.binary import streams
from buildaudit.binary.containers import system_packages, tar
from buildaudit.binary.containers.limits import MAX_PATH_BYTES, SizeBudget, SizeLimitError
from buildaudit.binary.containers.tar import TarEntry
from buildaudit.binary.mapping import map_file
from buildaudit.binary.source import Source, normal_name
from buildaudit.errors import InputError

MAX_JSON_BYTES = 16 << 20
MAX_MANIFESTS = 1000

_IMAGE_PART = re.compile(r"(manifest|index)\.json|oci-layout|blobs/.*|([^/]+/)?[^/]+\.tar")
_DIGEST = re.compile(r"(\w+):([0-9a-f]+)")
_LAYER_HASH = re.compile(r"blobs/sha256/([0-9a-f]{64})")
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
# What indexing or looping over JSON of the wrong shape raises.
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError)

_ReadPart = Callable[[str], memoryview | None]  # a file of the image by name; None if it is absent
_Directory = dict[str, "_Directory | TarEntry"]


class _ImageLayers(NamedTuple):
    label: str  # its tag or platform
    layers: tuple[str, ...]  # the lowest first


def is_part_of_image(name: str) -> bool:
    return bool(_IMAGE_PART.fullmatch(name))


def members(source: Source, data: memoryview, budget: SizeBudget) -> Iterator[Source | InputError]:
    """The members of an image that is a directory."""

    def read(name: str) -> memoryview | None:
        path = os.path.join(source.path, normal_name(f"/{name}"))
        return map_file(path) if os.path.isfile(path) else None

    yield from _members(source, _images(read, source.path), read, budget)


def members_in_tar(
    source: Source, entries: list[TarEntry], budget: SizeBudget
) -> Generator[Source | InputError, None, bool]:
    """Returns whether the tar file holds an image."""
    by_name = {normal_name(entry.name): entry for entry in entries}

    def read(name: str) -> memoryview | None:
        entry = by_name.get(normal_name(name))
        if entry and not entry.load:  # a layer that is used twice is a link the second time
            home = posixpath.dirname(entry.name) if entry.info.issym() else ""
            entry = by_name.get(normal_name(posixpath.join(home, entry.info.linkname)))
        return entry.load() if entry and entry.load else None

    images = _images(read, source.path)
    yield from _members(source, images, read, budget)
    return bool(images)


def _images(read: _ReadPart, path: str) -> list[_ImageLayers]:
    images = _docker_images(read, path)
    return images if images or read("oci-layout") is None else _oci_images(read, path)


def _json(read: _ReadPart, name: str, path: str) -> Any:
    data = read(name)
    if data and len(data) > MAX_JSON_BYTES:
        raise SizeLimitError(f"{path}!{name}", f"larger than the limit of {MAX_JSON_BYTES:,} bytes")
    return None if data is None else json.loads(bytes(data))


def _docker_images(read: _ReadPart, path: str) -> list[_ImageLayers]:
    try:
        return [
            _ImageLayers(
                "".join((image.get("RepoTags") or [])[:1]), tuple(map(str, image["Layers"]))
            )
            for image in _json(read, "manifest.json", path)
        ]
    except (*_MALFORMED, SizeLimitError):  # many other things have a manifest.json
        return []


def _oci_images(read: _ReadPart, path: str) -> list[_ImageLayers]:
    images = []
    pending = [("", "index.json")]
    is_any_missing = False
    try:
        for number, (label, name) in enumerate(pending):
            if number > MAX_MANIFESTS:
                raise SizeLimitError(path, f"lists more than the limit of {MAX_MANIFESTS:,} images")
            document = _json(read, name, path)
            if document is None:  # an index also lists the platforms that were not pulled
                is_any_missing = True
                continue
            pending += [(_label(m, label), _blob(m)) for m in document.get("manifests") or ()]
            # Signatures and attestations are stored as layers too, of other media types.
            layers = [each for each in document.get("layers") or () if "tar" in each["mediaType"]]
            if layers:
                images.append(_ImageLayers(label, tuple(map(_blob, layers))))
    except _MALFORMED:
        raise InputError(path, "damaged container image: a manifest is not valid") from None
    if is_any_missing and not images:
        raise InputError(path, "damaged container image: a manifest is missing")
    return images


def _label(descriptor: Any, outer: str) -> str:
    tag = descriptor.get("annotations", {}).get("org.opencontainers.image.ref.name", outer)
    platform = descriptor.get("platform", {})
    return "-".join(filter(None, (tag, platform.get("architecture"), platform.get("variant"))))


def _blob(descriptor: Any) -> str:
    digest = _DIGEST.fullmatch(descriptor["digest"])
    if not digest:
        raise ValueError
    return f"blobs/{digest[1]}/{digest[2]}"


def _members(
    source: Source, images: list[_ImageLayers], read: _ReadPart, budget: SizeBudget
) -> Iterator[Source | InputError]:
    @cache
    def entries_of(layer: str) -> list[TarEntry]:
        data, path = read(layer), f"{source.path}!{layer}"
        if data is None:
            raise InputError(path, "damaged container image: this layer is missing")
        # A layer that lost its end can still be a sound tar file.
        named = _LAYER_HASH.fullmatch(layer)
        if named and _sha256(data) != named[1]:
            raise InputError(path, "damaged container image: this layer does not match its digest")
        # Some builders end a layer with its last file's last byte, and runtimes accept that.
        keep = system_packages.is_database
        entries = list(tar.entries(data, path, budget, keep, needs_end_mark=False))
        if any(max(len(e.name), len(e.info.linkname)) > MAX_PATH_BYTES for e in entries):
            raise SizeLimitError(path, f"a path is past the limit of {MAX_PATH_BYTES:,} bytes")
        return entries

    applied = set()
    labels = {image.layers: image.label for image in reversed(images)}  # one image, several tags
    for number, (layers, label) in enumerate(reversed(labels.items()), 1):
        # Where an archive holds several images, each is a directory of it.
        is_unique = label and list(labels.values()).count(label) == 1
        prefix = f"{label if is_unique else number}/" if len(labels) > 1 else ""
        root: _Directory = {}
        try:
            for layer in layers:
                if layer in applied:  # listing it again is free, but merging it again is not
                    budget.spend(source.path, members=len(entries_of(layer)))
                applied.add(layer)
                _apply_layer(root, entries_of(layer))
        except InputError as error:  # without one layer, nothing is known of the result
            yield error
            continue
        files = dict(_files(root))
        skipped = system_packages.skipped_files(files, [entries_of(each) for each in layers])
        # Hard links share a loader, and are one file.
        for name, entry in {e.load: (n, e) for n, e in reversed(files.items())}.values():
            if entry.load and entry.is_artifact:
                member = Source(prefix + name, entry.info.size, entry.load, source)
                member.why_skipped = skipped.get(name, "")
                yield member


def _sha256(data: memoryview) -> str:
    import hashlib  # slow to import, and every tar file comes through this module

    digest = hashlib.sha256()
    for piece in streams.pieces(data):
        digest.update(piece)
    return digest.hexdigest()


def _apply_layer(root: _Directory, entries: list[TarEntry]) -> None:
    """A whiteout removes what lower layers have, so all of them come before the layer's files."""
    placed = [(normal_name(entry.name).split("/"), entry) for entry in entries]
    for (*parents, name), _ in placed:
        if name == _OPAQUE:
            _directory(root, parents).clear()
        elif name.startswith(_WHITEOUT):
            _directory(root, parents).pop(name.removeprefix(_WHITEOUT), None)
    for (*parents, name), entry in placed:
        if name.startswith(_WHITEOUT):
            continue
        if entry.info.isdir():
            _directory(root, [*parents, name])
            continue
        if entry.info.islnk():
            *home, target = normal_name(entry.info.linkname).split("/")
            original = _directory(root, home).get(target)
            entry = original if isinstance(original, TarEntry) else entry
        _directory(root, parents)[name] = entry


def _directory(root: _Directory, names: list[str]) -> _Directory:
    """The directory at that path, made if need be. It replaces a file or symlink of its name."""
    for name in names:
        inner = root.get(name)
        if not isinstance(inner, dict):
            inner = root[name] = {}
        root = inner
    return root


def _files(root: _Directory) -> Iterator[tuple[str, TarEntry]]:
    pending = [("", root)]
    while pending:
        prefix, directory = pending.pop()
        for name, node in directory.items():
            if isinstance(node, dict):
                pending.append((f"{prefix}{name}/", node))
            elif node.load:
                yield prefix + name, node
