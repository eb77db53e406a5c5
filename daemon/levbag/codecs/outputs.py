"""The records that we publish: predictions and dead letters."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from levbag.batch.event import Effect, Event
from levbag.batch.refusals import BadEvent
from levbag_core.encoding import limits

Header = tuple[str, str | bytes]
Headers = list[Header]
FRAMING_BYTES = 128  # Kafka's own, around a record that has a batch to itself
_HEADER_FRAMING_BYTES = 6


class Source(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class _Model(msgspec.Struct, gc=False):
    name: str
    generation: int
    learned: int


class _Prediction(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | int | None
    prediction: str | None
    probabilities: dict[str, float]
    model: _Model
    source: Source
    reasons: list[Effect] | None = None


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes
    headers: Headers


_encode = msgspec.json.Encoder().encode


def prediction(
    event: Event, key: bytes | None, source: Source, name: str, generation: int
) -> tuple[bytes | None, bytes]:
    """Key and value of a served event's prediction. It takes the reasons off the event."""
    served = event.served
    assert served is not None
    model = _Model(name, generation, served.learned)
    reasons, served.reasons = served.reasons, None
    return key_of(event, key), _encode(
        _Prediction(event.id, served.prediction, served.probabilities, model, source, reasons)
    )


def key_of(event: Event, key: bytes | None) -> bytes | None:
    """The key of an event's prediction: the record's own, or else the event's id."""
    return str(event.id).encode() if key is None and event.id is not None else key


def dead_letter(
    key: bytes | None,
    value: bytes,
    source: Source,
    refusal: BadEvent,
    max_bytes: int,
    copied: Sequence[Header] = (),
) -> DeadLetter:
    """The original record with the reason in its headers, cut if it would exceed `max_bytes`.

    `copied` are the original's headers to keep. Headers get the room before the record does.
    """
    headers: Headers = [
        ("levbag.reason", refusal.reason.value),
        ("levbag.detail", refusal.detail),
        ("levbag.topic", source.topic),
        ("levbag.partition", str(source.partition)),
        ("levbag.offset", str(source.offset)),
        *copied,
    ]
    room = max_bytes - FRAMING_BYTES
    if sum(map(_size, headers)) + len(key or b"") + len(value) <= room:
        return DeadLetter(key, value, headers)
    kept: Headers = []
    for header in [("levbag.truncated", "true"), headers[0], *sorted(headers[1:], key=_size)]:
        if _size(header) <= room:
            kept.append(header)
            room -= _size(header)
    room = max(room, 0)
    # The shorter of the two stays whole if it can, so a huge key doesn't cost the value.
    key = key and key[: min(limits.KEY_BYTES, max(room - len(value), room // 2))]
    return DeadLetter(key, value[: room - len(key or b"")], kept)


def _size(header: Header) -> int:
    name, value = header
    return (
        len(name) + len(value.encode() if isinstance(value, str) else value) + _HEADER_FRAMING_BYTES
    )
