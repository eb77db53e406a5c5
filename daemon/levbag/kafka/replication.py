"""How to replicate a topic, so that the failure of one broker neither loses nor stops it."""

from collections.abc import Mapping
from typing import NamedTuple

SAFE_FACTOR = 3
SAFE_IN_SYNC = 2
MIN_IN_SYNC = "min.insync.replicas"
UNCLEAN_ELECTION = "unclean.leader.election.enable"


class Replication(NamedTuple):
    """A new topic's replication factor, and the topic settings that go with it."""

    factor: int
    config: Mapping[str, str]


class Cluster(NamedTuple):
    """The size and defaults of a Kafka cluster, which decide how new topics are replicated."""

    brokers: int
    defaults: Mapping[str, str]  # a broker's config; empty if we may not read it

    def replication(self, factor: int | None = None) -> Replication:
        """Leaves alone a default that is safe, as managed services refuse some settings."""
        default = int(self.defaults.get("default.replication.factor") or 1)
        factor = factor or min(max(SAFE_FACTOR, default), self.brokers)
        config = {}
        in_sync = int(self.defaults.get(MIN_IN_SYNC) or 1)
        if factor >= SAFE_FACTOR and not SAFE_IN_SYNC <= in_sync < factor:
            config[MIN_IN_SYNC] = str(SAFE_IN_SYNC)
        if self.defaults.get(UNCLEAN_ELECTION) == "true":
            config[UNCLEAN_ELECTION] = "false"
        return Replication(factor, config)
