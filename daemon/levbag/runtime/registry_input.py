"""A replica's use of the schema registry: decoded records, however long that takes."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

import msgspec

from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.decoder import Payload, check_size
from levbag.codecs.keys import RECORD_KEY, JsonKey, names_the_key
from levbag.config.schema import Config
from levbag.errors import TryLater
from levbag.kafka.election import Election
from levbag.kafka.reader import Record
from levbag.kafka.registry.client import Registry
from levbag.kafka.registry.errors import UnreadableRecord
from levbag.kafka.registry.framing import Retrier, SchemaReaders
from levbag.kafka.timeouts import in_background
from levbag.observability.logs import Throttle
from levbag.observability.monitor import Monitor
from levbag.runtime.stop_flag import StopFlag

T = TypeVar("T")

_log = logging.getLogger(__name__)
_SMALL_BYTES = 4096  # A larger record is also held to the limit on its size as JSON.
_TICK = 0.1  # seconds
_SLOW = 1.0  # seconds, after which /status tells of an unanswered request
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds between tries


class RegistryInput:
    """Decodes the input topics' records with their schemas. A refusal takes its record's place."""

    def __init__(self, config: Config, registry: Registry, retry: Retrier) -> None:
        self._readers = SchemaReaders(registry, retry)
        self._id_paths = dict.fromkeys(config.topics.events, config.input.id)
        self._id_paths |= dict.fromkeys(config.topics.labels, config.label_input.id)

    def deserialize(self, records: list[Record]) -> tuple[list[Payload], list[bytes | None]]:
        """A `Deserializer`, for records of one kind. A key that holds no id is left unread."""
        documents, keys = self._documents(records), [record.key for record in records]
        path = self._id_paths[records[0].topic]
        for at, record in enumerate(records) if names_the_key(path) else ():
            try:
                key = self._readers.key(record, path == RECORD_KEY)
                check_size(b"", key)
                keys[at] = record.key if key is None else JsonKey(key)
            except (UnreadableRecord, BadEvent) as refusal:
                if not isinstance(documents[at], BadEvent):
                    documents[at] = _bad_event(refusal)
        return documents, keys

    def _documents(self, records: list[Record]) -> list[Payload]:
        """Each value as parsing the same record in JSON would give it.

        It is left as JSON's bytes if it came so, or is not an object.
        """
        documents: list[Payload] = []
        reader, topic = None, ""
        for record in records:
            value = record.value or b""
            try:
                if is_large := len(value) > _SMALL_BYTES or len(record.key or b"") > _SMALL_BYTES:
                    check_size(value, record.key)
                # A run of records with one schema id needs one look-up.
                is_same = reader and record.topic == topic and value.startswith(reader.prefix)
                if reader is None or not is_same or record.headers:
                    (reader, value), topic = self._readers.for_value(record), record.topic
                document = reader.read(value)
                if type(document) is not dict and type(document) is not bytes:
                    document = msgspec.json.encode(document)
                elif is_large and type(document) is dict:
                    check_size(msgspec.json.encode(document), None)
                documents.append(document)
            except (UnreadableRecord, BadEvent) as refusal:
                documents.append(_bad_event(refusal))
        return documents


def _bad_event(refusal: UnreadableRecord | BadEvent) -> BadEvent:
    """A new one, which holds on to no traceback."""
    reason = refusal.reason if isinstance(refusal, BadEvent) else Reason(refusal.code)
    return BadEvent(reason, refusal.detail)


class RegistryWait:
    """A `Retrier` that keeps the replica healthy and leader. No transaction is open meanwhile.

    If we stop or lose the leadership, the batch is dropped, and the next leader reads it again.
    """

    def __init__(self, monitor: Monitor, stopping: StopFlag, election: Election | None) -> None:
        self._monitor = monitor
        self._stopping = stopping
        self._election = election
        self._throttle = Throttle(30)
        self._has_reported = False  # in this wait

    def __call__(self, request: Callable[[], T]) -> T:
        pause = _FIRST_PAUSE
        try:
            while isinstance(outage := (answer := self._ask(request)).exception(), TryLater):
                self._report(str(outage))
                self._pause(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
            return answer.result()
        finally:
            self._has_reported = False
            self._monitor.show_problem("registry", None)

    def _ask(self, request: Callable[[], T]) -> Future[T]:
        """On a thread that can be left behind, so that a slow registry can't hold up a stop."""
        answer = in_background(request)
        started = time.monotonic()
        while wait([answer], _TICK).not_done:
            self._keep_alive()
            if time.monotonic() - started > _SLOW and not self._has_reported:
                self._report("The schema registry is slow to answer")
        self._monitor.beat()
        return answer

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._stopping.wait(_TICK)
            self._keep_alive()

    def _keep_alive(self) -> None:
        self._monitor.beat()
        self._stopping.raise_if_set()
        if self._election is not None:
            self._election.elected()

    def _report(self, problem: str) -> None:
        self._has_reported = True
        self._monitor.show_problem("registry", problem)
        if self._throttle.allows(problem):
            _log.warning(f"{problem}. Input waits until it gives a schema")
