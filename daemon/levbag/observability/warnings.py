"""Signs of trouble in the flow of records, told once each rather than once per record."""

from dataclasses import dataclass

_ENOUGH = 1000  # records, to judge by
_CALM = 2000  # examples learned with no member replaced, after which a drift is over


@dataclass
class InputWarnings:
    """Warns if most records are refused or no label comes, and tells one drift from the next.

    Give `observe` this process's running totals.
    """

    _judged: tuple[int, int] = (0, 0)  # predictions and dead letters when last judged
    _mostly_refused: bool = False
    _is_unlabeled: bool = False
    _before: tuple[int, int] | None = None  # learned and drifts
    _last_drift: int | None = None  # learned by then

    def observe(self, predictions: int, dead_letters: int, learned: int) -> None:
        answered, refused = predictions - self._judged[0], dead_letters - self._judged[1]
        if answered + refused >= _ENOUGH:
            self._judged, self._mostly_refused = (predictions, dead_letters), refused > answered
        self._is_unlabeled = not learned and predictions >= _ENOUGH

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
        if self._is_unlabeled:
            found.append(
                "Nothing is learned yet, so every prediction is null. If labels should have come, "
                f"check input.label ({label_path!r}), input.id and input.envelope"
            )
        return found
