"""Bare cubins of both ABIs."""

from fuzz.gpu_code import read_every_way
from tests.binary.device import writers

run = read_every_way


def seeds():
    functions = [
        writers.Function(lines=True, shared=2048, stack=16, spills=2, prints=True),
        writers.Function(
            "_ZN36_GLOBAL__N__6ea4557d_4_k_cu_2f1254c81kEPi", code=writers.UNSCHEDULED * 8
        ),
        writers.Function("_Z1fv", is_kernel=False, code=writers.LOAD_LOCAL * 8),
    ]
    calls = writers.Section(".nv.callgraph", data=bytes(8) + bytes([3, 0, 0, 0, 1, 0, 0, 0]))
    return [
        writers.cubin(),
        b"0" * 40 + b"\x93CUPYNE\0\1\0\0\0\1\0\0\0k" + writers.cubin(sm=87, options="-g"),
        writers.cubin(functions, sm=90, extra=[calls]),
        writers.cubin(functions, sm=52, abi=7, toolkit=118),
    ]
