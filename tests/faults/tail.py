"""The suite's own reader of a topic, which must outlast every fault in order to judge it."""

import time
from threading import Thread

from confluent_kafka import Consumer, TopicPartition

from tests.support.cluster import PROMPT_CLIENT

SILENCE = 4  # seconds


class Tail:
    """Reads committed records from offset 0, and reports partitions' ends.

    librdkafka can deadlock as it drops a dead broker (its issue 5476), and then hangs in `close`.
    So a consumer with a silent partition is left behind for a new one.
    """

    def __init__(self, bootstrap, topic, partitions):
        self._bootstrap, self._topic = bootstrap, topic
        self._positions = dict.fromkeys(range(partitions), 0)
        self._connect()

    def read(self):
        if time.monotonic() - min(self._heard.values()) > SILENCE:
            self.close()
            self._connect()
        messages = self._consumer.consume(1000, 0.05)
        for message in messages:
            if (offset := message.offset()) is not None:
                self._positions[message.partition()] = offset + (message.error() is None)
                self._heard[message.partition()] = time.monotonic()
        return messages

    def first_offset(self):
        """Of the first partition. Ask only after a fetch: in a deadlock, it stops every thread."""
        return self._consumer.get_watermark_offsets(TopicPartition(self._topic, 0), cached=True)[0]

    def close(self):
        Thread(target=self._consumer.close, daemon=True).start()

    def _connect(self):
        self._consumer = Consumer(
            {
                "bootstrap.servers": self._bootstrap,
                "group.id": f"{self._topic}-tail",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "auto.offset.reset": "error",
                "fetch.wait.max.ms": 100,
                "fetch.error.backoff.ms": 50,
                **PROMPT_CLIENT,
            }
        )
        self._consumer.assign([TopicPartition(self._topic, *at) for at in self._positions.items()])
        self._heard = dict.fromkeys(self._positions, time.monotonic())
