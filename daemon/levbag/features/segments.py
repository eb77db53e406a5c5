"""An event's segment: the name of its value in the field `metrics.by`.

It is no feature. It goes with the event among its `aggregate_inputs`, in a column whose name is a
stored format.
"""

import re
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from levbag.batch.events import EventBatch
from levbag.observability.classes import OTHER
from levbag.observability.segments import MISSING
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import Value, category_key, composed, is_missing
from levbag_core.features.input_rules import feature_name

DECODED = "\0segment"  # the value as the decoder gives it, among the features
_LONGEST = 80  # characters
_HASH_BYTES = 6
_ENDS_IN_A_HASH = re.compile(rf" #[0-9a-f]{{{2 * _HASH_BYTES}}}$")
_shared = lru_cache(maxsize=4096)(str)  # Equal names then take the memory of one.


def with_segments(batch: EventBatch, field: str) -> EventBatch:
    """Moves the decoder's values out of the features."""
    names, inputs = _names_in(batch.features, DECODED), batch.inputs_or_blank
    return replace(
        batch,
        features=batch.features.without(DECODED.__eq__),
        aggregate_inputs=Table.from_matrices(
            inputs.number_names, inputs.numbers, (_column(field),), names
        ),
    )


def segments_of(batch: EventBatch, field: str) -> list[str]:
    """An event that was decoded without this `metrics.by` may still have the field as a feature."""
    names = _values_in(batch.inputs_or_blank, _column(field))
    if None in names:
        features = _names_in(batch.features, feature_name(field))
        names = [name or feature for name, feature in zip(names, features, strict=True)]
    return [_shared(name or MISSING) for name in names]


def _column(field: str) -> str:
    return f"segment of {feature_name(field)}"


def _values_in(table: Table, field: str) -> list[Any]:
    """Each row's number or text, or None."""
    values = np.full(len(table), None)
    if field in table.text_names:
        values = table.texts[table.codes[:, table.text_names.index(field)]]
    if field in table.number_names:
        numbers = table.numbers[:, table.number_names.index(field)]
        values = np.where(np.isfinite(numbers), numbers, values)
    return list(values.tolist())


def _names_in(table: Table, field: str) -> list[str | None]:
    values = _values_in(table, field)
    return list(map({value: _name_of(value) for value in set(values)}.get, values))


def _name_of(value: Value) -> str | None:
    """Short and printable. Different values get different names, and none gets one of ours."""
    if is_missing(value):
        return None
    text = composed(category_key(value))
    is_ours = text in (MISSING, OTHER)
    if (
        len(text) <= _LONGEST
        and text.isprintable()
        and not (is_ours or _ENDS_IN_A_HASH.search(text))
    ):
        return text
    hashed = blake2b(text.encode(errors="surrogatepass"), digest_size=_HASH_BYTES).hexdigest()
    start = text[: _LONGEST - len(hashed) - 2]
    return "".join(one if one.isprintable() else "?" for one in start) + f" #{hashed}"
