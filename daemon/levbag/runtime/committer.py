"""The leader's commit: the one way in which its work becomes durable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from levbag.codecs.outputs import FRAMING_BYTES
from levbag.consume.leader_inputs import LeaderInputs
from levbag.join.store import WaitingStore
from levbag.journal.framing import pack
from levbag.journal.records import Batch, JournalRecord
from levbag.journal.state import ReplicaState, has_lost_waiting
from levbag.kafka.writer import Outgoing, Transaction, Writer
from levbag.observability.metrics import Metrics
from levbag.runtime.snapshot_schedule import SnapshotSchedule
from levbag.runtime.topic_watch import TopicWatch

_DIGEST_EVERY = 100  # batches


@dataclass(frozen=True)
class Committer:
    """Commits the leader's work in one Kafka transaction, and holds the parts that it touches."""

    state: ReplicaState
    waiting: WaitingStore
    inputs: LeaderInputs
    writer: Writer
    watch: TopicWatch
    schedule: SnapshotSchedule
    metrics: Metrics

    def commit(
        self, changes: list[JournalRecord], records: Mapping[str, Sequence[Outgoing]]
    ) -> None:
        """Publishes the output records, the journal batch and the input offsets, all or none.

        If this raises, memory is ahead of the journal, and the state must be dropped.
        """
        state = self.state
        offsets = self.inputs.advance()
        state.checkpoint.sequence += 1
        # Readers may not see this commit for a while after it is acknowledged, as when a broker
        # hangs. Until then they recover to the one before, and need what waited at that time.
        waited_from = state.checkpoint.waiting_from
        if not has_lost_waiting(state.checkpoint, self.waiting):  # Only a reset may forget that.
            state.checkpoint.waiting_from = self.waiting.needed_from()
        needs = (self.schedule.needed_from(state), waited_from, state.checkpoint.waiting_from)
        batch = Batch(state.checkpoint, min(need for need in needs if need is not None), changes)
        if state.checkpoint.sequence % _DIGEST_EVERY == 0 and state.models is not None:
            batch.digest = state.models.digest()
        parts = pack(batch, self.writer.batch_bytes - FRAMING_BYTES)
        state.position = self.writer.commit(Transaction(parts, records, offsets))
        start = state.position - len(parts)  # as a standby will find it
        self.waiting.apply(changes, state.checkpoint.sequence, start, state.position)
        self.watch.trim(batch.needed_from, offsets.positions)
        self.metrics.commits.inc()
