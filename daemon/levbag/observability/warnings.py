"""Signs of trouble in the flow of records, told once each rather than once per record."""

from dataclasses import dataclass, field
from operator import sub
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.evaluation.stream_warnings import weight_warnings

_ENOUGH = 1000  # records, to judge by
_CALM = 2000  # examples learned with no member replaced, after which a drift is over
_MOST_REPEATED = 0.1  # of the examples. A producer's retries repeat far fewer ids.
_REPEATED_IDS = (
    "Ids repeat among the labeled events. If those are updates or copies of one event, it is "
    "learned several times, and the quality figures are too good: set late_labels.inline, which "
    "learns each id once. If they are different events, check input.id"
)


class RecordCounts(NamedTuple):
    """What became of some records."""

    predictions: int = 0
    dead_letters: int = 0
    featureless: int = 0  # predictions for events with no known feature


@dataclass
class InputWarnings:
    """Warns if most records are of no use or no label comes, and tells one drift from the next.

    Give `observe` this process's running totals.
    """

    _judged: RecordCounts = field(default_factory=RecordCounts)
    _mostly_refused: bool = False
    _mostly_featureless: bool = False
    _is_unlabeled: bool = False
    _before: tuple[int, int] | None = None  # learned and drifts
    _last_drift: int | None = None  # learned by then

    def observe(self, totals: RecordCounts, learned: int) -> None:
        answered, refused, featureless = map(sub, totals, self._judged)
        if answered + refused >= _ENOUGH:
            self._judged = totals
            self._mostly_refused = refused > answered
            self._mostly_featureless = 2 * featureless > answered + refused
        self._is_unlabeled = not learned and totals.predictions >= _ENOUGH

    def is_new_drift(self, learned: int, drifts: int) -> bool:
        """One drift replaces many members, one after another."""
        before, self._before = self._before, (learned, drifts)
        if before is None or drifts <= before[1]:
            return False
        last, self._last_drift = self._last_drift, learned
        return last is None or not 0 <= before[0] - last <= _CALM

    def meet_another_model(self) -> None:
        """The members that it replaced before it came are no drift."""
        self._before = self._last_drift = None

    def warnings(self, label_path: str) -> list[str]:
        found = []
        if self._mostly_refused:
            found.append("Most records are refused: the dead letters' headers say why")
        if self._mostly_featureless:
            found.append(
                "Most events have none of the model's features, so they all get the same "
                "prediction: compare their fields' names with `features` in /status"
            )
        if self._is_unlabeled:
            found.append(
                "Nothing is learned yet, so every prediction is null. If labels should have come, "
                f"check input.label ({label_path!r}), input.id and input.envelope"
            )
        return found


class ExampleWarnings:
    """Warns if the latest examples repeat their ids, or have weights far from 1."""

    def __init__(self) -> None:
        self._ids: list[object] = []
        self._weights: list[float] = []
        self._of_ids: list[str] = []
        self._of_weights: list[str] = []

    @property
    def warnings(self) -> list[str]:
        return self._of_ids + self._of_weights

    def observe(self, ids: NDArray[np.object_], weights: NDArray[np.float64]) -> None:
        """Takes learned examples, and judges them each time that it has enough."""
        self._ids += ids[:_ENOUGH].tolist()
        self._weights += weights[:_ENOUGH].tolist()
        if len(self._ids) < _ENOUGH:
            return
        repeated = len(self._ids) - self._ids.count(None) - len({*self._ids} - {None})
        self._of_ids = [_REPEATED_IDS] if repeated > _MOST_REPEATED * len(self._ids) else []
        sizes = np.abs(self._weights)
        found = weight_warnings(float(sizes.sum()), int(np.count_nonzero(sizes)))
        if bool(found) != bool(self._of_weights):  # Another wording would be logged again.
            self._of_weights = [f"Check input.weight: {warning}" for warning in found]
        self._ids, self._weights = [], []
