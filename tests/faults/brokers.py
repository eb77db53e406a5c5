"""Faults of the cluster. Each leaves all three brokers up and in sync for the next."""

import os
import signal
import time
from contextlib import contextmanager

from tests.faults import losses

ROLES = {
    "leading the journal": lambda rig: rig.cluster.leader_of(rig.journal),
    "coordinating transactions": lambda rig: rig.cluster.transaction_coordinator(rig.name),
    "coordinating the election": lambda rig: rig.cluster.group_coordinator(f"{rig.name}-leader"),
    "coordinating the input": lambda rig: rig.cluster.group_coordinator(rig.name),
    **{f"number {n}": lambda rig, n=n: rig.cluster.brokers[n] for n in (1, 2, 3)},
}


def kill_broker(rig, role):
    """It stays down until the service has shown that it does without."""
    ROLES[role](rig).kill()
    rig.see_serving()
    rig.cluster.restore()


def kill_broker_and_leader(rig):
    leader, _ = rig.settle()
    any_broker(rig).kill()
    rig.kill(leader)
    rig.see_serving()
    rig.cluster.restore()


def kill_two_brokers(rig):
    """Nothing can be committed until one is back. The other stays down for longer."""
    first, second = rig.random.sample(list(rig.cluster.brokers.values()), 2)
    with rig.outage():
        first.kill()
        second.kill()
        time.sleep(rig.random.uniform(1, 12))  # Sometimes for longer than a transaction may last.
        first.start()
    rig.see_serving()
    rig.cluster.restore()


def restart_brokers_in_turn(rig):
    for broker in rig.random.sample(list(rig.cluster.brokers.values()), 3):
        broker.stop()
        rig.cluster.restore()


def freeze_broker(rig):
    """Its connections stay open, and it wakes up believing that it still leads."""
    broker = any_broker(rig)
    broker.process.send_signal(signal.SIGSTOP)
    rig.see_serving()
    broker.process.send_signal(signal.SIGCONT)
    rig.see_serving()
    rig.cluster.restore()


def reassign_partitions(rig):
    """Each partition is taken from its leader, which later copies it afresh."""
    cluster = rig.cluster
    topics = [rig.journal, f"{rig.name}-predictions", rig.events[0], "__transaction_state"]
    before = {(name, n): one for name in topics for n, one in cluster.partitions(name).items()}
    cluster.reassign({at: set(one.replicas) - {one.leader} for at, one in before.items()})
    rig.see_serving()
    cluster.reassign({at: one.replicas for at, one in before.items()})
    cluster.restore()


def truncate_input(rig, service):
    """The service, `running` or `frozen` meanwhile, must stop, and answer all after the reset."""
    with truncated_input(rig, freeze=rig.replicas if service == "frozen" else ()) as cause:
        losses.see_stop_and_reset(rig, cause, "--skip-lost-input")
        rig.start()


@contextmanager
def truncated_input(rig, freeze):
    """A partition with one replica loses its tail, and grows past its old end. Yields the cause."""
    cluster, topic = rig.cluster, rig.events[1]
    replicas = cluster.partitions(topic)[0].replicas
    broker = cluster.brokers[replicas[0]]
    cluster.configure(topic, "min.insync.replicas", 1)
    cluster.reassign({(topic, 0): replicas[:1]})
    rig.drain()
    segment = max((broker.folder / "data" / f"{topic}-0").glob("*.log"))
    size, kept = segment.stat().st_size, rig.bounds(topic)[1]
    _send_until(rig, topic, kept + 10)
    rig.drain()
    read = rig.bounds(topic)[1]

    with rig.outage():
        for service in freeze:
            service.process.send_signal(signal.SIGSTOP)
        broker.kill()
        os.truncate(segment, size)
        cluster.restore()
        _send_until(rig, topic, read + 10)
        for service in freeze:
            service.process.send_signal(signal.SIGCONT)
        yield f"truncated {topic}[0] to offset {kept}"
    cluster.reassign({(topic, 0): replicas})
    cluster.configure(topic, "min.insync.replicas", 2)
    cluster.restore()


def _send_until(rig, topic, end):
    rig.traffic.start()
    while rig.bounds(topic)[1] < end:
        time.sleep(0.1)


def any_broker(rig):
    return rig.random.choice(list(ROLES.values()))(rig)
