"""Splits a text into words, and tells free text from names, ids and dates.

Models store hashes of the words, so the splitting is part of the snapshot format.
"""

import re
import unicodedata
from collections.abc import Sequence

from levbag_core.encoding.values import is_missing
from levbag_core.word_hashing import MOST_WORDS

# A field is free text if half of a sample of its different values are prose.
PROSE_SAMPLE = 64
MOST_JUDGED = 16 * PROSE_SAMPLE  # values of one field, so that an id soon costs nothing
_MOST_CHARACTERS = 8192  # that are read of one text
_IDEOGRAPHS = r"\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"  # with Japanese kana
_UNSPACED = r"\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
# Accents and vowel signs, which `\w` leaves out: Latin, Hebrew, Arabic, and India's scripts.
_MARKS = r"\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0670\u0900-\u0963\u0966-\u0dff"
# A run of letters and digits, or any other character. Without spaces, a word's ends are unknown.
_WORD = re.compile(rf"(?:[^\W{_IDEOGRAPHS}{_UNSPACED}]+|[{_MARKS}]+)+|\S")
_ASCII_WORD = re.compile(r"\w+|\S")  # the same for ASCII, and faster

_PLAIN_WORD = re.compile(r"[^\w/=@]*+([^\W\d_])[^\d_/=@]*")  # with its first letter
_IDEOGRAPH, _UNSPACED_LETTER = re.compile(f"[{_IDEOGRAPHS}]"), re.compile(f"[{_UNSPACED}]")
# Prose has at least so many, which is more than a name has.
_PROSE_WORDS, _CAPITALISED_PROSE_WORDS, _PROSE_IDEOGRAPHS, _PROSE_UNSPACED_LETTERS = 4, 7, 10, 24
_JUDGED_CHARACTERS = 256


def words_of(text: str) -> list[str]:
    """Its first words, in lower case. A punctuation mark or an emoji is a word too."""
    if is_missing(text):
        return []
    text = text[:_MOST_CHARACTERS]
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())[:MOST_WORDS]
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return _WORD.findall(text)[:MOST_WORDS]


def is_prose(text: str) -> bool:
    """Whether a value is made of ordinary words, and has more of them than a name."""
    text = text.strip()[:_JUDGED_CHARACTERS]
    if not text.isascii() and (
        len(_IDEOGRAPH.findall(text)) >= max(_PROSE_IDEOGRAPHS, len(text) / 2)
        or len(_UNSPACED_LETTER.findall(text)) >= max(_PROSE_UNSPACED_LETTERS, len(text) / 2)
    ):
        return True
    if len(parts := text.split()) < _PROSE_WORDS:
        return False
    plain = [word[1] for part in parts if (word := _PLAIN_WORD.fullmatch(part))]
    is_capitalised = not text.isupper() and all(map(str.isupper, plain))  # as names are
    fewest = _CAPITALISED_PROSE_WORDS if is_capitalised else _PROSE_WORDS
    return len(plain) >= fewest and 3 * len(plain) > 2 * len(parts)


def is_free_text(values: Sequence[str]) -> bool:
    """Whether a model would take a field for text, if these were its first different values."""
    ends = range(PROSE_SAMPLE, min(len(values), MOST_JUDGED) + 1, PROSE_SAMPLE)
    samples = (values[end - PROSE_SAMPLE : end] for end in ends)
    return any(2 * sum(map(is_prose, sample)) >= PROSE_SAMPLE for sample in samples)
