"""What is known of an id, and the journal's facts that change it. All are stored formats.

Times are milliseconds since 1970, on the watermark's clock.
"""

import msgspec

from levbag.events.event import Event


class WaitingEvent(msgspec.Struct, tag="e", array_like=True, gc=False):
    deadline: int
    time: int
    event: Event  # It has its label already if, under a default label, it awaits its deadline.


class WaitingLabel(msgspec.Struct, tag="l", array_like=True, gc=False):
    deadline: int
    label: str


class Settled(msgspec.Struct, tag="s", array_like=True, gc=False):
    """The id is done with, and is remembered so that a repeat can be told from a newcomer."""

    deadline: int
    was_labeled: bool


Entry = WaitingEvent | WaitingLabel | Settled

encode_entry = msgspec.json.Encoder().encode
decode_entry = msgspec.json.Decoder(Entry).decode


class Slot(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A place in the queue of deadlines: some of the ids that one batch held."""

    deadline: int
    sequence: int  # the batch's
    index: int  # among the batch's slots


class Held(msgspec.Struct, tag="held"):
    """These ids now have these entries, all with the same deadline."""

    deadline: int
    entries: dict[str, msgspec.Raw]


class Released(msgspec.Struct, tag="released"):
    """These slots have come due and are dealt with, and these ids are forgotten."""

    slots: list[Slot]
    ids: list[str]


class Census(msgspec.Struct):
    """How many wait."""

    events: int = 0
    labels: int = 0

    @property
    def total(self) -> int:
        return self.events + self.labels
