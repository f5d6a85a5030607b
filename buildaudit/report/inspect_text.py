"""What `inspect` prints: an artifact's facts, with no verdict."""

from collections import Counter
from collections.abc import Iterator

from buildaudit.binary.device.names import demangling_note
from buildaudit.binary.device.summary import (
    KIND_NAMES,
    ArchSummary,
    by_architecture,
    lineinfo_bytes,
)
from buildaudit.binary.facts import some_places
from buildaudit.files import shown_path
from buildaudit.model.artifact import Artifact, Host
from buildaudit.model.reading import Reading
from buildaudit.report.kernel_table import KernelQuery, render_table, without_repeated_ptx
from buildaudit.wording import byte_size, counted, listed, printable, table

_FORMAT_NAMES = {"elf": "ELF", "pe": "PE", "mach-o": "Mach-O"}
_YES_NO = {True: "yes", False: "no", None: "unknown"}
_ARCH_HEADER = ("arch", "kind", "images", "kernels", "line info", "optimised", "size")


def render(reading: Reading, query: KernelQuery | None, width: int | None) -> str:
    damaged = {error.path for error in reading.errors}
    blocks = [_artifact(each, each.path in damaged, query, width) for each in reading.artifacts]
    skipped = (
        f"{shown_path(each.location.path)}: skipped, as {each.reason}" for each in reading.skipped
    )
    return "\n\n".join([*blocks, *map(printable, skipped)])


def _artifact(
    artifact: Artifact, damaged: bool, query: KernelQuery | None, width: int | None
) -> str:
    facts = [*_host_facts(artifact.host), *_device_facts(artifact, damaged)]
    facts += [("unknown", unknown.reason) for unknown in artifact.unknowns]
    facts += [("sampled", f"{clause}; --full reads it all") for clause in artifact.sampling]
    blocks = [table((), facts).split("\n")]
    if summaries := by_architecture(artifact.images):
        blocks.append(table(_ARCH_HEADER, map(_arch_row, summaries), (2, 3, 6)).split("\n"))
        if query:
            blocks.append(_kernels(artifact, query, width))
    body = "\n\n".join("\n".join(f"  {line}" for line in block) for block in blocks)
    return f"{printable(shown_path(artifact.path))}: {_description(artifact)}\n{body}"


def _description(artifact: Artifact) -> str:
    host, size = artifact.host, byte_size(artifact.size)
    if not host:
        return f"GPU code, {size}" if artifact.images else size
    return f"{host.machine} {_FORMAT_NAMES[host.format]} {host.kind.replace('-', ' ')}, {size}"


def _host_facts(host: Host | None) -> Iterator[tuple[str, str]]:
    if not host:
        return
    yield "symbols", _YES_NO[host.symbols] + (" (MiniDebugInfo)" if host.mini_debuginfo else "")
    yield "lines", _YES_NO[host.lines] + _share(host.line_coverage, "of the code")
    yield "build-id", host.build_id or "none"
    if host.debug_file:
        path, problem = host.debug_file
        yield "debug file", shown_path(path) + (f", which {problem}" if problem else "")
    elif host.debug_link:
        yield "debug file", f"{host.debug_link}, not found"
    if host.missing_dwo:
        yield "missing .dwo", listed(host.missing_dwo)
    yield from (("unusable", fault.detail) for fault in host.debug_faults)
    if host.debug_compression:
        yield "debug sections", f"compressed with {host.debug_compression}"
    if host.lacks_aranges:
        yield "address index", "no .debug_aranges for its own code"
    if not host.has_code:
        yield "host code", "none"
    elif host.kind != "debug-file":
        frames: str = host.frame_pointers or "unknown"
        if frames == "mixed":
            frames += _share(host.frame_pointer_share, "of the functions keep them")
            if host.without_frame_pointers:
                frames += f"; not in {some_places(host.without_frame_pointers)}"
        yield "frame pointers", frames
        yield "optimised", _YES_NO[host.optimized]
    if host.not_unwindable:
        yield "no unwind info", some_places(host.not_unwindable)
    if host.untyped_symbols:
        yield "no .type or .size", some_places(host.untyped_symbols)
    if host.instrumentation:
        yield "instrumented", listed(host.instrumentation)
    if sizes := sorted((item for item in host.sizes if item[1]), key=lambda item: -item[1]):
        yield "bytes", ", ".join(f"{name} {byte_size(size)}" for name, size in sizes)


def _share(share: float | None, of_what: str) -> str:
    return f" ({share:.0%} {of_what})" if share and share < 0.995 else ""


def _device_facts(artifact: Artifact, damaged: bool) -> Iterator[tuple[str, str]]:
    images = [image for image in artifact.images if image.loadable]
    kinds = Counter(image.kind for image in images)
    counts = [
        counted(kinds[kind], name if kind in ("cubin", "amdgpu") else f"{name} image")
        for kind, name in KIND_NAMES.items()
        if kinds[kind]
    ]
    empty = sum(image.has_code is False for image in images)
    yield (
        "GPU code",
        (listed(counts, 5) or ("unreadable" if damaged else "none"))
        + (f"; {empty:,} with no code" if empty else ""),
    )
    codecs = Counter(image.compression for image in images if image.compression)
    if codecs:
        parts = [f"{counted(count, 'image')} with {codec}" for codec, count in codecs.items()]
        yield "compressed", listed(parts)
    if copies := [image.size for image in artifact.images if not image.loadable]:
        size = byte_size(sum(copies))
        yield "unlinked copy", f"{counted(len(copies), 'image')} in __nv_relfatbin, {size}"
    if size_of_lines := lineinfo_bytes(artifact.images):
        share = size_of_lines / max(artifact.size, 1)
        survives = "; stripping the host file leaves it in" if artifact.host else ""
        yield "GPU line info", f"{byte_size(size_of_lines)}, {share:.1%} of the file{survives}"
    for problem, count in Counter(image.problem for image in images if image.problem).items():
        yield "unknown", f"{counted(count, 'GPU image')}: {problem}"


def _arch_row(row: ArchSummary) -> tuple[str, ...]:
    optimized = row.with_code - row.unoptimized - row.optimization_unknown
    return (
        row.arch,
        KIND_NAMES[row.kind],
        f"{row.images:,}",
        "?" if row.kernels is None else f"{row.kernels:,}",
        _how_many(row.with_lines, row.lines_unknown, row.with_code),
        _how_many(optimized, row.optimization_unknown, row.with_code),
        byte_size(row.size),
    )


def _how_many(yes: int, unknown: int, total: int) -> str:
    if not total:
        return "-"
    if unknown == total:
        return "unknown"
    if unknown:
        return f"{yes:,} of {total:,}, {unknown:,} unknown"
    return "yes" if yes == total else f"{yes:,} of {total:,}" if yes else "no"


def _kernels(artifact: Artifact, query: KernelQuery, width: int | None) -> list[str]:
    rows = without_repeated_ptx(query.rows(artifact.images))
    if not rows:
        return ["no kernel matches" if query.pattern or query.archs else "no kernels to list"]
    lines = render_table(rows, width and width - 2)
    if any(row.occupancy for row in rows):
        lines += ["Occupancy is theoretical, and counts no dynamic shared memory."]
    if note := demangling_note():
        lines += [f"Names are mangled: {note}."]
    return lines
