"""The admin client. It makes a process's first contact, so it finds out whether we are let in."""

from concurrent.futures import Future, wait
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from levbag.errors import TryLater
from levbag.kafka.admission import refusal
from levbag.kafka.conditions import Denied
from levbag.kafka.connection import Connection

_LISTEN_EVERY = 0.05  # seconds


class Admin:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.client = connection.admin()
        # Once we have been let in, a failed handshake is more likely a broker that is restarting.
        self._was_admitted = False

    def result(self, answer: Future[Any], *as_none: int) -> Any:
        """Waits for an answer of `client`. The error codes in `as_none` give None."""
        if not self._was_admitted:
            self._watch_first_contact(answer)
        try:
            result = answer.result()
        except KafkaException as exception:
            code = exception.args[0].code()
            if code in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
                raise self._why_unreachable() from exception
            if code not in as_none:
                raise
            result = None
        self._was_admitted = True
        return result

    def _watch_first_contact(self, answer: Future[Any]) -> None:
        """Spares the wait for a timeout where every broker has already turned us away."""
        self.connection.all_brokers_failed = False
        while wait([answer], _LISTEN_EVERY).not_done:
            self.client.poll(0)
            if self.connection.all_brokers_failed:
                self._raise_if_refused()
                return

    def _raise_if_refused(self) -> None:
        if message := refusal(self.connection, list(self.connection.errors)):
            raise Denied(message) from None

    def _why_unreachable(self) -> TryLater:
        self.client.poll(0)
        if not self._was_admitted:
            self._raise_if_refused()
        connection = self.connection
        cause = connection.redact(connection.errors[-1].str()) if connection.errors else "no answer"
        return TryLater(f"Cannot reach Kafka at {connection.address}: {cause}")
