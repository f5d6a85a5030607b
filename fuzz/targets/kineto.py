"""PyTorch's trace, through to every report of the diagnosis."""

import io
import json

from buildaudit.diagnose.run import diagnose_profiles
from buildaudit.model.profile import Profile
from buildaudit.profiles import kineto
from fuzz.targets.ncu_pages import render_all


def event(category, name, start, duration, **arguments):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "tid": 1,
        "ts": start,
        "dur": duration,
        "args": arguments,
    }


def step(number, call, copy):
    at, launch = number * 900, 2 * number
    shape = {"grid": [8, 1, 1], "block": [64, 1, 1], "registers per thread": 9, "shared memory": 0}
    return [
        event("cuda_runtime", "cudaLaunchKernel", at, 5, correlation=launch),
        event("kernel", "k()", at + 6.5, 40, correlation=launch, **shape),
        event("cuda_runtime", call, at + 9, 60, correlation=launch + 1),
        event("gpu_memcpy", copy, at + 50, 9, correlation=launch + 1, bytes=4 << 2 * number),
    ]


def seeds():
    gpu = {"id": 0, "name": "G", "computeMajor": 9, "computeMinor": 0, "numSms": 99}
    host = [
        event("python_function", "a.py(1): f", 0, 9000, **{"Python id": 1}),
        event("python_function", "<built-in method item>", 8, 70, **{"Python parent id": 1}),
        event("cpu_op", "aten::item", 8, 70),
        event("overhead", "Driver Compiler", 90, 4000),
    ]
    loops = [
        [each for number in range(count) for each in step(number, call, copy)]
        for count, call, copy in (
            (1, "cudaDeviceSynchronize", "Memset (Device)"),
            (12, "cudaMemcpy", "Memcpy DtoH (Device -> Pageable)"),
            (12, "cudaMalloc", "Memcpy HtoD (Pinned -> Device)"),
        )
    ]
    traces = [{"deviceProperties": [gpu], "traceEvents": host + loop} for loop in loops]
    return [json.dumps(trace).encode() for trace in traces]


def run(data):
    gpus = {}
    events = kineto.read_events("trace", io.StringIO(data.decode(errors="replace")), gpus)
    render_all(diagnose_profiles([Profile("trace", kineto.TOOL, gpus, events)]))
