"""Whether a model does better on the rows that it has learned than on rows that it has not.

On a stream, early rows against late ones would measure drift, and what was served against what the
final model says would measure learning. So a copy of the model, as it was before the last stretch,
learns a random part of that stretch and then scores all of it. The two samples then differ only in
having been learned.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.stats import ks_2samp

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent
from levbag.events.learner import Learner
from levbag.offline.analysis.recording import Recording
from levbag.offline.analysis.scoring import Classes
from levbag.offline.report.sampling import MOST_BYTES
from levbag.offline.report.scores import Floats
from levbag_core.evaluation.quality import Quality, Summary
from levbag_core.evaluation.totals import Scored

LEVEL = 0.05
_MOST_ROWS = 10_000
_HELD_OUT = 1 / 3
_FEWEST = 10  # in each sample of a test
_BATCH_ROWS = 256


class Samples(NamedTuple):
    """The probabilities that rows' own classes were given, and whether learned are higher."""

    label: int | None  # None for all classes together
    learned: Floats
    held_out: Floats
    distance: float
    p_value: float


class Overtraining(NamedTuple):
    learned: Summary
    held_out: Summary
    tests: list[Samples]

    @property
    def is_found(self) -> bool:
        """At `LEVEL` over all the tests, by Bonferroni's rule."""
        return any(test.p_value < LEVEL / len(self.tests) for test in self.tests)


def stretch_rows(recording: Recording) -> int:
    """How many of the last rows the check has room for."""
    return max(1, min(recording.rows, _MOST_ROWS, MOST_BYTES * recording.rows // recording.nbytes))


class Stretch:
    """A model as it stood, and the labeled rows that came after."""

    def __init__(self, learner: Learner, most_rows: int) -> None:
        self._state, self._input = learner.export(), learner.input
        self._most_rows, self._room = most_rows, 2 * MOST_BYTES
        self._rows: list[bytes] = []

    def add(self, events: Iterable[Event], classes: Classes) -> None:
        for event in events:
            # A row without weight is not learned, so it belongs in neither sample.
            if event.weight > 0 and len(self._rows) < self._most_rows and self._room > 0:
                # The copy must spell a class as the model does, whichever row it meets first.
                label = classes.names[classes.number(event.label or "")]
                row = Event(None, event.features, label, event.weight)
                self._rows.append(msgspec.json.encode(row))
                self._room -= len(self._rows[-1])

    def check(self, classes: Classes, seed: int) -> Overtraining | None:
        """None with too few rows. Two classes are tested one by one, and more together."""
        count = len(self._rows)
        chosen = set(random.Random(seed).sample(range(count), round(count * _HELD_OUT)))
        if len(chosen) < _FEWEST:
            return None
        copy = Learner.restore(self._state, self._input)
        held_out = [row for at, row in enumerate(self._rows) if at in chosen]
        learned = [row for at, row in enumerate(self._rows) if at not in chosen]
        learned = [row for row in learned if _is_taken(copy.serve, _event(row))]
        copy.flush()
        samples = [_scored(copy, classes, rows) for rows in (learned, held_out)]
        labels = [0, 1] if len(classes.names) == 2 else [None]
        tests = [test for label in labels if (test := _test(label, *samples))]
        return Overtraining(_summary(samples[0]), _summary(samples[1]), tests) if tests else None


def predict(learner: Learner, event: Event) -> None:
    """Queues a prediction, and keeps the label from the model. Raises `BadEvent` as `serve`."""
    label, event.label = event.label, None
    learner.serve(event)
    event.label = label


def _is_taken(take: Callable[[Event], None], event: Event) -> bool:
    try:
        take(event)
    except BadEvent:
        return False
    return True


def _event(row: bytes) -> Event:
    return msgspec.json.decode(row, type=Event)


def _scored(learner: Learner, classes: Classes, rows: Sequence[bytes]) -> Scored:
    def batches() -> Iterator[Scored]:
        rest = map(_event, rows)
        while batch := list(islice(rest, _BATCH_ROWS)):
            taken = [event for event in batch if _is_taken(partial(predict, learner), event)]
            learner.flush()
            yield classes.scored(taken)

    return Scored(*map(np.concatenate, zip(classes.scored([]), *batches(), strict=True)))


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
