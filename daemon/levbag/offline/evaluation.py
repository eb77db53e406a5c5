"""Test-then-train over a source, through the service's own decoder and learner."""

from collections.abc import Iterator
from itertools import islice

from levbag.errors import BadUsage
from levbag.events.decoder import Decoder
from levbag.events.event import BadEvent, Event
from levbag.events.learner import Learner
from levbag.offline.readers.table import BadRow
from levbag.offline.source import Source
from levbag_core.settings import Settings

_BATCH_ROWS = 1024
_BYTE_SECONDS_PER_RAM_HOUR = 2**30 * 3600
_FIGURES = (
    "accuracy",
    "kappa",
    "kappa_majority",
    "kappa_temporal",
    "log_loss",
    "roc_auc",
    "average_precision",
)


class Evaluation:
    """One pass of one model over one source."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.learner = Learner(settings, source.input)
        self._source = source
        self._settings = settings
        self._events = 0
        self._byte_seconds = 0.0

    def served(self) -> Iterator[Event]:
        """Each event in order, with `served` set as the service would have answered it.

        What the service would send to its dead letters is added to the source's rejections.
        """
        decoder, learner = Decoder(self._source.input), self.learner
        records = self._source.records()
        while batch := list(islice(records, _BATCH_ROWS)):
            seconds_before = learner.model_seconds
            events = []
            for line, key, value in batch:
                try:
                    event = decoder.decode(value, key)
                    learner.serve(event)
                except BadEvent as error:
                    self._source.rejections.add(BadRow(line, error.detail))
                else:
                    events.append(event)
            learner.flush()
            self._events += len(events)
            self._byte_seconds += learner.nbytes * (learner.model_seconds - seconds_before)
            yield from events

    def summary(self) -> dict[str, object]:
        """The object that `evaluate --json` prints. Raises `BadUsage` if nothing was learned."""
        source, learner = self._source, self.learner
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
            **{figure: getattr(quality, figure) for figure in _FIGURES},
            "drifts": learner.drifts,
            "model_bytes": learner.nbytes,
            "ram_hours": self._byte_seconds / _BYTE_SECONDS_PER_RAM_HOUR,
            "seconds": learner.model_seconds,
        }
