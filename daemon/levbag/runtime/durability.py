"""Finds the topics whose replication lets Kafka lose records that it has acknowledged."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from levbag.config.schema import Config
from levbag.errors import Failure
from levbag.kafka.replication import MIN_IN_SYNC, SAFE_FACTOR, SAFE_IN_SYNC, UNCLEAN_ELECTION
from levbag.kafka.topics import Topic, Topics

_INTERNAL = ("__consumer_offsets", "__transaction_state")
_ALTER = "kafka-configs.sh --alter --topic TOPIC --add-config"
_SINGLE_REPLICA = (
    "Kafka can lose or double records, with no sign, when a broker restarts. These topics have a "
    f"single replica: {{}}. Give each {SAFE_FACTOR}, "
    "as docs/how-to/operations.md#replication describes"
)
_ONE_IN_SYNC = (
    "Kafka can lose records when a broker fails. These topics accept a write that only one replica "
    f"has: {{}}. Give each {SAFE_FACTOR} replicas and run: {_ALTER} {MIN_IN_SYNC}={SAFE_IN_SYNC}"
)
_UNCLEAN = (
    "Kafka can lose records when a broker fails. These topics let a replica lead that is behind: "
    f"{{}}. For each, run: {_ALTER} {UNCLEAN_ELECTION}=false"
)


class Durability(NamedTuple):
    """The ways in which each of a model's topics could lose acknowledged records."""

    risks: Mapping[str, list[str]]  # by topic, the warnings that apply to it, less the names

    @property
    def at_risk(self) -> dict[str, bool]:
        return {name: bool(risks) for name, risks in self.risks.items()}

    @property
    def warnings(self) -> list[str]:
        return [
            risk.format(", ".join(names))
            for risk in (_SINGLE_REPLICA, _ONE_IN_SYNC, _UNCLEAN)
            if (names := [name for name, risks in self.risks.items() if risk in risks])
        ]


def review_durability(config: Config, topics: Topics, found: Mapping[str, Topic]) -> Durability:
    """Of the topics that others write, only the number of replicas is our concern."""
    with suppress(Failure):  # We lack the ACL, or a managed service keeps them to itself.
        found = {**found, **topics.describe(_INTERNAL)}
    others = {*config.input_topics, *_INTERNAL}
    return Durability(
        {
            name: risks_of(topic.replicas, {} if name in others else topics.settings(name))
            for name, topic in found.items()
        }
    )


def risks_of(replicas: int, settings: Mapping[str, str]) -> list[str]:
    """A setting that the broker doesn't show is taken to be safe."""
    if replicas == 1:
        return [_SINGLE_REPLICA]
    applies = {
        _ONE_IN_SYNC: int(settings.get(MIN_IN_SYNC) or SAFE_IN_SYNC) < SAFE_IN_SYNC,
        _UNCLEAN: settings.get(UNCLEAN_ELECTION) == "true",
    }
    return [risk for risk, holds in applies.items() if holds]
