"""Warns when `metrics.window` holds too few examples of a class for steady quality figures."""

from collections import Counter, deque

from levbag_core.encoding.values import quoted
from levbag_core.learning.learner import Learner

_TOO_FEW = 30  # examples in a window. With 30, a recall of a half is known to about 0.18.
_ENOUGH = 50  # The gap to `_TOO_FEW` keeps the warning from coming and going.
_ADVISED = 200  # well over `_ENOUGH`, as the first advice rests on a count of a few
_WINDOWS_KEPT = 10
_STRAY = 5  # Among many classes, one with fewer examples in all those windows may be a typo.
_ROUND_SIZES = [digit * 10**power for power in range(2, 6) for digit in (2, 5, 10)]  # to the limit


class WindowWarning:
    """Advises a longer window if the last few full ones held too few examples of a class.

    The text changes only if the window that it named would no longer do, so it is logged seldom.
    """

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._generation = 0
        self._counts: deque[Counter[int]] = deque(maxlen=_WINDOWS_KEPT)
        self._next_at = 0  # labels scored
        self._advised = 0

    def observe(self, learner: Learner, generation: int, held: int) -> None:
        """`held` is how many examples the window has now."""
        if generation != self._generation:
            self._generation, self._next_at, self._advised, self.warnings = generation, 0, 0, []
            self._counts.clear()
        if held != learner.quality.window or learner.tally.evaluated < self._next_at:
            return
        self._next_at = learner.tally.evaluated + held
        self._counts.append(Counter(learner.quality.export().arrays["truth"].tolist()))
        totals = sum(self._counts, Counter[int]())
        if (rare := _rare_class(learner, totals)) is not None:
            self._judge(learner.classes[rare], max(totals[rare], 1) / len(self._counts), held)

    def _judge(self, name: str, examples: float, window: int) -> None:
        if examples >= _ENOUGH:
            self._advised, self.warnings = 0, []
        if examples >= _TOO_FEW or examples * self._advised / window >= _ENOUGH:
            return
        needed = _ADVISED * window / examples
        advised = next((size for size in _ROUND_SIZES if size >= needed), _ROUND_SIZES[-1])
        if advised > max(window, self._advised):
            self._advised = advised
            self.warnings = [
                f"The last {window} labels hold too few of the class {quoted(name)} for steady "
                f"precision and recall: set metrics.window to {advised}"
            ]


def _rare_class(learner: Learner, totals: Counter[int]) -> int | None:
    classes = range(len(learner.schema.classes))
    if len(classes) < 2:
        return None
    if learner.quality.positive is not None:
        return learner.quality.positive
    candidates = [index for index in classes if len(classes) == 2 or totals[index] >= _STRAY]
    return min(candidates, key=totals.__getitem__, default=None)
