"""A slow, plain twin of the compiled aggregates: it keeps every event, and adds them up anew."""

import math
from collections import OrderedDict

DAY = 86_400_000


class PlainAggregates:
    """Events are dicts with a `time` in milliseconds. It knows nothing of wrong clocks."""

    def __init__(self, definitions, capacity=math.inf, rated_classes=32):
        self.definitions, self.capacity, self.rated_classes = definitions, capacity, rated_classes
        self.histories = OrderedDict()  # by aggregate and key: its events, and its labels
        self.classes, self.times = [], []

    def event(self, event, counts=True):
        """Returns its features, without those that are missing."""
        features = {}
        for one, key in self._keys(event):
            found = self._features(one, event, *self.histories.get(key, ([], [])))
            features |= {f"{one.name}.{name}": x for name, x in found.items() if x is not None}
            if counts:
                self._use(key)[0].append(event)
        self.times += [event["time"]] * counts
        return features

    def label(self, event, label):
        if label not in self.classes and len(self.classes) < self.rated_classes:
            self.classes.append(label)
        # The clock has the latest time that two events reached, within four of each other.
        times, now = self.times, min(event["time"], max(self.times[-4:]))
        now = max([now, *(min(t, max(times[:n][-4:])) for n, t in enumerate(times) if n)])
        for _, key in self._keys(event):
            labels = self._use(key)[1]
            labels.append((max([now, *(time for time, _ in labels)]), label))

    def _keys(self, event):
        for one in self.definitions:
            if None not in (values := [event.get(field) for field in one.by]):
                yield one, (one.name, *values)

    def _use(self, key):
        self.histories[key] = self.histories.pop(key, ([], []))
        if len(self.histories) > self.capacity:
            self.histories.popitem(last=False)
        return self.histories[key]

    def _features(self, one, event, events, labels):
        features = {}
        # An event that comes late sees its key as of the key's latest event or label.
        now = max([event["time"], *(each["time"] for each in events)])
        label_now = max([event["time"], *(time for time, _ in labels)])
        for name, span in one.over:
            weights = [math.exp((each["time"] - now) / span) for each in events]
            features[f"count.{name}"] = sum(weights)
            for field in one.of:
                values = [each.get(field) for each in events]
                mean = features[f"{field}.mean.{name}"] = weighted_mean(values, weights)
                has_ratio = mean and event.get(field) is not None
                features[f"{field}.ratio"] = event[field] / mean if has_ratio else None
            weights = [math.exp((time - label_now) / span) for time, _ in labels]
            features[f"labels.{name}"] = sum(weights)
            for rated in self.classes:
                hits = [label == rated for _, label in labels]
                features[f"rate.{rated}.{name}"] = weighted_mean(hits, weights)
        if events:
            features["since_last"] = (now - max(each["time"] for each in events)) / 1000
        return features


def weighted_mean(values, weights):
    pairs = [pair for pair in zip(values, weights, strict=True) if pair[0] is not None]
    return sum(x * w for x, w in pairs) / sum(w for _, w in pairs) if pairs else None
