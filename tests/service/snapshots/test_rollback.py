"""`levbag snapshot` beside the running service, on a real broker."""

import json
import time

import pytest
from confluent_kafka import TopicPartition

from levbag.cli import operate
from levbag.cli import snapshot as commands
from levbag.errors import Failure
from tests.support.topics import committed_reader, create_topic, send


def ask(deployment, service, *arguments):
    done = deployment.command(service, "snapshot", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def newest(deployment, service):
    periodic = (row for row in ask(deployment, service, "list") if row["kind"] == "periodic")
    return ask(deployment, service, "inspect", next(periodic)["id"])


def wait_for(service, **expected):
    service.wait_until(lambda: expected.items() <= service.status().items(), timeout=180)


def test_a_rollback_undoes_bad_labels_on_every_replica_and_for_good(deployment):
    labels = create_topic(deployment.bootstrap, f"{deployment.name}-labels")
    leader = deployment.replica(partitions=2, topics={"labels": [labels]})
    standby = deployment.replica(topics={"labels": [labels]})
    deployment.send_examples(range(500))
    wait_for(leader.start(), learned=500)
    assert leader.stop() == 0
    good = newest(deployment, leader)
    assert (good["generation"], good["learned"]) == (1, 500)

    leader.start().wait_leading()
    standby.start()
    deployment.send_examples(range(500, 3000), flipped=True)
    wait_for(leader, learned=3000)
    deployment.send([{"id": 3000, "x": 0.9}])
    wait_for(standby, state="standby", learned=3000, waiting=1)

    assert "Generation 2" in ask(deployment, leader, "rollback", good["id"])["message"]
    wait_for(leader, generation=2, learned=500, waiting=1)
    wait_for(standby, generation=2, learned=500, waiting=1)
    assert leader.stop() == 0
    standby.wait_leading().kill()
    assert newest(deployment, leader)["quality"]["accuracy"] is None
    wait_for(standby.start(), state="leading", generation=2, learned=500, waiting=1)

    deployment.send([{"id": 3001, "x": 0.9}])
    served = deployment.predictions(3002)
    assert sorted(p["id"] for p in served) == list(range(3002))
    poisoned, mended = sorted(served, key=lambda p: p["id"])[-2:]
    assert (poisoned["prediction"], poisoned["model"]["generation"]) == ("false", 1)
    assert (mended["prediction"], mended["model"]["generation"]) == ("true", 2)
    send(deployment.bootstrap, labels, [{"id": 3000, "label": True}])
    wait_for(standby, learned=501, waiting=1)

    barrier = next(row for row in ask(deployment, leader, "list") if row["kind"] == "barrier")
    swapped_in = ask(deployment, leader, "inspect", barrier["id"])
    assert (swapped_in["generation"], swapped_in["digest"]) == (2, good["digest"])


def test_a_rollback_that_is_unanswered_or_refused_changes_nothing(deployment, monkeypatch):
    service = deployment.replica()
    deployment.send_examples(range(100))
    wait_for(service.start(), learned=100)
    assert service.stop() == 0
    (file,) = deployment.snapshots.iterdir()

    assert operate._SWAP_GOOD_FOR < operate._SWAP_WAIT
    monkeypatch.setattr(operate, "_SWAP_GOOD_FOR", 0.5)
    monkeypatch.setattr(operate, "_SWAP_WAIT", 1)
    with pytest.raises(Failure, match="No leader answered"):
        commands.rollback(file.stem, service.config_file)
    monkeypatch.undo()
    service.start().wait_leading()

    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(Failure, match="is damaged"):
        commands.rollback(file.stem, service.config_file)
    deployment.send_examples([100])
    wait_for(service, generation=1, learned=101)


def test_the_journal_is_trimmed_but_a_damaged_snapshot_still_falls_back(deployment):
    service = deployment.replica(snapshots={"every": "100ms", "keep": 2})
    service.start().wait_leading()
    journal, sent = TopicPartition(f"{deployment.name}-journal", 0), 0
    with committed_reader(deployment.bootstrap, journal.topic) as reader:
        while reader.get_watermark_offsets(journal, timeout=10)[0] == 0:
            assert sent < 2000, "the journal was never trimmed"
            deployment.send_examples(range(sent, sent := sent + 20))
            time.sleep(0.2)
    wait_for(service, learned=sent)
    assert service.stop() == 0
    before = newest(deployment, service)

    file = deployment.snapshots / f"{before['id']}.levbag"
    damaged = bytearray(file.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    file.write_bytes(damaged)
    assert service.start().wait_leading().stop() == 0
    assert f"{before['id']} is damaged" in service.log()
    after = newest(deployment, service)
    assert after["id"] != before["id"]
    assert (after["learned"], after["digest"]) == (sent, before["digest"])
    assert len(deployment.predictions()) == sent
