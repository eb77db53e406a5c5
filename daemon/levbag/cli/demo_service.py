"""What the demo runs: a built-in broker, the service in a thread, and a paced producer."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryDirectory

import msgspec

from levbag.cli.live_view import Reading
from levbag.cli.wiring import build_replica
from levbag.config.loading import validate_config
from levbag.errors import Failure
from levbag.kafka.connection import Connection
from levbag.kafka.embedded import PARTITION_BYTES, embedded_broker
from levbag.kafka.producer import Producer, TooLarge
from levbag.observability.monitor import Monitor
from levbag.offline.readers.table import BadRow
from levbag.offline.source import Source

EVENTS_PER_SECOND = 4000
ACCURACY_WINDOW = 1000

_TOPIC = "demo-events"
_TICK_SECONDS = 0.1
_TIMEOUT_SECONDS = 60.0
# The broker drops the oldest records of a full partition, read or not.
_MOST_BYTES_AHEAD = PARTITION_BYTES // 4
_RECORD_OVERHEAD = 100


class DemoFeeder:
    """Feeds a source to a running service, and watches it."""

    def __init__(
        self, source: Source, feed: Producer, monitor: Monitor, service: Future[None]
    ) -> None:
        self._source = source
        self._records = source.records()
        self._feed = feed
        self._monitor = monitor
        self._service = service
        self._sent = 0
        self._unanswered: deque[int] = deque()  # the size of each record that the service owes
        self._is_exhausted = False

    def readings(self, seconds: float) -> Iterator[Reading]:
        """Yield a reading at each tick, for so long or until the whole source is answered."""
        self._wait_until_ready()
        started = last_answer = time.monotonic()
        tick = 0
        while self._unanswered or not self._is_exhausted:
            self._send(round(EVENTS_PER_SECOND * _TICK_SECONDS))
            tick = max(tick + 1, int((time.monotonic() - started) / _TICK_SECONDS))
            self._pause(started + tick * _TICK_SECONDS - time.monotonic())
            now = time.monotonic()
            reading = msgspec.convert(self._monitor.status() | {"seconds": now - started}, Reading)
            yield reading
            if reading.seconds >= seconds:
                return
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
            if (record := next(self._records, None)) is None:
                self._is_exhausted = True
                return
            try:
                # This broker makes four partitions of each topic. One keeps the rows in order.
                self._feed.send(record.key, record.value, partition=0)
            except TooLarge:
                self._source.rejections.add(BadRow(record.line, "too large for Kafka"))
                continue
            self._unanswered.append(len(record.value) + _RECORD_OVERHEAD)
            ahead += self._unanswered[-1]
            self._sent += 1
            count -= 1

    def _pause(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))
        self._feed.wait(0)
        if self._service.done():
            self._service.result()
            raise Failure("The service stopped by itself.")

    def _stalled(self, how: str) -> Failure:
        return Failure(f"The service {how}: {self._monitor.problem or 'it gave no reason'}.")


@contextmanager
def start_demo(source: Source) -> Iterator[DemoFeeder]:
    """Start everything. On the way out the service stops first, and nothing is left on disk."""
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="levbag-demo-"))
        kafka = {"bootstrap.servers": stack.enter_context(embedded_broker())}
        config = {
            "name": "demo",
            "kafka": kafka,
            "topics": {"events": _TOPIC},
            "input": source.input,
            "state_dir": folder,
            "metrics": {"window": ACCURACY_WINDOW},
            "http": {"listen": None},
        }
        replica = build_replica(validate_config(config), embedded=True)
        feed = stack.enter_context(closing(Producer(Connection(kafka), _TOPIC)))
        service = stack.enter_context(ThreadPoolExecutor(1, "service")).submit(replica.run)
        try:
            yield DemoFeeder(source, feed, replica.monitor, service)
        finally:
            replica.stop()
        service.result()
