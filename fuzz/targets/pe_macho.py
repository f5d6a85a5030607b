"""PE, COFF, PDB and Mach-O files."""

from buildaudit.binary.pdb import read_pdb
from fuzz.host_code import read
from tests.binary import writers


def seeds():
    return [writers.pe(), writers.macho(), writers.pdb(), writers.coff()]


def run(data):
    if data.startswith(b"Microsoft"):
        read_pdb(memoryview(data), "/input")
    else:
        read(data)
