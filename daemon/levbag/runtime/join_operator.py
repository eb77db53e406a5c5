"""The leader's side of late labels: a join for each transaction, and the counts of its results."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from levbag.clock import Clock
from levbag.config.late_labels import LateLabelsConfig
from levbag.config.schema import Config
from levbag.consume.assignment import partitions_of
from levbag.errors import Failure, TryLater
from levbag.join.entries import LabelDrop
from levbag.join.join import Join
from levbag.join.outcomes import LabelOutcome
from levbag.join.rules import JoinSettings, JoinState
from levbag.join.watermark import Watermark
from levbag.journal.records import JournalRecord
from levbag.kafka.reader import Partition
from levbag.kafka.topics import Topic, Topics
from levbag.observability.joins import JoinMetrics
from levbag.runtime.committer import Committer
from levbag.snapshots.checkpoint import Unread

# Waits end at a transaction's end. So under a backlog each covers only this part of `max_wait`.
_TRANSACTIONS_PER_WAIT = 10


class JoinOperator:
    """Runs the label join over the leader's store, and drops waiting labels when told to."""

    def __init__(self, config: Config, committer: Committer, admin: Topics, clock: Clock) -> None:
        self._input_topics = [*config.input_topics, config.handover_topic]
        self._admin = admin
        self._now = clock.timestamp
        self._committer = committer
        self.has_late_labels = config.join is not None
        # With late labels turned off, what still waits must expire, or it would pin the journal.
        self._is_open = self.has_late_labels or committer.waiting.needed_from() is not None
        self._config = config.join or LateLabelsConfig(max_wait=60)
        self._span = round(self._config.max_wait * 1000 / _TRANSACTIONS_PER_WAIT)
        # An earlier leader's wall clock may have been ahead.
        self._watermark = Watermark(min(committer.state.checkpoint.watermark, self._now()))
        self._waits_ended_at = self._watermark.watermark
        self._metrics = JoinMetrics(committer.metrics, config.metrics.window)
        self.is_behind = False  # Waits are overdue, and must end before more is read.
        self._dropped = 0  # labels that a command has dropped, and that are not yet counted
        checkpoint = committer.state.checkpoint
        if checkpoint.sweep.untimed_until is None:  # The last leader, if any, kept no arrivals.
            checkpoint.sweep.untimed_until = self._now() if checkpoint.waiting.total else 0
        if self._is_open:
            committer.inputs.merge_by_time(self._watermark, self._span)

    def start_clock(self, topics: Mapping[str, Topic]) -> None:
        """With no backlog, the clock starts now. Call it once the inputs are open.

        Otherwise the first records would set it. If those were replayed with old timestamps, it
        would jump to the present once they were read, and end their waits before their labels came.
        """
        if not self._is_open or self._watermark.watermark:
            return
        now = self._now()
        read = self._committer.state.checkpoint.inputs
        with suppress(TryLater):  # Unless Kafka says so, there may be a backlog.
            ends = self.input_ends(topics)
            if all(end <= read[name].offsets[n] for (name, n), end in ends.items()):
                self._watermark.advance(now, {})

    @property
    def time(self) -> int:
        """On the join's clock, or the wall's while that is unknown."""
        return self._watermark.watermark or self._now()

    def input_ends(self, topics: Mapping[str, Topic]) -> dict[Partition, int]:
        return self._admin.end_offsets(partitions_of(self._input_topics, topics))

    def open_join(self) -> Join | None:
        if not self._is_open:
            return None
        if self._watermark.watermark:
            self._metrics.show_watermark(self._watermark.watermark)
        return self._swept_join()

    def _swept_join(self) -> Join:
        checkpoint = self._committer.state.checkpoint
        state = JoinState(
            self._watermark, checkpoint.waiting, checkpoint.sweep, checkpoint.sequence
        )
        join = Join(JoinSettings.of(self._config), self._committer.waiting, state)
        join.sweep()
        return join

    def drop_labels(
        self, since: int, ends: Mapping[Partition, int]
    ) -> tuple[Sequence[JournalRecord], str]:
        """The journal records of the sweep's first step, and what to tell the operator.

        The `LabelDrop` goes into the checkpoint, so it is committed with the rollback, and any
        later leader goes on with it. `ends` are the input's end offsets.
        """
        checkpoint = self._committer.state.checkpoint
        checkpoint.unread = Unread(self._now(), {})
        for (topic, number), end in ends.items():
            checkpoint.unread.ends.setdefault(topic, {})[number] = end
        sweep = checkpoint.sweep
        sweep.drops.append(LabelDrop(since, checkpoint.sequence))
        sweep.start_again()
        join = self._swept_join()
        self._dropped = join.report.labels[LabelOutcome.DROPPED]
        said = [f"Dropped {_labels(self._dropped)} that waited."]
        if sweep.drops:
            said = [
                "The drop is in effect: no waiting label that arrived since that time will be "
                f"learned. The leader has deleted {_labels(self._dropped)}, and deletes any others "
                "in the background. You don't need to wait for that."
            ]
        said.append("Labels that are in Kafka now, but not yet read, are dropped too.")
        if sweep.untimed_until and since <= sweep.untimed_until:
            said.append(
                "The levbag that ran before the upgrade did not record when labels came, so all "
                "that it left waiting are dropped, good ones too."
            )
        return join.close(), " ".join(said)

    def about_labels(self) -> tuple[Sequence[JournalRecord], str]:
        """A step of the sweep, and what to say after a rollback that drops nothing."""
        if not self._is_open:
            return [], ""
        join, checkpoint = self._swept_join(), self._committer.state.checkpoint
        self._dropped = join.report.labels[LabelOutcome.DROPPED]
        count = checkpoint.waiting.labels + checkpoint.sweep.attached
        at_least = "" if checkpoint.sweep.next_id is None else "At least "
        return join.close(), (
            f"{at_least}{_labels(count)} still wait{'s' * (count == 1)} to be learned. Bad labels "
            "that wait, or are unread in Kafka, would poison the model again: to forget them, "
            "roll back again with --drop-labels-since TIME."
        )

    @property
    def has_waits_to_end(self) -> bool:
        has_moved = self._watermark.watermark - self._waits_ended_at > self._span
        return self.is_behind or has_moved or self._is_over_cap

    def close_join(self, join: Join | None, is_behind: bool) -> Sequence[JournalRecord]:
        """The join's changes. `is_behind` says that some waits that are due could not be ended."""
        if join is None:
            return []
        self.is_behind, self._waits_ended_at = is_behind, self._watermark.watermark
        if self._is_over_cap and self._config.when_full == "stop" and not self.is_behind:
            raise Failure(
                f"More than late_labels.max_waiting ({self._config.max_waiting}) events and labels "
                "would be waiting. Nothing is lost: raise it, or set late_labels.when_full to "
                "evict, and start again."
            )
        changes, checkpoint = join.close(), self._committer.state.checkpoint
        # Until something has waited, a later start may still go by the times of a backlog.
        if changes or checkpoint.watermark:
            checkpoint.watermark = self._watermark.watermark
        return changes

    def count(self, join: Join | None = None, dropped_unread: int = 0) -> None:
        """Call it after each commit, with the join whose changes it had."""
        if dropped := self._dropped + dropped_unread:
            self._dropped = 0
            self._metrics.count({}, {LabelOutcome.DROPPED: dropped}, [])
        if join is not None:
            self._metrics.count(join.report.events, join.report.labels, join.report.delays)

    @property
    def _is_over_cap(self) -> bool:
        cap = self._config.max_waiting
        return cap is not None and self._committer.state.checkpoint.waiting.total > cap


def _labels(count: int) -> str:
    return f"{count:,} label{'s' * (count != 1)}"
