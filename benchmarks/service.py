"""Throughput and latency of `levbag run` beside a plain loop around River, on a real broker.

Both learn leveraging bagging of 25 Hoeffding trees from the same labeled JSON events, Electricity
with every feature as a number, on one partition. levbag has its default settings: transactions,
journal, snapshots and metrics. The peer is river_loop.py, which stops if River leaves its Rust
trees. They run one after the other, with Apache Kafka on the same machine and nothing pinned.

Throughput: the contender drains a backlog, in which the stream repeats, while nothing else reads.
The broker stamps each prediction as it appends it. Afterwards a `read_committed` reader checks that
each event has one, and the rate is taken from their stamps, leaving out the first tenth as warm-up.

Latency: events are sent at a steady rate, and each is timed from the moment when it was due to be
sent until a `read_committed` reader has its prediction. The first seconds are left out as warm-up.
"""

import argparse
import json
import sys
import tempfile
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from confluent_kafka import Producer, TopicPartition
from numpy.typing import NDArray

from benchmarks import river_loop
from benchmarks.report import print_machine, print_table, progress
from benchmarks.streams import STREAMS, Stream
from tests.support.broker import LocalBroker
from tests.support.process import ServerProcess
from tests.support.service import Service
from tests.support.topics import committed_reader, create_topic, read_committed, send, unique_name

BROKER_JVM = ("-Xms1g", "-Xmx1g")  # Unlike the tests' broker, this one gets the full compiler.
WARM_UP_SECONDS = 10
PATIENCE = 600  # Seconds.


@dataclass(frozen=True)
class Trial:
    """The topics and the folder of one measurement."""

    bootstrap: str
    folder: Path
    events: str
    predictions: str

    @classmethod
    def on(cls, broker: LocalBroker) -> Self:
        name = unique_name("trial")
        stamped = {"message.timestamp.type": "LogAppendTime"}
        events = create_topic(broker.bootstrap, f"{name}-events")
        predictions = create_topic(broker.bootstrap, f"{name}-predictions", config=stamped)
        return cls(broker.bootstrap, broker.folder / name, events, predictions)


class Levbag(Service):
    def __init__(self, trial: Trial, input: Mapping[str, str] | None = None) -> None:
        config = {
            "input": input or {},
            "name": trial.folder.name,
            "kafka": {"bootstrap.servers": trial.bootstrap},
            "topics": {"events": [trial.events], "predictions": trial.predictions},
            "model": {"learner": "leveraging-bagging", "members": river_loop.MEMBERS},
        }
        super().__init__(config, trial.folder)

    def start(self) -> Self:
        return super().start().wait_leading()


class River(ServerProcess):
    def __init__(self, trial: Trial) -> None:
        super().__init__(trial.folder / "river.log")
        self._arguments = [trial.bootstrap, trial.events, trial.predictions]

    def start(self) -> Self:
        self._spawn([sys.executable, "-P", river_loop.__file__, *self._arguments])
        self.wait_until(lambda: river_loop.READY in self.log())
        return self


Contender = Callable[[Trial], ServerProcess]
CONTENDERS: dict[str, Contender] = {"River loop": River, "levbag": Levbag}


