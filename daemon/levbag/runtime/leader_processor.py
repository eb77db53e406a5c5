"""A leader's turn, which also takes over what scorers have answered."""

from levbag.batch.refusals import BadEvent
from levbag.consume.leader_inputs import LeaderInputs
from levbag.join.intake import Learning
from levbag.journal.state import ModelSet
from levbag.kafka.reader import Record
from levbag.observability.metrics import Metrics
from levbag.runtime.desk import Desk
from levbag.runtime.processor import Turn, count_learning, totals
from levbag.scoring import handover


class LeaderTurn(Turn):
    def __init__(
        self,
        desk: Desk,
        champion: ModelSet,
        intake: Learning,
        generation: int,
        inputs: LeaderInputs,
    ) -> None:
        super().__init__(desk, champion.learner, intake, generation)
        self._flush = champion.pupil.flush
        self._challengers = {
            name: (one.learner, totals(one.learner)) for name, one in champion.challengers.items()
        }
        self._learning = intake
        self._inputs = inputs
        self.handed_over = 0

    def take(self, records: list[Record]) -> None:
        topic = self._desk.config.handover_topic
        if parcels := [record for record in records if record.topic == topic]:
            records = [record for record in records if record.topic != topic]
        for record in parcels:
            try:
                parcel = handover.unpack(record)
            except BadEvent as refusal:
                self._refuse(record, refusal)
                continue
            self.nbytes += len(record.value or b"")
            self._take_over(parcel)
        super().take(records)

    @property
    def dropped_labels(self) -> int:
        """How many it has dropped for a rollback."""
        return 0

    def count(self, metrics: Metrics) -> None:
        super().count(metrics)
        for name, (learner, before) in self._challengers.items():
            count_learning(metrics, name, learner, before)

    def _take_over(self, parcel: handover.ScoredBatch) -> None:
        self._learning.expect(parcel.events)
        take_over = self._learning.take_over
        for event, time in zip(parcel.events, parcel.times, strict=True):
            try:
                if event.label is not None:
                    self._size.check_label(event.label)
                take_over(event, time)
            except BadEvent as refusal:
                self.give_up(refusal)
        self.handed_over += len(parcel.events)
        self._inputs.note_handed_over(parcel.reached)
