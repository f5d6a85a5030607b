"""What perf script and Nsight Compute print."""

import contextlib
import os

from buildaudit.profilers import ncu_report
from buildaudit.profilers.perf_script import PerfScript
from buildaudit.verify import ncu
from buildaudit.verify.results import NotTested


def seeds():
    return [
        b" 7 1.5: PERF_RECORD_MMAP2 7/7: [0x5500(0x1000) @ 0x1000 fe:00 53 17]: r-xp /app\n"
        b" 7 2.5: stacks: \n\t 5510 f(void (*)(int)) (/app)\n  a.c:4 (discriminator 1)\n"
        b"\t 0 [unknown] ([unknown])\n\n",
        b'"ID","Kernel Name"\n"",""\n"0","k"\n"1","_Z1gv"\n'
        b'"Kernel Name","k",\n"Address","Source","# Samples"\n"0x10","NOP","1,200"\n'
        b'"Kernel Name","_Z1gv",\n"Address","Source","# Samples"\n"0x20","EXIT","3"\n'
        b'"File Path","/a.cu"\n"Function Name","k"\n'
        b'"Line No","Source","Address","Source","# Samples"\n'
        b'"3","f("a","b");","-","-","1200"\n"","","0x10","NOP","1200"\n'
        b"==WARNING== No lineinfo available to show CUDA-C source related to '_Z1gv'.\n",
    ]


def run(data):
    lines = os.fsdecode(data).split("\n")
    list(PerfScript().samples(lines))
    with contextlib.suppress(NotTested):  # the answer for a page that makes no sense
        ncu.judge(set(ncu_report.read_launches(lines[:4])), iter(lines), iter(lines))
