"""`levbag snapshot` beside the running service, on a real broker."""

import itertools
import json
import shutil
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec
import pytest
from confluent_kafka import Producer, TopicPartition

from levbag.cli import operate
from levbag.cli import snapshot as commands
from levbag.control.commands import Command
from levbag.errors import Failure
from levbag.join.entries import decode_entries
from levbag.join.store import WaitingStore
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.snapshot import SnapshotId
from levbag.snapshots.store import SnapshotStore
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

    # Its checksum holds, so the leader finds out only once it has let go of its own model.
    store = SnapshotStore(FolderBlobStore(deployment.snapshots))
    unfit, name = store.load(file.stem), SnapshotId.now("another journal", 1)
    del unfit.learner.arrays["model/label_means"]
    store.save(name, unfit)
    with pytest.raises(Failure, match="is damaged"):
        commands.rollback(str(name), service.config_file)
    service.wait_until(lambda: service.metric("levbag_recoveries_total") == 2)
    service.wait_leading()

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


def test_dropped_labels_stay_dropped_after_a_crash_and_on_a_new_disk(deployment):
    """More wait than one transaction sweeps, and the last bad labels are still unread."""
    count, bootstrap = 12_000, deployment.bootstrap
    labels = create_topic(bootstrap, f"{deployment.name}-labels")
    service = deployment.replica(
        topics={"labels": [labels]},
        late_labels={"max_wait": "1h", "default_label": "ok"},
        kafka={"session.timeout.ms": 3000},
    )
    deployment.send({"id": n, "x": n} for n in range(count))
    send(bootstrap, labels, [{"id": 0, "label": "good"}])
    service.start().wait_leading()
    wait_for(service, waiting=count, lag=0)
    assert service.stop() == 0
    good, since = newest(deployment, service)["id"], datetime.now(UTC).isoformat()

    service.start().wait_leading()
    bad = [{"id": n, "label": "bad"} for n in range(1, count + 10)]
    send(bootstrap, labels, bad, times=itertools.repeat(1))
    service.wait_until(lambda: service.metric("levbag_waiting_labels") == 10)
    message = ask(deployment, service, "rollback", good)["message"]
    assert "12,010 labels still wait" in message
    assert "--drop-labels-since" in message

    blocker = Producer({"bootstrap.servers": bootstrap, "transactional.id": labels})
    blocker.init_transactions()
    blocker.begin_transaction()
    for n in range(5):
        blocker.produce(labels, json.dumps({"id": n + 1, "label": "bad"}).encode())
    blocker.flush()
    message = ask(deployment, service, "rollback", good, "--drop-labels-since", since)["message"]
    assert "has deleted 4,999 labels, and deletes any others in the background" in message
    service.kill()
    shutil.rmtree(service.config["state_dir"])
    blocker.commit_transaction()
    send(bootstrap, labels, [{"id": 1, "label": "mended"}, {"id": count - 1, "label": "mended"}])

    service.start().wait_leading()
    service.wait_until(lambda: service.metric("levbag_label_delay_seconds_count") == 2)
    service.wait_until(lambda: service.metric("levbag_waiting_labels") == 0)
    assert service.metric("levbag_join_labels_total", outcome="dropped") >= 5
    assert service.metric("levbag_join_labels_total", outcome="repeated") == 0
    assert "3 labels still wait" in ask(deployment, service, "rollback", good)["message"]
    wait_for(service, generation=4, waiting=count)
    assert service.stop() == 0
    with closing(WaitingStore(Path(service.config["state_dir"]) / "waiting")) as store:
        waiting = decode_entries(store.get([str(n) for n in range(count)]))
    left = {n: one.label for n, one in enumerate(waiting) if one.label}
    assert left == {0: "good", 1: "mended", count - 1: "mended"}


def test_a_leader_of_release_0_1_cannot_take_the_command_for_a_plain_rollback(monkeypatch):
    class ReleasedCommand(msgspec.Struct, tag="command"):
        action: Literal["rollback", "import", "promote", "fresh-model", "skip-lost-input"]

    def released_leader(config_file, action, good_for, wait, *details):
        sent = msgspec.json.encode(Command.new(action, "journal", good_for, *details))
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(sent, type=ReleasedCommand).action

    monkeypatch.setattr(operate, "order", released_leader)
    name = "20260301T090000Z-5f0c2a1e-48211"
    commands.rollback(name, "levbag.yaml")
    with pytest.raises(Failure, match="upgrade it first"):
        commands.rollback(name, "levbag.yaml", drop_labels_since="2020-01-01T00:00Z")
