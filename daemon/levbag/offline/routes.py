"""The ways from a source's events to the learner: directly, or after a wait for labels."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from levbag.batch.event import Event
from levbag.config.schema import LateLabelsConfig
from levbag.errors import Failure
from levbag.events.learner import Learner
from levbag.join.entries import Sweep, WaitingCounts
from levbag.join.intake import Direct
from levbag.join.operator import Join, LabelOutcome
from levbag.join.store import WaitingStore
from levbag.join.watermark import Watermark
from levbag.offline.deadlines import DeadlineRoute

_FILE_TIME = 1  # A file has no clock, so all of its rows come at this moment.


class Route(Protocol):
    """Takes events in batches: `expect`, any `take` and `reveal`, and then `settle`."""

    def expect(self, events: Iterable[Event]) -> None:
        """Call it with the events that are about to be taken."""

    def take(self, event: Event) -> bool:
        """Returns whether the event gets a prediction, which it has after `settle`."""

    def reveal(self, event: Event, label: str) -> None:
        """Gives the label of an event that was taken without it."""

    def settle(self) -> None: ...

    def end_waits(self) -> None:
        """The source has ended, so no more labels will come."""

    def unused_labels(self) -> dict[str, int]:
        """How many labels were not learned, by outcome."""


@contextmanager
def open_route(
    learner: Learner, late_labels: LateLabelsConfig | None, wait: int
) -> Iterator[Route]:
    """`wait` is how many events later each one is learned, if there is a default label."""
    if late_labels is None:
        yield _DirectRoute(learner)
        return
    if late_labels.default_label is not None:
        yield DeadlineRoute(learner, late_labels.default_label, late_labels.inline, wait)
        return
    with (
        tempfile.TemporaryDirectory(prefix="levbag-") as folder,
        closing(WaitingStore(Path(folder) / "waiting")) as store,
    ):
        yield _JoinRoute(learner, late_labels, store)


class _DirectRoute:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._intake = Direct(learner)

    def expect(self, events: Iterable[Event]) -> None:
        self._intake.expect(events)

    def take(self, event: Event) -> bool:
        return self._intake.take(event, _FILE_TIME, is_label=False)

    def reveal(self, event: Event, label: str) -> None:
        event.label = label
        self._learner.learn(event)

    def settle(self) -> None:
        self._learner.flush()
        self._intake.learned.clear()

    def end_waits(self) -> None:
        """Nothing waits."""

    def unused_labels(self) -> dict[str, int]:
        return {}


class _JoinRoute:
    """A batch is to the join what a transaction is in the service."""

    def __init__(self, learner: Learner, config: LateLabelsConfig, store: WaitingStore) -> None:
        self._learner = learner
        self._config = config
        self._store = store
        self._clock = Watermark(_FILE_TIME)
        self._counts = WaitingCounts()
        self._sweep = Sweep(next_id=None)  # The store starts empty.
        self._batches = 0
        self._labels: Counter[str] = Counter()
        self._join = self._new_join()

    def expect(self, events: Iterable[Event]) -> None:
        self._join.expect(events)

    def take(self, event: Event) -> bool:
        return self._join.take(event, _FILE_TIME, is_label=False)

    def reveal(self, event: Event, label: str) -> None:
        late = Event(event.id, {}, label)
        self._join.expect([late])
        self._join.take(late, _FILE_TIME, is_label=True)

    def settle(self) -> None:
        self._join.expire()
        cap = self._config.max_waiting
        if self._config.when_full == "stop" and cap is not None and self._counts.total > cap:
            raise Failure(
                f"More than late_labels.max_waiting ({cap}) events and labels would be waiting: "
                "raise it, or set late_labels.when_full to evict."
            )
        batch, self._batches = self._batches, self._batches + 1
        self._store.apply(self._join.close(), sequence=batch, start=batch, end=batch + 1)
        self._labels.update(self._join.report.labels)
        self._join = self._new_join()

    def end_waits(self) -> None:
        # Twice the wait, as deadlines are rounded up.
        self._clock.advance(_FILE_TIME + 2 * math.ceil(self._config.max_wait * 1000), {})
        while self._counts.total:
            self.settle()

    def unused_labels(self) -> dict[str, int]:
        outcomes = self._labels.items()
        return {name: count for name, count in outcomes if count and name != LabelOutcome.JOINED}

    def _new_join(self) -> Join:
        counts = self._counts, self._sweep, self._batches
        return Join(self._config, self._learner, self._store, self._clock, *counts)
