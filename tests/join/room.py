from levbag.join.operator import Join

from levbag.batch.event import Event
from levbag.config.schema import InputConfig, LateLabelsConfig
from levbag.join.entries import Sweep, WaitingCounts
from levbag.join.store import WaitingStore
from levbag.join.watermark import Watermark
from levbag_core.learning.learner import Learner
from levbag_core.settings import Settings

WAIT = 1000  # milliseconds


def event(id, label=None, x=1):
    return Event(id, {"x": x}, label), False


def label(id, label):
    return Event(id, {}, label), True


class Room:
    """A join over a real store, committed a turn at a time."""

    def __init__(self, folder, **config):
        self.config = LateLabelsConfig(max_wait=WAIT / 1000, **config)
        self.learner = Learner(Settings(members=1), InputConfig())
        self.store = WaitingStore(folder)
        self.counts, self.sweep = WaitingCounts(), Sweep()
        self.learned, self.batches, self.outcomes = [], [], []

    def join(self, time):
        counts = self.counts, self.sweep, len(self.batches)
        return Join(self.config, self.learner, self.store, Watermark(time), *counts)

    def turn(self, time, *records, stamped=None):
        join = self.join(time)
        join.sweep()
        join.expect(record for record, _ in records)
        answered = [join.take(record, stamped or time, is_label) for record, is_label in records]
        join.expire()
        self.batches.append(join.close())
        count = len(self.batches)
        self.store.apply(self.batches[-1], count, count - 1, count)
        self.learned += [(each.id, each.label) for each in join.learned]
        for kind, counts in (("event", join.report.events), ("label", join.report.labels)):
            self.outcomes += [f"{kind} {name}" for name, n in counts.items() for _ in range(n)]
        assert self.counts == self.store.counts()
        return answered
