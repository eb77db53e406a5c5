"""The three ways to a report: learning a source, applying a stored model to one, or neither."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.schema import LateLabelsConfig
from levbag.errors import BadUsage
from levbag.events.learner import Learner
from levbag.offline.analysis.recording import Recording
from levbag.offline.analysis.scoring import Classes
from levbag.offline.analysis.trials import Follow
from levbag.offline.evaluation import Evaluation
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.report.overtraining import Overtraining, Stretch, predict, stretch_rows
from levbag.offline.report.sampling import RowSample
from levbag.offline.report.scores import Floats, Scores
from levbag.offline.source import Source
from levbag_core.encoding import limits
from levbag_core.encoding.values import quoted
from levbag_core.evaluation.totals import Scored
from levbag_core.settings import Settings

_POINTS = 200
_BATCH_ROWS = 1024


class Point(NamedTuple):
    """Totals since the start."""

    rows: int
    scored: int
    correct: int
    repeats: int
    drifts: int


@dataclass
class Findings:
    learner: Learner
    classes: Classes
    scores: Scores
    snapshot: str | None = None  # the stored model's name
    source: Source | None = None  # read to its end
    delay: int | None = None
    sample: RowSample | None = None
    curve: list[Point] = field(default_factory=list)
    overtraining: Overtraining | None = None
    warnings: list[str] = field(default_factory=list)


def of_source(
    recording: Recording,
    settings: Settings,
    late_labels: LateLabelsConfig | None,
    delay: int | None,
    follow: Follow,
) -> Findings:
    """Test-then-train, exactly as `evaluate` does it."""
    source = recording.replay()
    evaluation = Evaluation(source, settings, late_labels, delay)
    observer = _Observer(evaluation.learner, recording)
    evaluation.learner.on_scored = observer.add
    deque(follow(evaluation.served(observer), source, "Evaluating"), maxlen=0)
    evaluation.summary()  # It says why, if nothing was learned.
    findings = observer.finish()
    findings.source, findings.delay, findings.warnings = source, delay, evaluation.warnings()
    return findings


def of_snapshot_on(recording: Recording, name: str, learner: Learner, follow: Follow) -> Findings:
    """The stored model predicts every labeled row, and learns none."""
    source = recording.replay()
    observer = _Observer(learner, recording)
    known = Classes(learner.classes)
    absent = set(learner.feature_types)
    for events in follow(_predicted(source, learner, observer), source, "Predicting"):
        absent.difference_update(*(event.features for event in events if absent))
    if not observer.findings.scores.rows:
        why = "no row has a label; name its column with --label"
        if source.rejections.count:
            why = source.rejections.explain_no_valid_row()
        raise BadUsage(f"{source.name}: {why}")
    findings = observer.finish()
    findings.source, findings.snapshot, findings.warnings = source, name, learner.warnings()
    if absent:
        findings.warnings.append(
            f"The source lacks {len(absent):,} of the model's {len(learner.feature_types):,} "
            f"features, such as {quoted(min(absent))}: they count as missing"
        )
    if new := [label for label in findings.classes.names if not known.knows(label)]:
        findings.warnings.append(
            f"The model has never learned {len(new):,} of the source's classes, such as "
            f"{quoted(new[0])}: their rows count as wrong"
        )
    return findings


def of_snapshot(name: str, learner: Learner) -> Findings:
    """From the latest predictions that the snapshot remembers."""
    held = learner.quality.export().arrays
    scored = Scored(*(held[part] for part in Scored._fields))
    scores = Scores(learner.quality.positive)
    if len(scored.truth):
        # Only the true class's probability is stored, which tells the other's if there are two.
        second = np.where(scored.truth == 1, scored.probability, 1 - scored.probability)
        both = np.column_stack([1 - second, second]) if len(learner.classes) == 2 else None
        scores.add(scored, np.ones(len(second)), both)
    return Findings(learner, Classes(learner.classes), scores, name, warnings=learner.warnings())


class _Observer:
    """An evaluation's `Watcher`, which is also given every event that is scored."""

    def __init__(self, learner: Learner, recording: Recording) -> None:
        self._seed = learner.settings.seed
        self._sample = RowSample(self._seed)
        scores = Scores(learner.quality.positive)
        self.findings = Findings(learner, Classes(learner.classes), scores, sample=self._sample)
        self._rows, self._at = recording.rows, -1
        self._step = -(-recording.rows // _POINTS)
        self._stretch_start = recording.rows - stretch_rows(recording)
        self._stretch: Stretch | None = None
        self._correct, self._drifts_before = 0, learner.drifts

    def is_due(self) -> bool:
        self._at += 1
        return self._at % self._step == 0 or self._at == self._stretch_start

    def look(self, learner: Learner, upcoming: Iterator[Event]) -> None:
        learner.flush()
        if self._at % self._step == 0:
            self._mark(self._at)
        if self._at == self._stretch_start:
            self._stretch = Stretch(learner, self._rows - self._at)

    def add(self, events: list[Event]) -> None:
        classes = self.findings.classes
        scored = classes.scored(events)
        weights = np.array([event.weight for event in events])
        self.findings.scores.add(scored, weights, _probabilities(events, len(classes.names)))
        self._correct += int((scored.truth == scored.predicted).sum())
        for label, event in zip(scored.truth.tolist(), events, strict=True):
            self._sample.add(label, event.features)
        if self._stretch is not None:
            self._stretch.add(events, classes)

    def finish(self) -> Findings:
        findings = self.findings
        self._mark(self._rows)
        findings.scores.quality.positive = findings.learner.quality.positive
        if self._stretch is not None and len(findings.scores.rows) > 1:
            findings.overtraining = self._stretch.check(findings.classes, self._seed)
        return findings

    def _mark(self, rows: int) -> None:
        scores, drifts = self.findings.scores, self.findings.learner.drifts - self._drifts_before
        point = Point(rows, scores.rows.total(), self._correct, scores.repeats, drifts)
        self.findings.curve.append(point)


def _probabilities(events: list[Event], classes: int) -> Floats:
    """What was served lists the classes of its time, in order. Later ones were given nothing."""
    given = np.zeros((len(events), classes))
    for row, event in zip(given, events, strict=True):
        assert event.served is not None
        row[: len(event.served.probabilities)] = list(event.served.probabilities.values())
    return given


def _predicted(source: Source, learner: Learner, observer: _Observer) -> Iterator[list[Event]]:
    decode, records = Decoder(source.input).decode, source.records()
    classes, waiting = observer.findings.classes, list[Event]()

    def settle() -> None:
        learner.flush()
        if waiting:
            observer.add(waiting)
            waiting.clear()

    while batch := look_ahead(records, _BATCH_ROWS, lambda record: len(record.value))[0]:
        taken = []
        for record in batch:
            if observer.is_due():
                settle()
                observer.look(learner, iter(()))
            try:
                event = decode(record.value, record.key)
                if event.label is not None:
                    predict(learner, event)
                    _admit(event.label, classes, source)
                    waiting.append(event)
                    taken.append(event)
            except Tombstone:
                continue
            except BadEvent as error:
                source.rejections.add(BadRow(record.line, error.detail))
        settle()
        yield taken


def _admit(label: str, classes: Classes, source: Source) -> None:
    if classes.number(label) >= limits.CLASSES:
        raise BadUsage(
            f"{source.name}: the labels are over the limit of {limits.CLASSES:,} classes; "
            "name the label's column with --label"
        )
