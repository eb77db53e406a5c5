"""One model's answers for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.spellings import ClassIndex
from levbag_core.encoding.table import Mask, Rows

NO_CHOICE = -1
NEVER_ASKED = -1  # in `learned`
NO_MARK = -1  # in `counted`


class Effect(msgspec.Struct, gc=False):
    """How much less probable the predicted class would be if this feature were missing."""

    feature: str
    effect: float


@dataclass(frozen=True, slots=True)
class Predictions:
    """Answers as they were given. Classes go by name, as a later model may have to score them."""

    classes: tuple[str, ...]
    probabilities: NDArray[np.float64]  # [rows, classes]; NaN for a class that was not yet known
    choices: NDArray[np.int32]  # places in `classes`; NO_CHOICE from a model that knew no class
    learned: NDArray[np.int64]  # labels that the model had learned by then
    earlier: NDArray[np.int64]  # its `Learner.earlier`
    reasons: NDArray[np.object_] | None = None  # each a list of `Effect`. They are never stored.
    experts: tuple[str, ...] = ()  # those whose own answers are kept, for stacking to learn from
    by_expert: NDArray[np.float32] | None = None  # [rows, experts, classes]; NaN for no view
    # For answers that a `Flagger` has yet to count, how many it had counted when it decided them.
    counted: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.choices)

    @property
    def is_given(self) -> Mask:
        """False where the model was never asked, such as a challenger that started later."""
        return self.learned > NEVER_ASKED

    @property
    def nbytes(self) -> int:
        """Of the probabilities, with the experts'."""
        return self.probabilities.nbytes + (0 if self.by_expert is None else self.by_expert.nbytes)

    @classmethod
    def blank(cls, rows: int) -> "Predictions":
        """For rows that the model was never asked about."""
        choices, learned = np.full(rows, NO_CHOICE, np.int32), np.full(rows, NEVER_ASKED)
        return cls((), np.empty((rows, 0)), choices, learned, np.zeros(rows, np.int64))

    @classmethod
    def concatenate(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """The rows of each in turn, under the classes of all."""
        if len(parts) == 1:
            return parts[0]
        names = dict.fromkeys(chain.from_iterable(part.classes for part in parts))
        places = {name: place for place, name in enumerate(names)}
        probabilities = np.full((sum(map(len, parts)), len(places)), np.nan)
        choices, start = [], 0
        for part in parts:
            ours = np.array([*map(places.get, part.classes), NO_CHOICE], np.int32)
            probabilities[start : start + len(part), ours[:-1]] = part.probabilities
            choices.append(ours[part.choices])
            start += len(part)
        reasons = None
        if any(part.reasons is not None for part in parts):
            given = [np.full(len(p), None) if p.reasons is None else p.reasons for p in parts]
            reasons = np.concatenate(given)
        experts = tuple(dict.fromkeys(chain.from_iterable(part.experts for part in parts)))
        by_expert = None
        if experts:
            by_expert = np.concatenate([part._by_expert(experts, [*places]) for part in parts])
        counted = None
        if any(part.counted is not None for part in parts):
            marks = [np.full(len(p), NO_MARK) if p.counted is None else p.counted for p in parts]
            counted = np.concatenate(marks)
        return cls(
            tuple(places),
            probabilities,
            np.concatenate(choices),
            np.concatenate([part.learned for part in parts]),
            np.concatenate([part.earlier for part in parts]),
            reasons,
            experts,
            by_expert,
            counted,
        )

    def take(self, rows: Rows | slice) -> "Predictions":
        return Predictions(
            self.classes,
            self.probabilities[rows],
            self.choices[rows],
            self.learned[rows],
            self.earlier[rows],
            None if self.reasons is None else self.reasons[rows],
            self.experts,
            None if self.by_expert is None else self.by_expert[rows],
            None if self.counted is None else self.counted[rows],
        )

    def trimmed(self) -> "Predictions":
        """Without the classes and experts that no row has, such as an earlier model's."""
        is_known = np.ravel(~np.isnan(self.probabilities).all(axis=0))
        places = np.append(np.cumsum(is_known) - 1, NO_CHOICE).astype(np.int32)
        experts, by_expert = self.experts, self.by_expert
        if by_expert is not None:
            has_view = np.ravel(~np.isnan(by_expert).all(axis=(0, 2)))
            experts = tuple(compress(experts, has_view))
            by_expert = by_expert[:, has_view][:, :, is_known] if experts else None
        return replace(
            self,
            classes=tuple(compress(self.classes, is_known)),
            probabilities=self.probabilities[:, is_known],
            choices=places[self.choices],
            experts=experts,
            by_expert=by_expert,
        )

    def predicted(self) -> list[str | None]:
        """Each row's class."""
        names: list[str | None] = np.array([*self.classes, None])[self.choices].tolist()
        return names

    def by_class(self) -> list[dict[str, float]]:
        """Each row's probabilities, of the classes that were known."""
        classes, rows = self.classes, self.probabilities.tolist()
        if np.isnan(self.probabilities).any():
            return [{c: p for c, p in zip(classes, row, strict=True) if p == p} for row in rows]
        return [dict(zip(classes, row)) for row in rows]  # noqa: B905 - a keyword doubles the cost

    def experts_answers(
        self, experts: Sequence[str], classes: Sequence[str]
    ) -> NDArray[np.float32]:
        """[rows, experts, classes] for a model that may spell its classes another way."""
        if tuple(classes[: len(self.classes)]) != self.classes:
            index = ClassIndex(self.classes)
            places = ((index.find(name), name) for name in classes)
            classes = [name if at is None else self.classes[at] for at, name in places]
        return self._by_expert(experts, classes)

    def _by_expert(self, experts: Sequence[str], classes: Sequence[str]) -> NDArray[np.float32]:
        if self.by_expert is not None and ((*experts,), (*classes,)) == (
            self.experts,
            self.classes,
        ):
            return self.by_expert
        answers = np.full((len(self), len(experts), len(classes)), np.nan, np.float32)
        if self.by_expert is not None:
            their_experts, our_experts = _shared_places(experts, self.experts)
            their_classes, our_classes = _shared_places(classes, self.classes)
            known = self.by_expert[:, our_experts[:, None], our_classes]
            answers[:, their_experts[:, None], their_classes] = known
        return answers

    def against(
        self, classes: Sequence[str], truths: NDArray[np.int32]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Each choice as a place in `classes`, and the probability that its true class was given.

        Two models may have met a class in different spellings.
        """
        ours = np.arange(len(self.classes) + 1, dtype=np.int32)
        if tuple(classes[: len(self.classes)]) != self.classes:
            index = ClassIndex(classes)
            places = (index.find(name) for name in self.classes)
            ours[:-1] = [NO_CHOICE if at is None else at for at in places]
        ours[-1] = NO_CHOICE
        is_truth = (ours[:-1] == truths[:, None]) & ~np.isnan(self.probabilities)
        return ours[self.choices], np.where(is_truth, self.probabilities, 0.0).sum(axis=1)


def _shared_places(names: Sequence[str], others: Sequence[str]) -> tuple[Rows, Rows]:
    """Where the names that both have stand in each."""
    places = {name: place for place, name in enumerate(others)}
    pairs = [(place, places[name]) for place, name in enumerate(names) if name in places]
    first, second = np.array(pairs, np.intp).reshape(-1, 2).T
    return first, second
