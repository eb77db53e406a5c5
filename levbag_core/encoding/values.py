"""What a single value means: missing, a number, a category or a class."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Value = float | int | str | bool | None
# A time is no column of the model's. Its hour and the like are, and the pipeline finds those.
FeatureType = Literal["number", "category", "time", "text", "tags"]
TokenType = Literal["text", "tags"]  # Nor are these: they reach the model as tokens.

_MISSING = frozenset({"", "?", "n/a", "#n/a", "nan", "null", "\\n"})
# Missing in a number's place, but real as categories: NA is Namibia, and None a kind of contract.
_NOT_A_NUMBER = _MISSING | {"na", "none", "nil", "-"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def as_number(value: Value) -> float | None:
    """The number that `value` is or spells; NaN if missing or infinite; None if it is text."""
    if value is None:
        return math.nan
    if isinstance(value, bool) or (isinstance(value, str) and "_" in value):
        return None
    try:
        number = float(value)
    except OverflowError:
        return math.nan
    except ValueError:
        return math.nan if str(value).strip().lower() in _NOT_A_NUMBER else None
    return number if math.isfinite(number) else math.nan


def infer_type(value: Value) -> FeatureType | None:
    """The type that a feature takes from its first value. A missing one decides nothing."""
    number = as_number(value)
    if number is None:
        return "category"
    return None if math.isnan(number) else "number"


def as_text(value: Value) -> str:
    """How a value is spelled as a class or an id."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def category_key(value: Value) -> str:
    """The same for `1`, `1.0` and `"1"`, and for `true` and `"True"`. Other text keeps its case."""
    text = as_text(value)
    if text.endswith("0") and (whole := _WHOLE_NUMBER.fullmatch(text)):
        return whole[1]
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def composed(text: str) -> str:
    """Unicode's NFC: the same whether é is one character, or e and a combining accent."""
    return unicodedata.normalize("NFC", text)


def class_key(label: str) -> str:
    """The same for every spelling of one class."""
    return _caseless(category_key(label))


def _caseless(text: str) -> str:
    return text.lower() if text.isascii() else composed(composed(text).casefold())


def spoken(kind: FeatureType) -> str:
    """A type's name in a sentence."""
    return kind if kind in ("text", "tags") else f"a {kind}"


def quoted(name: str) -> str:
    """A user's field name, short and on one line, for a message."""
    return repr(name if len(name) <= 80 else name[:77] + "...")


class Markers:
    """A user's own ways to say "missing". `-999` also matches `-999.0` and `"-999"`."""

    def __init__(self, markers: Iterable[str]) -> None:
        self._texts = {class_key(marker) for marker in markers}
        self.numbers = [number for number in map(as_number, self._texts) if number is not None]

    def __bool__(self) -> bool:
        return bool(self._texts)

    def __contains__(self, value: Value) -> bool:
        if isinstance(value, str | bool) and _caseless(as_text(value)) in self._texts:
            return True
        number = as_number(value)
        return number is not None and not math.isnan(number) and number in self.numbers
