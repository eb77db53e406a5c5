"""Tries the `kafka:` section on every kind of client, before the service depends on one.

librdkafka checks properties against each other only when it makes a client, and each kind of
client has other rules. The transactional producer is not made until a replica is elected.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaException
from confluent_kafka.admin import ConfigResource, ResourceType  # type: ignore[attr-defined]

from levbag.errors import BadUsage, TryLater
from levbag.kafka.admin import Admin
from levbag.kafka.connection import Connection

_Client = TypeVar("_Client")
_PATIENCE = 3  # seconds
_TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"
_SESSION, _TRANSACTION = "session.timeout.ms", "transaction.timeout.ms"


class Timeout(NamedTuple):
    """One that a client will ask the broker for."""

    name: str
    milliseconds: int


class DryRun(Connection):
    """Makes clients that connect to nothing, and notes their timeouts."""

    def __init__(self, connection: Connection) -> None:
        properties = connection.properties | {"bootstrap.servers": ""}
        properties.pop("metadata.broker.list", None)  # an alias
        if _TOKEN_URL in properties:
            properties[_TOKEN_URL] = "none://"
        super().__init__(properties)
        self.timeouts: set[Timeout] = set()

    def _create(
        self, kind: Callable[[dict[str, Any]], _Client], properties: dict[str, Any]
    ) -> _Client:
        client = super()._create(kind, properties)
        _whole(properties, "message.max.bytes")
        if "group.id" in properties:
            session = _whole(properties, _SESSION)
            if (heartbeat := _whole(properties, "heartbeat.interval.ms")) >= session:
                raise BadUsage(
                    f"Mend the kafka section: heartbeat.interval.ms ({heartbeat}) must be below "
                    f"{_SESSION} ({session}), or every session would time out."
                )
            self.timeouts.add(Timeout(_SESSION, session))
        if "transactional.id" in properties:
            self.timeouts.add(Timeout(_TRANSACTION, _whole(properties, _TRANSACTION)))
        return client


def _whole(properties: dict[str, Any], name: str) -> int:
    """librdkafka would read `10s` as 10."""
    try:
        return int(properties.get(name, 0))
    except ValueError:
        raise BadUsage(f"Mend the kafka section: {name} takes a whole number, no unit.") from None


def check_broker_allows(connection: Connection, timeouts: set[Timeout]) -> None:
    """Raises `BadUsage` for a timeout of the user's that the broker says it will refuse."""
    chosen = sorted(timeout for timeout in timeouts if connection.setting(timeout.name))
    limits = _broker_settings(connection) if chosen else {}
    for name, milliseconds in chosen:
        lowest = "group.min.session.timeout.ms" if name == _SESSION else None
        highest = "group.max.session.timeout.ms" if lowest else "transaction.max.timeout.ms"
        if lowest in limits and milliseconds < int(limits[lowest]):
            cure, limit = "raise", lowest
        elif highest in limits and milliseconds > int(limits[highest]):
            cure, limit = "lower", highest
        else:
            continue
        raise BadUsage(
            f"Mend the kafka section: {cure} {name}. One of our clients would ask for "
            f"{milliseconds}, and the broker's {limit} is {limits[limit]}."
        )


def _broker_settings(connection: Connection) -> dict[str, str]:
    """Empty where the broker won't say, as it needs DescribeConfigs on the cluster."""
    admin = Admin(connection)
    with suppress(KafkaException, TryLater):
        cluster = admin.result(admin.client.describe_cluster(request_timeout=_PATIENCE))
        broker = ConfigResource(ResourceType.BROKER, str(cluster.nodes[0].id))
        answers = admin.client.describe_configs([broker], request_timeout=_PATIENCE)
        found = admin.result(answers[broker])
        return {name: entry.value for name, entry in found.items() if entry.value}
    return {}
