"""A replica's use of the schema registry: records as JSON, however long that takes."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.decoder import check_size
from levbag.codecs.keys import RECORD_KEY, JsonKey, names_the_key
from levbag.config.schema import Config
from levbag.errors import TryLater
from levbag.kafka.election import Election
from levbag.kafka.reader import Record
from levbag.kafka.registry.client import Registry
from levbag.kafka.registry.errors import Unreadable
from levbag.kafka.registry.transcoder import Patience, Transcoder
from levbag.kafka.timeouts import in_background
from levbag.observability.logs import Throttle
from levbag.observability.monitor import Monitor
from levbag.runtime.stop_flag import StopFlag

T = TypeVar("T")

_log = logging.getLogger(__name__)
_TICK = 0.1  # seconds
_SLOW = 1.0  # seconds, after which /status tells of an unanswered request
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0  # seconds between tries


class RegistryInput:
    """Rewrites the records of the input topics as JSON."""

    def __init__(self, config: Config, registry: Registry, patiently: Patience) -> None:
        self._transcoder = Transcoder(registry, patiently)
        self._id_paths = dict.fromkeys(config.topics.events, config.input.id)
        self._id_paths |= dict.fromkeys(config.topics.labels, config.label_input.id)

    def as_json(self, record: Record) -> tuple[bytes, bytes | None]:
        """The value and the key, for a `Decoder`. A key that holds no id is left unread."""
        check_size(record.value or b"", record.key)
        path = self._id_paths[record.topic]
        try:
            value = self._transcoder.value(record)
            key = self._transcoder.key(record, path == RECORD_KEY) if names_the_key(path) else None
        except Unreadable as refusal:
            raise BadEvent(Reason(refusal.code), refusal.detail) from None
        return value, record.key if key is None else JsonKey(key)


class RegistryWait:
    """A `Patience` that keeps the leader in office. No transaction is open while it waits.

    If we are stopped or deposed meanwhile, the turn is dropped, and the next leader reads it again.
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
            while isinstance(upset := (answer := self._ask(request)).exception(), TryLater):
                self._report(str(upset))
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
            self._stay_in_office()
            if time.monotonic() - started > _SLOW and not self._has_reported:
                self._report("The schema registry is slow to answer")
        self._monitor.beat()
        return answer

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._stopping.wait(_TICK)
            self._stay_in_office()

    def _stay_in_office(self) -> None:
        self._monitor.beat()
        self._stopping.raise_if_set()
        if self._election is not None:
            self._election.elected()

    def _report(self, problem: str) -> None:
        self._has_reported = True
        self._monitor.show_problem("registry", problem)
        if self._throttle.allows(problem):
            _log.warning(f"{problem}. Input waits until it gives a schema")
