"""Checks the first rows' features for types and spellings that the user may not have meant."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from levbag.batch.events import EventBatch
from levbag.config.input import InputConfig
from levbag.offline.checks.spellings import similar_pair
from levbag.offline.init.integers import is_named_as_code, judge_integers
from levbag.offline.init.sample import ClassCounts, Sample, SampledColumn
from levbag.offline.init.text_columns import holds_free_text, holds_tags, nested_tags
from levbag.offline.init.uses import FEWEST_ROWS, LEAST_RECURRENCE
from levbag.offline.init.wording import listed
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import as_text, quoted
from levbag_core.features.input_rules import with_parents

_SAMPLE_ROWS = 50_000
_SAMPLE_CELLS = 1_000_000
_SAMPLE_BYTES = 64 * 2**20
_MOST_CATEGORIES = 1000  # Among more, two codes may differ only in case by chance.


def spelling_warnings(
    categories: Iterable[SampledColumn], has_envelope: bool = False
) -> Iterator[str]:
    for column in categories:
        if len(column.values) > _MOST_CATEGORIES or column.recurrence < LEAST_RECURRENCE:
            continue
        if pair := similar_pair(list(map(as_text, column.values)), has_envelope):
            yield (
                f"{quoted(column.name)} has the values {quoted(pair[0])} and {quoted(pair[1])}, "
                "which count as two categories. If they mean the same, spell them the same"
            )


class ColumnCheck:
    """Judges the first rows by the rules that `levbag init` types columns with.

    `input` has the types that the rows are read with. The user chose those in `settled`.
    """

    def __init__(self, input: InputConfig, settled: Collection[str]) -> None:
        self._input, self._settled = input, settled
        self._batches: list[EventBatch] = []
        self._names: set[str] = set()
        self._rows = self._bytes = 0
        self._is_full = False

    def add(self, batch: EventBatch) -> None:
        if self._is_full or not len(batch):
            return
        self._names.update(batch.features.number_names, batch.features.text_names)
        self._rows += len(batch)
        self._bytes += batch.nbytes
        self._is_full = bool(self._batches) and (
            self._rows > _SAMPLE_ROWS
            or self._rows * len(self._names) > _SAMPLE_CELLS
            or self._bytes > _SAMPLE_BYTES
        )
        if not self._is_full:
            self._batches.append(batch)

    def findings(self) -> tuple[list[str], list[str]]:
        """The notes and the warnings."""
        if self._rows < FEWEST_ROWS:
            return [], []
        sample, types = self._sample(), self._input.declared
        columns = sample.columns.values()
        guessed = [one for one in columns if with_parents([one.name]).isdisjoint(self._settled)]
        nested = nested_tags(one for one in guessed if one.name not in types)
        tags = [one.name for one in guessed if one.words and holds_tags(one)]
        taken = {*tags, *(name for inner in nested.values() for name in inner)}
        numbers = [one for one in guessed if self._type(one) == "number" and one.name not in taken]
        notes = _integer_notes(numbers, sample)
        if nested or tags:
            notes.append(
                f"there seem to be lists of tags in {listed([*nested, *tags])}. To learn from each "
                "tag by itself, declare the type tags in input.types, as levbag init does"
            )
        categories = (one for one in columns if self._type(one) == "category")
        plain = (one for one in categories if one.name not in taken and not holds_free_text(one))
        return notes, list(spelling_warnings(plain, self._input.envelope is not None))

    def _type(self, column: SampledColumn) -> str:
        is_text = 2 * len(column.words) > len(column.values)
        return self._input.declared.get(column.name, "category" if is_text else "number")

    def _sample(self) -> Sample:
        table = Table.concatenate([batch.features for batch in self._batches])
        labels, classes = np.concatenate([batch.labels for batch in self._batches]), ClassCounts()
        classes.add(labels)
        # Fractions are neither codes nor categories, and most of them differ, which is slow.
        finite = np.nan_to_num(table.numbers, posinf=0, neginf=0)
        whole = np.compress(~(finite % 1).any(axis=0), table.number_names).tolist()
        names = filter(self._input.is_feature, dict.fromkeys([*whole, *table.text_names]))
        columns = {name: SampledColumn.of(table, name, fraction=1) for name in names}
        return Sample(columns, classes.numbers(labels), classes.names)


def _integer_notes(columns: list[SampledColumn], sample: Sample) -> list[str]:
    codes, ids = [], []
    for column in columns:
        numbers = column.numbers[np.isfinite(column.numbers)]
        if len(numbers) < FEWEST_ROWS or (numbers % 1).any():
            continue
        if column.recurrence < LEAST_RECURRENCE:
            ids += [column.name] if is_named_as_code(column.name) else []
        elif judge_integers(column, sample).is_code:
            codes.append(column.name)
    cures = (
        (codes, "codes", "declare the type category in input.types, as levbag init does"),
        (ids, "ids that seldom repeat", "use --ignore or input.ignore"),
    )
    return [
        f"the whole numbers in {listed(names)} are read as quantities, but look "
        f"like {what}. If they are, {cure}"
        for names, what, cure in cures
        if names
    ]
