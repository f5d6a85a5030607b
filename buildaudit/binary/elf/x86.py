"""The few things that are read from x86-64 code. Byte patterns do; no disassembler is needed."""

import re
from collections.abc import Iterator


def _pattern(*parts: bytes) -> re.Pattern[bytes]:
    return re.compile(b"".join(parts), re.DOTALL)


_ENDBR = rb"(?:\xf3\x0f\x1e\xfa)?"
_SET_FRAME = rb"\x55\x48\x89\xe5"  # push rbp; mov rbp, rsp
_PUSH = rb"(?:[\x50\x53\x55]|\x41[\x54-\x57])"
_RESERVE = rb"(?:\x48\x83[\xec\xc4].|\x48\x81\xec....)?"  # sub rsp, n
_RBP8 = rb"[\x45\x4d\x55\x5d\x65\x6d\x75\x7d]"  # ModRM bytes, for any register and one of
_RBP32 = rb"[\x85\x8d\x95\x9d\xa5\xad\xb5\xbd]"  # [rbp + n] and [rsp + n], n of 8 or 32 bits
_RSP = rb"[\x04\x0c\x14\x1c\x24\x2c\x34\x3c\x44\x4c\x54\x5c\x64\x6c\x74\x7c]"
_SLOT = rb"(?:%b([\x80-\xff])|%b(..\xff\xff)|(?=[\x40-\x7f])%b(\x24.))" % (_RBP8, _RBP32, _RSP)

_PROLOGUE = _pattern(_ENDBR, rb"(", _SET_FRAME, rb")?(", _PUSH, rb"*)", _RESERVE)
_STORE = _pattern(rb"(?:\x66?[\x40\x44\x48\x4c]?[\x88\x89]|(?:[\xf2\xf3]\x0f|\xc5.)\x11)", _SLOT)
_STORE_CONSTANT = _pattern(rb"\x48?\xc7", _SLOT, rb"....")
_FILLER = _pattern(
    rb"\x64\x48\x8b\x04\x25\x28\0\0\0"  # loading the stack protector's canary
    rb"|\x31\xc0|[\x40\x44]?[\x88\x89][\xc8\xd0\xf0\xf8\xf1\xf2\xfa]"  # narrowing an argument
)
_STORES_FIRST = _pattern(  # rdi, xmm0, or eax as a narrowed copy of edi
    rb"(?:[\x40\x48]?[\x88\x89][\x7c\x7d\xbd\xf8]|(?:[\xf2\xf3]\x0f|\xc5.)\x11[\x44\x45\x85])"
)
_JUMP = _pattern(rb"\xeb([\0-\x7f])|\xe9(..\0\0)")
_LOAD = _pattern(
    rb"(?:\x48?[\x8b\x63\x69\x6b\x83\x81\x80]|\x48?\x0f[\xb6\xb7\xbe\xbf]",
    rb"|(?:[\xf2\xf3]\x48?\x0f|\xc5.)[\x10\x2a])",
    _SLOT,
)
# clang's main clears a slot for its result, and then stores its arguments or never uses the slot.
_CLEARS_RESULT = _pattern(
    rb"\xc7\x45\xfc\0\0\0\0(?:\x89\x7d|\x48\x89\x75|(?!.*%b\xfc(?!\xff\xff)))" % _RBP8
)
_UNOPTIMIZED_IDIOM = _pattern(
    # gcc loads the first argument into rax, only to move it to rdi
    rb"(?:\x48[\x8b\x8d](?:\x45.|[\x05\x85]....)\x48|\x8b\x45[\x80-\xff])\x89\xc7(?:\xb8.\0\0\0)?\xe8",
    # clang clears al with a mov, for printf and its like
    rb"|(?:(?:\x48\x8d[\x35\x3d]|[\xba\xbe])....|\x89\xc6|\x8b[\x55\x75].)\xb0\0\xe8",
    rb"|\x0f[\x82-\x8f][\x01-\x40]\0\0\0",  # and takes a long jump where a short one would do
)
_OPTIMIZED_IDIOM = _pattern(
    rb"\x0f\x1f(?:\x40\0|\x44\0\0|\x80\0{4}|\x84\0{5})",  # padding that aligns a loop
    rb"|\x31\xc0(?<!\x89\x45.\x31\xc0)(?:\xe8|\xc9\xc3)",  # xor eax, but not the stack protector's
)
_LOOP_TEST = _pattern(
    rb"\x48?(?:\x83\x7d..|\x81\x7d.....)",  # cmp [rbp + n], constant
    rb"(?:[\x72\x75\x76\x7c\x7e][\x80-\xff]|\x0f[\x82-\x8f](?:..\xff\xff|[\x01-\x70]\0\0\0))",
)
_IDLE_EPILOGUE = (b"\x90\x5d\xc3", b"\x90\xc9\xc3")  # gcc: nop; pop rbp or leave; ret
_FEW_PUSHES = (b"", b"\x53", b"\x50")  # none, rbx, or clang's way to reserve eight bytes
_ENTRY_BYTES = 512
_ALL_PUSHED = 7  # bytes: four registers or more

