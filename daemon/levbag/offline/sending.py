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


class Outgoing(NamedTuple):
    """A record to send, and its time if the source has one."""

    record: SourceRecord
    time: int | None = None
    is_late_label: bool = False


class LateLabels(NamedTuple):
    """Where labels go when they are sent apart from their events, and how many events later."""

    feed: Producer
    splitter: LabelSplitter | None  # None if the labels come as records of their own
    delay: int


class Sender:
    """Writes records to the events topic, and their labels to a labels topic if there is one."""

    def __init__(self, events: Producer, late: LateLabels | None, rejections: Rejections) -> None:
        self._events = events
        self._late = late
        self._rejections = rejections
        self._feeds = [events] if late is None else [events, late.feed]
        self._last_feed, self._last_timestamp = events, 1  # To Kafka's client, 0 means now.

    def send(self, records: Iterable[Outgoing], rate: float | None) -> None:
        """Returns once the broker has acknowledged them all. `rate` is in events a second."""
        records, late = self._paced(records, rate), self._late
        if late is not None and late.splitter is not None:
            self._send_apart(records, late, late.splitter)
        else:
            for record, at, is_label in records:
                self._offer(late.feed if late and is_label else self._events, record, at)
        self.flush()

    def flush(self) -> None:
        for feed in self._feeds:
            feed.flush()

    def _send_apart(
        self, records: Iterable[Outgoing], late: LateLabels, splitter: LabelSplitter
    ) -> None:
        withheld, at = DelayLine[SourceRecord](late.delay), None
        for record, at, _ in records:
            event, label = splitter.split(record)
            was_sent = self._offer(self._events, event, at)
            if due := withheld.push(label if was_sent else None):
                self._offer(late.feed, due, at)
        for label in withheld.drain():
            self._offer(late.feed, label, at)

    def _offer(self, feed: Producer, record: SourceRecord, at: int | None) -> bool:
        if at is not None:
            # The service merges topics by timestamp, so only a later one keeps the order.
            at = max(at, self._last_timestamp + (feed is not self._last_feed))
            self._last_feed, self._last_timestamp = feed, at
        try:
            feed.send(record.key, record.value, timestamp=at or 0)
        except TooLarge:
            problem = "too large for Kafka: raise kafka's message.max.bytes"
            self._rejections.add(BadRow(record.line, problem))
            return False
        return True

    def _paced(self, records: Iterable[Outgoing], rate: float | None) -> Iterator[Outgoing]:
        due = time.monotonic()
        for count, record in enumerate(records):
            if rate is not None and not record.is_late_label:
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
