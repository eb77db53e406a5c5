"""Test-then-train over a source, through the service's own pipeline."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from levbag.batch.events import EventBatch
from levbag.batch.refusals import Refusal
from levbag.config.late_labels import LateLabelsConfig
from levbag.errors import BadUsage
from levbag.models.artifact import save_learner
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_aggregates, new_learner
from levbag.offline.checks.labels import one_class_warning
from levbag.offline.delay import check_can_join
from levbag.offline.file_join import DelayedJoin, FileJoin
from levbag.offline.history.timed_join import TimedJoin
from levbag.offline.scored_part import ScoredPart
from levbag.offline.source import Source
from levbag.pipeline.pipeline import Pipeline, Result
from levbag_core.archive import State
from levbag_core.encoding.values import quoted
from levbag_core.evaluation.quality import Summary
from levbag_core.settings import Settings

_BYTE_SECONDS_PER_RAM_HOUR = 2**30 * 3600
FIGURES = (
    "accuracy",
    "kappa",
    "kappa_majority",
    "kappa_temporal",
    "log_loss",
    "roc_auc",
    "average_precision",
)


class Watcher(Protocol):
    """Looks at the learner on the way through a source."""

    @property
    def stops(self) -> Sequence[int]:
        """After how many rows to look, in order."""

    def look(self, rows: int, upcoming: EventBatch) -> None:
        """`upcoming` has some of the next rows, which the learner has not met."""


def numbered(source: Source, watcher: Watcher | None) -> Iterator[EventBatch]:
    """The source's batches, cut at the watcher's stops. A row's time is its number, from 1."""
    stops, before = np.array(watcher.stops if watcher else [], np.int64), 0
    for batch in source.batches():
        own = (stops[(before <= stops) & (stops < before + len(batch))] - before).tolist()
        whole = replace(batch, times=np.arange(len(batch)) + before + 1)
        for start, end in pairwise([0, *own, len(batch)]):
            part = whole.take(slice(start, end))
            if watcher and end > start and start in own:
                watcher.look(before + start, part)
            yield replace(part, refusals=batch.refusals if end == len(batch) else ())
        before += len(batch)


def _join_for(
    source: Source, late_labels: LateLabelsConfig | None, delay: int | None
) -> FileJoin | None:
    timing = source.timing
    has_default = late_labels is not None and late_labels.default_label is not None
    if has_default and delay is None and timing is None:
        raise BadUsage(
            "With late_labels.default_label each event is learned when its wait ends, and a file "
            "has no clock: name the events' time with --time, or give the wait in events, with "
            "--delay N."
        )
    if late_labels is not None:
        check_can_join(source.input, late_labels, is_delayed=bool(delay) and not has_default)
    if timing is not None and delay is None and (late_labels or timing.has_label_times):
        return TimedJoin(source.name, late_labels, timing)
    return DelayedJoin(late_labels, delay or 0) if late_labels or delay else None


