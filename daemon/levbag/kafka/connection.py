"""Makes Kafka clients from the user's properties, our defaults and our requirements."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from levbag.config.kafka import is_secret
from levbag.errors import BadUsage
from levbag.kafka.properties import (
    CLIENT_DEFAULTS,
    CONSUMER_DEFAULTS,
    CONSUMER_REQUIRED,
    PRODUCER_DEFAULTS,
    SESSION_MS,
)

_Client = TypeVar("_Client")
_log = logging.getLogger("levbag.kafka")

TIMEOUT = 10.0  # seconds to wait for an answer from the broker
LARGEST_RECORD = 1_000_000  # bytes: the client's default limit, and just under the broker's

_CONNECTION_ERRORS = {
    KafkaError._TRANSPORT,
    KafkaError._RESOLVE,
    KafkaError._AUTHENTICATION,
    KafkaError._SSL,
}


class Connection:
    def __init__(self, properties: Mapping[str, str]) -> None:
        self._properties = dict(properties)
        self.errors: deque[KafkaError] = deque(maxlen=8)  # any client's latest failures to connect
        self.all_brokers_failed = False  # for some client, since this was last cleared

    @property
    def address(self) -> str:
        return self._properties["bootstrap.servers"]

    @property
    def session_seconds(self) -> float:
        return int(self.setting("session.timeout.ms") or SESSION_MS) / 1000

    def setting(self, name: str) -> str | None:
        return self._properties.get(name)

    def overriding(self, properties: Mapping[str, str]) -> "Connection":
        return Connection({**self._properties, **properties})

    def redact(self, text: str) -> str:
        """For librdkafka's messages, which may quote a property."""
        for name, value in self._properties.items():
            if value and is_secret(name):
                text = text.replace(value, "[redacted]")
        return text

    def check_properties(self) -> None:
        """Raises `BadUsage` for a property that librdkafka refuses. Connects to nothing."""
        self.overriding({"bootstrap.servers": ""}).producer()

    def consumer(self, group: str, required: Mapping[str, object] | None = None) -> Consumer:
        required = {**CONSUMER_REQUIRED, "group.id": group, **(required or {})}
        # A response is inflated all at once, so ask for as little as the client allows.
        smallest = {"fetch.max.bytes": self.setting("message.max.bytes") or LARGEST_RECORD}
        return self._make(Consumer, CONSUMER_DEFAULTS | smallest, required)

    def producer(
        self, transactional_id: str | None = None, batch_bytes: int = LARGEST_RECORD
    ) -> Producer:
        required: dict[str, object] = {"enable.idempotence": True}
        if transactional_id is not None:
            required["transactional.id"] = transactional_id
        return self._make(Producer, PRODUCER_DEFAULTS | {"batch.size": batch_bytes}, required)

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {})

    def _make(
        self,
        kind: Callable[[dict[str, Any]], _Client],
        defaults: Mapping[str, object],
        required: Mapping[str, object],
    ) -> _Client:
        callbacks = {"error_cb": self._on_error, "logger": _ClientLog(_log)}
        chosen = {**CLIENT_DEFAULTS, **defaults, **self._properties}
        try:
            return kind({**chosen, **required, **callbacks})
        except KafkaException as error:
            raise BadUsage(f"Mend the kafka section: {self.redact(error.args[0].str())}") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() in _CONNECTION_ERRORS:
            self.errors.append(error)
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.all_brokers_failed = True


class _ClientLog(logging.LoggerAdapter[logging.Logger]):
    """Shows librdkafka's lines at debug level: what matters in them reaches us as an error."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        self.logger.debug(msg, *args)
