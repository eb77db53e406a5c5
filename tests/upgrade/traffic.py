"""Live events and late labels, sent so that the order of learning is known from outside."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from confluent_kafka import Producer

from tests.support.topics import create_topic

PARTITIONS = 4  # of the events, so that a leader and a scorer both get some
_TICK = 0.05  # seconds


class Traffic:
    """The labels have one partition, so those of events that wait are learned in the order sent."""

    def __init__(self, bootstrap, name):
        self.topics = {
            "events": create_topic(bootstrap, f"{name}-events", PARTITIONS),
            "labels": create_topic(bootstrap, f"{name}-labels"),
        }
        self.events = {}  # the features of those sent, by id
        self.labels = {}  # of those to be learned, by id and in order
        self._unlabeled, self._lost = [], set()
        self._random = random.Random(1)
        self._producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})

    @property
    def waiting(self):
        """The ids of the events that should be waiting for a label."""
        return [key for key in self.events if key not in self.labels and key not in self._lost]

    def forget_all_but(self, keys):
        """The other events that were waiting are lost, and get no label."""
        self._lost |= set(self.waiting) - set(keys)
        self._unlabeled.clear()

    def send_events(self, count):
        """Returns their ids."""
        return [self.send_event(f"e{len(self.events)}") for _ in range(count)]

    def send_event(self, key):
        chance = self._random
        features = {"x": chance.random(), "y": chance.gauss(0, 1), "shop": chance.choice("abc")}
        self.send("events", {"id": key, **features}, len(self.events) % PARTITIONS)
        self.events[key] = features
        return key

    def send_labels(self, keys):
        for key in keys:
            features = self.events[key]
            risk = features["x"] ** 2 * (1 if features["shop"] == "a" else 0.5)
            self.labels[key] = "fraud" if self._random.random() < risk else "ok"
            self.send("labels", {"id": key, "label": self.labels[key]})

    def send(self, topic, record, partition=0):
        self._producer.produce(self.topics[topic], json.dumps(record), partition=partition)

    def flush(self):
        assert self._producer.flush(60) == 0

    def label_later(self, keys):
        """Gives these events' labels to `flowing`. The leader must already hold the events."""
        self._unlabeled += keys
        self._random.shuffle(self._unlabeled)

    @contextmanager
    def flowing(self):
        """Sends events and labels meanwhile. Yields a list that gets the new events' ids."""
        sent, done = [], Event()

        def flow():
            while not done.wait(_TICK):
                sent.extend(self.send_events(4))
                self.send_labels(self._unlabeled[-2:])
                del self._unlabeled[-2:]

        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(flow)
            try:
                yield sent
            finally:
                done.set()
        work.result()
