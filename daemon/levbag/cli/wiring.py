"""Builds the service from a config."""

from typing import TYPE_CHECKING

from levbag.config.kafka import reveal
from levbag.config.schema import Config
from levbag.kafka.connection import Connection
from levbag.kafka.election import Election, GroupElection, Unopposed
from levbag.kafka.groups import BrokerGroup, ForgetfulGroup
from levbag.kafka.membership import Alone, GroupMembership, Membership, Seat
from levbag.kafka.topics import BrokerTopics, UnmanagedTopics
from levbag.monitoring.monitor import Monitor
from levbag.service.context import Context
from levbag.service.process import Process
from levbag.service.replica import Replica
from levbag.service.scoring.scorer import Scorer
from levbag.service.snapshots.store import SnapshotStore

if TYPE_CHECKING:
    from levbag.kafka.registry.client import Registry


def build_context(config: Config, embedded: bool = False) -> Context:
    """`embedded` is for the demo's broker, which has no topic administration."""
    connection = Connection(reveal(config.kafka))

    def stand_for_election(replica_id: str) -> Election:
        if embedded:
            return Unopposed()
        return GroupElection(connection, config.leader_group, config.journal_topic, replica_id)

    def membership() -> Membership:
        if embedded or config.role == "learner":
            return Alone()
        seat = Seat(config.control_topic) if config.role == "all" else None
        return GroupMembership(connection, config.name, seat)

    return Context(
        config=config,
        connection=connection,
        topics=UnmanagedTopics(connection) if embedded else BrokerTopics(connection),
        group=lambda: ForgetfulGroup() if embedded else BrokerGroup(connection, config.name),
        snapshots=SnapshotStore.of(config),
        monitor=Monitor(config.name, config.role),
        stand_for_election=stand_for_election,
        membership=membership,
        registry=build_registry(config),
    )


def build_registry(config: Config) -> "Registry | None":
    """It makes no request yet."""
    if config.input.schema_registry is None:
        return None
    from levbag.kafka.registry.client import Registry

    return Registry(reveal(config.input.schema_registry), config.input.format)


def build_replica(config: Config, embedded: bool = False) -> Process:
    return (Scorer if config.role == "scorer" else Replica)(build_context(config, embedded))
