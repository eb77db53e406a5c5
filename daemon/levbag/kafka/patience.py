"""For the client's calls that have no timeout, or ignore it."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from confluent_kafka import KafkaException

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)
_CLOSING_SECONDS = 3.0


def in_background(call: Callable[[], _Result]) -> Future[_Result]:
    """Calls on a thread that can be left behind."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="patience", daemon=True).start()
    return outcome


def within(seconds: float, call: Callable[[], object]) -> None:
    """Raises `TimeoutError`, or what the call raised."""
    in_background(call).result(seconds)


def close_or_abandon(close: Callable[[], object]) -> None:
    """After a broker's restart, closing a client may wait for ever. Nothing rests on it."""
    try:
        within(_CLOSING_SECONDS, close)
    except (TimeoutError, KafkaException) as error:
        _log.debug("A Kafka client did not close cleanly", extra={"cause": repr(error)})
