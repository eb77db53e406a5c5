"""Reads the predictions as a user's consumer would, and notes when each could first be seen."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.support.cluster import PROMPT_CLIENT
from tests.support.topics import committed_reader


class Watcher:
    def __init__(self, bootstrap, topic, answered):
        self._answered = answered
        self._closed = Event()
        self._work = ThreadPoolExecutor(1, "watcher").submit(self._watch, bootstrap, topic)

    def has_seen(self, ids):
        """Raises whatever has ended the watching."""
        if self._work.done():
            self._work.result()
        return all(each in self._answered for each in ids)

    def close(self):
        self._closed.set()
        self._work.exception()

    def _watch(self, bootstrap, topic):
        settings = {**PROMPT_CLIENT, "fetch.wait.max.ms": 100, "enable.partition.eof": False}
        with committed_reader(bootstrap, topic, settings=settings) as consumer:
            while not self._closed.is_set():
                for message in consumer.consume(1000, 0.05):
                    assert message.error() is None, message.error()
                    self._answered.setdefault(json.loads(message.value())["id"], time.monotonic())
