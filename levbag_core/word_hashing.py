"""The tokens of texts: their words, pairs of words, and pieces of four characters.

Models store the keys, so what is hashed, and how, is part of the snapshot format.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.random import bits_at
from levbag_core.tokens import Tokens

MOST_WORDS = 512  # of one text
_PIECE = 4  # characters
_MOST_PIECES = 512  # They help with short texts, and would outnumber the words of a long one.
_BUCKETS = 4096  # over twice the tokens of one text
_SPACE, _ZERO, _NINE = map(ord, " 09")
_FNV_PRIME = np.uint64(0x100000001B3)
_WORD_KEYS, _PAIR_KEYS, _PIECE_KEYS = 1, 2, 3


def hash_words(texts: Sequence[Sequence[str]], salt: int) -> Tokens:
    """A row for each list of up to `MOST_WORDS` words, with each of its tokens once."""
    lines = [f" {' '.join(words)} " if words else "" for words in texts]
    characters = np.frombuffer("".join(lines).encode("utf-32-le", "surrogatepass"), np.uint32)
    lengths = np.fromiter(map(len, lines), np.int64, len(lines))
    room = 2 * sum(map(len, texts)) + int(lengths.clip(max=_MOST_PIECES).sum())
    starts, ends = np.empty((2, len(lines)), np.int32)
    tokens = Tokens(starts, ends, np.empty(room, np.uint32), np.empty(room, np.float32))
    _hash_lines(characters, lengths, np.uint64(salt), np.full(_BUCKETS, -1, np.int32), tokens)
    return tokens


@entry_point
def _hash_lines(
    characters: NDArray[np.uint32],
    lengths: NDArray[np.int64],
    salt: np.uint64,
    buckets: NDArray[np.int32],
    tokens: Tokens,
) -> None:
    """Each line has a space before and after every word."""
    first = count = 0
    for row in range(len(lengths)):
        line = characters[first : first + lengths[row]]
        tokens.starts[row] = tokens.ends[row] = count
        word = previous = seed = bits_at(salt, 0)
        for at in range(1, len(line)):
            if line[at] != _SPACE:
                word = (word ^ np.uint64(line[at])) * _FNV_PRIME
                continue
            _add(tokens, row, buckets, bits_at(word, _WORD_KEYS))
            _add(tokens, row, buckets, bits_at(bits_at(previous, 0) ^ word, _PAIR_KEYS))
            previous, word = word, seed
        for start in range(min(len(line) - _PIECE + 1, _MOST_PIECES)):
            piece = seed
            for at in range(start, start + _PIECE):
                # All digits are alike here, so that new prices and phone numbers look familiar.
                character = _ZERO if _ZERO <= line[at] <= _NINE else line[at]
                piece = (piece ^ np.uint64(character)) * _FNV_PRIME
            _add(tokens, row, buckets, bits_at(piece, _PIECE_KEYS))
        first, count = first + len(line), tokens.ends[row]
        for token in range(tokens.starts[row], count):
            tokens.values[token] = 1.0 / np.sqrt(count - tokens.starts[row])


@inline
def _add(tokens: Tokens, row: int, buckets: NDArray[np.int32], bits: np.uint64) -> None:
    """Unless the row has it. A bucket holds a token's place, and is free if an earlier row's."""
    key = np.uint32(bits >> np.uint64(32))
    bucket = np.int64(key) % _BUCKETS
    while buckets[bucket] >= tokens.starts[row]:
        if tokens.keys[buckets[bucket]] == key:
            return
        bucket = (bucket + 1) % _BUCKETS
    buckets[bucket] = tokens.ends[row]
    tokens.keys[tokens.ends[row]] = key
    tokens.ends[row] += 1
