"""A text's numbered lines, one at a time or many at once."""

from collections import deque
from collections.abc import Iterator
from itertools import islice, tee
from typing import Self

from levbag.errors import BadUsage

Line = tuple[int, str]  # its number, from 1, and its text without the newline

_LONGEST_LINE = 16 * 2**20  # characters; far above what Kafka takes as one record
_MOST_AHEAD = 2**21  # characters that one `peek` reads


class Lines:
    """An iterator over lines that can look ahead."""

    def __init__(self, blocks: Iterator[str], is_pipe: bool = False) -> None:
        self.number = 1
        """That of the next line."""
        self._blocks = blocks
        self._is_pipe = is_pipe
        self._ahead = deque[str]()
        self._unfinished = ""  # the start of the line after those ahead

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Line:
        if not (self._ahead or self._read()):
            raise StopIteration
        self.number += 1
        return self.number - 1, self._ahead.popleft()

    def peek(self, count: int) -> list[str]:
        """The next lines. Fewer if they are long, or if a pipe would have to be waited for."""
        room = _MOST_AHEAD
        while len(self._ahead) < (1 if self._is_pipe else count) and room > 0:
            room -= self._read() or room
        return list(islice(self._ahead, count))

    def skip(self, count: int) -> None:
        while len(self._ahead) < count and self._read():
            pass
        self._ahead = deque(islice(self._ahead, count, None))
        self.number += count

    def put_back(self, texts: list[str]) -> None:
        self._ahead.extendleft(reversed(texts))
        self.number -= len(texts)

    def fork(self) -> "Lines":
        """A second reader from here on. What it reads stays in memory until this one follows."""
        self._blocks, blocks = tee(self._blocks)
        fork = Lines(blocks)
        fork.number, fork._unfinished = self.number, self._unfinished
        fork._ahead = self._ahead.copy()
        return fork

    def _read(self) -> int:
        """Adds at least one line to those ahead. Returns the characters read: 0 at the end."""
        parts, length = [self._unfinished], len(self._unfinished)
        for block in self._blocks:
            parts.append(block)
            length += len(block)
            if "\n" in block:
                break
            if length > _LONGEST_LINE:
                number = self.number + len(self._ahead)
                raise BadUsage(f"line {number} is over 16 MiB long; put each row on a line")
        else:
            parts.append("\n" if length else "")
        *whole, self._unfinished = "".join(parts).split("\n")
        self._ahead += whole
        return length


def line_length(line: Line) -> int:
    return len(line[1])
