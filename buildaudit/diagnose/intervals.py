"""Sets of time intervals."""

import bisect
from array import array
from collections.abc import Iterable, Iterator


class Intervals:
    """The union of intervals that are given in order of start."""

    def __init__(self, intervals: Iterable[tuple[int, int]]) -> None:
        self._starts, self._ends = array("q"), array("q")
        for start, end in intervals:
            if not self._ends or start > self._ends[-1]:
                self._starts.append(start)
                self._ends.append(end)
            elif end > self._ends[-1]:
                self._ends[-1] = end

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._starts, self._ends, strict=True)

    @property
    def total(self) -> int:
        return sum(self._ends) - sum(self._starts)

    def overlap(self, start: int, end: int) -> int:
        first = bisect.bisect_right(self._ends, start)
        last = bisect.bisect_left(self._starts, end, first)
        return sum(
            min(end, self._ends[index]) - max(start, self._starts[index])
            for index in range(first, last)
        )
