"""Reads and hashes values of the type `tags`. The hashes are part of the snapshot format.

A table holds such a value as text: a JSON list or object, or words with commas or spaces between.
"""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain

import msgspec
import numpy as np

from levbag_core.encoding import limits
from levbag_core.encoding.values import as_number, category_key, composed, is_missing, quoted
from levbag_core.tokens import Tokens

_SEPARATOR = re.compile(r"[,;|\n]")
_NO_TAGS = {"": 1.0}  # a token of its own, as that all counts are zero is something to learn from
_QUOTED = re.compile(r""""[^"]*"|'([^'\\]*)'""")


class BadTags(ValueError):
    """A value is neither a list of words nor a map of counts. The message says what it has."""


def tags_of(text: str) -> dict[str, float]:
    """Each tag's count, if it is not zero, in the order of their names. Raises `BadTags`."""
    value = _parsed(text.strip())
    counts: dict[str, float] = {}
    for tag, count in value.items() if isinstance(value, dict) else ((tag, 1) for tag in value):
        if not isinstance(tag, str | int | float | None):
            raise BadTags("a list or an object in a tag's place")
        name = "" if tag is None else composed(category_key(tag))
        if name and (number := _count(name, count)):
            counts[name] = counts.get(name, 0.0) + number
    if len(counts) > limits.FEATURES:
        raise BadTags(f"more than the limit of {limits.FEATURES} tags")
    return dict(sorted(counts.items()))


def tags_or_none(text: str) -> dict[str, float]:
    """A value that can't be read has no tags."""
    try:
        return tags_of(text)
    except BadTags:
        return {}


def is_collection(text: str) -> bool:
    """Whether it starts like a JSON list or object."""
    return text.startswith(("[", "{"))


def hash_tags(values: Sequence[Mapping[str, float]], salt: int) -> Tokens:
    """A row for each value. A count of 1 weighs 1, 3 weighs 2, and 7 weighs 3."""
    values = [tags or _NO_TAGS for tags in values]
    sizes = np.fromiter(map(len, values), np.int32, len(values))
    keys = [zlib.crc32(tag.encode(errors="replace"), salt) for tag in chain.from_iterable(values)]
    counts = np.array([count for tags in values for count in tags.values()])
    weights = np.log2(1 + counts.clip(max=limits.WEIGHT)) / np.repeat(np.sqrt(sizes), sizes)
    ends = np.cumsum(sizes, dtype=np.int32)
    return Tokens(ends - sizes, ends, np.array(keys, np.uint32), weights.astype(np.float32))


def _parsed(text: str) -> dict[object, object] | list[object]:
    if is_missing(text):
        return []
    if not is_collection(text):
        return [*(_SEPARATOR.split(text) if _SEPARATOR.search(text) else text.split())]
    for respell in (str, _with_double_quotes):
        with suppress(ValueError, RecursionError):
            value: dict[object, object] | list[object] = msgspec.json.decode(respell(text))
            return value
    raise BadTags("a bracket at its start, and is not valid JSON")


def _with_double_quotes(text: str) -> str:
    """pandas writes a list into a CSV file as Python prints it, with single quotes."""
    return _QUOTED.sub(lambda found: found[0] if found[1] is None else json.dumps(found[1]), text)


def _count(tag: str, value: object) -> float:
    number = None
    if isinstance(value, str | int | float | None):
        number = float(value) if isinstance(value, bool) else as_number(value)
    if number is None or number < 0:
        raise BadTags(f"a count for {quoted(tag)} that is negative or no number")
    return number if number > 0 else 0.0  # NaN is missing.
