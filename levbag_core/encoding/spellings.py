"""Finds the class, category or feature that a model knows under another spelling.

A spelling that the model has always wins. So a stored model that has learned two spellings of one
value keeps them apart, and answers as it did.
"""

from collections.abc import Iterable
from enum import IntEnum

from levbag_core.encoding.values import category_key, class_key, composed

# The other spelling of each boolean. A database's change stream may use both for one column.
OTHER_BOOLEAN = {"0": "false", "1": "true", "false": "0", "true": "1"}


class Matching(IntEnum):
    """Which spellings count as one, beyond those of `category_key`. Each includes the earlier."""

    EXACT = 0
    ACCENTS = 1  # é as one character, and as e with a combining accent
    BOOLEANS = 2  # 0 and false; 1 and true


class ClassIndex:
    """Numbers classes in the order in which they are added, and finds them by any spelling."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._exact: dict[str, int] = {}
        self._composed: dict[str, int] = {}
        self._count = 0
        for name in names:
            self.add(name)

    def __len__(self) -> int:
        return self._count

    def add(self, name: str) -> None:
        self._exact[category_key(name).casefold()] = self._count
        self._composed.setdefault(class_key(name), self._count)
        self._count += 1

    def find(self, label: str, matching: Matching = Matching.BOOLEANS) -> int | None:
        number = self._exact.get(key := category_key(label).casefold())
        if number is not None or matching == Matching.EXACT:
            return number
        if matching == Matching.BOOLEANS and key in OTHER_BOOLEAN:
            return self._exact.get(OTHER_BOOLEAN[key])
        return self._composed.get(class_key(label))


class FeatureNames:
    """The names with accents that a model or its config has."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names: set[str] = set()
        self._by_composed: dict[str, str] = {}
        for name in names:
            self.add(name)

    @classmethod
    def of_paths(cls, paths: Iterable[str]) -> "FeatureNames":
        """The keys that these dotted paths may lead through."""
        return cls(name for path in paths for name in (path, *path.split(".")))

    def __bool__(self) -> bool:
        return bool(self._names)

    def add(self, name: str) -> None:
        if not name.isascii():
            self._names.add(name)
            self._by_composed.setdefault(composed(name), name)

    def respellings(self, names: Iterable[str]) -> dict[str, str]:
        """For each of these names that is known only in another spelling, that spelling."""
        if not self._names:
            return {}
        unknown = (name for name in names if not (name.isascii() or name in self._names))
        return {name: ours for name in unknown if (ours := self._by_composed.get(composed(name)))}
