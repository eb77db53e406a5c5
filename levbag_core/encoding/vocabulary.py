"""Codes for the values of categorical features, in bounded memory."""

import hashlib

import msgspec

from levbag_core.encoding import limits
from levbag_core.encoding.text import MOST_JUDGED, PROSE_SAMPLE, is_prose
from levbag_core.encoding.values import Value, category_key
from levbag_core.model import ModelFull

_LONGEST_KEY = 64  # characters; a longer value is known by its hash
_ENTRY_BYTES = 120  # a dict slot, a string's header and a code
_ADMITTED_AT_ONCE = 256
_MOST_CANDIDATES = 65_536


class Categories(msgspec.Struct):
    """One feature's values. Part of the snapshot format."""

    codes: dict[str, int] = {}
    misses: int = 0  # learned values that had no code
    turned_away: bool = False  # some value has been denied a code for want of room
    judged: int | msgspec.UnsetType = msgspec.UNSET  # misses, while the model could read text
    prose: int | msgspec.UnsetType = msgspec.UNSET  # how many of the latest of those were prose

    def proves_text(self, text: str) -> bool:
        """Takes the value of each miss. Whether this one shows that the feature is free text."""
        if self.judged == MOST_JUDGED:
            return False
        self.judged = (self.judged or 0) + 1
        prose = (self.prose or 0) + is_prose(text)
        ends_sample = self.judged % PROSE_SAMPLE == 0
        self.prose = prose if prose and not ends_sample else msgspec.UNSET
        return ends_sample and 2 * prose >= PROSE_SAMPLE

    @property
    def looks_unique(self) -> bool:
        """Whether hardly any value has come twice, as with an id or a timestamp."""
        repeated = len(self.codes) - _ADMITTED_AT_ONCE
        return self.misses >= 1000 and repeated < self.misses / 100 and not self.turned_away


class Vocabulary(msgspec.Struct):
    """Decides which values get a code. Part of the snapshot format.

    A feature's first values get one at once. Later ones must come twice, so that a field that
    is unique in every event uses up no room and never reaches the trees. Half of the budget is
    for codes, and half for the values seen once, which are forgotten together when it is spent.
    """

    budget: int
    code_bytes: int = 0
    candidate_bytes: int = 0
    candidates: dict[str, bool] = {}  # a set, but with an order that survives a snapshot

    @property
    def nbytes(self) -> int:
        return self.code_bytes + self.candidate_bytes

    @property
    def is_full(self) -> bool:
        """Whether some value would get no code for want of memory."""
        return self.code_bytes + _ENTRY_BYTES + 4 * _LONGEST_KEY > self.budget // 2

    def within(self, budget: int) -> "Vocabulary":
        """One with the same codes and another budget."""
        if self.code_bytes > budget // 2:
            raise ModelFull(
                f"max_memory: the names of the categories that the model has learned take "
                f"{self.code_bytes:,} bytes, and their share, a 32nd of it, is {budget // 2:,}"
            )
        return Vocabulary(budget, self.code_bytes)

    def notice(self, column: int, categories: Categories, key: str) -> None:
        """Takes note of a learned value that has no code yet."""
        categories.misses += 1
        candidate = f"{column}:{key}"
        if len(categories.codes) >= _ADMITTED_AT_ONCE and candidate not in self.candidates:
            self._remember(candidate)
        elif len(categories.codes) < limits.CATEGORIES and self._fits(self.code_bytes, key):
            self.admit(categories, key)
        else:
            categories.turned_away = True

    def admit(self, categories: Categories, key: str) -> int:
        """Gives a value the next code, whatever the budget."""
        code = categories.codes[key] = len(categories.codes)
        self.code_bytes += _cost(key)
        return code

    def _remember(self, candidate: str) -> None:
        full = len(self.candidates) >= _MOST_CANDIDATES
        if full or not self._fits(self.candidate_bytes, candidate):
            self.candidates.clear()
            self.candidate_bytes = 0
        if self._fits(self.candidate_bytes, candidate):
            self.candidates[candidate] = True
            self.candidate_bytes += _cost(candidate)

    def _fits(self, used: int, key: str) -> bool:
        return used + _cost(key) <= self.budget // 2


def vocabulary_key(value: Value) -> str:
    key = category_key(value)
    if len(key) <= _LONGEST_KEY:
        return key
    # The leading space keeps a hash apart from every real key, as those are stripped.
    return " " + hashlib.blake2b(key.encode(), digest_size=16).hexdigest()


def _cost(key: str) -> int:
    return _ENTRY_BYTES + len(key) * (1 if key.isascii() else 4)
