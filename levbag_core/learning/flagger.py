"""`flag_rate`: a threshold that follows the scores, so that a set share of events is flagged."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.archive import State
from levbag_core.encoding.spellings import ClassIndex
from levbag_core.encoding.table import Rows
from levbag_core.encoding.values import class_key
from levbag_core.learning.flag_budget import FlagBudget
from levbag_core.learning.predictions import Predictions
from levbag_core.model import Answers
from levbag_core.settings import Settings

_DEFAULT_WINDOW = 10_000  # events
_FLAGS_KEPT = 100  # Enough scores are kept for so many to be above the threshold,
_MOST_SCORES = 1 << 17  # but no more than this.
_BLOCKS = 16  # The kept scores are renewed a sixteenth at a time,
_SHORTEST_BLOCK = 16  # and at first after so many events.
_UNIT = 1 << 20  # Probabilities are summed as whole parts of this, which is exact in any order.
_RARER = 0.9  # of the positive class's sum, below which another class takes its place


class Progress(msgspec.Struct):
    """What a `Flagger` keeps beside its scores. Part of the snapshot format."""

    budget: FlagBudget
    positive: str | None = None  # a `class_key`; None until the rarest class is known
    events: int = 0
    flagged: int = 0
    block_left: int = _SHORTEST_BLOCK  # events, until the new scores join the kept ones
    sums: dict[str, int] = {}  # by class, its probabilities, fading. Only if none is named.


class Flagger:
    """Decides which of one model's answers are the positive class.

    It keeps the latest scores of that class, and its threshold is the quantile of them that the
    `FlagBudget` allows. Its state depends only on the answers that it has counted, and their order.
    """

    def __init__(self, settings: Settings, weighs_classes: bool, state: State | None) -> None:
        """`state` may be from other settings. `weighs_classes` if `class_weights` decide."""
        assert settings.flag_rate is not None
        self._settings, self._weighs_classes = settings, weighs_classes
        budget = FlagBudget(settings.flag_rate, settings.flag_window or _DEFAULT_WINDOW)
        self._most = min(max(round(_FLAGS_KEPT / budget.rate), budget.window), _MOST_SCORES)
        self.progress = own = msgspec.convert(state.meta, Progress) if state else Progress(budget)
        if (own.budget.rate, own.budget.window) != (budget.rate, budget.window):
            own.budget = msgspec.structs.replace(budget, lag=own.budget.lag)
        self._new: list[float] = state.arrays["new"].tolist() if state else []
        self._keep(state.arrays["kept"] if state else np.empty(0))
        if settings.positive_class is not None:
            self._follow(settings.positive_class)

    @property
    def threshold(self) -> float | None:
        """The next event is flagged if its score is higher. None until scores are kept."""
        return max(min(self._cut()[0], 1.0), 0.0) if len(self._kept) else None

    def decide(
        self, classes: Sequence[str], answers: Answers, keys: Sequence[object], counts: bool
    ) -> NDArray[np.int32]:
        """Each row's class. Unless it `counts` them, all get one threshold and nothing changes.

        Of the rows whose score equals the threshold, a hash of their `keys` picks the share due.
        """
        probabilities, choices = answers.probabilities, answers.choices.copy()
        for rows, positive in self._blocks(classes, probabilities, counts):
            flags = []
            scores = probabilities[rows, positive].tolist()
            for row, score in zip(rows.tolist(), scores, strict=True):
                flags.append(self._qualifies(score, keys[row]))
                if counts:
                    self._count(score, flags[-1], lag=0)
            if len(chosen := rows[choices[rows] == positive]):
                choices[chosen] = self._runners_up(classes, probabilities[chosen], positive)
            choices[rows[flags]] = positive
        return choices

    def count(self, answers: Predictions) -> None:
        """Takes in answers that were decided elsewhere, with the flags that they really got."""
        for rows, positive in self._blocks(answers.classes, answers.probabilities, counts=True):
            scores = answers.probabilities[rows, positive].tolist()
            flags = (answers.choices[rows] == positive).tolist()
            marks = repeat(None) if answers.counted is None else answers.counted[rows].tolist()
            for score, is_flagged, mark in zip(scores, flags, marks, strict=False):
                self._count(score, is_flagged, 0 if mark is None else self.progress.events - mark)

    def export(self) -> State:
        arrays = {"kept": self._kept.copy(), "new": np.array(self._new, np.float64)}
        return State(msgspec.to_builtins(self.progress, order="sorted"), arrays)

    def _cut(self) -> tuple[float, float]:
        """The threshold, and how many of the kept scores should qualify."""
        share, count = self.progress.budget.share(), len(self._sorted)
        due = share * (count + 1)  # The next score has one of so many places among the kept.
        if share >= 1:
            return -math.inf, due
        place = min(math.ceil(due - 0.5), count)  # from the highest, which is 1
        return self._sorted.item(-place) if place > 0 else math.inf, due

    def _qualifies(self, score: float, key: object) -> bool:
        threshold, due = self._cut()
        if score != threshold:
            return score > threshold
        first, end = (int(self._sorted.searchsorted(score, side)) for side in ("left", "right"))
        return len(self._sorted) - end + _uniform(key) * (end - first + 1) < due

    def _count(self, score: float, is_flagged: bool, lag: int) -> None:
        self._new.append(score)
        self.progress.events += 1
        self.progress.flagged += is_flagged
        self.progress.budget.count(is_flagged, lag)

    def _blocks(
        self, classes: Sequence[str], probabilities: NDArray[np.float64], counts: bool
    ) -> Iterator[tuple[Rows, int]]:
        """The rows that have a score, and its column, in runs that end where a block does."""
        own = self.progress
        is_known = ~np.isnan(probabilities)
        waiting = np.flatnonzero(is_known.sum(axis=1) > 1)  # One class leaves nothing to decide.
        while len(waiting):
            size = own.block_left if counts else len(waiting)
            rows, waiting = waiting[:size], waiting[size:]
            if (positive := self.column(classes)) is not None:
                yield rows[is_known[rows, positive]], positive
            if counts:
                if self._settings.positive_class is None:
                    self._add_to_sums(classes, probabilities[rows])
                own.block_left -= len(rows)
                if not own.block_left:
                    self._end_block()

    def column(self, classes: Sequence[str]) -> int | None:
        """The positive class's place, in any spelling."""
        return _place(self.progress.positive, tuple(classes))

    def _add_to_sums(self, classes: Sequence[str], probabilities: NDArray[np.float64]) -> None:
        sums, is_known = self.progress.sums, ~np.isnan(probabilities)
        totals = (np.where(is_known, probabilities, 0) * _UNIT).astype(np.int64).sum(axis=0)
        for column in np.flatnonzero(is_known.any(axis=0)).tolist():
            sums[classes[column]] = sums.get(classes[column], 0) + int(totals[column])

    def _end_block(self) -> None:
        own = self.progress
        self._keep(np.concatenate([self._kept, self._new]))
        self._new = []
        if self._settings.positive_class is None:
            self._follow_rarest()
        own.block_left = max(len(self._kept) // _BLOCKS, _SHORTEST_BLOCK)

    def _follow_rarest(self) -> None:
        own = self.progress
        least, rarest = min((total, name) for name, total in own.sums.items())
        present = (total for name, total in own.sums.items() if class_key(name) == own.positive)
        if least < _RARER * next(present, math.inf):
            self._follow(rarest)
        own.sums = {name: total - total // _BLOCKS for name, total in own.sums.items()}

    def _follow(self, name: str) -> None:
        """Another class's scores say nothing of this one's."""
        if class_key(name) != self.progress.positive:
            self.progress.positive, self.progress.block_left = class_key(name), _SHORTEST_BLOCK
            self._new = []
            self._keep(np.empty(0))

    def _keep(self, scores: NDArray[np.float64]) -> None:
        self._kept = scores[-self._most :].copy()  # in the order in which they came
        self._sorted = np.sort(self._kept)

    def _runners_up(
        self, classes: Sequence[str], probabilities: NDArray[np.float64], positive: int
    ) -> Rows:
        """Each row's best class but the positive one."""
        costs = np.ones(len(classes))
        if self._weighs_classes and self._settings.class_weights:
            costs[:] = [self._settings.preference(name, class_key).cost for name in classes]
        utilities = probabilities * costs
        utilities[:, positive] = -1
        return np.asarray(utilities.argmax(axis=1))


@lru_cache(maxsize=16)
def _place(key: str | None, classes: tuple[str, ...]) -> int | None:
    return None if key is None else ClassIndex(classes).find(key)


def _uniform(key: object) -> float:
    """A number from 0 to 1 that is the same for a key in every process."""
    text = str(key).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest()) / 2**32
