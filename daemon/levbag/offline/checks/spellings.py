"""Finds two values that a model tells apart, although a person would take them for one."""

import re
import unicodedata
from collections.abc import Sequence

from levbag_core.encoding.spellings import OTHER_BOOLEAN
from levbag_core.encoding.values import category_key, composed

_MARKUP = re.compile(r"\x1b\[[\d;]*m|</?[a-z]+>")  # a terminal's colours, and HTML's tags
# Signs stay, as +1 and -1, or C and C++, are different classes.
_AT_THE_ENDS = re.compile(r"""^[\s*_'"`]+|[\s\0*_'"`.,;:!]+$""")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")
_YES_OR_NO = dict.fromkeys(("1", "true", "t", "yes", "y"), "yes")
_YES_OR_NO |= dict.fromkeys(("0", "false", "f", "no", "n"), "no")
_LONGEST = 80


def similar_pair(values: Sequence[str], has_envelope: bool = False) -> tuple[str, str] | None:
    """Two of these different values that differ only in case, spacing or stray punctuation.

    If all of them mean yes or no, two that mean the same are such a pair too. Spellings that the
    model matches by itself are none: those of an accent and, in an envelope, those of a boolean.
    """
    keys = list(map(_plain, values))
    if _YES_OR_NO.keys() >= set(keys):
        keys = [_YES_OR_NO[key] for key in keys]
    first: dict[str, str] = {}
    for key, value in zip(keys, values, strict=True):
        if key and not _is_matched(first.setdefault(key, value), value, has_envelope):
            return first[key], value
    return None


def _is_matched(one: str, other: str, has_envelope: bool) -> bool:
    one, other = composed(category_key(one)), composed(category_key(other))
    return one == other or (has_envelope and OTHER_BOOLEAN.get(one) == other)


def _plain(value: str) -> str:
    if len(value) > _LONGEST:
        return value
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", value).casefold())
    return _BETWEEN_WORDS.sub("", _AT_THE_ENDS.sub("", text))
