"""A file or standard input, as bytes or as text, whatever its compression and encoding."""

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
from itertools import chain
from pathlib import Path
from typing import IO

import chardet

from levbag.errors import BadUsage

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
# With more to choose from, a few accents in a short file pass for another alphabet.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES = 2**16
_DAMAGE = (OSError, EOFError, zlib.error)


class InputFile:
    """An open file that is read once, from start to end."""

    def __init__(self, stream: io.BufferedReader, size: int | None) -> None:
        self._stream = stream
        self._size = size
        self._content: io.BufferedReader | gzip.GzipFile = stream
        self.is_pipe = not size
        self.notes: list[str] = []
        """Grows while the file is read."""
        try:
            if stream.peek(2).startswith(_GZIP):
                self._content = gzip.GzipFile(fileobj=stream)
            self._head = self._content.peek(1024)[:1024]
        except _DAMAGE as error:
            raise BadUsage(f"damaged or cut short: {error}") from error
        for magic, what in _NOT_TEXT.items():
            if self._head.startswith(magic):
                raise BadUsage(f"this is {what}")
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

    def text(self, encoding: str | None) -> Iterator[str]:
        """The text in blocks, which may end anywhere. Lines end in "\\n"."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        lines = 0
        try:
            for block in map(newlines.decode, self._decoded(encoding)):
                # Files that were joined have byte order marks in their middle.
                yield block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
                lines += block.count("\n")
            yield newlines.decode("", final=True)
        except UnicodeError as error:
            raise BadUsage(
                f"not {encoding} on line {lines + 1} or soon after; "
                "name its encoding with --encoding"
            ) from error
        except _DAMAGE as error:
            raise BadUsage(f"damaged or cut short after line {lines}: {error}") from error

    def _decoded(self, encoding: str | None) -> Iterator[str]:
        read = self._content.read1 if self.is_pipe else self._content.read
        blocks = iter(lambda: read(_BLOCK_BYTES), b"")
        if encoding is not None:
            yield from codecs.iterdecode(blocks, encoding)
            return
        # A file's first accent may come late, and all that is before it is ASCII.
        for number, block in enumerate(blocks):
            if (number and block.isascii()) or (found := self._encoding(block)) == "ascii":
                yield block.decode()
            else:
                yield from self._with_escapes(chain([block], blocks, [b""]), found)

    def _with_escapes(self, blocks: Iterator[bytes], encoding: str) -> Iterator[str]:
        decode = codecs.getincrementaldecoder(encoding)("backslashreplace").decode
        is_noted = False
        for block in blocks:
            text = decode(block, final=not block)
            if not is_noted and "\\" in text and text.count("\\") > block.count(b"\\"):
                is_noted = True
                self.notes.append(
                    f"some bytes are not {encoding}, and are read as escapes such as \\xfc; "
                    "save the whole file in one encoding"
                )
            yield text

    def _encoding(self, block: bytes) -> str:
        if not block[-1:].isascii():  # It may end inside a character.
            block += self._content.peek(4)[:4]
        found = chardet.detect(block, include_encodings=_ENCODINGS)["encoding"]
        head = self._head
        if found is None and b"\0" in head and len(_CONTROL.findall(head)) > len(head) / 20:
            raise BadUsage(
                "this is not a text file; give CSV, ARFF, JSON or Parquet, "
                "or --encoding if it is text"
            )
        if found == "Windows-1252":
            self.notes.append(
                "the text is not UTF-8, so it is read as Windows-1252; "
                "if it is in another encoding, give --encoding"
            )
        return found or "utf-8"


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
