"""Runs all the checks on a source's batches, in the order in which a model would meet them."""

from collections.abc import Collection

from levbag.batch.events import EventBatch
from levbag.config.input import InputConfig
from levbag.offline.checks.columns import ColumnCheck
from levbag.offline.checks.ids import IdCheck
from levbag.offline.checks.labels import LabelCheck
from levbag.offline.checks.weights import WeightCheck


class StreamChecks:
    """Looks at each batch once, in bounded memory, and changes none.

    `settled` names the features whose types the user chose.
    """

    def __init__(self, input: InputConfig, settled: Collection[str], checks_ids: bool) -> None:
        self.labels = LabelCheck()
        self._weights, self._ids = WeightCheck(), IdCheck()
        self._columns = ColumnCheck(input, settled)
        self._checks_ids = checks_ids
        self._has_envelope = input.envelope is not None

    def add(self, batch: EventBatch) -> None:
        has_label = batch.has_label
        self.labels.add(batch.labels[has_label])
        self._weights.add(batch.weights[has_label])
        if self._checks_ids:  # An event may well come once without its label, and once with it.
            self._ids.add(batch.ids[has_label])
        self._columns.add(batch)

    def findings(self) -> tuple[list[str], list[str]]:
        """The notes and the warnings."""
        notes, of_columns = self._columns.findings()
        of_labels = self.labels.order_warnings() + self.labels.spelling_warnings(self._has_envelope)
        return notes, [*of_labels, *self._ids.warnings(), *self._weights.warnings(), *of_columns]
