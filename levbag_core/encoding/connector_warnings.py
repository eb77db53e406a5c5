"""Signs that rows come from Debezium or Kafka Connect, in a form that the model misreads."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

DELETED = "__deleted"  # the field that marks a deleted row, once a change has been flattened
OPERATION = "__op"  # the kind of change, which is "d" for a deletion
UNAVAILABLE = "__debezium_unavailable_value"  # for a large column that an update left alone
DECIMAL_CURE = "set the connector's decimal.handling.mode to double or string"

# Up to 12 bytes, which is 28 digits. A UUID or a digest is longer.
_SHORT_BASE64 = re.compile(
    r"(?:[A-Za-z0-9+/]{4}){0,3}(?:[A-Za-z0-9+/]{4}|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{2}==)"
)
_FIRST_VALUES = 32
_ENOUGH_UNPADDED = 16  # different values


def is_padded_base64(text: str) -> bool:
    """Whether one value is enough to suspect a decimal in Base64."""
    return text.endswith("=") and _SHORT_BASE64.fullmatch(text) is not None


def connector_flaw(name: str, categories: Iterable[str]) -> str | None:
    """What is wrong with a categorical feature, if anything, judging by its first values."""
    values = list(islice(categories, _FIRST_VALUES))
    if (name == DELETED and "true" in values) or (name == OPERATION and "d" in values):
        return (
            "marks deleted rows, which are being learned as examples: set input.envelope to "
            "connect, which skips them"
        )
    if UNAVAILABLE in values:
        return (
            "has Debezium's placeholder for an unavailable value as a category: set "
            "input.envelope to connect, which reads it as missing"
        )
    if _are_decimals(values):
        return (
            "looks like decimals in Base64, as Debezium and Kafka Connect write them, and each "
            f"is learned as a category: {DECIMAL_CURE}, or send the schema with each record and "
            "set input.envelope"
        )
    return None


def boolean_classes_warning(keys: Collection[str]) -> list[str]:
    """`keys` has the `class_key` of each class."""
    if not (("0" in keys and "false" in keys) or ("1" in keys and "true" in keys)):
        return []
    return [
        "The labels 0 and 1 are other classes than false and true. If they mean the same, send "
        "one spelling or set input.envelope (connect also takes plain rows), and reset the model"
    ]


def _are_decimals(values: Sequence[str]) -> bool:
    if not all(map(_SHORT_BASE64.fullmatch, values)):
        return False
    if any(value.endswith("=") for value in values):
        return True
    # Three bytes need no padding. Words and codes of four characters don't mix their case so.
    mixed = sum(v not in (v.upper(), v.lower(), v.capitalize()) and len(v) == 4 for v in values)
    return len(values) >= _ENOUGH_UNPADDED and 2 * mixed > len(values)
