"""The label join over a real store, with a list for its journal."""

from levbag.config.late_labels import LateLabelsConfig
from levbag.join.entries import Sweep, WaitingCounts, decode_entries
from levbag.join.join import Join
from levbag.join.rules import JoinSettings, JoinState
from levbag.join.store import WaitingStore
from levbag.join.watermark import Watermark
from tests.support.pipeline import LateLabel, LocalPipeline

WAIT = 1000  # milliseconds


def event(id, label=None, x=1):
    return {"id": id, "x": x, "label": label}


def label(id, label):
    return LateLabel(id=id, label=label)


class LocalJoin:
    """Runs a transaction at a time, as the leader does, and keeps all that came of them."""

    def __init__(self, folder, pipeline=None, **config):
        self.config = LateLabelsConfig(max_wait=WAIT / 1000, **config)
        self.pipeline = pipeline or LocalPipeline({"members": 1})
        self.store = WaitingStore(folder)
        self.counts, self.sweep = WaitingCounts(), Sweep()
        self.results, self.journal, self.outcomes = [], [], []

    @property
    def learned(self):
        """Each event's id and label."""
        batches = [result.learned for result in self.results]
        return [pair for batch in batches for pair in zip(batch.ids, batch.labels, strict=True)]

    def entries(self, *ids):
        return decode_entries(self.store.get(ids))

    def begin(self, time):
        state = JoinState(Watermark(time), self.counts, self.sweep, len(self.journal))
        join = Join(JoinSettings.of(self.config), self.store, state)
        join.sweep()
        return join

    def decode(self, records, time):
        batches = self.pipeline.decode(records, time=time)
        return [b.with_inline_labels() for b in batches] if self.config.inline else batches

    def commit(self, time, *records, stamped=None):
        """Returns what `LocalPipeline.process` does."""
        return self.commit_batches(time, self.decode(records, stamped or time), len(records))

    def commit_batches(self, time, batches, count):
        join = self.begin(time)
        answers = self.pipeline.process(batches, count, join)
        self.results += self.pipeline.results
        for due in join.due():
            self.pipeline.process([due], 0, join)
            self.results += self.pipeline.results
        self.finish(join)
        return answers

    def finish(self, join):
        self.journal.append(join.close())
        count = len(self.journal)
        self.store.apply(self.journal[-1], count, count - 1, count)
        for kind, counts in (("event", join.report.events), ("label", join.report.labels)):
            self.outcomes += [f"{kind} {name}" for name, n in counts.items() for _ in range(n)]
        assert self.counts == self.store.counts()
