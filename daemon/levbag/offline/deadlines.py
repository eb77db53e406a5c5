"""A default label on a file, which has no clock: the wait is counted in events."""

from collections import Counter, deque
from collections.abc import Iterable

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.events.learner import Learner
from levbag.join.operator import LabelOutcome


class DeadlineRoute:
    """A `Route` that learns each event `wait` events later, with its label or the default.

    The rules are the join's: an id's first event and first label win, a label may come before
    its event, and an id is remembered for one more wait after it is learned.
    """

    def __init__(self, learner: Learner, default: str, inline: bool, wait: int) -> None:
        self._learner = learner
        self._default = default
        self._inline = inline
        self._wait = wait
        self._now = 0  # events served
        self._waiting: dict[str, Event] = {}
        self._early_labels: dict[str, str] = {}
        self._was_labeled: dict[str, bool] = {}
        self._deadlines: deque[tuple[int, str]] = deque()
        self._due: dict[str, int] = {}  # Each id's latest deadline, which voids its others.
        self._unused: Counter[str] = Counter()

    def expect(self, events: Iterable[Event]) -> None:
        """There is nothing to look up."""

    def take(self, event: Event) -> bool:
        label = event.label
        if label is not None and self._inline:
            self.reveal(event, label)
            return False
        if event.id is None:
            self._learner.serve(event)
            return True
        if label is not None:
            self._learner.check_label(label)
        event.label = None
        self._learner.serve(event)
        self._now += 1
        key = str(event.id)
        if key not in self._waiting and key not in self._was_labeled:
            self._waiting[key] = event
            event.label = self._early_labels.pop(key, None)
            self._start_wait(key)
        if label is not None:
            self._place(key, label)
        while self._deadlines and self._deadlines[0][0] <= self._now:
            self._end_next_wait()
        return True

    def reveal(self, event: Event, label: str) -> None:
        if event.id is None:
            raise BadEvent(Reason.BAD_ID, "a late label needs its event's id, and this has none")
        self._learner.check_label(label)
        self._place(str(event.id), label)

    def settle(self) -> None:
        self._learner.flush()

    def end_waits(self) -> None:
        while self._deadlines:
            self._end_next_wait()
        self.settle()

    def unused_labels(self) -> dict[str, int]:
        return dict(self._unused)

    def _place(self, key: str, label: str) -> None:
        if key in self._waiting and self._waiting[key].label is None:
            self._waiting[key].label = label
        elif key not in self._due:
            self._early_labels[key] = label
            self._start_wait(key)
        elif self._was_labeled.get(key) is False:
            self._unused[LabelOutcome.TOO_LATE] += 1
        else:
            self._unused[LabelOutcome.REPEATED] += 1

    def _start_wait(self, key: str) -> None:
        self._due[key] = self._now + self._wait
        self._deadlines.append((self._due[key], key))

    def _end_next_wait(self) -> None:
        deadline, key = self._deadlines.popleft()
        if self._due.get(key) != deadline:
            return
        del self._due[key]
        self._was_labeled.pop(key, None)
        if self._early_labels.pop(key, None) is not None:
            self._unused[LabelOutcome.UNMATCHED] += 1
        if (event := self._waiting.pop(key, None)) is None:
            return
        self._was_labeled[key] = event.label is not None
        self._start_wait(key)
        event.label = event.label or self._default
        try:
            self._learner.learn(event)
        except BadEvent:  # The classes have filled up since the label was checked.
            self._unused[LabelOutcome.REFUSED] += 1
