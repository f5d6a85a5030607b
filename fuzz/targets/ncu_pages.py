"""Nsight Compute's CSV and source page, through to every report of the diagnosis."""

import json

from buildaudit.diagnose.run import diagnose_profiles
from buildaudit.profiles import ncu, ncu_csv
from buildaudit.profiles.metrics import METRICS
from buildaudit.report import diagnosis_html, diagnosis_json, diagnosis_text

SOURCE = """"File Path","a.cu"
"Function Name","k(float *)"
"Line No","Source","Address","Source","Instructions Executed","Thread Instructions Executed",\
"Predicated-On Thread Instructions Executed","Divergent Branches","L2 Theoretical Sectors Global",\
"stall_long_sb","stall_barrier"
"3","x = f("a","b");","-","-","0","0","0","0","0","0","0"
"","","0x10","LDG.E.64 R2, [R2.64]","9","288","288","0","90","400","0"
"","","0x20","@P0 STL [R1+0x4], R2","9","90","40","0","0","70","0"
"4","}","-","-","0","0","0","0","0","0","0"
"","","0x30","BAR.SYNC 0x0","9","90","90","0","0","0","0"
"","","0x40","@P0 BRA 0x10","9","90","80","3","0","0","55"
==WARNING== No lineinfo available to show CUDA-C source related to 'g'.
"""
DETAILS = """"ID","Kernel Name","Grid Size","Metric Name","Metric Unit","Metric Value",\
"Rule Description"
"0","k","(8, 1, 1)","Duration","usecond","1.234,5"
"0","k","(8, 1, 1)","Compute (SM) Throughput","%","3,5"
"0","k","(8, 1, 1)","","","","a total of 75 excessive sectors (75% of the total 100 sectors)"
"""


def raw_page(values):
    names = [metric.names[0] for metric in METRICS.values()]
    names += [f"smsp__pcsamp_warps_issue_stalled_{each}" for each in ("barrier", "long_scoreboard")]
    cells = [values[index % len(values)] for index in range(len(names))]
    rows = (["ID", "Kernel Name", *names], ["", "", "us"], ["0", "k(float *)", *cells])
    return "".join(",".join(row) + "\n" for row in rows)


def seeds():
    pages = (raw_page(["0.1", "0.9", "0"]), raw_page(["0.7", "0.01", "32", "0", "4000"]), DETAILS)
    return [f"{page}\f{SOURCE}".encode() for page in pages]


def run(data):
    raw, _, source = data.decode(errors="replace").partition("\f")
    lines = source.split("\n")
    profile = ncu.read_pages("report", ncu_csv.read_launches("report", raw), lines, lines)
    render_all(diagnose_profiles([profile]))


def render_all(diagnosis):
    diagnosis_text.render(diagnosis, False, 10)
    diagnosis_html.render(diagnosis)
    json.dumps(diagnosis_json.document(diagnosis), allow_nan=False)
