"""The parts of a leader and of a scorer, built on Kafka in memory."""

from levbag.batch.json_rows import Answer, ServedEvent, to_batches
from levbag.batch.packing import pack_each
from levbag.config.loading import validate_config
from levbag.consume.assignment import Assignment
from levbag.consume.leader_inputs import LeaderInputs
from levbag.consume.scorer_inputs import ScorerInputs
from levbag.join.entries import Held, WaitingEvent, encode_entry
from levbag.journal.records import Learned
from levbag.snapshots.checkpoint import Checkpoint
from tests.support.memory_kafka import ManualMembership, MemoryKafka

E0, E1, LABELS, HANDOVER = ("events", 0), ("events", 1), ("labels", 0), ("m-handover", 0)
JOURNAL = ("m-journal", 0)


def config_with(**topics):
    return validate_config(
        {
            "name": "m",
            "kafka": {"bootstrap.servers": "127.0.0.1:1"},
            "topics": {"events": ["events"], "labels": ["labels"], **topics},
            "late_labels": {"max_wait": "1h"},
            "model": {"members": 2},
        }
    )


def new_kafka():
    """With the topics of `config_with`."""
    own = dict.fromkeys(["m-handover", "m-journal", "m-predictions", "m-dead-letter"], 1)
    return MemoryKafka(events=2, labels=1, **own)


def changes(learned=(), held=()):
    """Journal records which say that the events of these numbers were learned, or now wait."""
    rows = [row for batch in _batches(held) for row in pack_each(batch)]
    waiting = zip(held, rows, strict=True)
    entries = {str(n): encode_entry(WaitingEvent(1000, 0, row)) for n, row in waiting}
    return [Learned.of(_batches(learned))] * bool(learned) + [Held(1000, entries)] * bool(held)


def _batches(numbers):
    answer = Answer(None, {}, 0)
    return to_batches([ServedEvent(n, {"x": n % 7}, str(n % 7 > 3), 1, answer) for n in numbers])


class Member:
    """A leader's or a scorer's inputs, with the rebalances in the test's hands."""

    def __init__(self, kafka):
        self.kafka, self.membership, self.reader = kafka, ManualMembership(), kafka.reader()
        self.assignment = Assignment(kafka, self.membership, self.reader, kafka.reader, kafka.clock)

    @classmethod
    def leader(cls, kafka, checkpoint=None, **topics):
        self = cls(kafka)
        self.checkpoint = checkpoint or Checkpoint()
        parts = self.reader, self.assignment, self.checkpoint, kafka, kafka.clock
        self.inputs = LeaderInputs(config_with(**topics), *parts)
        return self

    @classmethod
    def scorer(cls, kafka):
        self = cls(kafka)
        self.inputs = ScorerInputs(["events"], self.reader, self.assignment, dict(kafka.topics))
        return self

    def owning(self, *partitions):
        self.membership.rebalance(*partitions)
        self.open()
        return self

    def open(self):
        """As between two transactions, long enough apart for every lookup to be due."""
        self.kafka.clock.sleep(2.5)
        self.inputs.open(dict(self.kafka.topics))

    def read_all(self):
        records = []
        while read := self.inputs.read(512, 0.05):
            records += read
        return records


def places(records):
    return [((record.topic, record.partition), record.offset) for record in records]


def offsets_of(group_offsets):
    return {at: position.offset for at, position in group_offsets.positions.items()}
