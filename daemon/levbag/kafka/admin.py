"""The admin client. It makes a process's first contact, so it meets any failed login."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from confluent_kafka import KafkaException

from levbag.errors import TryLater
from levbag.kafka.connection import Connection
from levbag.kafka.errors import Denied
from levbag.kafka.login_errors import refusal
from levbag.kafka.timeouts import is_away, with_retries

_POLL_INTERVAL = 0.05  # seconds

Request = Callable[[float], Future[Any]]  # sends it, with this timeout


class Admin:
    """Sends admin requests, and retries them at another broker if the first one is gone."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.client = connection.admin()
        # Once we have been let in, a failed handshake is more likely a broker that is restarting.
        self._was_admitted = False

    def ask(self, request: Request, topic: str, *as_none: int) -> Any:
        """The answer to a request that may be sent twice. The error codes in `as_none` give None.

        The client sends all to one broker, and takes another only from fresh metadata. We ask for
        that of `topic`, as that of all topics can be huge.
        """

        def answer(timeout: float) -> Any:
            pending = request(timeout)
            if not self._was_admitted:
                self._watch_first_contact(pending)
            return pending.result()

        try:
            result = with_retries(answer, partial(self.client.list_topics, topic))
        except KafkaException as exception:
            if is_away(exception):
                raise self._why_unreachable() from exception
            if exception.args[0].code() not in as_none:
                raise
            result = None
        self._was_admitted = True
        return result

    def _watch_first_contact(self, answer: Future[Any]) -> None:
        """Spares the wait for a timeout where every broker has already turned us away."""
        self.connection.all_brokers_failed = False
        while wait([answer], _POLL_INTERVAL).not_done:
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
        return TryLater(
            f"Cannot reach Kafka at {connection.address}: {cause}. Check that a broker is running "
            "at that address"
        )
