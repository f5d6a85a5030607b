"""`frameworks.py MODE STEPS [MODE STEPS...]`: Python workloads. Prints as loops.cu does."""

import contextlib
import os
import sys
import time


def train(steps, width=4096):
    import torch

    torch.manual_seed(0)
    layers = [torch.nn.Linear(width, width), torch.nn.GELU(), torch.nn.Linear(width, width)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(width, width, device="cuda")

    def step():
        with torch.cuda.nvtx.range("step"):
            optimizer.zero_grad()
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
        return loss.detach()

    return timed(step, steps)


def tiny(steps):
    import torch

    total = torch.zeros(1, device="cuda")
    return timed(lambda: total.add_(1), steps)


def read_back(steps):
    import torch

    total = torch.zeros(1, device="cuda")

    def step():
        total.add_(1)
        return total.item()

    return timed(step, steps)


def triton_kernel(steps):
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton looks names up among a kernel's globals

    @triton.jit
    def halve(data, size: tl.constexpr):
        offsets = tl.program_id(0) * size + tl.arange(0, size)
        values = tl.load(data + offsets)
        tl.store(data + offsets, values * 0.5 + 1)

    data = torch.zeros(1 << 27, device="cuda")

    def step():
        halve[(data.numel() // 1024,)](data, 1024)
        return data[0]

    return timed(step, steps)


def cupy_kernel(steps):
    import cupy

    source = """extern "C" __global__ void halve(float *data) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        data[i] = data[i] * 0.5f + 1;
    }"""
    halve = cupy.RawKernel(source, "halve")
    data = cupy.zeros(1 << 27, "float32")

    def step():
        halve((data.size // 256,), (256,), (data,))
        return data[0]

    return timed(step, steps)


def timed(step, steps):
    """With TORCH_PROFILER set, the loop runs under torch.profiler."""
    profiler = contextlib.nullcontext()
    if os.environ.get("TORCH_PROFILER"):
        import torch

        profiler = torch.profiler.profile(with_stack=True)
    float(step())
    with profiler:
        start = time.perf_counter()
        for _ in range(steps):
            result = step()
        result = float(result)
        print(f"loop_ms {1000 * (time.perf_counter() - start):.1f}", file=sys.stderr)
    if os.environ.get("TORCH_PROFILER") == "count":
        on_gpu = [event for event in profiler.events() if event.device_type.name == "CUDA"]
        print("torch.profiler saw", len(on_gpu), "GPU events")
    return result


MODES = {
    "train": train,
    "tiny": tiny,
    "read-back": read_back,
    "triton": triton_kernel,
    "cupy": cupy_kernel,
}

if __name__ == "__main__":
    for mode, steps in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        print(f"{mode}: {MODES[mode](int(steps)):.3f}")
