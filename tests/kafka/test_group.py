"""What sharing the events rests on, in the client and the broker."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Producer, TopicPartition

from levbag.kafka.connection import Connection
from levbag.kafka.errors import Deposed
from levbag.kafka.groups import BrokerGroup, Committed
from levbag.kafka.membership import GroupMembership, StaticMember
from levbag.kafka.reader import Position, Reader
from tests.support.topics import create_topic, unique_name


def answers_of(group, partitions, count):
    """Asks until there are so many, as an answer may leave any out."""
    deadline, found = time.monotonic() + 60, {}
    while len(found) < count:
        assert time.monotonic() < deadline
        found |= group.request_offsets(partitions).result()
    return found


def test_an_open_transaction_hides_only_its_own_offsets(bootstrap):
    name = create_topic(bootstrap, unique_name(), partitions=3)
    kafka = Connection({"bootstrap.servers": bootstrap})
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": name})
    producer.init_transactions()
    with closing(Reader(kafka, name)) as reader:
        for partition in (0, 1):
            producer.begin_transaction()
            offsets = [TopicPartition(name, partition, 7, "topic-id")]
            producer.send_offsets_to_transaction(offsets, reader.group_metadata())
            if partition == 0:
                producer.commit_transaction()
    with closing(BrokerGroup(kafka, name)) as group:
        found = answers_of(group, [(name, n) for n in range(3)], 2)
    producer.abort_transaction()
    assert found == {(name, 0): Committed(Position(7), "topic-id"), (name, 2): None}


def test_a_member_without_a_generation_cannot_commit(bootstrap):
    """Kafka would take its offsets unchecked, as those of a consumer outside the group."""
    kafka = Connection({"bootstrap.servers": bootstrap})
    with closing(GroupMembership(kafka, unique_name(), StaticMember("me", "spare"))) as membership:
        membership._member_id = membership._member.id
        with pytest.raises(Deposed):
            membership.metadata()
