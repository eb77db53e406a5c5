"""Whether a model does better on the rows that it has learned than on rows that it has not.

On a stream, early rows against late ones would measure drift, and what was served against what the
final model says would measure learning. So a copy of the model, as it was before the last stretch,
learns a random part of that stretch and then scores all of it. The two samples then differ only in
having been learned.
"""

import random
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import ks_2samp

from levbag.batch.events import EventBatch, objects
from levbag.config.input import InputConfig
from levbag.models.model_set import ModelSet
from levbag.offline.analysis.recording import Recording
from levbag.offline.analysis.scoring import Classes
from levbag.offline.report.scores import Floats
from levbag.pipeline.pipeline import Pipeline
from levbag_core.evaluation.quality import Quality, Summary
from levbag_core.evaluation.totals import Scored
from levbag_core.learning.learner import Learner

LEVEL = 0.05
_MOST_ROWS = 10_000
_MOST_BYTES = 64 * 2**20
_HELD_OUT = 1 / 3
_FEWEST = 10  # in each sample of a test


class Samples(NamedTuple):
    """The probabilities that rows' own classes were given, and whether learned are higher."""

    label: int | None  # None for all classes together
    learned: Floats
    held_out: Floats
    distance: float
    p_value: float


class Overtraining(NamedTuple):
    """The check's result: the scores of learned and of held-out rows, and the tests between."""

    learned: Summary
    held_out: Summary
    tests: list[Samples]

    @property
    def is_found(self) -> bool:
        """At `LEVEL` over all the tests, by Bonferroni's rule."""
        return any(test.p_value < LEVEL / len(self.tests) for test in self.tests)


def stretch_rows(recording: Recording) -> int:
    """How many of the last rows the check has room for."""
    fitting = _MOST_BYTES * recording.rows // max(recording.nbytes, 1)
    return max(1, min(recording.rows, _MOST_ROWS, fitting))


class OvertrainingCheck:
    """Keeps a copy of a model and the labeled rows that came after, and tests it on them."""

    def __init__(self, learner: Learner, input: InputConfig, most_rows: int) -> None:
        self._state, self._input = learner.export(), input
        self._rows_left, self._room = most_rows, 2 * _MOST_BYTES  # Late rows may be wider.
        self._batches: list[EventBatch] = []

    def add(self, events: EventBatch, classes: Classes) -> None:
        # A row without weight is not learned, so it belongs in neither sample.
        events = events.take(np.flatnonzero(events.weights > 0)[: self._rows_left])
        if len(events) and self._room > 0:
            # The copy must spell a class as the model does, whichever row it meets first.
            labels = objects([classes.names[classes.number(label)] for label in events.labels])
            self._batches.append(replace(events, labels=labels, answers=None))
            self._rows_left -= len(events)
            self._room -= events.nbytes

    def check(self, classes: Classes, seed: int) -> Overtraining | None:
        """None with too few rows. Two classes are tested one by one, and more together."""
        count = sum(map(len, self._batches))
        is_held_out = np.zeros(count, np.bool_)
        is_held_out[random.Random(seed).sample(range(count), round(count * _HELD_OUT))] = True
        if is_held_out.sum() < _FEWEST:
            return None
        masks = np.split(is_held_out, np.cumsum(list(map(len, self._batches)))[:-1])
        pairs = list(zip(self._batches, masks, strict=True))
        copy = ModelSet(Learner.restore(self._state, self._input.declared), self._input)
        pipeline = Pipeline(copy)
        learned = [
            one.accepted for rows, out in pairs for one in pipeline.process(rows.where(~out))
        ]
        held_out = [rows.where(out) for rows, out in pairs]
        samples = [_scored(copy, classes, batches) for batches in (learned, held_out)]
        labels = [0, 1] if len(classes.names) == 2 else [None]
        tests = [test for label in labels if (test := _test(label, *samples))]
        return Overtraining(_summary(samples[0]), _summary(samples[1]), tests) if tests else None


def _scored(models: ModelSet, classes: Classes, batches: list[EventBatch]) -> Scored:
    pipeline = Pipeline(models, learns=False)
    results = (result for batch in batches for result in pipeline.process(batch))
    parts = [classes.scored(result.served) for result in results] or [Scored(*np.empty((3, 0)))]
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))


def _test(label: int | None, *samples: Scored) -> Samples | None:
    learned, held_out = (
        sample.probability if label is None else sample.probability[sample.truth == label]
        for sample in samples
    )
    if min(len(learned), len(held_out)) < _FEWEST:
        return None
    result = ks_2samp(learned, held_out, alternative="less", method="asymp")
    return Samples(label, learned, held_out, float(result.statistic), float(result.pvalue))


def _summary(scored: Scored) -> Summary:
    quality = Quality(None)
    quality.update(*scored)
    return quality.summary()
