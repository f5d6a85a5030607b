"""Calls libcupti, in a process of its own so that a crash there cannot end buildaudit.

Run as a script, with nothing but the standard library: `cupti_child.py LIBRARY < JOBS`. JOBS is a
JSON list of [cubin path, {function: [offset, ...]}]. Prints a line of JSON with CUPTI's version,
then one for each cubin: {function: [[path, line] or null, ...]}, or the name of an error.
"""

import ctypes
import json
import os
import resource
import sys
from ctypes import c_char_p, c_size_t, c_uint32, c_uint64


class Correlation(ctypes.Structure):
    """CUpti_GetSassToSourceCorrelationParams, of cupti_pcsampling.h."""

    _fields_ = (
        ("size", c_size_t),
        ("cubin", c_char_p),
        ("function_name", c_char_p),
        ("cubin_size", c_size_t),
        ("line_number", c_uint32),
        ("pc_offset", c_uint64),
        ("file_name", c_char_p),
        ("dir_name", c_char_p),
    )


class CuptiError(Exception):
    pass


def resolve(cupti: ctypes.CDLL, cubin: bytes, function: str, offset: int) -> tuple[str, int] | None:
    query = Correlation(
        ctypes.sizeof(Correlation), cubin, os.fsencode(function), len(cubin), pc_offset=offset
    )
    if status := cupti.cuptiGetSassToSourceCorrelation(ctypes.byref(query)):
        name = c_char_p()
        cupti.cuptiGetResultString(status, ctypes.byref(name))
        raise CuptiError(os.fsdecode(name.value or f"error {status}"))
    if not query.line_number or not query.file_name:  # having no line counts as success
        return None
    return os.fsdecode(os.path.join(query.dir_name or b"", query.file_name)), query.line_number


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must not litter the user's directory
    try:
        cupti = ctypes.CDLL(sys.argv[1])
        cupti.cuptiGetSassToSourceCorrelation  # noqa: B018 (absent before CUDA 11.3)
    except (OSError, AttributeError) as error:
        sys.exit(str(error))
    version = c_uint32()
    cupti.cuptiGetVersion(ctypes.byref(version))
    print(version.value, flush=True)
    cubins = []  # all stay alive, since CUPTI caches what it has read of them
    for path, functions in json.load(sys.stdin):
        with open(path, "rb") as file:
            cubins.append(file.read())
        answer: object
        try:
            answer = {
                function: [resolve(cupti, cubins[-1], function, offset) for offset in offsets]
                for function, offsets in functions.items()
            }
        except CuptiError as error:
            answer = str(error)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
