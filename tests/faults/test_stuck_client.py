"""A broker restart only sometimes makes the client hang, so here it is made to."""

import threading
import time
from contextlib import closing
from functools import partial

import pytest
from confluent_kafka import Producer

from levbag.kafka import connection, writer
from levbag.kafka.conditions import Deposed
from levbag.kafka.reader import Position, Reader
from tests.faults.traps import deadlock_once_told
from tests.support.forked import ForkedService
from tests.support.topics import create_topic, read_committed, unique_name

FROZEN_SECONDS = 8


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
                        [b"stuck"], progress=writer.Progress({(name, 0): Position(1)})
                    )
                )
        take_over().commit(writer.Transaction([b"next"]))
    test_is_over.set()
    assert [message.value() for message in read_committed(bootstrap, name, 1)] == [b"next"]


def test_a_call_that_freezes_every_thread_ends_the_process_and_is_named(bootstrap, tmp_path):
    name = unique_name()
    config = {
        "name": name,
        "kafka": {"bootstrap.servers": bootstrap},
        "topics": {"events": [create_topic(bootstrap, f"{name}-events")]},
    }
    service = ForkedService(config, tmp_path)
    service.prepare = partial(deadlock_once_told, tmp_path / "now", FROZEN_SECONDS)
    with service:
        service.wait_until(lambda: service.status()["state"] == "leading")
        time.sleep(FROZEN_SECONDS + 1)
        assert service.running
        (tmp_path / "now").touch()
        assert service.wait(60) == 1
    assert "in deadlocked" in service.log()
