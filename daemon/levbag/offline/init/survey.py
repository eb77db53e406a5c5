"""A source, read once and kept on disk, from which an even sample is drawn."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from levbag.batch.events import EventBatch
from levbag.errors import BadUsage
from levbag.offline.checks.labels import LabelCheck
from levbag.offline.checks.weights import WeightCheck
from levbag.offline.init.sample import ClassCounts, Sample, SampledColumn
from levbag.offline.init.statistics import Codes
from levbag.offline.spool import Spool
from levbag_core.encoding import limits
from levbag_core.encoding.table import Table

SAMPLE_ROWS = 200_000
_SAMPLE_CELLS = 4_000_000
_SAMPLE_BYTES = 256 * 2**20
_OPPOSITES = {"1": "0", "1.0": "0", "true": "false", "yes": "no", "y": "n", "t": "f"}


class Survey:
    """Every row's fields and class. Raises `BadUsage` if the labels can't be classes."""

    def __init__(self, name: str, batches: Iterable[EventBatch]) -> None:
        self.name = name
        self.rows = 0
        self.classes = ClassCounts()
        self.label_check, self.weight_check = LabelCheck(), WeightCheck()
        self._bytes = 0
        self._fields: dict[str, None] = {}
        self.spool = Spool(name, map(self._counted, filter(len, batches)))

    def _counted(self, batch: EventBatch) -> EventBatch:
        table = batch.features
        self.rows += len(table)
        self._bytes += batch.nbytes
        new = [name for name in table.number_names + table.text_names if name not in self._fields]
        self._fields |= dict.fromkeys(islice(new, limits.FEATURES - len(self._fields)))
        self.classes.add(batch.labels)
        self.label_check.add(batch.labels[batch.has_label])
        self.weight_check.add(batch.weights[batch.has_label])
        if len(self.classes.names) > limits.CLASSES:
            raise BadUsage(
                f"{self.name}: the label has over {limits.CLASSES:,} different values, so it is no "
                "class; name another column with --label"
            )
        return replace(batch, refusals=())

    def close(self) -> None:
        self.spool.close()

    def sample(self) -> Sample:
        rows = min(SAMPLE_ROWS, _SAMPLE_CELLS / max(len(self._fields), 1))
        fraction = min(1.0, rows / self.rows, _SAMPLE_BYTES / self._bytes)
        random, parts = np.random.default_rng(0), []
        for batch in self.spool:
            part = batch.where(random.random(len(batch)) < fraction)
            fields = part.features.without(lambda name: name not in self._fields)
            parts.append(replace(part, features=fields))
        table = Table.concatenate([part.features for part in parts])
        ids = np.concatenate([part.ids for part in parts]).tolist()
        return Sample(
            {name: SampledColumn.of(table, name, fraction) for name in self._fields},
            np.concatenate(list(map(self.classes_of, parts))),
            self.class_names,
            repeated_ids=min(1.0, (1 - len(set(ids)) / len(ids)) / fraction),
        )

    @property
    def labeled(self) -> int:
        return sum(self.classes.counts)

    @property
    def has_only_one_class(self) -> bool:
        """If so, a row without a label stands for a second class."""
        return len(self.classes.names) == 1 and self.labeled < self.rows

    def classes_of(self, batch: EventBatch) -> Codes:
        classes = self.classes.numbers(batch.labels)
        return np.where(classes < 0, 1, classes) if self.has_only_one_class else classes

    @property
    def class_names(self) -> list[str]:
        names = self.classes.names
        if not self.has_only_one_class:
            return names
        return [*names, _OPPOSITES.get(names[0].lower(), f"not {names[0][:60]}")]

    @property
    def class_counts(self) -> list[int]:
        counts = self.classes.counts
        return [*counts, self.rows - self.labeled] if self.has_only_one_class else counts
