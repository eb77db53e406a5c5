"""Whether an event's prediction will fit its topic, known before the model sees the event."""

import heapq

from msgspec.json import encode

from levbag.batch.event import Effect, Event, Served
from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs import outputs
from levbag_core.encoding import limits
from levbag_core.encoding.schema import Schema
from levbag_core.encoding.values import class_key

_LONGEST_FLOAT = 2.2250738585072014e-308  # as JSON
_PROBABILITY_BYTES = len(encode(_LONGEST_FLOAT)) + len(":,")
_LONGEST_COUNT = 2**63 - 1
_MOST_ID_BYTES = 10 * limits.ID_LENGTH  # a character takes up to 6 in JSON, and 4 in the key
_CURE = "raise the predictions topic's max.message.bytes, and restart"


class PredictionSize:
    """Refuses what would make a prediction too large for Kafka, while it can still be refused.

    Learning can't be undone, so this goes by the longest prediction that the model could give.
    Kafka measures records after compression, which can't be known beforehand and isn't counted on.
    """

    def __init__(self, schema: Schema, name: str, topic: str, reasons: int, max_bytes: int) -> None:
        """`name` is the model's, and `topic` the events topic with the longest name."""
        self._schema = schema
        self._name = name
        self._source = outputs.Source(topic, 2**31 - 1, _LONGEST_COUNT)
        self._reasons = reasons
        self._max_bytes = max_bytes
        self._kept_for_keys = max_bytes // 8  # from new classes
        self._classes: set[str] = set()
        self._measured = self._room = -1

    def check_event(self, event: Event, key: bytes | None) -> None:
        """Raises `BadEvent` unless the event's prediction is sure to fit."""
        self._measure()
        if len(key or b"") + _MOST_ID_BYTES <= self._room:
            return
        needed = len(outputs.key_of(event, key) or b"") + len(encode(event.id))
        if needed > self._room:
            raise BadEvent(
                Reason.TOO_LARGE,
                f"the prediction may take {self._max_bytes - self._room + needed} bytes, {needed} "
                f"of them for the key and the id, and the limit is {self._max_bytes}: shorten "
                f"those, or {_CURE}",
            )

    def check_label(self, label: str) -> None:
        """Raises `BadEvent` for a new class that would leave no room to answer other events."""
        if label in self._classes:
            return
        self._measure()
        # A class is named twice at most. The learner refuses one whose name is over the limit.
        length = _json_length(label)
        if self._room - 2 * length - _PROBABILITY_BYTES >= self._kept_for_keys:
            return
        if length <= limits.NAME_LENGTH and class_key(label) not in map(class_key, self._classes):
            raise BadEvent(
                Reason.TOO_MANY_CLASSES,
                f"with one more class, predictions would near the limit of {self._max_bytes} "
                f"bytes: check that input.label names a class, or {_CURE}",
            )

    def _measure(self) -> None:
        """Finds the bytes that the longest prediction leaves for a key and an id."""
        classes, columns = self._schema.classes, self._schema.columns
        if len(classes) + len(columns) == self._measured:  # Both only grow.
            return
        self._measured = len(classes) + len(columns)
        self._classes = set(classes)
        names = (column.name for column in columns if column.name)
        longest = heapq.nlargest(self._reasons, names, key=_json_length)
        served = Served(
            max(classes, key=_json_length, default=None),
            dict.fromkeys(classes, _LONGEST_FLOAT),
            _LONGEST_COUNT,
            reasons=[Effect(name, _LONGEST_FLOAT) for name in longest],
        )
        event = Event(None, {}, served=served)
        _, value = outputs.prediction(event, None, self._source, self._name, _LONGEST_COUNT)
        self._room = self._max_bytes - outputs.FRAMING_BYTES - len(value)


def _json_length(text: str) -> int:
    return len(encode(text))
