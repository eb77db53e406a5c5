"""The registry's formats through the real service, on a real broker."""

import csv
import random
import time
from contextlib import ExitStack

from confluent_kafka import Producer

from levbag.config.input import InputConfig
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings
from tests.formats.consumers import deserializer, summary
from tests.formats.writers import FORMATS, Writers
from tests.support.deployment import Deployment
from tests.support.pipeline import served_by
from tests.support.registry import StandInRegistry
from tests.support.topics import create_topic, read_committed, send

TYPES = {"amount": "number", "count": "number", "country": "category"}
ROW = {"id": "p", "amount": 0.5, "count": 1, "country": "NZ", "label": "ok"}
OUTPUT_FOR = {"json": "avro", "avro": "protobuf", "protobuf": "json-schema", "json-schema": "json"}
HEADERS = [("trace", b"\xff\0"), ("empty", b""), ("trace", None)]
ARFF_HEADER = """@relation rows
@attribute id string
@attribute amount numeric
@attribute count numeric
@attribute country {AU,FJ,NZ}
@attribute label {fraud,ok}
@data
"""


def rows(count):
    chance = random.Random(1)
    for number in range(count):
        amount, country = round(chance.uniform(0, 99), 2), chance.choice(["NZ", "AU", "FJ"])
        yield {
            "id": f"p-{number}",
            "amount": None if number % 17 == 3 else amount,
            "count": chance.randrange(3),
            "country": None if number % 23 == 5 else country,
            "label": "fraud" if (amount > 60) != (country == "FJ") else "ok",
        }


def evaluated(path, header, missing, table):
    with path.open("w", newline="") as file:
        file.write(header)
        csv.writer(file).writerows([missing if v is None else v for v in r.values()] for r in table)
    with open_source(str(path), InputConfig(features=TYPES)) as source:
        served = served_by(Evaluation(source, Settings(members=3)))
    return [(id, one.prediction, one.probabilities) for id, one in served]


def test_the_same_rows_give_the_same_predictions_in_every_format(bootstrap, tmp_path, registry):
    table = list(rows(1500))
    expected = evaluated(tmp_path / "rows.csv", ",".join(ROW) + "\n", "", table)
    assert evaluated(tmp_path / "rows.arff", ARFF_HEADER, "?", table) == expected
    hits = [answer[1] == row["label"] for answer, row in zip(expected, table, strict=True)]
    assert sum(hits[-500:]) > 400

    included = [{"country": row["country"], "amount": row["amount"]} for row in table]
    expected = [(*answer, fields) for answer, fields in zip(expected, included, strict=True)]

    with ExitStack() as cleanup:
        deployments = {}
        for format in ["json", *FORMATS]:
            deployment = deployments[format] = Deployment(bootstrap, tmp_path / format, cleanup)
            input, records = {"features": TYPES}, table
            output = {"format": OUTPUT_FOR[format], "include": ["country", "amount"]}
            output["headers"] = ["trace", "empty"]
            if format == "json":
                output["schema_registry"] = registry.url
            else:
                input |= {"format": format, "schema_registry": registry.url}
                records = [*map(Writers(registry, deployment.events).like(format, ROW), table)]
            deployment.replica(input=input, output=output).start()
            deployment.send(records[:1])
            deployment.send(records[1:], headers=[*HEADERS, ("other", b"1")])
        for format, deployment in deployments.items():
            topic = f"{deployment.name}-predictions"
            served = read_committed(bootstrap, topic, len(table))
            read = deserializer(OUTPUT_FOR[format], registry.url, topic)
            assert [summary(read(one.value())) for one in served] == expected, format
            assert [one.headers() for one in served] == [None] + [HEADERS] * (len(table) - 1)


