"""A file or standard input as numbered lines, whatever its compression and encoding."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from levbag.errors import BadUsage

Line = tuple[int, str]

STANDARD_INPUT = "-"

_GZIP = b"\x1f\x8b"
_PARQUET = re.compile(rb"PAR1[\x00-\x08\x15]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"Obj\x01": "an Avro container file; convert it to Parquet or JSON Lines",
    b"ARROW1\0": "an Arrow or Feather file; save it as Parquet",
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
_LONGEST_PIECE = 2**16  # characters
_LONGEST_LINE = 16 * 2**20  # characters; far above what Kafka takes as one record
_DAMAGE = (OSError, EOFError, zlib.error)


class InputFile:
    """An open file that is read once, from start to end."""

    def __init__(self, stream: io.BufferedReader, size: int | None) -> None:
        self._stream = stream
        self._size = size
        self._content: io.BufferedReader | gzip.GzipFile = stream
        self.notes: list[str] = []
        """Grows while the file is read."""
        self._is_guessing = False
        try:
            if stream.peek(2).startswith(_GZIP):
                self._content = gzip.GzipFile(fileobj=stream)
            self._head = self._content.peek(1024)[:1024]
        except _DAMAGE as error:
            raise BadUsage(f"damaged or cut short: {error}") from error
        self.is_parquet = _PARQUET.match(self._head) is not None

    def fraction_read(self) -> float | None:
        """How far the reading has come, or None for a pipe."""
        return self._stream.tell() / self._size if self._size else None

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The bytes, for a format that is read from its end. A pipe's are copied to disk."""
        if self._size and self._content is self._stream:
            yield self._stream
            return
        with tempfile.TemporaryFile(prefix="levbag-") as copy:
            try:
                shutil.copyfileobj(self._content, copy)
            except _DAMAGE as error:
                raise BadUsage(f"cannot be copied to a temporary file: {error}") from error
            yield copy

    def pieces(self, encoding: str | None) -> Iterator[Line]:
        """Each line with its number, counted from 1, and "\\n" as its end. A long one in pieces."""
        _check_is_no_other_format(self._head)
        chosen = encoding or _encoding(self._head)
        errors = "surrogateescape" if encoding is None and chosen == "utf-8" else "strict"
        # Held, because a wrapper that is collected closes the file beneath it.
        self._text = io.TextIOWrapper(cast(IO[bytes], self._content), chosen, errors)
        number = 1
        try:
            while piece := self._text.readline(_LONGEST_PIECE):
                yield number, piece if piece.isascii() else self._mended(piece, number)
                number += piece.endswith("\n")
        except UnicodeError as error:
            raise BadUsage(
                f"not {chosen} on line {number} or soon after; name its encoding with --encoding"
            ) from error
        except _DAMAGE as error:
            raise BadUsage(f"damaged or cut short after line {number - 1}: {error}") from error

    def _mended(self, piece: str, number: int) -> str:
        """Read a line that is not UTF-8 as Windows-1252, and drop a byte order mark.

        This is decided line by line, as the first accent may come late in a file,
        and files that were joined have marks in their middle.
        """
        try:
            piece.encode()
        except UnicodeEncodeError:
            if not self._is_guessing:
                self._is_guessing = True
                self.notes.append(
                    f"line {number} is not UTF-8, so such lines are read as Windows-1252; "
                    "if they are in another encoding, give --encoding"
                )
            return piece.encode(errors="surrogateescape").decode("cp1252", "backslashreplace")
        return piece.removeprefix("\ufeff")


def whole_lines(pieces: Iterator[Line]) -> Iterator[Line]:
    for number, piece in pieces:
        parts = [piece]
        while not parts[-1].endswith("\n") and (more := next(pieces, None)):
            parts.append(more[1])
            check_line_length(number, len(parts))
        yield number, "".join(parts)


def check_line_length(number: int, pieces: int) -> None:
    if pieces * _LONGEST_PIECE > _LONGEST_LINE:
        raise BadUsage(f"line {number} is over 16 MiB long; put each row on a line")


def line_length(line: Line) -> int:
    return len(line[1])


@contextmanager
def open_file(name: str) -> Iterator[InputFile]:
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
        yield InputFile(stream, size)


def _check_is_no_other_format(head: bytes) -> None:
    for magic, what in _NOT_TEXT.items():
        if head.startswith(magic):
            raise BadUsage(f"this is {what}")


def _encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return "utf-16-le" if odd > even else "utf-16-be"
    if (even or odd) and len(_CONTROL.findall(head)) > len(head) / 20:
        raise BadUsage(
            "this is not a text file; give CSV, ARFF, JSON or Parquet, or --encoding if it is text"
        )
    return "utf-8"
