"""The records that we publish: predictions and dead letters."""

from typing import NamedTuple

import msgspec

from levbag.events import limits
from levbag.events.event import BadEvent, Effect, Event

Headers = list[tuple[str, str | bytes | None]]
_FRAMING_BYTES = 2048  # Kafka's own, and our headers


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
    if key is None and event.id is not None:
        key = str(event.id).encode()
    model = _Model(name, generation, served.learned)
    reasons, served.reasons = served.reasons, None
    return key, _encode(
        _Prediction(event.id, served.prediction, served.probabilities, model, source, reasons)
    )


def dead_letter(
    key: bytes | None, value: bytes, source: Source, refusal: BadEvent, max_bytes: int
) -> DeadLetter:
    """The original record with the reason in its headers, cut if it would exceed `max_bytes`."""
    headers: Headers = [
        ("levbag.reason", refusal.reason.value),
        ("levbag.detail", refusal.detail),
        ("levbag.topic", source.topic),
        ("levbag.partition", str(source.partition)),
        ("levbag.offset", str(source.offset)),
    ]
    room = max(max_bytes - _FRAMING_BYTES, 0)
    if len(key or b"") + len(value) > room:
        key = key and key[: min(limits.KEY_BYTES, room)]
        value = value[: room - len(key or b"")]
        headers.append(("levbag.truncated", "true"))
    return DeadLetter(key, value, headers)
