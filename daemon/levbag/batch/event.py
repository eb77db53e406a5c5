"""One decoded event, on its way into a batch."""

import msgspec

from levbag_core.encoding.values import Value

EventId = str | int | None


class Event(msgspec.Struct, array_like=True, gc=False):
    """An event's own values, by name. The order of the fields is part of stored formats."""

    id: EventId
    features: dict[str, Value]
    label: str | None = None
    weight: float = 1.0