_SETS_RBP = _pattern(rb"\x48(?:\x89\xe5|\x8b\xec)")  # mov rbp, rsp, in either encoding
_SAVES_RBP = _pattern(_ENDBR, _PUSH, rb"{0,5}\x55")
_CALL = _pattern(rb"\xe8(?=(....))|\xff\x15(?=(....))")
# sub rsp, reg; and rsp, -n; mov rsp, reg
_DYNAMIC_FRAME = _pattern(rb"\x48(?:\x29[\xc4\xcc\xd4\xf4\xfc]|[\x81\x83]\xe4|\x89[\xc4\xd4\xfc])")
# __libc_csu_init, of glibc before 2.34: it calls each entry of .init_array
_STARTUP = _pattern(rb".{40,80}\x41\xff\x14[\xdc\xdf]\x48\x83\xc3\x01.{16,28}\Z")
# lea rdi, [rip + main] or mov rdi, main; then the call of __libc_start_main
_PASSES_MAIN = _pattern(rb"\x48(\x8d\x3d|\xc7\xc7)(....)(?:\xff\x15|\x67?\xe8)")


def call_sites(code: bytes) -> Iterator[tuple[int, int, bool]]:
    """Whatever may be a call: its operand's offset, its target's, and if that is a pointer."""
    for call in _CALL.finditer(code):
        distance = int.from_bytes(call[1] or call[2], "little", signed=True)
        yield call.end(), call.end() + 4 + distance, not call[1]


def has_dynamic_frame(code: bytes) -> bool:
    return bool(_DYNAMIC_FRAME.search(code))


def sets_frame_pointer(code: bytes) -> bool:
    return bool(_SETS_RBP.search(code))


def saves_frame_pointer(code: bytes) -> bool:
    return bool(_SAVES_RBP.match(code))


def is_startup(code: bytes) -> bool:
    return bool(_STARTUP.match(code))


def main_address(start_code: bytes, entry: int) -> int | None:
    passed = _PASSES_MAIN.search(start_code)
    if not passed:
        return None
    base = entry + passed.end(2) if passed[1] == b"\x8d\x3d" else 0
    return base + int.from_bytes(passed[2], "little", signed=True)


def is_optimized(code: bytes) -> bool | None:
    """False for a function that makes moves which any optimiser would remove."""
    prologue = _PROLOGUE.match(code)
    assert prologue  # every part of it is optional
    has_frame, pushes, at = prologue[1], prologue[2], prologue.end()
    if has_frame and (code.endswith(_IDLE_EPILOGUE) or _CLEARS_RESULT.match(code, at)):
        return False
    if _OPTIMIZED_IDIOM.search(code, at, _ENTRY_BYTES):
        return True
    if has_frame and pushes in _FEW_PUSHES and _UNOPTIMIZED_IDIOM.search(code, at, _ENTRY_BYTES):
        return False
    # An optimiser too spills when it runs out of registers, but then it has pushed them first.
    could_be = has_frame or (pushes in _FEW_PUSHES and code.endswith(b"\xc3"))
    stores_argument = _STORES_FIRST.match(code, at)
    starts_so = stores_argument or (has_frame and _STORE_CONSTANT.match(code, at))
    if could_be and starts_so and len(pushes) < _ALL_PUSHED and (load := _reload(code, at)):
        # A volatile local is read back too, but no optimiser tests a loop's counter this way.
        return False if stores_argument or _LOOP_TEST.match(code, load) else None
    return True if not has_frame or pushes or b"\x31\xc0" in code or code[-1:] != b"\xc3" else None


def _reload(code: bytes, at: int) -> int:
    """Where it loads what it has just stored, or 0 if it does not."""
    slots = set()
    while (
        step := _STORE.match(code, at) or _STORE_CONSTANT.match(code, at) or _FILLER.match(code, at)
    ):
        slots.add(step.groups())
        at = step.end()
    if jump := _JUMP.match(code, at):  # a loop starts by jumping to its test
        at = jump.end() + int.from_bytes(jump[1] or jump[2], "little")
    load = _LOAD.match(code, at)
    return at if load and load.groups() in slots else 0
