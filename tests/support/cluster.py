"""Three real Apache Kafka nodes on the loopback interface, each a broker and a controller."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource

from tests.support.broker import POM, QUICK_START, KafkaNode, new_cluster_id
from tests.support.jars import classpath
from tests.support.ports import free_port

TIMEOUT = 120  # seconds
# For a test's own clients, so that they find a new leader as soon as there is one.
PROMPT_CLIENT = {
    "topic.metadata.refresh.interval.ms": 500,
    "metadata.max.age.ms": 900_000,
    "socket.timeout.ms": 3000,
    "reconnect.backoff.max.ms": 200,
    "log_level": 0,
}
# Kafka's own ways, with shorter waits and fewer partitions to move, so that faults take less time.
SHORT_WAITS = {
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 250,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "leader.imbalance.check.interval.seconds": 10,  # A broker that is back soon leads again.
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
}


class Cluster:
    """A context manager. Apart from `properties`, the brokers have Kafka's defaults."""

    def __init__(self, folder, properties=None):
        ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port, _ in ports.values())
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, (_, port) in ports.items())
        cluster_id = new_cluster_id()
        self.brokers = {}  # by id
        for node, (port, quorum_port) in ports.items():
            listeners = f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{quorum_port}"
            settings = {
                "process.roles": "broker,controller",
                "node.id": node,
                "listeners": listeners,
                "advertised.listeners": listeners,
                "controller.quorum.voters": voters,
                **(properties or {}),
            }
            self.brokers[node] = KafkaNode(folder / f"{node}", settings, QUICK_START, cluster_id)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for broker in self.brokers.values():
            broker.kill()

    def start(self):
        """Starts those that are down. All at once, as none is ready until two are up."""
        down = [broker for broker in self.brokers.values() if not broker.running]
        with ThreadPoolExecutor(len(self.brokers)) as threads:
            list(threads.map(KafkaNode.start, down))

    def restore(self):
        """Starts what is down, and waits until every replica is in sync."""
        self.start()
        self.wait_until(self._is_in_sync)

    def wait_until(self, condition):
        """Until the condition holds of the metadata that each broker gives."""
        deadline = time.monotonic() + TIMEOUT
        for broker in self.brokers.values():
            address = broker.properties["listeners"].partition(",")[0].partition("://")[2]
            while not condition(self._admin(address).list_topics(timeout=TIMEOUT)):
                assert time.monotonic() < deadline, f"waited in vain for {condition.__name__}"
                time.sleep(0.2)

    def partitions(self, topic):
        """By number, each with its `leader`, `replicas` and `isrs`."""
        return self._admin().list_topics(timeout=TIMEOUT).topics[topic].partitions

    def leader_of(self, topic, partition=0):
        return self.brokers[self.partitions(topic)[partition].leader]

    def group_coordinator(self, group):
        return self._coordinator("__consumer_offsets", group)

    def transaction_coordinator(self, transactional_id):
        return self._coordinator("__transaction_state", transactional_id)

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        admin = self._admin()
        admin.incremental_alter_configs([resource])[resource].result()

    def reassign(self, replicas):
        """Takes brokers' ids by topic and partition, and returns once the moves are complete."""
        moves = [f"{topic}:{n}:{','.join(map(str, ids))}" for (topic, n), ids in replicas.items()]
        program = Path(__file__).with_name("Reassign.java")
        command = ["java", *QUICK_START, "-cp", classpath(POM), program, self.bootstrap, *moves]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode == 0, done.stderr

    def _coordinator(self, internal_topic, key):
        """The leader of the partition that Java's hash of the key gives."""
        hashed = reduce(lambda value, char: (31 * value + ord(char)) % 2**32, key, 0)
        magnitude = min(hashed, 2**32 - hashed)
        return self.leader_of(internal_topic, magnitude % len(self.partitions(internal_topic)))

    def _is_in_sync(self, metadata):
        partitions = [
            one for topic in metadata.topics.values() for one in topic.partitions.values()
        ]
        return len(metadata.brokers) == len(self.brokers) and all(
            one.leader >= 0 and len(one.isrs) == len(one.replicas) for one in partitions
        )

    def _admin(self, address=None):
        return AdminClient({"bootstrap.servers": address or self.bootstrap, **PROMPT_CLIENT})
