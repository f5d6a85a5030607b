"""What differs between compiler drivers: their options, and what they do when given none."""

from typing import NamedTuple

from buildaudit.flags.programs import base_name
from buildaudit.flags.tables import CLANG, GCC, NVCC, NVCC_WRAPPER, PTXAS, OptionTable
from buildaudit.flags.vendor_tables import CRAY, INTEL, NVHPC, RUSTC
from buildaudit.model.build import Family


class Driver(NamedTuple):
    """None stands for a default that the command line does not reveal."""

    family: Family
    table: OptionTable
    optimizes: bool | None = False  # with no -O
    debug_implies_o0: bool = False  # with -g and no -O
    frame_pointers_at_o0: bool | None = True
    frame_pointers_optimized: bool | None = False


_DRIVERS = (
    Driver("gcc", GCC),
    Driver("clang", CLANG),
    Driver("hipcc", CLANG, optimizes=True),
    Driver("nvcc", NVCC),
    Driver("ptxas", PTXAS, optimizes=True),
    Driver("intel", INTEL, optimizes=True, debug_implies_o0=True),
    Driver("nvhpc", NVHPC, optimizes=True, debug_implies_o0=True),
    Driver("cray", CRAY, True, debug_implies_o0=True, frame_pointers_optimized=None),
    Driver("rustc", RUSTC, frame_pointers_at_o0=False),
)
_BY_FAMILY = {driver.family: driver for driver in _DRIVERS}
_BY_NAME = {
    "nvcc_wrapper": Driver("nvcc", NVCC_WRAPPER),
    # Which compiler it runs depends on the loaded module.
    "ftn": Driver("cray", CRAY, optimizes=None, frame_pointers_optimized=None),
}


def driver_of(family: Family, program: str = "") -> Driver:
    return _BY_NAME.get(base_name(program)) or _BY_FAMILY[family]
