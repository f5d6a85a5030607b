"""A kernel's place on the roofline: its operations a second, against those for each DRAM byte."""

from buildaudit.diagnose.measures import KernelMeasures
from buildaudit.model.diagnosis import RooflinePoint

# For each precision: the operations in each instruction, and the instruction that sets its peak.
# A fused multiply-add counts twice, and FP16 and Blackwell's packed FP32 work on two values.
_PRECISIONS = {
    "FP32": ({"fadd": 1, "fmul": 1, "ffma": 2, "fadd2": 2, "fmul2": 2, "ffma2": 4}, "ffma"),
    "FP64": ({"dadd": 1, "dmul": 1, "dfma": 2}, "dfma"),
    "FP16": ({"hadd": 2, "hmul": 2, "hfma": 4}, "hfma"),
}


def roofline_point(kernel: KernelMeasures) -> RooflinePoint | None:
    """None without the roofline section."""
    per_cycle = []
    for precision, (operations, fastest) in _PRECISIONS.items():
        achieved = sum(kernel[name] * count for name, count in operations.items())
        per_cycle.append((precision, achieved, kernel[f"peak_{fastest}"] * operations[fastest]))
    per_cycle.append(("tensor", kernel["tensor_operations"], kernel["peak_tensor_operations"]))
    known = [each for each in per_cycle if each[2] > 0]
    bandwidth = kernel["dram_peak_per_cycle"] * kernel["dram_clock"]
    if not (known and bandwidth and kernel["dram_rate"] and kernel["clock"]):
        return None
    precision, achieved, peak = max(known, key=lambda each: each[1] / each[2])
    if precision != "tensor" and kernel["tensor"] > achieved / peak:
        return None  # its real work is on the tensor cores, which were not counted
    flops = achieved * kernel["clock"]
    intensity = flops / kernel["dram_rate"]
    peak_flops = peak * kernel["clock"]
    return RooflinePoint(precision, intensity, flops, peak_flops, kernel["dram_rate"], bandwidth)
