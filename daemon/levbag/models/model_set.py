"""The champion and its challengers, run as one."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from levbag.batch.events import NONE, EventBatch
from levbag.batch.predictions import PredictionBatch
from levbag.config.input import InputConfig
from levbag.config.schema import CHAMPION, FORMER
from levbag.features.raw_fields import RawFields
from levbag.models.challenger import Challenger
from levbag.models.decisions import decisions_of, wanted_decisions
from levbag.models.spec import ModelSpec, new_aggregates
from levbag_core.aggregates.aggregates import Aggregates
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.spellings import Matching
from levbag_core.encoding.table import MOST_CELLS, Mask, Rows
from levbag_core.inputs.example import NO_LABEL
from levbag_core.learning.flagger import Flagger
from levbag_core.learning.learner import STORED, Learner, Steps

_UNDO = "is kept to undo the promotion. When you no longer need that,"


@dataclass
class ModelSet:
    """The model that serves, those that run in its shadow, and the aggregates that they share."""

    champion: Learner
    input: InputConfig
    challengers: dict[str, Challenger] = field(default_factory=dict)
    aggregates: Aggregates | None = None
    # Requests are answered on another thread. Hold it to run the models or the aggregates.
    lock: threading.RLock = field(default_factory=threading.RLock, init=False, compare=False)
    is_retired: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.match_spellings()

    def match_spellings(self, exactly: bool = False) -> None:
        """A connector may send one column as 0 and 1 in its snapshot, and as booleans after it."""
        usual = Matching.BOOLEANS if self.input.envelope else Matching.ACCENTS
        for learner in (self.champion, *(one.learner for one in self.challengers.values())):
            if not learner.schema.is_literal:
                learner.match(Matching.EXACT if exactly else usual)

    def retire(self) -> None:
        """Frees the models before their successors are built, whoever still refers to the set."""
        with self.lock:
            self.is_retired = True
            del self.champion, self.challengers, self.aggregates

    @property
    def most_rows(self) -> int:
        """How many to run at once, so that no table outgrows its bound."""
        computed = len(self.aggregates.layout.features) if self.aggregates else 1
        others = [one.learner.most_rows for one in self.challengers.values()]
        return min(self.champion.most_rows, MOST_CELLS // computed, *others)

    @property
    def flaggers(self) -> dict[str, Flagger]:
        """Of the models that have a `flag_rate`, by `CHAMPION` or `Challenger.key`."""
        found = {CHAMPION: self.champion.flagger} if self.champion.flagger else {}
        for one in self.challengers.values():
            if one.learner.flagger:
                found[one.key] = one.learner.flagger
        return found

    def champion_warnings(self) -> list[str]:
        definitions = self.aggregates.layout.definitions if self.aggregates else ()
        return self.champion.warnings(RawFields(self.input, definitions).is_computed)

    def export_aggregates(self) -> State | None:
        return self.aggregates.export() if self.aggregates else None

    def run(
        self, batch: EventBatch, answered_at: Rows, reasons: int = 0
    ) -> tuple[PredictionBatch, Mask]:
        """Runs each row as one of `Steps`. Returns the rows' answers, and which were learned.

        The champion goes first, so a label that it has no room for reaches no challenger.
        """
        steps = self._steps(batch, batch.labels.tolist(), answered_at)
        stored = batch.answers
        outcome = self.champion.run(steps, stored.champion if stored else None, reasons)
        is_learned = outcome.classes != NO_LABEL
        if self.challengers:
            steps = steps._replace(labels=np.where(is_learned, batch.labels, NONE).tolist())
        answers = {
            one.key: one.run(
                steps, stored.of(one.key) if stored else None, outcome, self.champion.classes
            )
            for one in self.challengers.values()
        }
        return PredictionBatch(outcome.answers, answers), is_learned

    def relearn(self, examples: EventBatch, is_exact: bool) -> None:
        """Learns examples from the journal, and matches spellings as their writer did."""
        if is_exact:
            self.match_spellings(exactly=True)
        self.run(examples, np.full(len(examples), STORED))
        if is_exact:
            self.match_spellings()

    def answer(self, batch: EventBatch, reasons: int = 0) -> PredictionBatch:
        """Predicts each row, whether or not it has a label, and changes nothing."""
        steps = self._steps(batch, [None] * len(batch), np.arange(len(batch)))
        others = {one.key: one.learner.answer(steps) for one in self.challengers.values()}
        return PredictionBatch(self.champion.answer(steps, reasons), others)

    def _steps(self, batch: EventBatch, labels: list[str | None], answered_at: Rows) -> Steps:
        keys = np.where(batch.has_id, batch.ids, batch.times) if self.flaggers else None
        return Steps(batch.features, labels, batch.weights, answered_at, keys)


@dataclass(kw_only=True)
class DeployedModels(ModelSet):
    """A service's models, with the config that was last applied to them."""

    spec: ModelSpec
    diverged_at: int | None = None  # the first batch whose digest was not ours

    @classmethod
    def restore(
        cls,
        spec: ModelSpec,
        champion: Learner,
        challengers: Mapping[str, State],
        aggregates: State | None = None,
    ) -> DeployedModels:
        declared, window = spec.input_config.declared, spec.window
        others = {
            name: Challenger(name, one, declared, window) for name, one in challengers.items()
        }
        history = new_aggregates(spec.definitions, spec.aggregates_memory, aggregates)
        return cls(champion, spec.input_config, others, history, spec=spec)

    def warnings(self) -> list[str]:
        """Those about the set. Each learner has its own."""
        found = [
            f"The challenger {name} has had no room for some class: "
            + (
                f"it has reached the limit of {limits.CLASSES} classes"
                if len(challenger.learner.classes) >= limits.CLASSES
                else "raise its max_memory"
            )
            for name, challenger in self.challengers.items()
            if challenger.standing.unlearned
        ]
        if self.diverged_at is not None:
            found.append(
                f"This replica's models differ from the leader's after batch {self.diverged_at}, "
                "so its predictions may too. Give every replica the same kind of CPU and version "
                "of levbag, and restart this one: it then starts from the leader's snapshot"
            )
        return found + self.memory_warnings()

    def memory_warnings(self) -> list[str]:
        if sum(one.settings.memory_bytes for one in self.learners) <= self._configured_bytes:
            return []
        start = "The models may take more memory than the config shows, as the"
        return [
            f"{start} challenger {name} has a max_memory of {one.learner.settings.max_memory} and "
            + ("no entry: add one to `challengers`, or" if name != FORMER else _UNDO)
            + f" run `levbag remove-challenger {name}`"
            for name, one in self.challengers.items()
            if name not in self.spec.challengers
        ] or [
            f"{start} champion has kept a max_memory of {self.champion.settings.max_memory}: "
            "give `model` its settings"
        ]

    def digest(self) -> int:
        """A checksum of counts, sizes and names, which needs no export.

        Replicas in step have the same one. Models that differ soon differ in their trees' sizes.
        """
        figures = [
            (one.tally, one.drifts, one.nbytes, one.feature_types, one.classes)
            for one in self.learners
        ]
        sums = [self.aggregates.digest()] if self.aggregates else []
        flags = [one.flagger.progress.budget for one in self.learners if one.flagger]
        return zlib.crc32(msgspec.json.encode([*figures, *sums, *flags]))

    @property
    def learners(self) -> list[Learner]:
        return [self.champion, *(one.learner for _, one in sorted(self.challengers.items()))]

    @cached_property
    def _configured_bytes(self) -> int:
        configured = [self.spec.settings, *self.spec.challenger_settings.values()]
        return sum(settings.memory_bytes for settings in configured)

    @property
    def is_aligned(self) -> bool:
        """Whether each challenger has the champion's decisions, where it has none of its own."""
        entries, champion = self.spec.challenger_settings, self.champion.settings
        return all(
            wanted_decisions(one.standing, entries.get(name), champion)
            in (None, decisions_of(one.learner.settings))
            for name, one in self.challengers.items()
        )

    def export_challengers(self) -> dict[str, State]:
        return {name: challenger.export() for name, challenger in self.challengers.items()}