class Evaluation:
    """One pass of one model over one source.

    Each label is revealed at its own time if the source has that, and else `delay` events later.
    """

    def __init__(
        self,
        source: Source,
        settings: Settings,
        late_labels: LateLabelsConfig | None = None,
        delay: int | None = None,
        scored: ScoredPart | None = None,
    ) -> None:
        """With `scored`, the figures are of that part. The model learns from all rows."""
        self.learner = new_learner(settings, source.input)
        aggregates = new_aggregates(source.definitions, source.aggregates_memory)
        self.models = ModelSet(self.learner, source.input, aggregates=aggregates)
        self._source, self._scored = source, scored
        self._join = _join_for(source, late_labels, delay)
        self._has_default = late_labels is not None and late_labels.default_label is not None
        self._waiting: State | None = None
        self._events = 0
        self.unanswered = 0  # scored events that were served before the model knew a class
        self._byte_seconds = 0.0

    def results(
        self, watcher: Watcher | None = None, reasons: int = 0, keeps_waiting: bool = False
    ) -> Iterator[Result]:
        """What the service would serve and learn, in order. Rows' `times` are their numbers.

        With `keeps_waiting`, `save` includes the events that still wait at the end.
        """
        models = self.models
        with ExitStack() as stack:
            pipeline = self._join or Pipeline(models, reasons=reasons)
            if self._join is not None:
                stack.enter_context(self._join.running(models, reasons))
            for batch in numbered(self._source, watcher):
                yield from self._counted(pipeline.process(batch), batch.refusals)
            if self._join is not None:
                yield from self._counted(self._join.drain(), ())
            if keeps_waiting and isinstance(self._join, TimedJoin):
                self._waiting = self._join.export()

    def save(self, path: Path) -> None:
        """Writes all that a service needs to go on from here."""
        if self.models.aggregates and self._source.timing:
            self.models.aggregates.put_clock_back(self._source.timing.end)
        aggregates = self.models.export_aggregates()
        save_learner(self.learner, self._source.input, path, aggregates, self._waiting)

    def _counted(self, results: Iterator[Result], refusals: Sequence[Refusal]) -> Iterator[Result]:
        seconds_before, refusals = self.learner.model_seconds, list(refusals)
        for result in results:
            self._events += len(result.served)
            self.unanswered += int(
                np.count_nonzero(result.learned.predictions.champion.choices < 0)
            )
            if self._scored is not None and len(result.learned):
                self._scored.add(result.learned, self.learner)
            refusals += result.refusals
            yield result
        self._source.reject(refusals)
        self._byte_seconds += self.learner.nbytes * (self.learner.model_seconds - seconds_before)

    def notes(self) -> list[str]:
        """What a reader of the figures should know."""
        notes = self.learner.encoder.notes() + self._unanswered_notes()
        return notes + (self._join.notes() if self._join else [])

    def _unanswered_notes(self) -> list[str]:
        quality, unanswered = self._quality(), (self._scored or self).unanswered
        if self._join is None or unanswered < max(2, quality.count / 100):
            return []
        note = (
            f"{unanswered:,} events were predicted before the first label came, and got no class. "
            "Accuracy and kappa count them as wrong, and log loss and AUC leave them out"
        )
        if answered := quality.count - unanswered:
            correct = round((quality.accuracy or 0) * quality.count)
            note += f". On the other {answered:,}, accuracy is {correct / answered:.2%}"
        return [note]

    def _quality(self) -> Summary:
        return (
            self._scored.summary(self.learner) if self._scored else self.learner.quality.summary()
        )

    def warnings(self) -> list[str]:
        warnings = self._source.warnings + self.models.champion_warnings()
        warnings += self._join.warnings() if self._join else []
        classes, unlabeled = self.learner.classes, self._events - self.learner.learned
        if self._source.timing and len(classes) == 1 and unlabeled > 0 and not self._has_default:
            warnings.append(
                f"every label that was learned is {quoted(classes[0])}, so the figures mean "
                f"nothing. If the {unlabeled:,} events without one are of another class, name it "
                "in late_labels.default_label, in a --config"
            )
        elif len(classes) == 1:
            warnings.append(one_class_warning(classes[0], self._source.label))
        if deletions := self._source.deletions:
            warnings.append(f"changes that leave no row were skipped: {deletions:,}")
        return warnings

    def summary(self) -> dict[str, object]:
        """The object that `evaluate --json` prints. Raises `BadUsage` if nothing was learned."""
        source, learner = self._source, self.learner
        if self._join and not learner.learned and (cause := self._join.why_nothing_is_learned()):
            raise BadUsage(f"{source.name}: {cause}")
        if source.deletions and not self._events and not source.rejections.count:
            raise BadUsage(f"{source.name}: no valid row: every change is a deletion")
        if not self._events or (source.rejections.count and not learner.learned):
            raise BadUsage(f"{source.name}: {source.rejections.explain_no_valid_row()}")
        if not learner.learned:
            where = f" in {quoted(source.label)}" if source.label else ""
            raise BadUsage(
                f"{source.name}: no row has a label{where}; name its column with --label"
            )
        quality, part = self._quality(), dict[str, object]()
        if self._scored is not None:
            if not quality.count:
                raise BadUsage(f"{source.name}: no event from --score-from on was given a label")
            part["scored"] = quality.count
            if budget := self._scored.within_budget(learner):
                part["budget"] = budget
        if (flagger := learner.flagger) is not None:
            part["flag_rate"] = {
                "share": learner.settings.flag_rate,
                "class": learner.positive_class(),
                "threshold": flagger.threshold,
                "events": flagger.progress.events,
                "flagged": flagger.progress.flagged,
            }
        return {
            "learner": learner.settings.learner,
            "events": self._events,
            "rejected": source.rejections.count,
            "learned": learner.learned,
            **{figure: getattr(quality, figure) for figure in FIGURES},
            "precision": dict(zip(learner.classes, quality.precision, strict=False)),
            "recall": dict(zip(learner.classes, quality.recall, strict=False)),
            **part,
            "experts": learner.model.expert_weights,
            "drifts": learner.drifts,
            "model_bytes": learner.nbytes,
            "ram_hours": self._byte_seconds / _BYTE_SECONDS_PER_RAM_HOUR,
            "seconds": learner.model_seconds,
            "label": source.label,
            "notes": [*source.said_notes, *source.notes, *self.notes(), *self.warnings()],
        }
