"""Each export is read back by the real tool."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

from buildaudit.model.profile import HostRange, KernelRun, Profile
from buildaudit.profiles.recording import read_recording
from buildaudit.report.export_perfetto import trace_events
from buildaudit.report.export_pprof import protobuf_message as message
from tests.profile.recordings import FORMAT_1, SOURCE, STIR, TICK
from tests.support import buildaudit, need, run

APPEND_TRACE_DATA, FINALIZE_TRACE_DATA, QUERY = 1, 2, 3  # of Perfetto's trace_processor.proto
SLICES = """
    select json_array(s.category, s.name, s.dur, t.name, extract_arg(s.arg_set_id, 'args.site'))
    from slice s left join thread_track k on s.track_id = k.id left join thread t using (utid)
    union all
    select json_array('trouble', name, value, null, null) from stats
    where value > 0 and severity != 'info'
"""


def perfetto_slices(trace):
    """Each slice as (category, name, nanoseconds, track, site), and each error of the import."""
    requests = [
        message((1, 1), (2, APPEND_TRACE_DATA), (101, trace)),
        message((1, 2), (2, FINALIZE_TRACE_DATA)),
        message((1, 3), (2, QUERY), (103, message((1, SLICES.encode())))),
    ]
    script = Path(__file__).parent / "trace_processor.js"
    command = [need("node"), script, run("perfetto-wasm-directory").strip()]
    stream = message(*((1, request) for request in requests))
    replies = subprocess.run(command, input=stream, capture_output=True, check=True).stdout
    return [json.loads(row) for row in re.findall(rb'(\["[a-z]+",[^\0]*\])\0', replies)]


def export(directory, name):
    result = buildaudit("export", FORMAT_1, "--format", name, "-o", directory / name)
    assert result.returncode == 0, result.stderr
    return directory / name


def kernel_runs():
    return [event for event in read_recording(str(FORMAT_1)).events if isinstance(event, KernelRun)]


def test_perfetto_shows_every_event_to_the_nanosecond(tmp_path):
    slices = perfetto_slices(export(tmp_path, "perfetto").read_bytes())
    assert len(slices) == len(list(read_recording(str(FORMAT_1)).events))
    assert {each[0] for each in slices} == {"kernel", "call", "copy", "overhead", "range"}
    kernels = [each for each in slices if each[0] == "kernel"]
    assert sorted(tuple(k[1:3]) for k in kernels) == sorted(
        (k.name, k.end - k.start) for k in kernel_runs()
    )
    assert all(k[3].startswith("GPU 0 (NVIDIA H100 80GB HBM3), stream ") for k in kernels)
    assert {each[4].partition(":")[0] for each in slices if each[4]} == {SOURCE}


def test_perfetto_keeps_events_that_overlap_without_nesting():
    spans = [(1000, 5000), (3000, 9000), (0, 4000)]
    events = [KernelRun('k"\udcff\\', *span, 1, 0, 0) for span in spans]
    events += [HostRange("phase", *span, 1, 1) for span in spans]
    slices = perfetto_slices(b"".join(trace_events([Profile("", "", events=events)])))
    assert sorted((each[0], each[2]) for each in slices) == [
        (category, time) for category in ("kernel", "range") for time in (4000, 4000, 6000)
    ]


def test_pprof_shares_each_kernels_time_among_its_lines_and_stalls(tmp_path):
    path = export(tmp_path, "pprof")

    def top(*options):
        listing = run("pprof", "-top", "-unit=ns", "-nodefraction=0", *options, path)
        return {
            name: int(flat) for flat, name in re.findall(r"(?m)^ *(\d+)\S* .*% +(\S.*)$", listing)
        }

    times = Counter()
    for kernel in kernel_runs():
        times[kernel.name] += kernel.end - kernel.start
    assert top() == {STIR: times[STIR], TICK: times[TICK]}
    hottest = int(next(iter(top("-lines"))).removeprefix(f"{STIR} {SOURCE}:"))
    profile = read_recording(str(FORMAT_1))
    assert "0.999f" in profile.sources[SOURCE][hottest]
    waiting = sum(
        i.stalls.get("wait", 0) for kernel in profile.kernels for i in kernel.instructions
    )
    assert sum(top("-sample_index=samples", "-tagfocus=stall=^wait$").values()) == waiting > 0


def test_what_is_no_profile_is_refused_and_nothing_is_written(tmp_path):
    result = buildaudit("export", __file__, "--format", "pprof", "-o", tmp_path / "out")
    assert (result.returncode, "not a profile" in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
