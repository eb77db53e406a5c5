"""A broker restart only sometimes makes the client hang, so here it is made to."""

import threading
from contextlib import closing

import pytest
from confluent_kafka import Producer

from levbag.kafka import connection, writer
from levbag.kafka.conditions import Deposed
from levbag.kafka.reader import Position, Reader
from tests.support.topics import create_topic, read_committed, unique_name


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
