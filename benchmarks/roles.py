"""The CPU time that an event costs each role, beside `role: all` in the same run.

Each role drains the same backlog of Electricity, as JSON with eight numbers on one partition, with
the default learner and settings. A figure is the process's own CPU time, on all its threads, from
when a tenth of the work is done until all of it is, divided by the events in between. The roles
run one after the other, and the broker's time is not counted.

Every model first learns the stream once, so that nobody predicts with an empty one. With late
labels, each event's label is on a labels topic, stamped ten seconds after it.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks.report import print_machine, print_table, progress
from benchmarks.streams import STREAMS, Stream
from tests.support.broker import LocalBroker
from tests.support.service import Service
from tests.support.topics import create_topic, send, unique_name

LABELED, UNLABELED, LATE = KINDS = ("Labeled", "Unlabeled", "With a late label")
LABEL_DELAY = 10_000  # Milliseconds.
PATIENCE = 600  # Seconds.


class Trial:
    """One model, with or without the label join."""

    def __init__(self, bootstrap: str, folder: Path, stream: Stream, joins: bool) -> None:
        self._bootstrap = bootstrap
        self._name = unique_name("roles")
        self._folder = folder / self._name
        self._events = create_topic(bootstrap, f"{self._name}-events")
        self._labels = [create_topic(bootstrap, f"{self._name}-labels")] if joins else []
        self._rows = map(msgspec.json.decode, stream.json_events(10**9))
        self.labels_sent = 0

    def service(self, role: str) -> Service:
        config = {
            "name": self._name,
            "role": role,
            "kafka": {"bootstrap.servers": self._bootstrap},
            "topics": {"events": [self._events], "labels": self._labels},
            "snapshots": {"url": str(self._folder / "snapshots")},
        }
        return Service(config, self._folder / ("scorer" if role == "scorer" else "leader"))

    def send(self, kind: str, count: int) -> None:
        rows = list(islice(self._rows, count))
        times = range(now := int(time.time() * 1000) - count - LABEL_DELAY, now + count)
        if kind != LABELED:
            labels = [{"id": row["id"], "label": row.pop("label")} for row in rows]
        send(self._bootstrap, self._events, map(msgspec.json.encode, rows), times=times)
        if kind == LATE:
            later = (each + LABEL_DELAY for each in times)
            send(self._bootstrap, self._labels[0], map(msgspec.json.encode, labels), times=later)
        self.labels_sent += 0 if kind == UNLABELED else count


def microseconds(service: Service, field: str, goal: int, count: int) -> float:
    """Runs the service until a field of its /status has risen by `count`, to `goal`."""

    def once_at(mark: float) -> tuple[int, float]:
        service.wait_until(lambda: service.status()[field] >= mark, PATIENCE, interval=0.1)
        # One scrape, so that both figures are of the same moment.
        lines = (line.rpartition(" ") for line in service.get("/metrics").splitlines())
        values = {name.partition("{")[0]: value for name, _, value in lines}
        done = int(float(values[f"levbag_{field}_total"]))
        return done, float(values["process_cpu_seconds_total"])

    with service:
        first, started = once_at(goal - count * 0.9)
        last, ended = once_at(goal)
        service.stop()
    if last - first < count / 2:
        raise RuntimeError("The backlog went too quickly to be timed: raise --events")
    return (ended - started) / (last - first) * 1e6


def measure(trial: Trial, kind: str, count: int) -> tuple[float, float, float | None]:
    """For `all`, a scorer and the learner, which never hears of an event that has no label."""

    def predicting(role: str) -> float:
        return microseconds(trial.service(role), "predictions", count, count)

    def learning(role: str) -> float:
        return microseconds(trial.service(role), "learned", trial.labels_sent, count)

    progress(f"{kind}: {count:,} events for each role")
    trial.send(kind, count)
    whole = predicting("all") if kind == UNLABELED else learning("all")
    trial.send(kind, count)
    return whole, predicting("scorer"), None if kind == UNLABELED else learning("learner")


def warmed_up(bootstrap: str, folder: Path, stream: Stream, joins: bool) -> Trial:
    trial = Trial(bootstrap, folder, stream, joins)
    trial.send(LABELED, len(stream.rows))
    with trial.service("all") as service:
        service.wait_until(lambda: service.status()["learned"] == len(stream.rows), PATIENCE, 0.2)
        service.stop()
    return trial


def row_of(kind: str, whole: float, scorer: float, learner: float | None) -> list[str]:
    row = [kind, f"{whole:.0f}", f"{scorer:.0f}", f"{scorer / whole:.2f}"]
    if learner is None:
        return [*row, "none", "", "no limit", ""]
    rate, scorers = f"{round(1e6 / learner, -2):,.0f}", f"{scorer / learner:.1f}"
    return [*row, f"{learner:.0f}", f"{learner / whole:.2f}", rate, scorers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=150_000, help="in each backlog")
    parser.add_argument("--bootstrap", help="a broker to use, rather than one of its own")
    options = parser.parse_args()

    stream = STREAMS["electricity"]()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="levbag-benchmark-")))
        bootstrap = options.bootstrap or stack.enter_context(LocalBroker(folder)).bootstrap
        plain, joining = (warmed_up(bootstrap, folder, stream, joins) for joins in (False, True))
        rows = [
            row_of(kind, *measure(joining if kind == LATE else plain, kind, options.events))
            for kind in KINDS
        ]
    header = ["Event", "`all`, µs", "Scorer, µs", "Times `all`", "Learner, µs", "Times `all`"]
    header += ["One learner's events/s", "Scorers that fill it"]
    print_table("CPU time per event", header, rows)
    print_machine("levbag", "numba", "confluent-kafka")


if __name__ == "__main__":
    main()
