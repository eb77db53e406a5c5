"""Makes Kafka clients from the user's properties, our defaults and our requirements."""

import logging
import re
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from pydantic import SecretStr

from levbag.config.kafka import reveal, secrets_in
from levbag.config.kafka_auth import KafkaAuthConfig
from levbag.config.redaction import redact
from levbag.errors import BadUsage, TryLater
from levbag.kafka.msk import IamTokens, with_iam
from levbag.kafka.properties import (
    CLIENT_DEFAULTS,
    CONSUMER_DEFAULTS,
    CONSUMER_REQUIRED,
    PRODUCER_DEFAULTS,
    SESSION_MS,
    SOCKET_MS,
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


def connection_for(section: dict[str, SecretStr], auth: KafkaAuthConfig) -> "Connection":
    """From a config's `kafka:` and `kafka_auth:`. It connects to nothing yet."""
    properties = reveal(section)
    if auth.aws_msk_iam is not None:
        return Connection(with_iam(properties), IamTokens(auth.aws_msk_iam.region))
    connection = Connection(properties)
    has_source = (
        properties.get("sasl.oauthbearer.method", "").lower() == "oidc"
        or properties.get("enable.sasl.oauthbearer.unsecure.jwt", "").lower() in ("true", "t", "1")
        or "plugin.library.paths" in properties
    )
    if connection.uses_tokens and not has_source:
        raise BadUsage(
            "sasl.mechanism is OAUTHBEARER, but nothing supplies a token. For Amazon MSK, set "
            "kafka_auth.aws_msk_iam. For an identity provider, set sasl.oauthbearer.method to "
            "oidc. See docs/how-to/security.md."
        )
    return connection


class Connection:
    """How to reach one cluster. Every client is made here, and reports its failures here."""

    def __init__(self, properties: Mapping[str, str], iam: IamTokens | None = None) -> None:
        self._properties = dict(properties)
        self.iam = iam
        self.errors: deque[KafkaError] = deque(maxlen=8)  # any client's latest failures to connect
        self.all_brokers_failed = False  # for some client, since this was last cleared

    @property
    def address(self) -> str:
        return self._properties["bootstrap.servers"]

    @property
    def properties(self) -> dict[str, str]:
        return dict(self._properties)

    @property
    def uses_tokens(self) -> bool:
        mechanism = self.setting("sasl.mechanisms") or self.setting("sasl.mechanism")
        has_sasl = "sasl" in (self.setting("security.protocol") or "").lower()
        return has_sasl and mechanism == "OAUTHBEARER"

    @property
    def session_seconds(self) -> float:
        return self.number("session.timeout.ms", SESSION_MS) / 1000

    @property
    def fetch_timeout_ms(self) -> int:
        """The longest that the client waits for the answer to a fetch."""
        return self.number("socket.timeout.ms", SOCKET_MS) + self.number("fetch.wait.max.ms", 0)

    def setting(self, name: str) -> str | None:
        return self._properties.get(name)

    def number(self, name: str, default: int) -> int:
        """librdkafka would read `10s` as 10."""
        try:
            return int(self._properties.get(name, default))
        except ValueError:
            raise BadUsage(
                f"Mend the kafka section: {name} takes a whole number, no unit."
            ) from None

    def overriding(self, properties: Mapping[str, str]) -> "Connection":
        return Connection({**self._properties, **properties}, self.iam)

    def redact(self, text: str) -> str:
        """For librdkafka's messages, which may quote a property."""
        return redact(text, secrets_in(self._properties))

    def consumer(self, group: str, required: Mapping[str, object] | None = None) -> Consumer:
        required = {**CONSUMER_REQUIRED, "group.id": group, **(required or {})}
        # A response is inflated all at once, so ask for as little as the client allows.
        smallest = {"fetch.max.bytes": self.number("message.max.bytes", LARGEST_RECORD)}
        # Other requests queue behind a fetch that waits for records.
        timeout = {"socket.timeout.ms": self.fetch_timeout_ms}
        return self._make(Consumer, CONSUMER_DEFAULTS | smallest | timeout, required)

    def producer(
        self, transactional_id: str | None = None, batch_bytes: int = LARGEST_RECORD
    ) -> Producer:
        """`batch_bytes` is the most that the topics take at once."""
        batch_bytes = min(batch_bytes, self.number("batch.size", batch_bytes))
        required: dict[str, object] = {"enable.idempotence": True, "batch.size": batch_bytes}
        defaults = dict(PRODUCER_DEFAULTS)
        if transactional_id is not None:
            required["transactional.id"] = transactional_id
            transaction_ms = self.number("transaction.timeout.ms", SOCKET_MS)
            defaults["socket.timeout.ms"] = min(SOCKET_MS, transaction_ms)  # The client insists.
        return self._make(Producer, defaults, required)

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {})

    def _make(
        self,
        kind: Callable[[dict[str, Any]], _Client],
        defaults: Mapping[str, object],
        required: Mapping[str, object],
    ) -> _Client:
        properties = {**CLIENT_DEFAULTS, **defaults, **self._properties, **required}
        properties |= {"error_cb": self._on_error, "logger": _ClientLog(_log)}
        if self.iam is not None:
            self.iam.current()  # Fails with the cause, where the client would only time out.
            properties["oauth_cb"] = self.iam.refresh
        return self._create(kind, properties)

    def _create(
        self, kind: Callable[[dict[str, Any]], _Client], properties: dict[str, Any]
    ) -> _Client:
        try:
            return kind(properties)
        except KafkaException as exception:
            said = self.redact(exception.args[0].str())
            if exception.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:
                raise TryLater(f"Cannot log in to Kafka: {said}") from None
            raise BadUsage(f"Mend the kafka section: {self._explain(said, properties)}") from None

    def _explain(self, said: str, properties: Mapping[str, object]) -> str:
        """librdkafka may blame a property that the user has never seen."""
        if "SASL mechanism GSSAPI" in said:
            return (
                "Kerberos (GSSAPI), which is the default sasl.mechanism, is not in the Kafka "
                "client that pip installs. Set it to SCRAM-SHA-512, SCRAM-SHA-256, PLAIN or "
                "OAUTHBEARER."
            )
        ours = [
            f"{name} to {str(properties[name]).lower()}"
            for name in re.findall("`([a-z.]+)`", said)
            if name in properties and str(properties[name]) != self.setting(name)
        ]
        return f"{said}. levbag sets {' and '.join(ours)} for this client." if ours else said

    def _on_error(self, error: KafkaError) -> None:
        if error.code() in _CONNECTION_ERRORS:
            self.errors.append(error)
        elif error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.all_brokers_failed = True


class _ClientLog(logging.LoggerAdapter[logging.Logger]):
    """Shows librdkafka's lines at debug level: what matters in them reaches us as an error."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        self.logger.debug(msg, *args)
