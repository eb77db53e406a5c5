"""How long the service keeps its readers waiting, on a real broker on the same machine.

Takeover: a leader and a standby, with default settings, get 200 labeled events a second. The leader
is stopped or killed, and the figure is the time from that signal until the standby has committed a
prediction. The peer is the same with no standby, where a new process is started on a new disk as
soon as the old one has ended.

Snapshot: the service learns wide events of many classes until its model has the size asked for.
The figure is its own `levbag_snapshot_pause_seconds` over several snapshots, beside the time that
this process takes to copy as many bytes with NumPy.
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.report import print_machine, print_table, progress
from benchmarks.service import BROKER_JVM
from benchmarks.streams import STREAMS
from tests.support.broker import LocalBroker
from tests.support.service import Service
from tests.support.topics import create_topic, send, unique_name

REPEATS = 3
FEATURES = 2000


def new_config(broker: LocalBroker) -> dict[str, Any]:
    name = unique_name("trial")
    return {
        "name": name,
        "kafka": {"bootstrap.servers": broker.bootstrap},
        "topics": {"events": create_topic(broker.bootstrap, f"{name}-events")},
        "snapshots": {"url": str(broker.folder / "snapshots")},
    }


def steady_events(done: threading.Event) -> Iterator[bytes]:
    for event in STREAMS["electricity"]().json_events(1_000_000):
        if done.wait(0.005):
            return
        yield event


def takeover_seconds(broker: LocalBroker, kill: bool, standby: bool) -> float:
    config, done = new_config(broker), threading.Event()
    first, second = (Service(config, broker.folder / unique_name("replica")) for _ in range(2))
    with ThreadPoolExecutor(1) as pool, ExitStack() as cleanup:
        cleanup.callback(done.set)
        cleanup.callback(second.kill)
        pool.submit(send, broker.bootstrap, config["topics"]["events"], steady_events(done))
        cleanup.enter_context(first).wait_leading()
        if standby:
            second.start().wait_until(lambda: second.status()["state"] == "standby")
        learned = first.status()["learned"]
        first.wait_until(lambda: first.status()["learned"] > learned + 400)
        signalled = time.monotonic()
        first.process.kill() if kill else first.process.terminate()
        if not standby:
            first.wait()
            second.start()
        second.wait_until(lambda: second.status()["predictions"] > 0)
        return time.monotonic() - signalled


def report_takeover(broker: LocalBroker) -> None:
    rows = []
    for name, kill in (("SIGTERM", False), ("kill -9", True)):
        progress(f"Taking over after {name}")
        cold = takeover_seconds(broker, kill, standby=False)
        warm = max(takeover_seconds(broker, kill, standby=True) for _ in range(REPEATS))
        rows.append([name, f"{warm:.2f}", f"{cold:.2f}", f"{warm / cold:.2f}"])
    header = ["After", f"Standby, worst of {REPEATS}, s", "New process, s", "Ratio"]
    print_table("From the signal to the successor's first prediction", header, rows)


def report_snapshot(broker: LocalBroker, megabytes: int) -> None:
    config, random = new_config(broker), np.random.default_rng(1)
    config["snapshots"] |= {"every": "2s", "keep": 2}

    def teach(classes: range) -> None:
        events = ({"x": random.random(FEATURES).tolist(), "label": label} for label in classes)
        learned = service.status()["learned"] + len(classes)
        send(broker.bootstrap, config["topics"]["events"], events)
        service.wait_until(lambda: service.status()["learned"] == learned)

    progress(f"Growing a model to {megabytes} MB")
    pauses, copies, classes = [], [], 0
    with Service(config, broker.folder / config["name"]) as service:
        service.wait_leading()
        while (size := service.status()["model_bytes"]) < megabytes * 1e6:
            teach(range(classes, classes := classes + 8))
        block = np.ones(size, np.uint8)
        for _ in range(3 * REPEATS):
            teach(range(1))
            stored = service.log().count("Stored a snapshot")
            service.wait_until(lambda n=stored: service.log().count("Stored a snapshot") > n)  # type: ignore[misc]
            pauses.append(service.metric("levbag_snapshot_pause_seconds") * 1000)
            started = time.perf_counter()
            block.copy()
            copies.append((time.perf_counter() - started) * 1000)
    rows = [
        [name, f"{statistics.median(times):.0f}", f"{max(times):.0f}", f"{ratio:.1f}"]
        for name, times in (("NumPy copy", copies), ("Snapshot", pauses))
        if (ratio := statistics.median(times) / statistics.median(copies))
    ]
    title = f"The loop's pause for a model of {size / 1e6:.0f} MB"
    print_table(title, ["", "Median ms", "Worst ms", "Times a copy"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["takeover", "snapshot"])
    parser.add_argument("--megabytes", type=int, default=200, help="of the model to snapshot")
    options = parser.parse_args()

    with (
        tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder,
        LocalBroker(Path(folder), java_options=BROKER_JVM) as broker,
    ):
        if options.only != "snapshot":
            report_takeover(broker)
        if options.only != "takeover":
            report_snapshot(broker, options.megabytes)
    print_machine("levbag", "confluent-kafka")


if __name__ == "__main__":
    main()
