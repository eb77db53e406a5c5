"""Test-then-train over a source, through the service's own decoder and learner."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.schema import LateLabelsConfig
from levbag.errors import BadUsage
from levbag.events.learner import Learner
from levbag.offline.decoding import SourceRecord
from levbag.offline.delay import DelayLine, check_can_join
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.routes import Route, open_route
from levbag.offline.source import Source
from levbag_core.settings import Settings

_BATCH_ROWS = 1024
_BYTE_SECONDS_PER_RAM_HOUR = 2**30 * 3600
FIGURES = (
    "accuracy",
    "kappa",
    "kappa_majority",
    "kappa_temporal",
    "log_loss",
    "roc_auc",
    "average_precision",
)


class Watcher(Protocol):
    """Looks at the learner on the way. It may flush the learner, which changes no result."""

    def is_due(self) -> bool:
        """Asked before each row."""

    def look(self, learner: Learner, upcoming: Iterator[Event]) -> None:
        """`upcoming` has some of the next events, which the learner has not met."""


class _Withheld(NamedTuple):
    line: int
    event: Event
    label: str


class Evaluation:
    """One pass of one model over one source. Each label is revealed `delay` events later."""

    def __init__(
        self,
        source: Source,
        settings: Settings,
        late_labels: LateLabelsConfig | None = None,
        delay: int | None = None,
    ) -> None:
        has_default = late_labels is not None and late_labels.default_label is not None
        if has_default and delay is None:
            raise BadUsage(
                "With late_labels.default_label each event is learned when its wait ends, and a "
                "file has no clock: give the wait in events, with --delay N."
            )
        self._wait, delay = (delay or 0, 0) if has_default else (0, delay or 0)
        if late_labels is not None:
            check_can_join(source.input, late_labels, is_delayed=delay > 0)
        self.learner = Learner(settings, source.input)
        self._source = source
        self._settings = settings
        self._late_labels = late_labels
        self._decoder = Decoder(source.input)
        self._withheld = DelayLine[_Withheld](delay) if delay else None
        self._unused_labels: dict[str, int] = {}
        self._events = 0
        self._deletions = 0
        self._byte_seconds = 0.0

    def served(self, watcher: Watcher | None = None) -> Iterator[Event]:
        """Each event in order, with `served` set as the service would have answered it.

        What the service would send to its dead letters is added to the source's rejections.
        """
        records = self._source.records()
        with open_route(self.learner, self._late_labels, self._wait) as route:
            while batch := look_ahead(records, _BATCH_ROWS, lambda record: len(record.value))[0]:
                with self._metered():
                    events = self._take(batch, route, watcher)
                self._events += len(events)
                yield from events
            with self._metered():
                for withheld in self._withheld.drain() if self._withheld else ():
                    self._reveal(withheld, route)
                route.settle()
                route.end_waits()
            self._unused_labels = route.unused_labels()

    def _take(
        self, batch: list[SourceRecord], route: Route, watcher: Watcher | None
    ) -> list[Event]:
        decoded = [(record.line, self._decode(record)) for record in batch]
        route.expect(event for _, event in decoded if isinstance(event, Event))
        served = []
        for at, (line, event) in enumerate(decoded):
            if watcher is not None and watcher.is_due():
                watcher.look(self.learner, (e for _, e in decoded[at:] if isinstance(e, Event)))
            withheld = None
            try:
                if isinstance(event, BadEvent):
                    raise event
                label = self._withhold(event)
                if route.take(event):
                    served.append(event)
                withheld = None if label is None else _Withheld(line, event, label)
            except Tombstone:
                self._deletions += 1
            except BadEvent as error:
                self._source.rejections.add(BadRow(line, error.detail))
            if self._withheld and (due := self._withheld.push(withheld)):
                self._reveal(due, route)
        route.settle()
        return served

    def _decode(self, record: SourceRecord) -> Event | BadEvent:
        try:
            return self._decoder.decode(record.value, record.key)
        except BadEvent as error:
            return error

    def _withhold(self, event: Event) -> str | None:
        if self._withheld is None:
            return None
        label, event.label = event.label, None
        return label

    def _reveal(self, withheld: _Withheld, route: Route) -> None:
        try:
            route.reveal(withheld.event, withheld.label)
        except BadEvent as error:
            self._source.rejections.add(BadRow(withheld.line, error.detail))

    @contextmanager
    def _metered(self) -> Iterator[None]:
        seconds_before = self.learner.model_seconds
        yield
        self._byte_seconds += self.learner.nbytes * (self.learner.model_seconds - seconds_before)

    def warnings(self) -> list[str]:
        warnings = self.learner.warnings()
        if self._unused_labels:
            counts = ", ".join(f"{count:,} {name}" for name, count in self._unused_labels.items())
            warnings.append(f"the join left labels unlearned: {counts}")
        if self._deletions:
            warnings.append(f"changes that leave no row were skipped: {self._deletions:,}")
        return warnings

    def summary(self) -> dict[str, object]:
        """The object that `evaluate --json` prints. Raises `BadUsage` if nothing was learned."""
        source, learner = self._source, self.learner
        if self._unused_labels and not learner.learned:
            raise BadUsage(f"{source.name}: no label met its event; name the id's column with --id")
        if self._deletions and not self._events and not source.rejections.count:
            raise BadUsage(f"{source.name}: no valid row: every change is a deletion")
        if not self._events or (source.rejections.count and not learner.learned):
            raise BadUsage(f"{source.name}: {source.rejections.explain_no_valid_row()}")
        if not learner.learned:
            raise BadUsage(f"{source.name}: no row has a label; name its column with --label")
        quality = learner.quality.summary()
        return {
            "learner": self._settings.learner,
            "events": self._events,
            "rejected": source.rejections.count,
            "learned": learner.learned,
            **{figure: getattr(quality, figure) for figure in FIGURES},
            "precision": dict(zip(learner.classes, quality.precision, strict=False)),
            "recall": dict(zip(learner.classes, quality.recall, strict=False)),
            "drifts": learner.drifts,
            "model_bytes": learner.nbytes,
            "ram_hours": self._byte_seconds / _BYTE_SECONDS_PER_RAM_HOUR,
            "seconds": learner.model_seconds,
        }