def test_labels_keys_and_header_ids_work_and_a_dead_letter_keeps_its_id(deployment, registry):
    labels = create_topic(deployment.bootstrap, f"{deployment.name}-labels")
    input = {"format": "avro", "schema_registry": registry.url, "id": "$key"}
    service = deployment.replica(input=input, topics={"labels": [labels]}).start()
    writers, headers = Writers(registry), []
    key = writers.like("avro", {"order": 1}, field="key")({"order": 17})
    value = writers.like("avro", {"x": 0.5}, headers=headers)({"x": 0.5})
    producer = Producer({"bootstrap.servers": deployment.bootstrap})
    for each in (value, value[:-1]):
        producer.produce(deployment.events, each, key, headers=headers)
    assert producer.flush(30) == 0
    label = writers.like("avro", {"label": ""})({"label": "ok"})
    send(deployment.bootstrap, labels, [label], keys=[key])

    service.wait_until(lambda: service.status()["learned"] == 1, timeout=180)
    assert [p["id"] for p in deployment.predictions(1)] == [17]
    (letter,) = deployment.dead_letters(1)
    assert {*headers, ("levbag.reason", b"undecodable")} <= set(letter.headers())


def test_a_registry_in_trouble_delays_events_and_loses_none(deployment):
    with StandInRegistry(user_info="levbag:hunter2") as registry:
        settings = {"url": registry.url, "basic.auth.user.info": registry.user_info}
        service = deployment.replica(input={"format": "avro", "schema_registry": settings})
        writers = Writers(registry)
        records = [ROW | {"id": str(n), f"new{n}": n} for n in range(3)]
        first, second, third = (writers.like("avro", row)(row) for row in records)

        def wait_for_problem(words):
            service.wait_until(lambda: words in (service.status()["problem"] or ""))
            assert service.status()["state"] == "leading"
            service.get("/healthz")

        registry.stop()
        deployment.send([first])
        service.start().wait_leading()
        wait_for_problem("connection was refused")
        registry.outage = 503, b"levbag:hunter2 is not welcome today"
        registry.start()
        wait_for_problem("HTTP 503")
        until = time.monotonic() + 2.5  # past the next look at the topics, which finds Kafka well
        while time.monotonic() < until:
            assert "HTTP 503" in service.status()["problem"]
            time.sleep(0.05)
        assert "hunter2" not in service.get("/status")
        registry.outage = None
        deployment.predictions(1)
        assert service.status()["problem"] is None

        registry.awake.clear()
        deployment.send([second])
        wait_for_problem("slow")
        assert service.stop(timeout=8) == 0  # sooner than the request would time out
        assert service.log().count("Now recovering") == 1
        registry.awake.set()

        registry.user_info = "levbag:changed"
        assert service.start().wait(180) == 1
        assert "refuses our credentials" in service.log()
        assert "refuses our credentials" in deployment.command(service, "check").stderr

        settings["basic.auth.user.info"] = registry.user_info
        assert "The schema registry answers" in deployment.command(service, "check").stdout
        deployment.send([third])
        service.start().wait_leading()
        served = [(p["id"], p["model"]["generation"]) for p in deployment.predictions(3)]
        assert served == [("0", 1), ("1", 1), ("2", 1)]
        assert deployment.dead_letters() == []
        for forbidden in ("hunter2", registry.url, "Traceback"):
            assert forbidden not in service.log_file.read_text()


def test_a_replica_leads_only_once_it_has_its_predictions_schema(deployment):
    with StandInRegistry(user_info="levbag:hunter2") as registry:
        url = registry.url.replace("//", f"//{registry.user_info}@")
        service = deployment.replica(output={"format": "avro", "schema_registry": url})
        deployment.send_examples(range(3))
        registry.outage = 503, b"levbag:hunter2 is not welcome today"
        service.start().wait_until(lambda: "HTTP 503" in (service.status()["problem"] or ""), 180)
        assert service.status()["state"] == "recovering"
        service.get("/healthz")

        registry.refusal, registry.outage = (409, {"error_code": 409, "message": "No"}), None
        assert service.wait(60) == 1
        assert "not compatible" in service.log()
        assert "will register" in deployment.command(service, "check").stdout

        registry.refusal = None
        service.start().wait_leading()
        registry.awake.clear()
        deployment.send_examples(range(3, 6))
        served = read_committed(deployment.bootstrap, topic := f"{deployment.name}-predictions", 6)
        registry.awake.set()
        read = deserializer("avro", url, topic)
        assert [read(one.value())["id"] for one in served] == list(range(6))
        for forbidden in ("hunter2", "Traceback"):
            assert forbidden not in service.log_file.read_text()
