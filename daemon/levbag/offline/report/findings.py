"""The three ways to a report: learning a source, applying a stored model to one, or neither."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from levbag.batch.events import EventBatch
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_aggregates
from levbag.offline.analysis.recording import Recording, Replay
from levbag.offline.analysis.scoring import Classes
from levbag.offline.analysis.trials import Backtest
from levbag.offline.evaluation import numbered
from levbag.offline.report.computed import meanings
from levbag.offline.report.overtraining import Overtraining, OvertrainingCheck, stretch_rows
from levbag.offline.report.sampling import RowSample
from levbag.offline.report.scores import Scores
from levbag.offline.source import Source
from levbag.pipeline.pipeline import Pipeline
from levbag_core.aggregates.layout import Definition
from levbag_core.aggregates.stored import StoredAggregates, definitions_in
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.values import quoted
from levbag_core.evaluation.totals import Scored
from levbag_core.learning.learner import Learner
from levbag_core.settings import Settings

_POINTS = 200


class StoredModel(NamedTuple):
    """A saved model to report on: its name, its learner, and how to read a file for it."""

    name: str
    learner: Learner
    input: InputConfig
    aggregates: State | None

    @property
    def definitions(self) -> tuple[Definition, ...]:
        return definitions_in(self.aggregates) if self.aggregates else ()


class CurvePoint(NamedTuple):
    """Totals over the events up to a row, whenever their labels came."""

    rows: int
    scored: int
    correct: int
    repeats: int
    drifts: int


@dataclass
class Findings:
    """All that a report shows."""

    learner: Learner
    classes: Classes
    scores: Scores
    snapshot: str | None = None  # the stored model's name
    source: Source | None = None  # read to its end
    delay: int | None = None
    sample: RowSample | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    expert_weights: dict[int, list[float]] = field(default_factory=dict)  # by row
    overtraining: Overtraining | None = None
    warnings: list[str] = field(default_factory=list)
    meanings: dict[str, str] = field(default_factory=dict)  # of the computed features


def of_source(recording: Recording, settings: Settings, backtest: Backtest) -> Findings:
    """Test-then-train, exactly as `evaluate` does it."""
    source = Replay(recording)
    evaluation = backtest.evaluation(source, settings)
    observer = _Observer(evaluation.learner, source.input, recording)
    for result in backtest.follow(evaluation.results(observer), source, "Evaluating"):
        observer.add(result.learned)
    evaluation.summary()  # It says why, if nothing was learned.
    findings = observer.finish()
    findings.source, findings.delay = source, backtest.delay
    findings.warnings = evaluation.notes() + evaluation.warnings()
    findings.meanings = meanings(evaluation.learner.feature_types, source.input, source.definitions)
    return findings


def of_snapshot_on(recording: Recording, stored: StoredModel, backtest: Backtest) -> Findings:
    """The stored model predicts every labeled row, and learns none."""
    source, learner, notes = Replay(recording), stored.learner, list[str]()
    observer = _Observer(learner, source.input, recording)
    known, classes = Classes(learner.classes), observer.findings.classes
    absent = set(learner.feature_types)
    pipeline = Pipeline(ModelSet(learner, source.input), learns=False)
    batches = numbered(source, observer)
    if stored.aggregates is not None:
        batches = _with_aggregates(source, stored.aggregates, backtest, observer, notes)
    for batch in backtest.follow(batches, source, "Predicting"):
        results = list(pipeline.process(batch.where(batch.has_label)))
        source.reject([*batch.refusals, *(one for result in results for one in result.refusals)])
        for served in (result.served for result in results):
            if max(map(classes.number, served.labels), default=0) >= limits.CLASSES:
                raise BadUsage(
                    f"{source.name}: the labels are over the limit of {limits.CLASSES:,} classes; "
                    "name the label's column with --label"
                )
            observer.add(served)
            present = served.features.trimmed()
            absent.difference_update(present.number_names, present.text_names)
    if not observer.findings.scores.rows:
        why = "no row has a label; name its column with --label"
        if source.rejections.count:
            why = source.rejections.explain_no_valid_row()
        raise BadUsage(f"{source.name}: {why}")
    findings = observer.finish()
    findings.source, findings.snapshot = source, stored.name
    findings.meanings = meanings(learner.feature_types, stored.input, stored.definitions)
    findings.warnings = notes + learner.warnings(findings.meanings.__contains__)
    absent -= findings.meanings.keys()
    if absent:
        findings.warnings.append(
            f"The source lacks {len(absent):,} of the model's {len(learner.feature_types):,} "
            f"features, such as {quoted(min(absent))}: they count as missing"
        )
    if new := [label for label in classes.names if not known.knows(label)]:
        findings.warnings.append(
            f"The model has never learned {len(new):,} of the source's classes, such as "
            f"{quoted(new[0])}: their rows count as wrong"
        )
    return findings


def _with_aggregates(
    source: Source, state: State, backtest: Backtest, observer: "_Observer", notes: list[str]
) -> Iterator[EventBatch]:
    """The labeled events, with the features that they would have been served with.

    Those don't depend on the model, so a backtest of the cheapest one gives them.
    """
    assert source.timing is not None
    evaluation = backtest.evaluation(source, Settings(learner="hoeffding-tree", max_depth=0))
    if source.timing.first >= StoredAggregates.of(state).clock.max():
        memory = source.aggregates_memory
        evaluation.models.aggregates = new_aggregates(source.definitions, memory, state)
    else:
        notes.append(
            "The source begins before the model's own history ends, so the aggregates were "
            "computed from the source alone, starting empty"
        )
    for result in evaluation.results(observer):
        yield replace(result.learned, answers=None)
    evaluation.summary()  # It says why, if no label came.


def of_snapshot(stored: StoredModel) -> Findings:
    """From the latest predictions that the snapshot remembers."""
    learner = stored.learner
    held = learner.quality.export().arrays
    scored = Scored(*(held[part] for part in Scored._fields))
    scores = Scores(learner.quality.positive)
    if len(scored.truth):
        # Only the true class's probability is stored, which tells the other's if there are two.
        second = np.where(scored.truth == 1, scored.probability, 1 - scored.probability)
        both = np.column_stack([1 - second, second]) if len(learner.classes) == 2 else None
        scores.add(scored, np.ones(len(second)), both)
    computed = meanings(learner.feature_types, stored.input, stored.definitions)
    findings = Findings(learner, Classes(learner.classes), scores, stored.name, meanings=computed)
    findings.warnings = learner.warnings(computed.__contains__)
    return findings


class _Observer:
    """Gathers the `Findings` during an evaluation, from the learner and each scored event."""

    def __init__(self, learner: Learner, input: InputConfig, recording: Recording) -> None:
        self._input, self._rows = input, recording.rows
        self._sample = RowSample(learner.settings.seed)
        scores = Scores(learner.quality.positive)
        self.findings = Findings(learner, Classes(learner.classes), scores, sample=self._sample)
        self._marks = [*range(0, self._rows, -(-self._rows // _POINTS)), self._rows]
        self._counts = np.zeros((len(self._marks), 3), np.int64)  # scored, correct and repeats
        self._drifts = {0: learner.drifts}  # by row
        self._stretch_start = recording.rows - stretch_rows(recording)
        self._stretch: OvertrainingCheck | None = None
        self.stops = sorted({*self._marks, self._stretch_start})

    def look(self, rows: int, upcoming: EventBatch) -> None:
        self._drifts[rows] = self.findings.learner.drifts
        self._note_weights(rows)
        if rows == self._stretch_start:
            self._stretch = OvertrainingCheck(self.findings.learner, self._input, self._rows - rows)

    def _note_weights(self, rows: int) -> None:
        weights = self.findings.learner.model.expert_weights
        self.findings.expert_weights[rows] = list(weights.values())

    def add(self, events: EventBatch) -> None:
        if not len(events):
            return
        classes, answers = self.findings.classes, events.predictions.champion
        scored = classes.scored(events)
        given = np.zeros((len(events), len(classes.names)))  # Later classes were given nothing.
        given[:, : len(answers.classes)] = np.nan_to_num(answers.probabilities)
        repeats = self.findings.scores.is_repeat(scored.truth)
        self.findings.scores.add(scored, events.weights, given)
        counts = np.column_stack([np.ones_like(repeats), scored.truth == scored.predicted, repeats])
        np.add.at(self._counts, np.searchsorted(self._marks, events.times), counts)
        self._sample.add(scored.truth, events.features)
        if self._stretch is not None:
            self._stretch.add(events, classes)

    def finish(self) -> Findings:
        findings, learner = self.findings, self.findings.learner
        for rows, counts in zip(self._marks, self._counts.cumsum(axis=0).tolist(), strict=True):
            drifts = self._drifts.get(rows, learner.drifts) - self._drifts[0]
            findings.curve.append(CurvePoint._make([rows, *counts, drifts]))
        self._note_weights(self._rows)
        findings.scores.quality.positive = learner.quality.positive
        if self._stretch is not None and len(findings.scores.rows) > 1:
            findings.overtraining = self._stretch.check(findings.classes, learner.settings.seed)
        return findings
