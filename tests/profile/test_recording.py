"""Reading a real recording of format 1, which every later release must open."""

import json
import shutil
import struct
from collections import Counter

import pytest

from buildaudit.errors import InputError
from buildaudit.model.profile import ApiCall, Gpu, HostRange, KernelRun, MemoryCopy
from buildaudit.profilers import locate
from buildaudit.profiles.recording import read_recording
from tests.profile.recordings import FORMAT_1, SOURCE, STIR, TICK
from tests.support import buildaudit, need, unavailable

ENDING_AT, SIZE_AT, HEADER_BYTES = 16, 32, 104


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "recording")


def largest(directory):
    return max(directory.glob("*.events"), key=lambda path: path.stat().st_size)


def patch(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)


def lines_of_stir(profile):
    (kernel,) = (kernel for kernel in profile.kernels if kernel.name == STIR)
    lines = Counter()
    for instruction in kernel.instructions:
        lines[instruction.place[:2]] += sum(instruction.stalls.values())
    return +lines


def test_both_processes_are_merged_on_their_one_gpu():
    profile = read_recording(str(FORMAT_1))
    events = list(profile.events)
    kernels = [event for event in events if isinstance(event, KernelRun)]
    assert profile.gpus == {0: Gpu("NVIDIA H100 80GB HBM3", "sm_90", 132)}
    assert (profile.notes, profile.dropped_events, profile.dropped_samples) == ((), 0, 0)
    assert Counter(kernel.name for kernel in kernels) == {TICK: 152, STIR: 20}
    assert len({event.process for event in events}) == 2
    assert {k.shape[:2] for k in kernels if k.name == STIR} == {((65536, 1, 1), (256, 1, 1))}
    assert len({k.correlation for k in kernels if k.name == STIR}) == 5  # graph launches
    copies = [event for event in events if isinstance(event, MemoryCopy)]
    assert Counter((c.kind, c.size, c.pageable) for c in copies)["to-host", 4, True] == 152
    assert [event.name for event in events if isinstance(event, HostRange)] == ["read back"]


def test_sites_and_samples_have_their_lines_with_no_tool_and_no_source(monkeypatch):
    monkeypatch.setenv("PATH", "")
    profile = read_recording(str(FORMAT_1))
    text = profile.sources[SOURCE]
    calls = [event for event in profile.events if isinstance(event, ApiCall) and event.site]
    assert {call.site.path for call in calls} == {SOURCE}
    for name, said in (("cuLaunchKernel", "<<<"), ("cudaMemcpy", "cudaMemcpy(")):
        assert {said in text[call.site.line] for call in calls if call.name == name} == {True}
    ((_, hottest), _) = lines_of_stir(profile).most_common(1)[0]
    assert "0.999f" in text[hottest]


def test_diagnose_reads_it_from_another_directory(tmp_path):
    report = json.loads(buildaudit("diagnose", FORMAT_1, "--format", "json", cwd=tmp_path).stdout)
    assert [(k["name"], k["launches"]) for k in report["kernels"]] == [(STIR, 20), (TICK, 152)]
    assert report["kernels"][0]["limiter"] is None  # stall reasons alone name no cause


@pytest.mark.parametrize("tool", ["nvdisasm", "cupti"])
def test_without_its_symbols_either_tool_finds_the_same_lines(copy, monkeypatch, tool):
    if tool == "nvdisasm":
        need("nvdisasm")
        monkeypatch.setattr(locate, "find_cupti", lambda packages: [])
    else:
        locate.find_cupti() or unavailable("libcupti")
        monkeypatch.setattr(locate, "find_nvdisasm", lambda packages: None)
    (copy / "symbols.json").unlink()
    profile = read_recording(str(copy))
    assert lines_of_stir(profile) == lines_of_stir(read_recording(str(FORMAT_1)))
    assert "calls from /src/demo/loops have no source line" in profile.notes[0]


def test_a_killed_process_keeps_its_whole_chunks_and_says_so(copy):
    path = largest(copy)
    patch(path, ENDING_AT, "<I", 0)
    patch(path, SIZE_AT, "<Q", 0)
    path.write_bytes(path.read_bytes()[:-10])
    profile = read_recording(str(copy))
    assert sum(isinstance(event, KernelRun) for event in profile.events) >= 21
    assert profile.notes[0].startswith(f"in process {path.name.partition('-')[0]}, the process was")


def test_drops_and_a_missing_permission_are_shown(copy):
    cause = b"CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
    with largest(copy).open("ab") as file:
        file.write(struct.pack("<IIQQ", 7, 16, 12, 3456))
        file.write(struct.pack("<III", 32, 4 + len(cause), 9999) + cause)
        file.write(struct.pack("<IIII", 10, 8, 1, 9999))
    text = buildaudit("diagnose", copy).stdout
    assert ("3,456" in text, "NVreg_RestrictProfilingToAdminUsers=0" in text) == (True, True)


def test_equal_process_ids_from_two_hosts_stay_apart(copy):
    shutil.copy(largest(copy), copy / "other-host.events")
    assert len({event.process for event in read_recording(str(copy)).events}) == 3


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda d: largest(d).write_bytes(largest(d).read_bytes()[:-64]), "cut off or damaged"),
        (lambda d: largest(d).write_text("not a recording" * 20), "its start is damaged"),
        (lambda d: patch(largest(d), HEADER_BYTES, "<I", 99), "damaged at byte 104"),
        (lambda d: patch(largest(d), 8, "<I", 2), "has format 2; a newer buildaudit"),
        (lambda d: (d / "recording.json").write_text('{"format": 2}'), "has format 2"),
        (lambda d: (d / "recording.json").write_text("{"), "recording.json: not valid JSON"),
        (lambda d: (d / "symbols.json").write_text('{"format": 1}'), "symbols.json: damaged"),
        (lambda d: [path.unlink() for path in d.glob("*.events")], "holds no events"),
    ],
)
def test_damage_is_an_error_that_names_the_file(copy, damage, said):
    damage(copy)
    with pytest.raises(InputError, match=said):
        read_recording(str(copy))
