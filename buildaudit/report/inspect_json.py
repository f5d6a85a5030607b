"""What `inspect --format json` prints. Null means unknown."""

from typing import Any

from buildaudit.binary.device.summary import lineinfo_bytes
from buildaudit.files import shown_path
from buildaudit.model.artifact import Artifact, Host
from buildaudit.model.device import Image
from buildaudit.model.reading import Reading
from buildaudit.report.kernel_table import KernelQuery, Row, exceeds_launch_bound


def document(reading: Reading, query: KernelQuery | None) -> dict[str, Any]:
    return {
        "schema": 1,
        "artifacts": [_artifact(artifact, query) for artifact in reading.artifacts],
        "errors": [
            {"path": shown_path(error.path), "reason": error.cause} for error in reading.errors
        ],
        "skipped": [
            {"path": shown_path(each.location.path), "reason": each.reason}
            for each in reading.skipped
        ],
    }


def _artifact(artifact: Artifact, query: KernelQuery | None) -> dict[str, Any]:
    images = []
    for image in artifact.images:
        if image.loadable and (not query or query.wants_arch(image.arch)):
            images.append(_image(image))
            if query:
                rows = query.rows([image])
                images[-1]["kernels"] = None if image.kernels is None else [*map(_kernel, rows)]
    return {
        "path": shown_path(artifact.path),
        "size": artifact.size,
        "host": artifact.host and _host(artifact.host),
        "images": images,
        "unlinked_images": sum(not image.loadable for image in artifact.images),
        "device_lineinfo_size": lineinfo_bytes(artifact.images),
        "unknown": [unknown.reason for unknown in artifact.unknowns],
        "sampling": list(artifact.sampling),
    }


def _host(host: Host) -> dict[str, Any]:
    debug_file = host.debug_file and {
        "path": shown_path(host.debug_file.path),
        "problem": host.debug_file.problem or None,
    }
    return {
        "format": host.format,
        "machine": host.machine,
        "kind": host.kind,
        "symbols": host.symbols,
        "lines": host.lines,
        "line_coverage": host.line_coverage,
        "build_id": host.build_id,
        "debug_link": host.debug_link,
        "debug_file": debug_file,
        "debug_faults": [fault._asdict() for fault in host.debug_faults],
        "debug_compression": host.debug_compression or None,
        "mini_debuginfo": host.mini_debuginfo,
        "lacks_aranges": host.lacks_aranges,
        "compiler": host.compiler,
        "frame_pointers": host.frame_pointers,
        "frame_pointer_share": host.frame_pointer_share,
        "without_frame_pointers": list(host.without_frame_pointers),
        "not_unwindable": list(host.not_unwindable),
        "untyped_symbols": list(host.untyped_symbols),
        "optimized": host.optimized,
        "instrumentation": list(host.instrumentation),
        "recorded_flags": list(host.recorded_flags),
        "sizes": dict(host.sizes),
    }


def _image(image: Image) -> dict[str, Any]:
    return {
        "kind": None if image.kind == "unknown" else image.kind,
        "arch": image.arch,
        "has_code": image.has_code,
        "lineinfo": image.lineinfo,
        "debug": image.debug,
        "size": image.size,
        "compression": image.compression or None,
        "lineinfo_size": image.lineinfo_size,
        "source": image.source or None,
        "problem": image.problem or None,
    }


def _kernel(row: Row) -> dict[str, Any]:
    kernel, fit = row.kernel, row.occupancy
    return {
        "symbol": kernel.symbol,
        "name": row.name,
        "lineinfo": kernel.lineinfo,
        "debug": kernel.debug,
        "registers": kernel.registers,
        "stack": kernel.stack,
        "spills": kernel.spills,
        "shared": kernel.shared,
        "max_threads": kernel.max_threads,
        "printf": kernel.printf,
        "code_size": kernel.code_size,
        "block_size": fit and fit.block_size,
        "launchable": fit and not exceeds_launch_bound(row) and fit.blocks > 0,
        "blocks_per_sm": fit and fit.blocks,
        "occupancy": fit and fit.share,
        "limiters": fit and list(fit.limiters),
    }
