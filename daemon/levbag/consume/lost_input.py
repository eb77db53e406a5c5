"""Input that Kafka has lost: noticing it, and finding the first record that is left."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from levbag.errors import Failure
from levbag.kafka.errors import OffsetGone
from levbag.kafka.reader import Partition, Position, Reader
from levbag.kafka.topics import Topic


class LossCheck:
    """Opens input partitions, and stops the service if one can't be read from its committed offset.

    The fetch itself finds that out, so a partition whose broker is down holds up no other.
    """

    def __init__(self, reader: Reader, new_reader: Callable[[], Reader]) -> None:
        self._reader = reader
        self._new_reader = new_reader
        self._opened_at: dict[Partition, int] = {}

    def open(self, positions: Mapping[Partition, Position]) -> None:
        self._opened_at |= {at: position.offset for at, position in positions.items()}
        self._reader.resume_from(positions)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Only a committed offset shows a loss. Past one, we recover and open it again."""
        try:
            yield
        except OffsetGone as gone:
            offset = self._opened_at[gone.partition]
            if self._reader.positions[gone.partition] == offset:
                self._raise_if_lost(gone, offset)
            raise

    def offsets_after_loss(self, positions: Mapping[Partition, Position]) -> dict[Partition, int]:
        """For each partition that can't be read from its position, the offset to read instead."""
        with closing(self._new_reader()) as reader:
            truncations = reader.truncations(positions)
            bounds = {partition: reader.bounds(partition) for partition in positions}
        found = {}
        for partition, (first, end) in bounds.items():
            offset = positions[partition].offset
            if (to := max(min(truncations.get(partition, offset), end), first)) != offset:
                found[partition] = to
        return found

    def _raise_if_lost(self, gone: OffsetGone, offset: int) -> None:
        where = "{}[{}]".format(*gone.partition)
        if gone.truncated_at is not None:
            raise lost(
                f"Kafka has truncated {where} to offset {gone.truncated_at}, and we had read it to "
                f"{offset}, so any records there now are new and unanswered"
            )
        with closing(self._new_reader()) as reader:
            first, end = reader.bounds(gone.partition)
        if offset < first:
            raise lost(f"Offsets {offset} to {first - 1} of {where} were deleted unread")
        if offset > end:
            raise lost(f"{where} ends at offset {end}, but we had read it to {offset}")


def check_is_same(name: str, known_id: str, topics: Mapping[str, Topic]) -> None:
    if known_id != topics[name].id:
        raise lost(f"The topic {name} was deleted and created again")


def lost(what: str) -> Failure:
    return Failure(f"{what}. To accept the loss and go on, run `levbag reset --skip-lost-input`.")
