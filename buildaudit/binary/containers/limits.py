"""Limits on what one input may unpack to, nested archives included."""

from buildaudit.errors import InputError

MAX_DEPTH = 6  # archives within archives
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 200  # unpacked bytes for each byte of the input...
MIN_UNPACKED_BYTES = 2 << 30  # ...though any input may unpack to this much
MAX_UNPACKED_BYTES = 64 << 30
MAX_INDEX_BYTES = 128 << 20  # a zip file's directory
MAX_HEADER_BYTES = 1 << 20  # a tar member's long name or extended header
MAX_PATH_BYTES = 4096  # as on Linux


class SizeLimitError(InputError):
    """The rest of the input is not read."""


class SizeBudget:
    def __init__(self, input_size: int) -> None:
        self.byte_limit = min(
            max(input_size * MAX_EXPANSION, MIN_UNPACKED_BYTES), MAX_UNPACKED_BYTES
        )
        self.bytes = 0
        self.members = 0

    def spend(self, path: str, *, size: int = 0, members: int = 0) -> None:
        """Account for what is about to be unpacked, or refuse it."""
        if self.members + members > MAX_MEMBERS:
            raise SizeLimitError(path, f"holds more than the limit of {MAX_MEMBERS:,} members")
        if self.bytes + size > self.byte_limit:
            raise SizeLimitError(
                path, f"unpacks to more than the limit of {self.byte_limit:,} bytes"
            )
        self.bytes += size
        self.members += members
