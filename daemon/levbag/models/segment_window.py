"""Which segment each label in the champion's quality window belongs to."""

from collections import deque
from itertools import compress

import msgspec
import zstandard

from levbag.batch.events import EventBatch
from levbag.features.segments import segments_of
from levbag.observability.segments import MISSING, SegmentedWindow
from levbag_core.features.input_rules import feature_name
from levbag_core.learning.learner import Learner


class StoredSegments(msgspec.Struct):
    """A `SegmentWindow` in a snapshot. It is a stored format."""

    field: str
    names: bytes  # a list, as MessagePack compressed with Zstandard


class SegmentWindow:
    """The segments of the latest labels that the champion has scored, oldest first.

    The champion's own window has what was predicted for them, and the two end at the same label.
    Either may be the longer: ours starts when `metrics.by` is set, and that one at each generation.
    """

    def __init__(self, field: str, window: int, stored: StoredSegments | None = None) -> None:
        self.field = feature_name(field)
        self.names: deque[str] = deque(maxlen=window)
        self.has_seen_field = False  # in an event that this process has led
        if stored is not None and stored.field == self.field:
            self.names += msgspec.msgpack.decode(zstandard.decompress(stored.names), type=list[str])

    def add(self, learned: EventBatch) -> None:
        """Give it all that the champion learns, with the answers that were served."""
        is_scored = learned.predictions.champion.is_given.tolist()
        self.names += compress(segments_of(learned, self.field), is_scored)

    def look_for_field(self, events: EventBatch) -> None:
        if not self.has_seen_field:
            self.has_seen_field = bool(set(segments_of(events, self.field)) - {MISSING})

    def beside(self, champion: Learner) -> SegmentedWindow:
        """The labels that both windows have."""
        quality, names = champion.quality, list(self.names)
        scored = quality.latest(len(names))
        del names[: len(names) - len(scored.truth)]
        return SegmentedWindow(self.field, names, scored, champion.classes, quality.positive)

    def export(self) -> StoredSegments:
        packed = msgspec.msgpack.encode(list(self.names))
        return StoredSegments(self.field, zstandard.compress(packed))
