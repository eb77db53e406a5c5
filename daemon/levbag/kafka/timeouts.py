"""For the client's calls that have no timeout, ignore it, or spend it on a broker that is gone."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)
_CLOSING_SECONDS = 3.0
_FIRST_TRIES = (1.0, 1.0, 1.0, 2.0)  # seconds for each
_LATER_TRIES = 5.0  # seconds for each: enough for a slow link
_TRYING_SECONDS = 10.0
_TRY_EVERY = 1.0  # seconds, where tries fail at once
_BROKER_IS_AWAY = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.NOT_COORDINATOR,
    KafkaError.OFFSET_NOT_AVAILABLE,
}


def is_away(exception: KafkaException) -> bool:
    """Whether the broker that was asked is gone, or has handed its job to another."""
    return exception.args[0].code() in _BROKER_IS_AWAY


def with_retries(call: Callable[[float], _Result], refresh: Callable[[float], object]) -> _Result:
    """Calls with a short timeout, and again while the broker is away.

    A request waits for the broker that it began with, even once another has taken its place.
    `refresh` renews the client's metadata between two tries. Both are given a timeout.
    """
    timeouts, deadline = iter(_FIRST_TRIES), time.monotonic() + _TRYING_SECONDS
    while True:
        next_try = time.monotonic() + _TRY_EVERY
        try:
            return call(next(timeouts, _LATER_TRIES))
        except KafkaException as exception:
            if not is_away(exception) or time.monotonic() >= deadline:
                raise
        time.sleep(max(next_try - time.monotonic(), 0))
        with suppress(KafkaException):
            refresh(_TRY_EVERY)


def in_background(call: Callable[[], _Result]) -> Future[_Result]:
    """Calls on a thread that can be left behind."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-call", daemon=True).start()
    return outcome


def close_or_abandon(close: Callable[[], object]) -> None:
    """After a broker's restart, closing a client may wait for ever. Nothing rests on it."""
    try:
        in_background(close).result(_CLOSING_SECONDS)
    except (TimeoutError, KafkaException) as error:
        _log.debug("A Kafka client did not close cleanly", extra={"cause": repr(error)})
