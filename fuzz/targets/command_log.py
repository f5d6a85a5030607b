"""A record that `buildaudit build` reads back, through to the commands that it audits."""

import json

from buildaudit.build.jobs import job_of
from buildaudit.build.outputs import results_of
from buildaudit.build.probes import without_probes
from buildaudit.build.project import commands_of, compile_database
from buildaudit.build.records import parse_record

_RECORDS = (
    "d/p|pmake|a/usr/bin/gcc|a-O2|a-c|amain.c|a@rsp|r-o 'a b.o' -s",
    "d/p|pninja|anvcc|ak.cu|a--options-file|af|r-G -Llib -lk|eNVCC_APPEND_FLAGS=-lineinfo",
    "d/p|pcargo|arustc|a--crate-name|aapp|amain.rs|a-C|aextra-filename=-1|a--extern|ax=libx.rlib",
    "d/p|psh|aar|arcs|alibx.a|ax.o",
    "d/p|psh|astrip|a-o|aout|aapp",
    "d/p|oold.o",
)


def seeds() -> list[bytes]:
    return [f"{record}|z|".replace("|", "\0").encode() for record in _RECORDS]


def run(data: bytes) -> None:
    record = parse_record(data, "record")
    if not isinstance(record, str):
        jobs = without_probes([job_of(record)] * 2, start_ns=0)
        results_of(jobs)
        commands_of(jobs)
        json.loads(compile_database(jobs))
