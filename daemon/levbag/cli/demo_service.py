"""What the demo runs: a built-in broker, the service in a thread, and a paced producer."""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import msgspec

from levbag.cli.demo_display import AccuracyDisplay, Display, Reading
from levbag.cli.wiring import build_replica
from levbag.config.loading import validate_config
from levbag.errors import Failure
from levbag.kafka.connection import Connection
from levbag.kafka.embedded import PARTITION_BYTES, embedded_broker
from levbag.kafka.producer import Producer, TooLarge
from levbag.observability.monitor import Monitor
from levbag.offline.decoding import SourceRecord
from levbag.offline.readers.table import BadRow
from levbag.offline.rejections import Rejections
from levbag.offline.source import Source

EVENTS_PER_SECOND = 4000
EVENTS_TOPIC, LABELS_TOPIC = "demo-events", "demo-labels"

_ACCURACY_WINDOW = 1000
_TICK_SECONDS = 0.1
_TIMEOUT_SECONDS = 60.0
# The broker drops the oldest records of a full partition, read or not.
_MOST_BYTES_AHEAD = PARTITION_BYTES // 4
_RECORD_OVERHEAD = 100


@dataclass(frozen=True)
class Scenario:
    """What one run of the demo sends, how its service is set up, and what it shows."""

    name: str
    config: Mapping[str, object]  # all sections but those for the broker and the process
    records: Iterator[tuple[str, SourceRecord]]  # each with its topic
    display: Display
    rejections: Rejections


def source_scenario(source: Source) -> Scenario:
    """Events that carry their labels."""
    config = {
        "topics": {"events": EVENTS_TOPIC},
        "input": source.input,
        "metrics": {"window": _ACCURACY_WINDOW},
    }
    records = ((EVENTS_TOPIC, record) for record in source.records())
    return Scenario(
        source.name, config, records, AccuracyDisplay(_ACCURACY_WINDOW), source.rejections
    )


class DemoFeeder:
    """Feeds a scenario's records to a running service, and watches it."""

    def __init__(
        self,
        scenario: Scenario,
        feeds: Mapping[str, Producer],
        monitor: Monitor,
        service: Future[None],
    ) -> None:
        self._scenario = scenario
        self._feeds = feeds
        self._monitor = monitor
        self._service = service
        self._sent = 0
        self._labels_sent = 0
        self._unanswered: deque[int] = deque()  # the size of each event that the service owes
        self._is_exhausted = False

    def readings(self, seconds: float) -> Iterator[Reading]:
        """Yield a reading at each tick, for so long or until all records are dealt with."""
        self._wait_until_ready()
        started = last_answer = time.monotonic()
        tick = learned = 0
        while self._unanswered or learned < self._labels_sent or not self._is_exhausted:
            self._send(round(EVENTS_PER_SECOND * _TICK_SECONDS))
            tick = max(tick + 1, int((time.monotonic() - started) / _TICK_SECONDS))
            self._pause(started + tick * _TICK_SECONDS - time.monotonic())
            now = time.monotonic()
            reading = _read(self._monitor, now - started)
            yield reading
            if reading.seconds >= seconds:
                return
            learned = reading.learned
            while len(self._unanswered) > self._sent - reading.predictions - reading.dead_letters:
                self._unanswered.popleft()
                last_answer = now
            if now - last_answer > _TIMEOUT_SECONDS:
                raise self._stalled("stopped answering")

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while self._monitor.phase != "leading":
            if time.monotonic() > deadline:
                raise self._stalled("did not start")
            self._pause(0.02)

    def _send(self, count: int) -> None:
        ahead = sum(self._unanswered)
        while count and ahead < _MOST_BYTES_AHEAD:
            if (item := next(self._scenario.records, None)) is None:
                self._is_exhausted = True
                return
            topic, record = item
            try:
                # This broker makes four partitions of each topic. One keeps the rows in order.
                self._feeds[topic].send(record.key, record.value, partition=0)
            except TooLarge:
                self._scenario.rejections.add(BadRow(record.line, "too large for Kafka"))
                continue
            if topic == LABELS_TOPIC:
                self._labels_sent += 1
                continue
            self._unanswered.append(len(record.value) + _RECORD_OVERHEAD)
            ahead += self._unanswered[-1]
            self._sent += 1
            count -= 1

    def _pause(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))
        for feed in self._feeds.values():
            feed.wait(0)
        if self._service.done():
            self._service.result()
            raise Failure("The service stopped by itself.")

    def _stalled(self, how: str) -> Failure:
        return Failure(f"The service {how}: {self._monitor.problem or 'it gave no reason'}.")


def _read(monitor: Monitor, seconds: float) -> Reading:
    status = monitor.status()
    status["seconds"] = seconds
    status["top_features"] = [ranked["feature"] for ranked in status["ranking"]]
    if view := monitor.view:
        status["average_precision"] = view.quality.average_precision
        status["precision"] = dict(zip(view.classes, view.quality.precision, strict=False))
        status["recall"] = dict(zip(view.classes, view.quality.recall, strict=False))
    return msgspec.convert(status, Reading)


@contextmanager
def start_demo(scenario: Scenario) -> Iterator[DemoFeeder]:
    """Start everything. On the way out the service stops first, and nothing is left on disk."""
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="levbag-demo-"))
        kafka = {"bootstrap.servers": stack.enter_context(embedded_broker())}
        config = {
            "name": "demo",
            "kafka": kafka,
            "state_dir": folder,
            "http": {"listen": None},
            **scenario.config,
        }
        replica = build_replica(validate_config(config), embedded=True)
        feeds = {
            topic: stack.enter_context(closing(Producer(Connection(kafka), topic)))
            for topic in (EVENTS_TOPIC, LABELS_TOPIC)
        }
        service = stack.enter_context(ThreadPoolExecutor(1, "service")).submit(replica.run)
        try:
            yield DemoFeeder(scenario, feeds, replica.monitor, service)
        finally:
            replica.stop()
        service.result()
