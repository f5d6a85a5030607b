"""The same habits in PyTorch. `python habits.py DIRECTORY` writes a trace of each, with its fault
and without, and prints "name,planted nanoseconds,fixed nanoseconds"."""

import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile

matrix = torch.ones(1024, 1024, device="cuda")
large = torch.ones(4096, 4096, device="cuda")
vector = torch.ones(100, 256, device="cuda")
pageable = torch.ones(8 << 20)
pinned = pageable.pin_memory()


def ping_pong(fixed):
    total = 0
    for _ in range(100):
        loss = (matrix @ matrix).sum()
        total += loss if fixed else loss.item()  # cause: ping-pong


def sync_in_loop(fixed):
    for _ in range(100):
        matrix @ matrix
        if not fixed:
            torch.cuda.synchronize()  # cause: sync-in-loop


def alloc_in_loop(fixed):
    for _ in range(30):
        large + 1  # cause: alloc-in-loop
        if not fixed:
            torch.cuda.empty_cache()


def pageable_copy(fixed):
    for _ in range(10):
        batch = (pinned if fixed else pageable).to("cuda")  # cause: pageable-copy
        batch.mul_(2)


def tiny_kernels(fixed):
    for _ in range(5):
        for row in [vector] if fixed else vector:
            row.add_(1)  # cause: tiny-kernels


def load_batch(fixed):
    time.sleep(0.001 if fixed else 0.01)  # cause: gpu-idle


def gpu_idle(fixed):
    for _ in range(10):
        load_batch(fixed)
        large @ large


def healthy(_fixed):
    for _ in range(20):
        large @ large


def timed(habit, fixed):
    start = time.perf_counter_ns()
    habit(fixed)
    torch.cuda.synchronize()
    return time.perf_counter_ns() - start


HABITS = (ping_pong, sync_in_loop, alloc_in_loop, pageable_copy, tiny_kernels, gpu_idle, healthy)

if __name__ == "__main__":
    for habit in HABITS:  # before any tracing, which slows launches for good
        times = [sorted(timed(habit, fixed) for _ in range(5))[2] for fixed in (False, True)]
        print(habit.__name__.replace("_", "-"), *times, sep=",")
    for habit in HABITS:
        for fixed, version in enumerate(("planted", "fixed")):
            activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
            with profile(activities=activities, with_stack=True) as profiler:
                timed(habit, fixed)
            name = habit.__name__.replace("_", "-")
            profiler.export_chrome_trace(f"{sys.argv[1]}/{name}.{version}.json.gz")
