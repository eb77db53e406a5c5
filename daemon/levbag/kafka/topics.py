"""Topic administration: describing, creating and trimming."""

import random
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from levbag.errors import Failure
from levbag.kafka import rights
from levbag.kafka.admin import Admin
from levbag.kafka.conditions import Denied, Right, attempt
from levbag.kafka.connection import TIMEOUT, Connection
from levbag.kafka.reader import Partition
from levbag.kafka.replication import Cluster, Replication

Survey = Callable[[], dict[Partition, int] | None]  # gives None until the answers are in

_MAY_NOT_CREATE = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
}
_MAY_NOT_READ_CONFIG = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
)


class Topic(NamedTuple):
    """A topic as the broker describes it."""

    id: str  # changes when the topic is deleted and created again
    partitions: int
    replicas: int  # of the partition that has the fewest


class TopicPlan(NamedTuple):
    """A topic to create."""

    name: str
    partitions: int
    config: Mapping[str, str]
    replicas: int = 1

    def with_replication(self, replication: Replication) -> "TopicPlan":
        config = {**self.config, **replication.config}
        return self._replace(config=config, replicas=replication.factor)

    def as_command(self) -> str:
        options = "".join(f" --config {key}={value}" for key, value in self.config.items())
        return (
            f"kafka-topics.sh --create --topic {self.name} --partitions {self.partitions} "
            f"--replication-factor {self.replicas}{options}"
        )


class Topics(Protocol):
    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""

    def create(self, plans: list[TopicPlan], dry_run: bool = False) -> None:
        """Raises `Denied`, with the commands to run instead, if the broker won't."""

    def cluster(self) -> Cluster: ...

    def settings(self, name: str) -> dict[str, str]:
        """A topic's config; empty if we may not read it."""

    def trim(self, name: str, offset: int) -> None:
        """Deletes the records before `offset` in a topic of one partition."""

    def survey_ends(self, partitions: Iterable[Partition]) -> Survey:
        """Asks where partitions end, open transactions included. One that is away is left out."""

    def lacking(self, needed: Collection[Right]) -> list[Right]:
        """Those of the rights on topics and groups that the broker says we don't have."""


class BrokerTopics:
    def __init__(self, connection: Connection) -> None:
        self._admin = Admin(connection)
        self._client, self._result = self._admin.client, self._admin.result

    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        collection = TopicCollection(list(names))
        found = {}
        for name, answer in self._client.describe_topics(collection, request_timeout=5).items():
            with attempt(f"describe the topic {name}", Right("Describe", "topic", name)):
                if topic := self._result(answer, KafkaError.UNKNOWN_TOPIC_OR_PART):
                    replicas = min((len(one.replicas) for one in topic.partitions), default=0)
                    found[name] = Topic(str(topic.topic_id), len(topic.partitions), replicas)
        return found

    def create(self, plans: list[TopicPlan], dry_run: bool = False) -> None:
        wanted = [
            NewTopic(plan.name, plan.partitions, plan.replicas, config=dict(plan.config))
            for plan in plans
        ]
        answers = self._client.create_topics(wanted, request_timeout=TIMEOUT, validate_only=dry_run)
        refused = []
        for plan in plans:
            with attempt(f"create the topic {plan.name}"):
                try:
                    self._result(answers[plan.name], KafkaError.TOPIC_ALREADY_EXISTS)
                except KafkaException as exception:
                    error = exception.args[0]
                    if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
                        raise Failure(
                            f"Kafka can't give the topic {plan.name} {plan.replicas} replicas "
                            f"({error.str()}). Add brokers, or set topics.replication_factor."
                        ) from None
                    if error.code() not in _MAY_NOT_CREATE:
                        raise
                    refused.append((plan, error.str()))
        if refused:
            commands = "".join(f"\n  {plan.as_command()}" for plan, _ in refused)
            raise Denied(
                f"The broker won't let us create topics ({refused[0][1]}). Grant Create on them "
                f"if that is what we lack, or run these with your --bootstrap-server:{commands}"
            )

    def cluster(self) -> Cluster:
        with attempt("describe the cluster"):
            nodes = self._result(self._client.describe_cluster(request_timeout=TIMEOUT)).nodes
        broker = ConfigResource(ResourceType.BROKER, str(random.choice(nodes).id))
        return Cluster(len(nodes), self._config_of(broker, "a broker"))

    def settings(self, name: str) -> dict[str, str]:
        return self._config_of(ConfigResource(ResourceType.TOPIC, name), f"the topic {name}")

    def _config_of(self, resource: ConfigResource, what: str) -> dict[str, str]:
        answer = self._client.describe_configs([resource], request_timeout=TIMEOUT)[resource]
        with attempt(f"read the config of {what}"):
            entries = self._result(answer, *_MAY_NOT_READ_CONFIG) or {}
        return {key: entry.value for key, entry in entries.items()}

    def trim(self, name: str, offset: int) -> None:
        before = [TopicPartition(name, 0, offset)]
        for answer in self._client.delete_records(before, request_timeout=TIMEOUT).values():
            with attempt(f"trim the topic {name}", Right("Delete", "topic", name)):
                self._result(answer)

    def survey_ends(self, partitions: Iterable[Partition]) -> Survey:
        answers = self._client.list_offsets(
            {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions},  # type: ignore[no-untyped-call]
            isolation_level=IsolationLevel.READ_UNCOMMITTED,
            request_timeout=TIMEOUT,
        )

        def ends() -> dict[Partition, int] | None:
            if not all(answer.done() for answer in answers.values()):
                return None
            good = {at: answer.result() for at, answer in answers.items() if not answer.exception()}
            return {
                (at.topic, at.partition): end.offset for at, end in good.items() if end.offset >= 0
            }

        return ends

    def lacking(self, needed: Collection[Right]) -> list[Right]:
        return rights.lacking(self._admin, needed)


class UnmanagedTopics:
    """For librdkafka's built-in broker, where topics appear by themselves and have no config."""

    def __init__(self, connection: Connection) -> None:
        self._producer = connection.overriding({"allow.auto.create.topics": "true"}).producer()

    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        with attempt("list topics"):
            found = {name: self._producer.list_topics(name, TIMEOUT).topics[name] for name in names}
        return {name: Topic(name, len(topic.partitions), 1) for name, topic in found.items()}

    def create(self, plans: list[TopicPlan], dry_run: bool = False) -> None:
        self.describe(plan.name for plan in plans)

    def cluster(self) -> Cluster:
        return Cluster(brokers=1, defaults={})

    def settings(self, name: str) -> dict[str, str]:
        return {}

    def trim(self, name: str, offset: int) -> None:
        """The broker drops old records by itself."""

    def survey_ends(self, partitions: Iterable[Partition]) -> Survey:
        return dict

    def lacking(self, needed: Collection[Right]) -> list[Right]:
        return []
