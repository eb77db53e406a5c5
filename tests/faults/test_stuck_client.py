"""A broker restart only sometimes makes the client hang, so here it is made to."""

import re
import threading
import time
from contextlib import ExitStack, closing
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer

from levbag.cli.wiring import build_context
from levbag.config.schema import Config
from levbag.kafka import connection, writer
from levbag.kafka.errors import Deposed
from levbag.kafka.membership import LEADERS, GroupMembership, StaticMember
from levbag.kafka.reader import Position, Reader
from tests.faults.traps import deadlock_once_told
from tests.support.forked import ForkedService
from tests.support.topics import create_topic, read_committed, unique_name

STUCK_SECONDS = 12  # longer than any call's own timeout


def test_offsets_that_are_never_sent_depose_the_writer_and_commit_nothing(bootstrap, monkeypatch):
    test_is_over = threading.Event()

    class StuckProducer(Producer):
        def send_offsets_to_transaction(self, *_):
            self.flush()
            test_is_over.wait()

    name = create_topic(bootstrap, unique_name())
    kafka = connection.Connection({"bootstrap.servers": bootstrap})
    monkeypatch.setattr(connection, "Producer", StuckProducer)
    with closing(Reader(kafka, name)) as inputs:

        def take_over():
            return writer.Writer(kafka, name, name, inputs, lambda: None, batch_bytes=100_000)

        stuck = take_over()
        with monkeypatch.context() as impatient:
            impatient.setattr(writer, "TIMEOUT", 0.5)
            with pytest.raises(Deposed, match="offsets"):
                stuck.commit(
                    writer.Transaction(
                        [b"stuck"], offsets=writer.GroupOffsets({(name, 0): Position(1)})
                    )
                )
        take_over().commit(writer.Transaction([b"next"]))
    test_is_over.set()
    assert [message.value() for message in read_committed(bootstrap, name, 1)] == [b"next"]


@pytest.mark.parametrize("instance_id", [LEADERS, "a-scorer"])
def test_a_member_ends_its_client_without_the_close_that_can_freeze(
    bootstrap, monkeypatch, instance_id
):
    """One `close` in some hundreds does, if it comes during a join."""
    closed, destroyed = threading.Event(), threading.Event()

    class WatchedConsumer(Consumer):
        def close(self):
            closed.set()

        def __del__(self):
            destroyed.set()

    monkeypatch.setattr(connection, "Consumer", WatchedConsumer)
    name = create_topic(bootstrap, unique_name())
    kafka = connection.Connection({"bootstrap.servers": bootstrap})
    membership = GroupMembership(
        kafka, name, StaticMember(instance_id, create_topic(bootstrap, unique_name()))
    )
    membership.join([(name, 0)])
    while membership.is_joining:
        membership.poll()
        time.sleep(0.01)
    membership.close()
    assert destroyed.wait(60)
    assert not closed.is_set()


def _config(bootstrap, **kafka):
    name = unique_name()
    return {
        "name": name,
        "kafka": {"bootstrap.servers": bootstrap, **kafka},
        "topics": {"events": [create_topic(bootstrap, f"{name}-events")]},
    }


def test_a_call_that_never_returns_ends_the_process_and_is_named(bootstrap, tmp_path):
    """Whether or not the call keeps the interpreter's lock, and not while the loop is idle."""
    with ExitStack() as cleanup:
        services = []
        for keeps_lock in (True, False):
            service = ForkedService(_config(bootstrap), tmp_path / f"{keeps_lock}")
            service.prepare = partial(
                deadlock_once_told, tmp_path / "now", keeps_lock, STUCK_SECONDS
            )
            services.append(cleanup.enter_context(service))
        for service in services:
            service.wait_until(lambda one=service: one.status()["state"] == "leading")
        time.sleep(STUCK_SECONDS + 2)
        assert all(service.running for service in services)
        (tmp_path / "now").touch()
        for service in services:
            assert service.wait(60) == 1
            assert re.search(r'Timeout .*reader.py", line \d+ in read', service.log(), re.DOTALL)


@pytest.fixture
def tail(bootstrap):
    """A reader as a standby has on the journal, with a second's timeout, and its one partition."""
    config = Config.model_validate(_config(bootstrap, **{"socket.timeout.ms": 1000}))
    with closing(build_context(config).reader()) as reader:
        reader.add({(partition := (config.topics.events[0], 0)): 0})
        yield reader, partition


def _read(reader, count, seconds=60):
    records, deadline = [], time.monotonic() + seconds
    while len(records) < count and time.monotonic() < deadline:
        records += reader.read(100, 0.05)
    return [record.value for record in records]


def _write(producer, partition, *values):
    for value in values:
        producer.produce(partition[0], value, partition=partition[1])
    assert producer.flush(60) == 0


def test_a_consumer_that_goes_silent_is_replaced_and_each_record_is_read_once(bootstrap, tail):
    (reader, partition), producer = tail, Producer({"bootstrap.servers": bootstrap})
    _write(producer, partition, b"1", b"2")
    assert _read(reader, 2) == [b"1", b"2"]
    reader._consumer.pause(reader._consumer.assignment())
    _write(producer, partition, b"3", b"4")
    assert _read(reader, 2) == [b"3", b"4"]
    assert _read(reader, 1, seconds=1) == []


def test_waiting_behind_an_open_transaction_is_no_stall(bootstrap, tail):
    reader, partition = tail
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": partition[0]})
    producer.init_transactions(60)
    producer.begin_transaction()
    _write(producer, partition, b"late")
    consumer = reader._consumer
    assert _read(reader, 1, seconds=6) == []
    assert reader._consumer is consumer
    producer.commit_transaction(60)
    assert _read(reader, 1) == [b"late"]
