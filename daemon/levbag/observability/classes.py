"""A counter by class. Labels are users' text, so the number of its series is bounded."""

from collections.abc import Iterable

from prometheus_client import Counter

OTHER = "(other)"
MOST_SERIES = 1100  # more than one model can have classes
MOST_UNLEARNED = 20
_LONGEST_UNLEARNED = 80  # characters


class ClassCounter:
    """Counts under a class's name, or under `OTHER` where that would take too many series."""

    def __init__(self, family: Counter, model: str) -> None:
        self._family = family
        self._model = model
        self._series: dict[str, Counter] = {}
        self._unlearned: dict[str, str] = {}  # by key, the first spelling

    def start_at_zero(self, classes: Iterable[str]) -> None:
        """Prometheus's `increase` misses whatever a series has counted when it first appears."""
        for name in classes:
            if name not in self._series:
                self.add(name, 0)

    def add(self, name: str, count: int) -> None:
        if name not in self._series:
            name = name if len(self._series) < MOST_SERIES else OTHER
            self._series[name] = self._family.labels(self._model, name)
        self._series[name].inc(count)

    def add_unlearned(self, key: str, spelling: str, count: int) -> None:
        """For a label that is no class yet. `key` is the same for all of its spellings."""
        if len(self._unlearned) < MOST_UNLEARNED and len(spelling) <= _LONGEST_UNLEARNED:
            self._unlearned.setdefault(key, spelling)
        self.add(self._unlearned.get(key, OTHER), count)
