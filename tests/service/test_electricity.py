"""A real stream through a real broker gives what the offline path gives, crash or no crash."""

import json
import time
from threading import Thread

import pytest

from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings
from tests.support.pipeline import served_by

ROWS = 45_312


@pytest.fixture(scope="module")
def electricity(data_dir):
    """The records, their `input:` config, and each one's id and offline answer."""
    path = str(data_dir / "electricity.arff.gz")
    with open_source(path) as source:
        records = [record.value for record in source.records()]
    with open_source(path) as source:
        served = served_by(Evaluation(source, Settings()))
        config = source.input.model_dump(exclude_defaults=True)
    return records, config, [(id, one.prediction, one.probabilities) for id, one in served]


def answers(predictions):
    return [(p["id"], p["prediction"], p["probabilities"]) for p in predictions]


def test_predictions_equal_the_offline_ones_and_the_metrics_agree(deployment, electricity):
    records, input, offline = electricity
    service = deployment.replica(model={"members": 25}, input=input).start().wait_leading()
    deployment.send(records)
    predictions = deployment.predictions(ROWS)
    assert answers(predictions) == offline

    labels = [json.loads(record)["label"] for record in records]
    hits = [p["prediction"] == label for p, label in zip(predictions, labels, strict=True)]
    assert sum(hits) / ROWS >= 0.894
    service.wait_until(lambda: service.status()["learned"] == ROWS)
    service.wait_until(lambda: service.metric("levbag_predictions_total") == ROWS)
    assert service.metric("levbag_accuracy_ratio") == sum(hits[-1000:]) / 1000
    assert service.metric("levbag_correct_total") == sum(hits)
    assert service.metric("levbag_evaluated_total") == ROWS


@pytest.mark.parametrize("every", ["50ms", "1h"], ids=["from snapshots", "from the journal alone"])
def test_kills_in_mid_stream_lose_and_repeat_nothing(deployment, electricity, every):
    records, input, offline = electricity
    service = deployment.replica(model={"members": 25}, input=input, snapshots={"every": every})
    for start in (0, 15_000, 30_000):
        service.start().wait_leading()
        sender = Thread(target=deployment.send, args=[paced(records[start : start + 15_000])])
        sender.start()
        service.wait_until(lambda at=start: service.status()["learned"] > at + 3000, interval=0.003)
        service.kill()
        sender.join()
    deployment.send(records[45_000:])
    service.start().wait_leading()
    assert ("Restoring a snapshot" in service.log()) == (every == "50ms")
    assert "Traceback" not in service.log_file.read_text()
    assert answers(deployment.predictions(ROWS)) == offline


def paced(records):
    for start in range(0, len(records), 100):
        yield from records[start : start + 100]
        time.sleep(0.005)
