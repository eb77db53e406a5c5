"""The events partitions that the consumer group has assigned to us, and their offsets."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future

from levbag.clock import Clock
from levbag.consume.lost_input import LossCheck
from levbag.errors import TryLater
from levbag.kafka.connection import TIMEOUT
from levbag.kafka.groups import CommittedOffsets, Group
from levbag.kafka.membership import Membership
from levbag.kafka.reader import Partition, Position, Reader
from levbag.kafka.topics import Topic
from levbag.kafka.writer import GroupOffsets

_log = logging.getLogger(__name__)
_RETRY_INTERVAL = 0.2  # seconds

Offsets = dict[Partition, Position | None]  # None where the group has none in the present topic


class OffsetLookup:
    """Asks for the group's offsets without waiting: a dead scorer can block one for seconds."""

    def __init__(self, group: Group, clock: Clock, every: float = _RETRY_INTERVAL) -> None:
        self._clock = clock
        self._group = group
        self._every = every
        self.reset()

    def reset(self) -> None:
        """Forgets a request that is under way, so that no answer is older than this call."""
        self._pending: Future[CommittedOffsets] | None = None
        self._due = 0.0

    def answers(self, wanted: Collection[Partition], topics: Mapping[str, Topic]) -> Offsets:
        """The offsets that have come since the last call. Asks again if it is time to."""
        if self._pending is None and wanted and self._clock.monotonic() >= self._due:
            self._pending = self._group.request_offsets(wanted)
        if self._pending is None or not self._pending.done():
            return {}
        found = self._pending.result()
        self._pending, self._due = None, self._clock.monotonic() + self._every
        return {
            at: one.position if one and one.topic_id in (None, topics[at[0]].id) else None
            for at, one in found.items()
            if at in wanted
        }


class Assignment:
    """Follows the group's rebalances for a `Reader`, and tracks which offsets are yet to commit.

    A partition that is assigned to us shows up in `starts` once the group's offset for it is known.
    The caller decides where to read it from, and calls `open`. A revoked one leaves the reader.
    """

    def __init__(
        self,
        group: Group,
        membership: Membership,
        reader: Reader,
        new_reader: Callable[[], Reader],
        clock: Clock,
    ) -> None:
        self.group = group
        self.membership = membership
        self._reader = reader
        self._clock = clock
        self.idle_reader = new_reader()  # On a busy one, each question waits for a fetch.
        self.losses = LossCheck(reader, new_reader)
        self._lookup = OffsetLookup(group, clock)
        self.starts: Offsets = {}  # of partitions that are ours and not yet open
        self._committed: dict[Partition, int] = {}  # or in the transaction that is being sent

    def update(self, topics: Mapping[str, Topic]) -> set[Partition]:
        """Call it between transactions. Returns the partitions that are no longer ours."""
        if revoked := self.membership.poll():
            _log.info("Gave up partitions", extra={"removed": len(revoked)})
            self.ask_again()
            self._reader.remove(revoked)
            self._committed = {at: to for at, to in self._committed.items() if at not in revoked}
        self.starts |= self._lookup.answers(self._unanswered, topics)
        return revoked

    def group_offsets(self, names: Iterable[str], topics: Mapping[str, Topic]) -> Offsets:
        """Waits for the offsets of all of these topics' partitions, whoever owns them."""
        clock = self._clock
        wanted, lookup = set(partitions_of(names, topics)), OffsetLookup(self.group, clock)
        found: Offsets = {}
        deadline = clock.monotonic() + 3 * TIMEOUT  # Kafka ends a dead writer's transaction in two.
        while missing := wanted - found.keys():
            if clock.monotonic() > deadline:
                raise TryLater("Kafka did not give the consumer group's offsets")
            found |= lookup.answers(missing, topics)
            clock.sleep(0.005)
        return found

    def ask_again(self) -> None:
        self._lookup.reset()
        self.starts = {}

    def open(self, positions: Mapping[Partition, Position]) -> None:
        for partition in positions:
            del self.starts[partition]
        if positions:
            self.losses.open(positions)
            _log.info("Reading partitions", extra={"added": len(positions)})

    def has_moved(self, positions: Mapping[Partition, int]) -> bool:
        return positions != self._committed

    def advance(
        self, positions: Mapping[Partition, int], topic_ids: Mapping[str, str]
    ) -> GroupOffsets:
        """Those of the positions that have changed since the last call, for the next commit."""
        offsets = dict(positions.items() - self._committed.items())
        self._committed |= offsets
        moved = {at: Position(offset, self._reader.epoch(at)) for at, offset in offsets.items()}
        member = None if self.membership.owned.isdisjoint(moved) else self.membership.metadata
        return GroupOffsets(moved, topic_ids, member)

    def lag(self, positions: Mapping[Partition, int], names: Iterable[str]) -> Counter[str]:
        """By topic, how many records come after these positions."""
        lag = Counter(dict.fromkeys(names, 0))
        for partition, position in positions.items():
            lag[partition[0]] += max((self._reader.last_known_end(partition) or 0) - position, 0)
        return lag

    def close(self) -> None:
        self.membership.close()
        self.group.close()
        self.idle_reader.close()

    @property
    def is_known(self) -> bool:
        """Whether we have heard which partitions are ours, and the offset of each."""
        return not (self.membership.is_joining or self._unanswered)

    @property
    def _unanswered(self) -> set[Partition]:
        return self.membership.owned - self._reader.positions.keys() - self.starts.keys()


def partitions_of(names: Iterable[str], topics: Mapping[str, Topic]) -> list[Partition]:
    return [(name, number) for name in names for number in range(topics[name].partitions)]