def throughput(contender: Contender, trial: Trial, events: Iterable[bytes], count: int) -> float:
    """Events a second."""
    send(trial.bootstrap, trial.events, events)
    with contender(trial) as server:
        wait_for_offset(server, trial, count)
        predictions = read_committed(trial.bootstrap, trial.predictions, count, PATIENCE)
    if len(predictions) != count:
        raise RuntimeError(f"{count} events got {len(predictions)} predictions")
    stamps = [prediction.timestamp()[1] / 1000 for prediction in predictions]
    start = stamps[count // 10]
    return (count - bisect_right(stamps, start)) / (stamps[-1] - start)


def wait_for_offset(server: ServerProcess, trial: Trial, offset: int) -> None:
    """Ask only for the topic's end, since reading it would take CPU from the contender."""
    partition = TopicPartition(trial.predictions, 0)
    with committed_reader(trial.bootstrap, trial.predictions) as reader:
        reader.unassign()
        server.wait_until(
            lambda: reader.get_watermark_offsets(partition)[1] >= offset, PATIENCE, interval=0.25
        )


def latencies(
    contender: Contender, trial: Trial, stream: Stream, rate: int, seconds: int
) -> NDArray[np.float64]:
    """Milliseconds, for each event after the warm-up."""
    events = list(stream.json_events(rate * (WARM_UP_SECONDS + seconds)))
    with contender(trial) as server, ThreadPoolExecutor(1) as pool:
        due = time.perf_counter() + 1 + np.arange(len(events)) / rate
        sending = pool.submit(send_when_due, trial, events, due)
        seen = arrival_times(server, trial, len(events))
        sending.result()
    return (seen - due)[rate * WARM_UP_SECONDS :] * 1000


def send_when_due(trial: Trial, events: list[bytes], due: NDArray[np.float64]) -> None:
    producer = Producer({"bootstrap.servers": trial.bootstrap})
    producer.list_topics(trial.events, timeout=PATIENCE)
    for event, moment in zip(events, due.tolist(), strict=True):
        time.sleep(max(0.0, moment - time.perf_counter()))
        producer.produce(trial.events, event)
        producer.poll(0)
    producer.flush(PATIENCE)


def arrival_times(server: ServerProcess, trial: Trial, count: int) -> NDArray[np.float64]:
    """When a `read_committed` reader got each event's prediction, by the event's id."""
    seen: dict[int, float] = {}
    deadline = time.monotonic() + PATIENCE
    with committed_reader(trial.bootstrap, trial.predictions) as reader:
        while len(seen) < count:
            message = reader.poll(1)
            if message is not None and not message.error():
                seen[int(json.loads(message.value() or b"")["id"])] = time.perf_counter()
            elif not server.running or time.monotonic() > deadline:
                raise RuntimeError(f"{len(seen)} of {count} predictions came:\n{server.log()}")
    return np.array([seen[index] for index in range(count)])


def report_throughput(broker: LocalBroker, stream: Stream, repeats: int) -> None:
    # River gets the stream once, which takes it about as long as all the repeats take levbag.
    counts = {"River loop": len(stream.rows), "levbag": len(stream.rows) * repeats}
    rates = {}
    for name, contender in CONTENDERS.items():
        progress(f"{name}: draining {counts[name]:,} events")
        rates[name] = throughput(
            contender, Trial.on(broker), stream.json_events(counts[name]), counts[name]
        )
    rows = [
        [name, f"{counts[name]:,}", f"{rate:,.0f}", f"{rate / rates['River loop']:.1f}"]
        for name, rate in rates.items()
    ]
    print_table("Draining a backlog", ["", "Events", "Events/s", "Times River"], rows)


def report_latency(broker: LocalBroker, stream: Stream, rate: int, seconds: int) -> None:
    figures = {}
    for name, contender in CONTENDERS.items():
        progress(f"{name}: {rate:,} events/s for {WARM_UP_SECONDS + seconds} s")
        measured = latencies(contender, Trial.on(broker), stream, rate, seconds)
        figures[name] = np.percentile(measured, [50, 99, 100])
    peer_p99 = figures["River loop"][1]
    rows = [
        [name, f"{p50:,.1f}", f"{p99:,.1f}", f"{most:,.1f}", f"{p99 / peer_p99:.2f}"]
        for name, (p50, p99, most) in figures.items()
    ]
    title = f"From produce to a visible prediction, at {rate:,} events/s for {seconds} s"
    print_table(title, ["", "p50 ms", "p99 ms", "Max ms", "p99, times River"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["throughput", "latency"])
    parser.add_argument("--repeats", type=int, default=45, help="of the stream in levbag's backlog")
    parser.add_argument("--rate", type=int, default=1000, help="events a second, for latency")
    parser.add_argument("--seconds", type=int, default=30, help="over which latency is measured")
    options = parser.parse_args()

    stream = STREAMS["electricity"]()
    with (
        tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder,
        LocalBroker(Path(folder), java_options=BROKER_JVM) as broker,
    ):
        if options.only != "latency":
            report_throughput(broker, stream, options.repeats)
        if options.only != "throughput":
            report_latency(broker, stream, options.rate, options.seconds)
    print_machine("levbag", "numba", "river", "confluent-kafka")


if __name__ == "__main__":
    main()
