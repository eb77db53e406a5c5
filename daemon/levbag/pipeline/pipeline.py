"""The one way from events to predictions and learning: for the service, scorers and files alike.

    screen -> join -> aggregates -> predict and learn -> hold

The same rows in the same order give the same results, however they are cut into batches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from levbag.batch.events import EventBatch, RowKind
from levbag.batch.packing import pack_each
from levbag.batch.refusals import BadEvent, Refusal
from levbag.join.entries import WaitingEvent
from levbag.join.join import Join
from levbag.join.rules import JoinPlan
from levbag.models.model_set import ModelSet
from levbag.pipeline import screening
from levbag.pipeline.flags import count_flags
from levbag.pipeline.history import with_history
from levbag.pipeline.steps import Schedule, WaitingRows, without_join
from levbag_core.aggregates.aggregates import Occurrences
from levbag_core.encoding.table import MOST_CELLS, Mask
from levbag_core.learning.predictions import Predictions

_NO_ROWS = EventBatch.of([])


class Result(NamedTuple):
    """What came of some consecutive rows of a batch."""

    accepted: EventBatch  # those that were not refused, as they came
    refusals: list[Refusal]
    served: EventBatch  # the events that were predicted, with their answers
    learned: EventBatch  # with the answers that they had been given, and their own times
    last_source: int  # the `EventBatch.sources` value of the last row
    counted: Occurrences | None = None  # what the aggregates counted, if there are any
    featureless: int = 0  # served events that had no feature which the champion knows
    flags: Mapping[str, Predictions] = {}  # by model, the answers that counted toward `flag_rate`


class Pipeline:
    """Runs batches through the models and the label join, whose state it changes."""

    def __init__(
        self,
        models: ModelSet,
        join: Join | None = None,
        reasons: int = 0,
        learns: bool = True,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        """Without `learns`, as for scorers and requests, it lets labels by and changes nothing.

        `pause` is called between the stages of a batch, where the models are not in use.
        """
        self.models = models
        self._join = join
        self._reasons = reasons
        self._learns = learns
        self._pause = pause

    def process(self, batch: EventBatch, check: screening.Check | None = None) -> Iterator[Result]:
        """Yields results of bounded size. Stop after any, and the later rows have had no effect.

        `check` finds more rows to refuse. It is asked again whenever the schema has grown.
        """
        start = 0
        # A new model's first rows make its schema grow, so screening many at once would be wasted.
        size = len(batch) if self.models.champion.learned or not batch.has_label.any() else 1
        while start < len(batch):
            part = slice(start, start + min(size, self.models.most_rows))
            rows = batch if start == 0 and part.stop >= len(batch) else batch.take(part)
            self._pause()
            result = (self._process_prefix if self._learns else self._only_predict)(rows, check)
            self._pause()
            done = len(result.accepted) + len(result.refusals)
            # A part that was cut short suggests that the next will be, so grow the size gradually.
            start, size = start + done, 2 * done
            yield result

    def _process_prefix(self, batch: EventBatch, check: screening.Check | None) -> Result:
        """Processes as many of the first rows as can go together, and at least one."""
        if self._join is not None:
            batch = batch.take(slice(self._join.fetch(batch)))
        refused = self._screen(batch, check(batch) if check else ())
        is_kept = np.ones(len(batch), np.bool_)
        is_kept[list(refused)] = False
        accepted, plan, schedule = self._plan(batch.where(is_kept))
        if len(accepted) < len(kept := is_kept.nonzero()[0]):
            refused = {row: why for row, why in refused.items() if row < kept[len(accepted) - 1]}

        self._pause()
        with self.models.lock:
            schedule, counted = self._aggregate(accepted, plan, schedule)
            featureless = self.models.champion.featureless
            answers, is_learned = self.models.run(
                schedule.steps, schedule.answered_at, self._reasons
            )
            featureless = self.models.champion.featureless - featureless
        self._pause()
        steps = replace(schedule.steps, answers=answers)
        predicts = schedule.answered_at == np.arange(len(steps))
        served = steps.where(predicts)
        if schedule.steps.answers is not None:
            served = replace(served, answers=served.predictions.trimmed())
        if plan is not None:
            self._hold(plan, accepted, served, is_learned[~predicts])
        refusals = [Refusal(int(batch.sources[row]), refused[row]) for row in sorted(refused)]
        last_source = int(batch.sources[len(accepted) + len(refusals) - 1])
        learned = steps.where(is_learned)
        with self.models.lock:
            flags = count_flags(self.models, accepted, served)
        return Result(accepted, refusals, served, learned, last_source, counted, featureless, flags)

    def _only_predict(self, batch: EventBatch, check: screening.Check | None) -> Result:
        """The same stages with no join and no learning, at a low fixed cost, for requests' sake."""
        models, refused = self.models, self._screen(batch, check(batch) if check else ())
        refusals = [Refusal(int(batch.sources[row]), refused[row]) for row in sorted(refused)]
        accepted = batch.take(np.delete(np.arange(len(batch)), [*refused])) if refused else batch
        events = accepted.where(accepted.kinds == RowKind.EVENT)
        with models.lock:
            if models.aggregates is not None:
                history = models.aggregates.read(events.inputs_or_blank)
                events = replace(events, features=events.features.with_numbers(history))
            featureless = models.champion.featureless
            served = replace(events, answers=models.answer(events, self._reasons))
            featureless = models.champion.featureless - featureless
        last_source = int(batch.sources[-1])
        return Result(accepted, refusals, served, _NO_ROWS, last_source, None, featureless)

    def _screen(
        self, batch: EventBatch, found: Iterable[tuple[int, BadEvent]]
    ) -> dict[int, BadEvent]:
        """The rows to refuse, each with the first cause that was found."""
        champion, has_join = self.models.champion, self._join is not None
        predicts = (batch.kinds == RowKind.EVENT) & (batch.answers is None)
        is_strict = self.models.input.wrong_type == "dead-letter"
        takes_labels = has_join or not self._learns
        causes = [found, screening.bad_late_labels(batch, takes_labels, self.models.input.label)]
        bad_values = screening.bad_values(batch, predicts, champion, is_strict)
        if self._learns and (labeled := batch.has_label).any():
            at_once = predicts & labeled & (~batch.has_id if has_join else True)
            causes.append(screening.bad_classes(batch, labeled & ~at_once, champion))
            causes += [bad_values, screening.bad_examples(batch, at_once, champion)]
        else:
            causes.append(bad_values)
        refused: dict[int, BadEvent] = {}
        for row, cause in chain(*causes):
            refused.setdefault(row, cause)
        return refused

    def _plan(self, batch: EventBatch) -> tuple[EventBatch, JoinPlan | None, Schedule]:
        """Plans rows up to the first that grows the schema. Later ones must be screened again."""
        plan = None
        if self._join is None:
            schedule = without_join(batch)
        else:
            plan = self._join.plan(batch)
            cells = (rows := WaitingRows(batch, plan.examples)).cells
            if self.models.aggregates is not None and plan.known is not plan.examples:
                cells = max(cells, WaitingRows(batch, plan.known).cells)
            if cells > 4 * MOST_CELLS and len(batch) > 1:
                return self._plan(batch.take(slice(len(batch) // 2)))
            schedule = rows.schedule()
        growth = self.models.champion.growth()
        growth.follow(schedule.steps.features, schedule.steps.labels.tolist())
        if growth.additions:
            first = schedule.causes[growth.additions[0].row]
            # The aggregates' features aren't known yet, and may use up room before that row. So
            # with them, it goes first in a batch of its own.
            end = first if first and self.models.aggregates is not None else first + 1
            if end < len(batch):
                return self._plan(batch.take(slice(end)))
        return batch, plan, schedule

    def _aggregate(
        self, batch: EventBatch, plan: JoinPlan | None, schedule: Schedule
    ) -> tuple[Schedule, Occurrences | None]:
        """An event that is sent again counts once."""
        if (aggregates := self.models.aggregates) is None:
            return schedule, None
        is_new, labels = np.ones(len(batch), np.bool_), schedule
        if plan is not None:
            is_new[plan.repeated] = False
            if plan.known is not plan.examples:
                labels = WaitingRows(batch, plan.known).schedule()
        corrections = None if plan is None else plan.corrections
        return with_history(aggregates, batch, schedule, labels, is_new, corrections)

    def _hold(
        self, plan: JoinPlan, batch: EventBatch, served: EventBatch, was_learned: Mask
    ) -> None:
        """Applies the join's plan. New events wait with their answers, ours or a scorer's."""
        assert self._join is not None
        held = [e for e in plan.changes.values() if type(e) is WaitingEvent and type(e.row) is int]
        rows = np.array([event.row for event in held], np.intp)
        if batch.answers is None:
            batch, rows = served, np.cumsum(batch.kinds == RowKind.EVENT)[rows] - 1
        self._join.accept(plan, held, pack_each(batch.take(rows)) if held else [], was_learned)
