"""What the aggregates cost for an event, beside River's, and what 10 million keys take.

Speed: card-fraud's customers and terminals, each with the amount's mean over 1, 7 and 30 days.
Events and labels come in the order of their times, 4,096 at a time, with their fields already
decoded into numbers. An event's cost includes its label's. River gives the count, the mean and the
fraud rate over the same spans, with rolling windows, on the first events. All are in CPU time, and
the best of three passes counts.

Memory: each run is a new process, which gets one event for each key.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.event_streams import EventStream, read_stream
from benchmarks.report import peak_resident_bytes, print_machine, print_table
from levbag.batch.events import EventBatch
from levbag.config.schema import Sections
from levbag.features.raw_fields import RawFields
from levbag_core.aggregates.aggregates import Aggregates, Occurrences, warm_up_aggregates
from levbag_core.encoding.table import Table
from levbag_core.settings import parse_size

_AT_ONCE = 4096
_DAYS = (1, 7, 30)
_KEYS = ("customer", "terminal")
_RIVER_EVENTS = 100_000
_PASSES = 3


def config_for(*keys: str) -> Sections:
    over = [f"{days}d" for days in _DAYS]
    aggregates = {key: {"by": key, "of": "amount", "over": over} for key in keys}
    return Sections.model_validate({"input": {"time": "time"}, "aggregates": aggregates})


def levbag_seconds(stream: EventStream) -> tuple[float, float]:
    """For the times and the keys' hashes; and for the sums."""
    config = config_for(*_KEYS)
    fields, aggregates = RawFields(config.input, config.definitions), _new(config, "256MiB")
    raw = {name: stream.columns[name].astype(np.float64) for name in (*_KEYS, "amount")}
    table = Table.from_columns(raw | {"time": stream.times.astype(np.float64)})
    batches = [_batch(table.take(part)) for part in _parts(len(table))]
    started = time.process_time()
    found = [fields.read(batch).aggregate_inputs for batch in batches]
    reading = time.process_time() - started

    inputs, (rows, is_label) = Table.concatenate(list(filter(None, found))), stream.order()
    labels = np.where(is_label, stream.labels.astype(str).astype(object)[rows], np.array(None))
    parts = [Occurrences(inputs.take(rows[part]), labels[part]) for part in _parts(len(rows))]
    started = time.process_time()
    for part in parts:
        aggregates.run(part, np.ones(len(part.labels), np.bool_))
    return reading, time.process_time() - started


def river_seconds(stream: EventStream) -> float:
    from river import feature_extraction, stats, utils

    def windows(field: str, statistic: Callable[[], Any]) -> list[Any]:
        spans = [timedelta(days) for days in _DAYS]
        rolling = [(key, utils.TimeRolling(statistic, span)) for key in _KEYS for span in spans]
        return [feature_extraction.Agg(field, key, how) for key, how in rolling]

    of_events = windows("one", stats.Sum) + windows("amount", stats.Mean)
    of_labels = windows("label", stats.Mean)
    rows, is_label = stream.order()
    columns = {name: stream.columns[name].tolist() for name in (*_KEYS, "amount")}
    columns |= {"label": stream.labels.tolist(), "one": [1] * len(stream)}
    times = np.where(is_label, stream.label_times[rows], stream.times[rows]).astype("M8[ms]")
    events = [{name: column[row] for name, column in columns.items()} for row in rows.tolist()]
    steps = list(zip(events, times.tolist(), is_label.tolist(), strict=True))
    started = time.process_time()
    for event, when, late in steps:
        for aggregate in () if late else of_events + of_labels:
            aggregate.transform_one(event)
        for aggregate in of_labels if late else of_events:
            aggregate.learn_one(event, t=when)
    return time.process_time() - started


def hold_keys(count: int, memory: str) -> list[str]:
    """A row of the table of memory."""
    config = config_for("customer")
    fields = RawFields(config.input, config.definitions)
    warm_up_aggregates()
    before, started, aggregates = peak_resident_bytes(), time.process_time(), _new(config, memory)
    for part in _parts(count):
        keys = np.arange(*part.indices(count), dtype=np.float64)
        table = Table.from_columns({"customer": keys, "amount": keys, "time": 1.7e9 + keys})
        inputs = fields.read(_batch(table)).aggregate_inputs
        assert inputs is not None
        aggregates.run(Occurrences(inputs, np.full(len(keys), None)), np.ones(len(keys), np.bool_))
    seconds, growth = time.process_time() - started, peak_resident_bytes() - before
    held, sizes = aggregates.key_counts["customer"], (aggregates.nbytes, growth)
    if aggregates.nbytes > aggregates.memory:
        sys.exit("The bound was broken.")
    shown = [f"{size / 2**20:,.1f}" for size in sizes]
    return [memory, f"{count:,}", f"{held:,}", *shown, f"{1e6 * seconds / count:.2f}"]


def _new(config: Sections, memory: str) -> Aggregates:
    return Aggregates(config.definitions, parse_size(memory))


def _batch(table: Table) -> EventBatch:
    return EventBatch.of([None] * len(table), features=table)


def _parts(count: int) -> Iterator[slice]:
    return (slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=10_000_000, help="0 leaves that part out")
    options = parser.parse_args()

    rows = []
    for memory in ("256MiB", "2GiB") if options.keys else ():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows.append(process.submit(hold_keys, options.keys, memory).result())
    header = ["aggregates_memory", "Keys", "Held", "Table, MiB", "Process grew by, MiB", "µs a key"]
    if rows:
        print_table("Distinct keys", header, rows)

    stream = read_stream("card-fraud")
    warm_up_aggregates()
    passes = [levbag_seconds(stream) for _ in range(_PASSES)]
    reading, summing = 1e6 * np.min(passes, axis=0) / len(stream)
    river = 1e6 * min(river_seconds(stream.head(_RIVER_EVENTS)) for _ in range(_PASSES))
    costs = {
        "levbag: the sums and the features": summing,
        "levbag: with the time's features and the keys' hashes": reading + summing,
        "River": river / _RIVER_EVENTS,
    }
    rows = [[name, f"{cost:.2f}", f"{costs['River'] / cost:.0f}"] for name, cost in costs.items()]
    print_table("card-fraud's two aggregates", ["", "µs an event", "Times River's speed"], rows)
    print_machine("levbag", "numba", "river")


if __name__ == "__main__":
    main()
