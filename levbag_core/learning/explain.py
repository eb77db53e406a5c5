"""Why a class was predicted: the features without which it would have been less probable.

A row is predicted again with features missing, by the model as it stands just before that row.
Predicting changes nothing, so neither does this, and it needs nothing else of a learner.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding import limits
from levbag_core.encoding.schema import Column
from levbag_core.experts.served import Served
from levbag_core.inputs.example import NO_LABEL
from levbag_core.learning.predictions import NO_CHOICE, Effect
from levbag_core.model import Answers, Model, unlabeled

TRIALS = 64  # A row with up to this many values is tried without each. A wider one is searched.
_MOST_VALUES = 1 << 20  # in one call to the model

Floats = NDArray[np.float64]
Effects = list[tuple[int, float]]  # columns, and how far the probability falls without each


class Explained:
    """Runs rows as `Model.answer` does, and finds up to `count` reasons for each but the late.

    The last slot of `served` must be spare.
    """

    def __init__(
        self,
        model: Model,
        batch: tuple[Floats, NDArray[np.int32], Floats, NDArray[np.int32]],
        served: Served,
        count: int,
    ) -> None:
        self._model, self._batch, self._count = model, batch, count
        self._served, rows, wanted = served, batch[0], ~served.is_late
        self.answers = Answers(
            np.empty((len(rows), model.n_classes)), np.full(len(rows), NO_CHOICE, np.int32)
        )
        self._effects: list[Effects] = [[] for _ in rows]  # highest first
        self._to_try = np.zeros(rows.shape, np.bool_)
        if model.n_classes > 1:
            self._to_try[wanted] = np.isfinite(rows[wanted])
        wide = np.flatnonzero(self._to_try.sum(axis=1) > TRIALS).tolist()
        step = max(_MOST_VALUES // ((TRIALS + 1) * max(rows.shape[1], model.n_classes, 1)), 1)
        starts = sorted({*range(0, len(rows), step), *wide})
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            if self._to_try[start].sum() > TRIALS:
                self._narrow(start)
            self._run(slice(start, end))

    def named(self, columns: list[Column]) -> NDArray[np.object_]:
        """Each row's reasons. A column without a name has no values, and so is no reason."""
        names = [column.name or "" for column in columns]
        reasons = ([Effect(names[at], fall) for at, fall in row] for row in self._effects)
        return np.fromiter(reasons, np.object_, len(self._effects))

    def _narrow(self, at: int) -> None:
        """Leaves out groups of values, and keeps those that matter most, until few remain."""
        row = self._batch[0][at]
        columns = np.flatnonzero(self._to_try[at])
        while len(columns) > TRIALS:
            groups = np.arange(len(columns)) * TRIALS // len(columns)
            trials = np.tile(row, (TRIALS + 1, 1))  # The last is the row itself.
            trials[groups, columns] = np.nan
            probabilities, choices = self._model.answer(*unlabeled(trials))
            lowest = np.argsort(probabilities[:TRIALS, choices[TRIALS]], kind="stable")
            is_kept = np.zeros(TRIALS, np.bool_)
            is_kept[lowest[: limits.REASONS]] = True
            columns = columns[is_kept[groups]]
        self._to_try[at] = False
        self._to_try[at, columns] = True

    def _run(self, span: slice) -> None:
        """Each row's trials go just before it, so that they never see its label."""
        owners, columns = np.nonzero(self._to_try[span])
        copies = self._to_try[span].sum(axis=1) + 1
        own_at, trials_at = np.cumsum(copies) - 1, np.arange(len(owners)) + owners
        rows, labels, weights, ages = (np.repeat(a[span], copies, axis=0) for a in self._batch)
        rows[trials_at, columns] = np.nan
        labels[trials_at] = NO_LABEL
        served = self._served.take(np.repeat(np.arange(span.start, span.stop), copies))
        served.slots[trials_at] = len(served.answers) - 1
        probabilities, choices = self._model.answer(rows, labels, weights, ages, served=served)
        self.answers.probabilities[span] = probabilities[own_at]
        self.answers.choices[span] = choices[own_at]

        chosen = choices[own_at[owners]]
        falls = probabilities[own_at[owners], chosen] - probabilities[trials_at, chosen]
        order = np.lexsort((-falls, owners))
        place = np.arange(len(owners)) - np.searchsorted(owners, owners)  # `owners` is sorted
        best = order[(place < self._count) & (falls[order] > 0)]
        found = (owners[best] + span.start).tolist(), columns[best].tolist(), falls[best].tolist()
        for row, column, fall in zip(*found, strict=True):
            self._effects[row].append((column, fall))
