"""Sends a source's records to Kafka, at a pace, with the labels in them or behind them."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from levbag.kafka.producer import Producer, TooLarge
from levbag.offline.decoding import SourceRecord
from levbag.offline.delay import DelayLine, LabelSplitter
from levbag.offline.readers.table import BadRow
from levbag.offline.rejections import Rejections

_RECORDS_BETWEEN_CHECKS = 256
_MOST_CATCH_UP_SECONDS = 1.0


class LateLabels(NamedTuple):
    """Where labels go when they are sent apart from their events, and how many events later."""

    feed: Producer
    splitter: LabelSplitter
    delay: int


class Sender:
    """Writes records to the events topic, and their labels to a labels topic if there is one."""

    def __init__(self, events: Producer, late: LateLabels | None, rejections: Rejections) -> None:
        self._events = events
        self._late = late
        self._rejections = rejections
        self._feeds = [events] if late is None else [events, late.feed]

    def send(self, records: Iterable[SourceRecord], rate: float | None) -> None:
        """Returns once the broker has acknowledged them all. `rate` is in events a second."""
        records = self._paced(records, rate)
        if self._late is None:
            for record in records:
                self._offer(self._events, record)
        else:
            self._send_apart(records, self._late)
        self.flush()

    def flush(self) -> None:
        for feed in self._feeds:
            feed.flush()

    def _send_apart(self, records: Iterable[SourceRecord], late: LateLabels) -> None:
        withheld = DelayLine[SourceRecord](late.delay)
        for event, label in map(late.splitter.split, records):
            was_sent = self._offer(self._events, event)
            if due := withheld.push(label if was_sent else None):
                self._offer(late.feed, due)
        for label in withheld.drain():
            self._offer(late.feed, label)

    def _offer(self, feed: Producer, record: SourceRecord) -> bool:
        try:
            feed.send(record.key, record.value)
        except TooLarge:
            problem = "too large for Kafka: raise kafka's message.max.bytes"
            self._rejections.add(BadRow(record.line, problem))
            return False
        return True

    def _paced(self, records: Iterable[SourceRecord], rate: float | None) -> Iterator[SourceRecord]:
        due = time.monotonic()
        for count, record in enumerate(records):
            if rate is not None:
                while (early := due - time.monotonic()) > 0:
                    time.sleep(min(early, 0.1))
                    self._hear_broker()
                # A long stall is not made up for by a flood.
                due = max(due, time.monotonic() - _MOST_CATCH_UP_SECONDS) + 1 / rate
            yield record
            if count % _RECORDS_BETWEEN_CHECKS == 0:
                self._hear_broker()

    def _hear_broker(self) -> None:
        for feed in self._feeds:
            feed.wait(0)
