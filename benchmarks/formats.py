"""Records a second from bytes to served events, for each format and envelope, beside clean JSON.

The model is 25 members of leveraging bagging. The first table is CPU time for decoding and
learning, with no broker: rounds take turns among the cases, and each case's best one counts. The
second is the whole service, draining the same records, repeated, from a broker as in service.py.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.report import print_machine, print_table, progress
from benchmarks.service import BROKER_JVM, Levbag, Trial, throughput
from levbag.cli.wiring import build_registry
from levbag.codecs.record_decoder import RecordDecoder
from levbag.config.loading import validate_config
from levbag.kafka.reader import Record
from levbag.models.model_set import ModelSet
from levbag.models.spec import new_learner
from levbag.pipeline.pipeline import Pipeline
from levbag.runtime.pacing import RECORDS_AT_ONCE
from levbag.runtime.registry_input import RegistryInput
from levbag_core.model import warm_up
from tests.formats.writers import Writers, avro_record
from tests.support.broker import LocalBroker
from tests.support.registry import StandInRegistry

Row = dict[str, Any]
FEATURES = 10
MODEL = {"learner": "leveraging-bagging", "members": 25}
SHAPES = {"numbers": 0, "categories of 10 values": 10, "categories of 2,000 values": 2000}


@dataclass
class Case:
    """One way to send the rows, and the least CPU time that it has taken."""

    name: str
    input: dict[str, Any]
    values: list[bytes]
    decoding: float = float("inf")
    in_all: float = float("inf")


def make_rows(count: int, categories: int) -> Iterator[Row]:
    chance = random.Random(1)
    for number in range(count):
        draws = [chance.random() for _ in range(FEATURES)]
        values = [f"v{int(x * categories)}" if categories else round(x, 6) for x in draws]
        label = "yes" if draws[0] + draws[1] > 1 else "no"
        yield {"id": number, **{f"f{i}": value for i, value in enumerate(values)}, "label": label}


def make_cases(rows: list[Row], registry: StandInRegistry) -> Iterator[Case]:
    def case(name: str, write: Callable[[Row], Any], **input: str) -> Case:
        if "format" in input:
            return Case(name, input | {"schema_registry": registry.url}, list(map(write, rows)))
        return Case(name, input, [json.dumps(write(row)).encode() for row in rows])

    def change(row: Row) -> Row:
        return {"before": None, "after": row, "op": "c", "ts_ms": 1_700_000_000_000}

    def connect(row: Row) -> Row:
        fields = [{"field": name, "type": kind, "optional": True} for name, kind in types.items()]
        return {"schema": {"type": "struct", "fields": fields}, "payload": row}

    names = {int: "long", float: "double", str: "string"}
    types = {name: names[type(value)] for name, value in rows[0].items()}
    writers = Writers(registry)
    columns = avro_record("Value", **{name: ["null", kind] for name, kind in types.items()})
    avro_change = writers.avro(
        avro_record(
            "Envelope", before=["null", columns], after=["null", "Value"], op="string", ts_ms="long"
        )
    )
    yield case("JSON", lambda row: row)
    yield case("JSON, Connect with schemas", connect, envelope="connect")
    yield case("JSON, Debezium", change, envelope="debezium")
    yield case("JSON Schema", writers.like("json-schema", rows[0]), format="json-schema")
    yield case("Protobuf", writers.like("protobuf", rows[0]), format="protobuf")
    yield case("Avro", writers.like("avro", rows[0]), format="avro")
    yield case(
        "Avro, Debezium", lambda row: avro_change(change(row)), format="avro", envelope="debezium"
    )


def run(case: Case) -> list[dict[str, float]]:
    """Returns the probabilities that the last events were served."""
    place = {"name": "b", "kafka": {"bootstrap.servers": "127.0.0.1:1"}, "topics": {"events": "e"}}
    config = validate_config(place | {"input": case.input, "model": MODEL})
    records = [Record("e", 0, offset, -1, None, value) for offset, value in enumerate(case.values)]
    decoder = RecordDecoder(config)
    if registry := build_registry(config):
        deserialize = RegistryInput(config, registry, lambda request: request()).deserialize
        deserialize(records[:1])  # fetches the schema
        decoder = RecordDecoder(config, deserialize)
    pipeline = Pipeline(ModelSet(new_learner(config.model, config.input), config.input))

    decoding, started = 0.0, time.process_time()
    for start in range(0, len(records), RECORDS_AT_ONCE):
        before = time.process_time()
        batches = list(decoder.decode(records[start : start + RECORDS_AT_ONCE])[0])
        decoding += time.process_time() - before
        results = [result for batch in batches for result in pipeline.process(batch)]
    case.in_all = min(case.in_all, time.process_time() - started)
    case.decoding = min(case.decoding, decoding)
    return results[-1].served.predictions.champion.by_class()[-1:]


def report_service(cases: dict[str, Case], count: int) -> None:
    rates = {}
    with (
        tempfile.TemporaryDirectory(prefix="levbag-benchmark-") as folder,
        LocalBroker(Path(folder), java_options=BROKER_JVM) as broker,
    ):
        for name, case in cases.items():
            progress(f"Draining {name}")
            service, events = partial(Levbag, input=case.input), islice(cycle(case.values), count)
            rates[name] = throughput(service, Trial.on(broker), events, count)
    first = next(iter(rates.values()))
    rows = [[name, f"{rate:,.0f}", f"{rate / first:.2f}"] for name, rate in rates.items()]
    print_table(f"The service, on {count:,} events", ["", "Events/s", "To JSON, numbers"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--events", type=int, default=600_000, help="for the service to drain")
    options = parser.parse_args()
    warm_up()
    table, clean = [], None
    for_service: dict[str, Case] = {}
    with StandInRegistry() as registry:
        for shape, categories in SHAPES.items():
            progress(f"Measuring {shape}")
            cases = list(make_cases(list(make_rows(options.rows, categories)), registry))
            for _ in range(options.rounds):
                first, *others = map(run, cases)
                assert all(served == first for served in others), "the formats disagree"
            clean = clean or cases[0]
            chosen = ("JSON",) if categories else ("JSON", "Protobuf", "Avro")
            for_service |= {f"{c.name}: {shape}": c for c in cases if c.name in chosen}
            table += [
                [
                    f"{case.name}: {shape}",
                    f"{options.rows / case.in_all:,.0f}",
                    f"{cases[0].in_all / case.in_all:.2f}",
                    f"{clean.in_all / case.in_all:.2f}",
                    f"{case.decoding / options.rows * 1e6:.1f}",
                ]
                for case in cases
            ]
        print_table(
            f"{options.rows:,} labeled events of {FEATURES} features",
            ["Format", "Records/s", "To JSON, same rows", "To JSON, numbers", "Decoding, µs"],
            table,
        )
        report_service(for_service, options.events)
    print_machine("confluent-kafka", "fastavro", "protobuf", "msgspec")


if __name__ == "__main__":
    main()
