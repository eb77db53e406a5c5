"""What late labels cost, on a real broker on the same machine.

Throughput: the service, with 25 members of leveraging bagging, drains the same examples as labeled
events, and as events and labels on two topics. Each label is so many events behind its event: few
enough that the event is still in the store's memory, and then so many that it is on disk. The rate
is examples learned a second, by the service's own counter, after the first tenth.
Ids are random-looking, as UUIDs are, which is the hard case for the store.

Memory: the service takes unlabeled events until so many wait, and then the labels of the oldest
few. The figure is the most resident memory that the process ever had, beside that of the same
service with nothing waiting.
"""

import argparse
import hashlib
import re
import tempfile
import time
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path

import msgspec

from benchmarks.report import print_machine, print_table, progress
from benchmarks.service import BROKER_JVM
from benchmarks.streams import STREAMS, Stream
from tests.support.broker import LocalBroker
from tests.support.service import Service
from tests.support.topics import create_topic, send, unique_name

DELAYS = (50_000, 500_000)  # Events.
PATIENCE = 3600  # Seconds.
SAMPLE = 10_000  # Labels, to show that what waits can still be joined.


def records(stream: Stream, total: int, *fields: str) -> Iterator[bytes]:
    """The stream, repeated as needed, with an id and the named fields."""
    features = (dict(zip(stream.features, row, strict=True)) for row in stream.rows.tolist())
    parts = [
        {field: example[field] for field in fields}
        for values, label in zip(features, stream.labels.tolist(), strict=True)
        if (example := {"features": msgspec.Raw(msgspec.json.encode(values)), "label": label})
    ]
    for index, part in enumerate(islice(cycle(parts), total)):
        random_id = hashlib.blake2s(b"%d" % index, digest_size=16).hexdigest()
        yield msgspec.json.encode({"id": random_id, **part})


def deploy(broker: LocalBroker, late: bool) -> tuple[Service, str, str]:
    """A service that isn't started, and its topics of events and of labels."""
    name = unique_name("trial")
    events, labels = (create_topic(broker.bootstrap, f"{name}-{t}") for t in ("events", "labels"))
    config = {
        "name": name,
        "kafka": {"bootstrap.servers": broker.bootstrap},
        "topics": {"events": [events], "labels": [labels] if late else []},
        "model": {"learner": "leveraging-bagging", "members": 25},
    }
    return Service(config, broker.folder / name), events, labels


def learning_rate(broker: LocalBroker, stream: Stream, total: int, delay: int | None) -> float:
    service, events, labels = deploy(broker, late=delay is not None)
    sent = total + (delay or 0)  # So events go on coming until the last label has.
    start = round(time.time() * 1000) - sent  # An event every millisecond, until now.
    fields = ["features", "label"] if delay is None else ["features"]
    send(broker.bootstrap, events, records(stream, sent, *fields), times=count(start))
    if delay is not None:
        send(broker.bootstrap, labels, records(stream, total, "label"), times=count(start + delay))

    def when_learned(least: int) -> tuple[float, int]:
        service.wait_until(lambda: service.status()["learned"] >= least, PATIENCE, interval=0.1)
        return time.monotonic(), service.status()["learned"]

    with service:
        (began, before), (ended, after) = when_learned(total // 10), when_learned(total)
    return (after - before) / (ended - began)


def report_throughput(broker: LocalBroker, stream: Stream, total: int) -> None:
    progress(f"Learning {total:,} examples, labeled and then with late labels")
    cases = {"Labeled events": None} | {f"Labels {n:,} events behind": n for n in DELAYS}
    rates = {name: learning_rate(broker, stream, total, delay) for name, delay in cases.items()}
    labeled = rates["Labeled events"]
    rows = [[name, f"{rate:,.0f}", f"{rate / labeled:.2f}"] for name, rate in rates.items()]
    print_table(f"Learning {total:,} examples", ["", "Examples/s", "Times labeled"], rows)


def peak_bytes(service: Service) -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())
    assert found is not None
    return int(found[1]) * 1024


def report_memory(broker: LocalBroker, stream: Stream, total: int) -> None:
    service, events, labels = deploy(broker, late=True)
    with service:
        idle = peak_bytes(service.wait_leading())
        progress(f"Holding {total:,} events")
        send(broker.bootstrap, events, records(stream, total, "features"))
        service.wait_until(lambda: service.status()["waiting"] == total, PATIENCE, interval=1)
        sample = min(SAMPLE, total)
        send(broker.bootstrap, labels, records(stream, sample, "label"))
        service.wait_until(lambda: service.status()["learned"] == sample, PATIENCE, interval=1)
        full = peak_bytes(service)
        disk = sum(file.stat().st_size for file in (service.folder / "state/waiting").iterdir())
    rows = [
        ["0", f"{idle / 1e6:,.0f}", "1.0", "0"],
        [f"{total:,}", f"{full / 1e6:,.0f}", f"{full / idle:.1f}", f"{disk / 1e6:,.0f}"],
    ]
    print_table("Memory", ["Waiting", "Peak resident MB", "Times idle", "On disk, MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["throughput", "memory"])
    parser.add_argument("--examples", type=int, default=1_000_000, help="to learn, for throughput")
    parser.add_argument("--waiting", type=int, default=10_000_000, help="to hold, for memory")
    options = parser.parse_args()

    stream = STREAMS["electricity"]()
    with (
        tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder,
        LocalBroker(Path(folder), java_options=BROKER_JVM) as broker,
    ):
        if options.only != "memory":
            report_throughput(broker, stream, options.examples)
        if options.only != "throughput":
            report_memory(broker, stream, options.waiting)
    print_machine("levbag", "confluent-kafka", "rocksdict")


if __name__ == "__main__":
    main()
