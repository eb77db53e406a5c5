"""`levbag demo PAYMENTS`: the payments with their late labels, a config, and figures for fraud."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator

import msgspec

from levbag.cli import figures
from levbag.cli.demo_display import Reading
from levbag.cli.demo_service import EVENTS_TOPIC, LABELS_TOPIC, Scenario
from levbag.offline.decoding import SourceRecord
from levbag.offline.readers.cells import as_texts
from levbag.offline.readers.payments import LABEL_TIME, TIME, PaymentsTable, as_object
from levbag.offline.rejections import Rejections
from levbag_core.generators.payments import FIRST_DAY, PATTERN_DAYS, Payments, pattern_on

_WINDOW = 5000  # labels, of which about 100 are fraud
_FEATURES_SHOWN = 3
_CONFIG = {
    "topics": {"events": EVENTS_TOPIC, "labels": LABELS_TOPIC},
    "input": {"time": TIME, "ignore": ["customer", "terminal"]},
    "aggregates": {
        "customer": {"by": "customer", "of": ["amount"], "over": ["1h", "30d"]},
        "terminal": {"by": "terminal", "over": ["2d"]},
        "pair": {"by": ["customer", "terminal"], "over": ["30d"]},
    },
    "metrics": {"window": _WINDOW},
}


def payments_scenario(name: str, payments: Payments) -> Scenario:
    day_ends: list[int] = []
    return Scenario(
        name, _CONFIG, _records(payments, day_ends), FraudDisplay(day_ends), Rejections()
    )


def _records(payments: Payments, day_ends: list[int]) -> Iterator[tuple[str, SourceRecord]]:
    """Payments and labels in order of time. It adds each day's last row number to `day_ends`."""
    labels: list[tuple[str, SourceRecord]] = []  # a heap by time, as ISO 8601 sorts like text
    for chunk in PaymentsTable(payments).table().chunks:
        day_ends.append(int(chunk.lines[-1]))
        for line, *cells in zip(chunk.lines.tolist(), *map(as_texts, chunk.columns), strict=True):
            payment = as_object(cells)
            while labels and labels[0][0] <= payment[TIME]:
                yield LABELS_TOPIC, heapq.heappop(labels)[1]
            if LABEL_TIME in payment:
                label = msgspec.json.encode({"id": payment["id"], "label": payment.pop("label")})
                heapq.heappush(labels, (payment.pop(LABEL_TIME), SourceRecord(line, None, label)))
            yield EVENTS_TOPIC, SourceRecord(line, None, msgspec.json.encode(payment))
    for _, record in sorted(labels):
        yield LABELS_TOPIC, record


class FraudDisplay:
    """How well fraud is found, on which simulated day. Accuracy says little of so rare a class."""

    legend = f"Average precision of the last {_WINDOW:,} labels", "the fraud changes"

    def __init__(self, day_ends: list[int]) -> None:
        self._day_ends = day_ends

    def charted(self, now: Reading) -> float | None:
        return now.average_precision

    def changes(self, now: Reading) -> int:
        return self._day(now) // PATTERN_DAYS

    def tiles(self, now: Reading, rate: float) -> dict[str, str]:
        return {
            "date": self._date(now),
            "avg prec.": figures.percent(now.average_precision),
            "precision": figures.percent(now.precision.get("fraud")),
            "recall": figures.percent(now.recall.get("fraud")),
            "learned": f"{now.learned:,}",
            "waiting": f"{now.waiting:,}",
        }

    def remarks(self, now: Reading) -> list[str]:
        return [f"Stolen cards now: {pattern_on(self._day(now)).name}", _top_features(now)]

    def line(self, now: Reading, rate: float, lowest: float | None) -> str:
        return (
            f"{self._date(now)}  learned {now.learned:>7,}  waiting {now.waiting:>5,}  "
            f"average precision {figures.percent(now.average_precision):>7}  "
            f"precision {figures.percent(now.precision.get('fraud')):>7}  "
            f"recall {figures.percent(now.recall.get('fraud')):>7}  "
            f"stolen cards: {pattern_on(self._day(now)).name}"
        )

    def summary(self, last: Reading) -> str:
        return (
            f"Learned {figures.events(last.learned)} in {last.seconds:.1f} s, up to "
            f"{self._date(last)}. Still waiting for a label: {last.waiting:,}.\n"
            f"Fraud in the last {min(last.learned, _WINDOW):,} labels: "
            f"average precision {figures.percent(last.average_precision)}, "
            f"precision {figures.percent(last.precision.get('fraud'))}, "
            f"recall {figures.percent(last.recall.get('fraud'))}.\n{_top_features(last)}"
        )

    def _day(self, now: Reading) -> int:
        """That of the latest payment that was answered."""
        return bisect_left(self._day_ends, now.predictions)

    def _date(self, now: Reading) -> str:
        return str(FIRST_DAY.astype("datetime64[D]") + self._day(now))


def _top_features(now: Reading) -> str:
    return f"Top features: {', '.join(now.top_features[:_FEATURES_SHOWN]) or 'none yet'}"
