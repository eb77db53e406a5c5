"""What a leader holds during its term, and the one way in which its work becomes durable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from levbag.events.outputs import FRAMING_BYTES
from levbag.kafka.writer import Outgoing, Transaction, Writer
from levbag.late.store import WaitingStore
from levbag.monitoring.metrics import Metrics
from levbag.service.facts import Batch, Fact
from levbag.service.inputs import Inputs
from levbag.service.journal import pack
from levbag.service.snapshots.schedule import SnapshotSchedule
from levbag.service.state import ReplicaState, has_lost_waiting
from levbag.service.topic_watch import TopicWatch


@dataclass(frozen=True)
class Term:
    state: ReplicaState
    waiting: WaitingStore
    inputs: Inputs
    writer: Writer
    watch: TopicWatch
    schedule: SnapshotSchedule
    metrics: Metrics

    def commit(self, facts: list[Fact], records: Mapping[str, Sequence[Outgoing]]) -> None:
        """Publishes the records, the facts and the input offsets, all or none.

        If this raises, memory is ahead of the journal, and the state must be dropped.
        """
        state = self.state
        progress = self.inputs.advance()
        state.cursor.sequence += 1
        if not has_lost_waiting(state.cursor, self.waiting):  # Only a reset may forget that.
            state.cursor.waiting_from = self.waiting.needed_from()
        needs = (self.schedule.needed_from(state), state.cursor.waiting_from)
        batch = Batch(state.cursor, min(need for need in needs if need is not None), facts)
        parts = pack(batch, self.writer.batch_bytes - FRAMING_BYTES)
        state.position = self.writer.commit(Transaction(parts, records, progress))
        start = state.position - len(parts)  # as a follower will find it
        self.waiting.apply(facts, state.cursor.sequence, start, state.position)
        self.watch.trim(batch.needed_from, progress.positions)
        self.metrics.commits.inc()
