"""A file or standard input as numbered lines, whatever its compression and encoding."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from levbag.errors import BadUsage

Line = tuple[int, str]

STANDARD_INPUT = "-"

_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"PAR1\x15": "a Parquet file; convert it to CSV or JSON Lines",
    b"BZh91AY": "compressed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
}
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LONGEST_LINE = 16 * 2**20  # characters; far above what Kafka takes as one record


class TextFile:
    """An open file that is read once, from start to end."""

    def __init__(self, stream: io.BufferedReader, size: int | None) -> None:
        self._stream = stream
        self._size = size

    def fraction_read(self) -> float | None:
        """How far the reading has come, or None for a pipe."""
        return self._stream.tell() / self._size if self._size else None

    def lines(self) -> Iterator[Line]:
        """Each line with its number, counted from 1, and with "\\n" as its end."""
        number = 0
        try:
            text = self._decoded()
            while line := text.readline(_LONGEST_LINE):
                number += 1
                if len(line) == _LONGEST_LINE:
                    raise BadUsage(f"line {number} is over 16 MiB long; put each row on a line")
                yield number, line if line.isascii() else _mended(line)
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            raise BadUsage(f"damaged or cut short after line {number}: {error}") from error

    def _decoded(self) -> IO[str]:
        stream: io.BufferedReader | gzip.GzipFile = self._stream
        if stream.peek(2).startswith(_GZIP):
            stream = gzip.GzipFile(fileobj=stream)
        encoding = _encoding(stream.peek(1024)[:1024])
        errors = "surrogateescape" if encoding == "utf-8" else "strict"
        # Held, because a wrapper that is collected closes the file beneath it.
        self._text = io.TextIOWrapper(cast(IO[bytes], stream), encoding, errors)
        return self._text


@contextmanager
def open_text(name: str) -> Iterator[TextFile]:
    """Open a path, or standard input for "-"."""
    with ExitStack() as stack:
        try:
            if name == STANDARD_INPUT:
                stream = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
                size = None
            else:
                path = Path(name)
                stream = stack.enter_context(path.open("rb"))
                size = path.stat().st_size if path.is_file() else None
        except FileNotFoundError:
            raise BadUsage("no such file, and not a generator such as 'SEA(50)'") from None
        except OSError as error:
            raise BadUsage(f"cannot be read: {error.strerror}") from error
        yield TextFile(stream, size)


def _encoding(head: bytes) -> str:
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise BadUsage(f"this is {what}")
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    if even or odd:
        raise BadUsage("this is not a text file; give CSV, ARFF or JSON Lines")
    return "utf-8"


def _mended(line: str) -> str:
    """Read a line that is not UTF-8 as Windows-1252, and drop a byte order mark.

    This is decided line by line, as the first accent may come late in a file,
    and files that were joined have marks in their middle.
    """
    try:
        line.encode()
    except UnicodeEncodeError:
        return line.encode(errors="surrogateescape").decode("cp1252", errors="backslashreplace")
    return line.removeprefix("\ufeff")
