"""The files of a recording, and what addr2line and nvdisasm print for it."""

import os
from pathlib import Path

from buildaudit.profilers import addr2line, nvdisasm
from buildaudit.profiles import recording, recording_symbols
from buildaudit.profiles.recording_format import ProcessFile
from buildaudit.report import export_perfetto, export_pprof

FIXTURE = Path(__file__).parents[2] / "tests/profile/fixtures/format-1"
EVENTS = min((path.read_bytes() for path in FIXTURE.glob("*.events")), key=len)
SYMBOLS = recording_symbols.load(str(FIXTURE / "symbols.json"))


def seeds():
    return [
        EVENTS,
        EVENTS[:32] + bytes(8) + EVENTS[40:4000],  # as a kill leaves it
        b'{"format": 1, "notes": ["n"], "sources": {"a.cu": {"3": "x"}}, "frames": [{"file": "a", '
        b'"build_id": "", "address": 1, "lines": [["a.cu", 3, "f"]]}], "kernels": [{"symbol": '
        b'"_Z4stirPf", "cubin": "1f", "lineinfo": true, "debug": null, "printf": false,'
        b'"spills": 0, "registers": 8, "stack": 0, "shared": 0, "code_size": 16, '
        b'"instructions": [[0, "EXIT", "a.cu", 3]]}]}',
        b"0x10\nf\n/a.cu:3 (discriminator 1)\n??\n??:0\n"
        b'\t.section\t.text.k,"ax"\n\t//## File "/a.cu", line 3\n.L_x_0:\n'
        b"  /*0000*/  BRA `(.L_x_0);\n$__internal_0_$__cuda_div:\n",
    ]


def run(data):
    text = os.fsdecode(data)
    if data.startswith(b"{"):
        events, symbols = EVENTS, recording_symbols.parse(text, "symbols.json")
    else:
        events, symbols = data, SYMBOLS
        addr2line.read_frames(text.split("\n"))
        nvdisasm.read_listing(text.split("\n"))
    profile = recording.merge("recording", [ProcessFile(memoryview(events), "1.events")], symbols)
    profile = profile._replace(events=list(profile.events))
    export_pprof.pprof_profile([profile])
    list(export_perfetto.trace_events([profile]))
