"""Reading a JSON document piece by piece, since a trace can be larger than memory."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

MAX_VALUE_CHARACTERS = 1 << 26

_CHUNK_CHARACTERS = 1 << 18
_TAIL_CHARACTERS = 1 << 13
_SPACE = re.compile(r"\s*")
_BOUNDARY = re.compile(r"\}\s{0,40},\s{0,40}\{")


class JsonStream:
    """Raises ValueError, with the cause, for text that is not JSON."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._at = 0
        # PyTorch writes control characters in names as they are.
        self._decoder = json.JSONDecoder(strict=False)

    def keys(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller reads each one's value."""
        self._expect("{")
        while self.peek() != "}":
            key = self.value()
            self._expect(":")
            yield str(key)
            self._end_item("}")
        self._at += 1

    def batches(self) -> Iterator[list[Any]]:
        """The values of the array that comes next, many at a time."""
        self._expect("[")
        tried = None
        while self.peek() != "]":
            batch = self._buffered_objects() if tried is not self._text else None
            tried = self._text
            yield batch or [self.value()]
            self._end_item("]")
        self._at += 1

    def _buffered_objects(self) -> list[Any] | None:
        """The fast path: one call of the decoder for the whole objects in the text read so far.
        If the last boundary between two objects is inside one, that call fails."""
        tail = max(self._at, len(self._text) - _TAIL_CHARACTERS)
        ends = [match.start() + 1 for match in _BOUNDARY.finditer(self._text, tail)]
        text = f"[{self._text[self._at : ends[-1]]}]" if ends else ""
        try:
            batch: list[Any] = self._decoder.decode(text)
        except (ValueError, RecursionError):
            return None
        self._at = ends[-1]
        return batch

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            except json.JSONDecodeError as error:
                if len(self._text) - self._at > MAX_VALUE_CHARACTERS or not self._read_more():
                    raise ValueError(error.msg.removesuffix(" at").lower()) from None
                continue
            is_whole = not isinstance(value, int | float) or self._text[end:].strip(".eE+-")
            if is_whole or not self._read_more():  # a number may go on in the next chunk
                self._at = end
                return value

    def peek(self) -> str:
        """The next character that is not a space."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._read_more():
                raise ValueError("it ends too early")

    def _end_item(self, closing: str) -> None:
        if self.peek() != closing:
            self._expect(",")

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise ValueError(f"expected `{character}`, found `{self.peek()}`")
        self._at += 1

    def _read_more(self) -> bool:
        # Doubling keeps the time linear when one value spans many chunks.
        chunk = self._file.read(max(_CHUNK_CHARACTERS, len(self._text) - self._at))
        if chunk:
            self._text, self._at = self._text[self._at :] + chunk, 0
        return bool(chunk)
