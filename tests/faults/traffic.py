"""Live, seeded input: events with and without labels, labels of every timing, and bad records."""

import heapq
import itertools
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Event

from confluent_kafka import Producer

from tests.support.cluster import PROMPT_CLIENT

EXPIRED = b'{"id": "deleted unread", "x": 0}'
TICK = 0.1  # seconds
EVENTS_A_TICK = 8
LONGEST_DELAY = 0.6  # seconds between an event and its label, either way
BAD_EVENTS = [b'{"id": "%d", "x": ', b"[%d]", b"\xff\xfe%d", b'{"id": {"n": %d}, "x": 1}']
BAD_LABELS = [b'{"label": "a", "n": %d}', b'{"id": "unlabeled-%d"}', b"label %d"]
STORIES = {"labeled": 6, "late": 6, "early": 2, "repeated": 2, "never": 2, "stray": 1, "bad": 1}
FIRST_TIME = 1_767_225_600_000  # milliseconds. Each story's is a second later.
INPUT = {"time": "at", "ignore": ["user"]}
_USER = {"by": ["user"], "of": ["amount"], "over": ["1m", "1h"]}
_PAIR = {"by": ["user", "colour"], "over": ["10m"]}
# A run starts with the first, and each change of config takes the next. None has room for all keys.
AGGREGATES = [
    {"aggregates": sections, "aggregates_memory": memory}
    for sections, memory in [
        ({"user": _USER, "pair": _PAIR}, "64KiB"),
        ({"user": _USER | {"of": ["amount", "x"], "over": ["60m", "1d"]}, "pair": _PAIR}, "64KiB"),
        ({"user": _USER, "pair": _PAIR | {"by": ["colour"]}}, "80KiB"),
        ({"user": _USER, "hue": _PAIR}, "64KiB"),
    ]
]


def computed_features(features):
    """Those that the aggregates gave."""
    return {name: x for name, x in features.items() if name.startswith(("user.", "pair.", "hue."))}


def own_features(event):
    """The other features that an event should get under `INPUT`."""
    at = datetime.fromtimestamp(event["at"] // 1000, UTC)
    kept = {name: event[name] for name in event.keys() - {"id", "label", "at", "user"}}
    return kept | {"at.hour": at.hour, "at.weekday": at.weekday()}


class Traffic:
    def __init__(self, bootstrap, events, labels, partitions, seed, sent):
        self.partitions = partitions  # by topic; more can be added while it flows
        self._sent = sent  # by id, when each event was given to the client
        self._bootstrap, self._events, self._labels = bootstrap, events, labels
        self._random = random.Random(seed)
        self._serials = itertools.count()
        self._planned = []  # a heap of (time, serial, topic, partition, value, an event's id)
        self._pausing = Event()
        self._abandoned = False
        self._flow = None

    def start(self):
        self._pausing.clear()
        self._flow = ThreadPoolExecutor(1, "traffic").submit(self._send_until_paused)

    def pause(self):
        """Returns once each story that was begun is in Kafka to its end."""
        self._pausing.set()
        self._flow.result(timeout=90)

    def abandon(self):
        self._abandoned = True
        self._pausing.set()

    def _send_until_paused(self):
        producer = Producer(
            {"bootstrap.servers": self._bootstrap, "enable.idempotence": True, **PROMPT_CLIENT}
        )
        known = dict.fromkeys(self.partitions, 0)  # how many partitions the producer has heard of
        while self._planned or not self._pausing.is_set():
            for _ in range(0 if self._pausing.is_set() else EVENTS_A_TICK):
                self._plan_story()
            while self._planned and self._planned[0][0] <= time.monotonic():
                _, _, topic, partition, value, key = heapq.heappop(self._planned)
                while partition >= known[topic]:
                    known[topic] = len(producer.list_topics(topic).topics[topic].partitions)
                if key is not None:
                    self._sent[key] = time.monotonic()
                producer.produce(topic, value, partition=partition)
            producer.poll(0)
            time.sleep(TICK)
        while producer.flush(0.1) and not self._abandoned:
            pass

    @staticmethod
    def example(chance, serial):
        """An event and its label's record."""
        x, y, colour = chance.random(), chance.gauss(0, 1), chance.choice(["red", "green", "blue"])
        has_drifted = serial // 10_000 % 2
        label = "c" if colour == "red" and y > 0 else "ab"[(x > 0.5) ^ has_drifted]
        event = {"id": f"e{serial}", "x": x, "y": y, "colour": colour}
        late = chance.choice([0, 0, 0, 20])  # seconds. The milliseconds keep each time unique.
        event["at"] = FIRST_TIME + 1000 * (serial - late) + late
        event["user"] = f"u{int(5000 * chance.random() ** 4)}"  # A few are frequent.
        event["amount"] = round(chance.lognormvariate(3, 1), 2)
        return event, {"id": event["id"], "label": label}

    def _plan_story(self):
        chance, serial = self._random, next(self._serials)
        (story,) = chance.choices(list(STORIES), list(STORIES.values()))
        event, answer = self.example(chance, serial)
        event_at, label_at = self._place(chance.choice(self._events)), self._place(self._labels)
        delay = chance.uniform(0, LONGEST_DELAY)

        if story == "bad":
            at, shapes = chance.choice([(event_at, BAD_EVENTS), (label_at, BAD_LABELS)])
            self._plan(0, at, chance.choice(shapes) % serial)
        elif story == "labeled":
            self._plan(0, event_at, event | answer)
        elif story != "stray":
            self._plan(delay if story == "early" else 0, event_at, event)
        if story in ("late", "early", "repeated", "stray"):
            self._plan(0 if story == "early" else delay, label_at, answer)
        if story == "repeated":  # on the same partition, so that it is clear which came first
            self._plan(2 * delay, label_at, answer | {"label": "second thoughts"})

    def _place(self, topic):
        return topic, self._random.randrange(self.partitions[topic])

    def _plan(self, delay, place, record):
        value = record if isinstance(record, bytes) else json.dumps(record).encode()
        key = record["id"] if isinstance(record, dict) and "x" in record else None
        due = time.monotonic() + delay
        heapq.heappush(self._planned, (due, next(self._serials), *place, value, key))
