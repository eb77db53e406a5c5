"""Tries the `kafka:` section on every kind of client, before the service depends on one.

librdkafka checks properties against each other only when it makes a client, and each kind of
client has other rules. The transactional producer is not made until a replica is elected.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from levbag.errors import BadUsage
from levbag.kafka.connection import Connection
from levbag.kafka.replication import Cluster

_Client = TypeVar("_Client")
_TOKEN_URL = "sasl.oauthbearer.token.endpoint.url"
_SESSION, _TRANSACTION = "session.timeout.ms", "transaction.timeout.ms"


class Timeout(NamedTuple):
    """A session or transaction timeout that a client will ask the broker for."""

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
        def number(name: str) -> int:
            return Connection(properties).number(name, 0)

        client = super()._create(kind, properties)
        if "group.id" in properties:
            session = number(_SESSION)
            if (heartbeat := number("heartbeat.interval.ms")) >= session:
                raise BadUsage(
                    f"Mend the kafka section: heartbeat.interval.ms ({heartbeat}) must be below "
                    f"{_SESSION} ({session}), or every session would time out."
                )
            self.timeouts.add(Timeout(_SESSION, session))
        if "transactional.id" in properties:
            self.timeouts.add(Timeout(_TRANSACTION, number(_TRANSACTION)))
        return client


def check_broker_allows(
    connection: Connection, timeouts: set[Timeout], cluster: Callable[[], Cluster]
) -> None:
    """Raises `BadUsage` for a timeout of the user's that the broker says it will refuse."""
    chosen = sorted(timeout for timeout in timeouts if connection.setting(timeout.name))
    limits = cluster().defaults if chosen else {}
    for name, milliseconds in chosen:
        lowest = "group.min.session.timeout.ms" if name == _SESSION else ""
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
