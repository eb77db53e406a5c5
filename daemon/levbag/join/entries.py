"""What is known of an id, and the journal's facts that change it. All are stored formats.

Times are milliseconds since 1970, on the watermark's clock.
"""

import msgspec

from levbag.batch.event import Event


class Arrival(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """When a label came."""

    time: int  # the later of its record's timestamp and the wall time at which it was read
    sequence: int  # of the last batch before it was read, which orders it whatever the clocks say


class WaitingEvent(msgspec.Struct, tag="e", array_like=True, gc=False):
    deadline: int
    time: int
    event: Event  # It has its label already if, under a default label, it awaits its deadline.
    arrival: Arrival | None = None  # of its label; release 0.1 kept none


class WaitingLabel(msgspec.Struct, tag="l", array_like=True, gc=False):
    deadline: int
    label: str
    arrival: Arrival | None = None  # Release 0.1 kept none.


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


class WaitingCounts(msgspec.Struct):
    """How many wait."""

    events: int = 0
    labels: int = 0

    @property
    def total(self) -> int:
        return self.events + self.labels


class LabelDrop(msgspec.Struct, frozen=True):
    """An order to forget the waiting labels that came between a time and a batch."""

    since: int
    sequence: int


class Sweep(msgspec.Struct):
    """A pass over the store in the order of its ids, a part in each transaction.

    It carries out the drops, and counts the labels that are attached to waiting events. The
    defaults start a pass, as is needed after a release that did not count them.
    """

    next_id: str | None = ""  # None once the pass is complete
    attached: int = 0  # labels, among the ids that it has passed
    drops: list[LabelDrop] = []
    untimed_until: int | None = None  # Labels without an `arrival` came by this time.

    def has_passed(self, key: str) -> bool:
        return self.next_id is None or key < self.next_id

    def start_again(self) -> None:
        self.next_id, self.attached = "", 0

    def condemns(self, arrival: Arrival | None) -> bool:
        """A label whose arrival is unknown is taken to have come as late as it can have."""
        came = arrival or Arrival(self.untimed_until or 0, 0)
        return any(came.time >= one.since and came.sequence <= one.sequence for one in self.drops)
