"""Changed configs and standbys, on a real broker."""

import shutil
import time

from confluent_kafka.admin import AdminClient

from levbag.kafka.connection import Connection
from levbag.kafka.election import GroupElection
from tests.support.topics import create_topic, send


def generations(predictions):
    return [(p["model"]["generation"], p["model"]["learned"]) for p in predictions]


def test_a_changed_config_keeps_what_was_learned_or_is_refused_with_the_choices(deployment):
    service = deployment.replica().start().wait_leading()
    deployment.send_examples(range(100))
    deployment.predictions(100)
    assert service.stop() == 0

    service.config["model"] |= {"max_memory": "32MiB", "grace_period": 50}
    service.start().wait_leading()
    assert service.metric("levbag_model_limit_bytes") == 32 << 20
    service.kill()
    service.start().wait_leading()  # The same file again is no change.
    deployment.send_examples([100])
    assert generations(deployment.predictions(101))[-1] == (2, 100)
    assert service.stop() == 0

    service.config["model"]["members"] = 4
    assert service.start().wait() == 2
    assert "model.members from 3 to 4" in service.log()
    assert deployment.command(service, "reset", "--fresh-model").returncode == 0
    service.start().wait_leading()
    deployment.send_examples([101])
    deployment.predictions(102)
    service.kill()
    service.start().wait_leading()  # The reset is not carried out again.
    deployment.send_examples([102])
    assert generations(deployment.predictions(103))[-3:] == [(2, 100), (3, 0), (3, 1)]


def test_a_successor_reads_a_topic_that_its_inherited_assignment_lacks(deployment):
    service = deployment.replica().start().wait_leading()
    deployment.send_examples([0])
    deployment.predictions(1)
    service.kill()
    other = create_topic(deployment.bootstrap, f"{deployment.name}-other")
    send(deployment.bootstrap, other, [{"id": 1}])
    service.config["topics"]["events"].append(other)
    service.start()
    assert [p["id"] for p in deployment.predictions(2)] == [0, 1]


def test_a_standby_follows_and_takes_over_warm_with_the_waiting_events(deployment):
    leader = deployment.replica(late_labels={"max_wait": "1h"}).start().wait_leading()
    standby = deployment.replica(late_labels={"max_wait": "1h"})
    shutil.copytree(leader.config["state_dir"], standby.config["state_dir"])  # a cloned volume
    standby.start()
    deployment.send_examples(range(500))
    deployment.send([{"id": "late", "x": 0.9}])
    expected = {"state": "standby", "waiting": 1, "learned": 500}
    standby.wait_until(lambda: expected.items() <= standby.status().items())
    assert standby.get("/readyz") == "ok\n"
    assert standby.metric("levbag_leader") == standby.metric("levbag_learned_total") == 0

    assert leader.stop() == 0
    shutil.rmtree(deployment.snapshots)  # A warm takeover reads none.
    deployment.send([{"id": "late", "x": 0.9, "label": True}])
    standby.wait_until(lambda: standby.metric("levbag_correct_total") == 1)
    assert standby.metric("levbag_recoveries_total") == 1
    assert generations(deployment.predictions(502))[-1] == (1, 500)


def test_two_processes_cannot_share_a_state_dir(deployment):
    first = deployment.replica().start().wait_leading()
    second = deployment.replica()
    second.config["state_dir"] = first.config["state_dir"]
    assert second.start().wait() == 1
    assert "Another levbag is using" in second.log()


def test_a_standby_that_hears_nothing_stands_again_and_leaves_an_idle_leader_alone(deployment):
    leader = deployment.replica().start().wait_leading()
    group, journal = f"{deployment.name}-leader", f"{deployment.name}-journal"
    admin = AdminClient({"bootstrap.servers": deployment.bootstrap})
    election = GroupElection(
        Connection({"bootstrap.servers": deployment.bootstrap}), group, journal, "s"
    )
    election._patience, ids = 1.0, set()

    def has_joined_twice():
        assert not election.elected()
        election.rejoin_if_silent(60)
        members = admin.describe_consumer_groups([group])[group].result().members
        ids.update(member.member_id for member in members if member.group_instance_id == "s")
        return len(ids) >= 2

    leader.wait_until(has_joined_twice)
    assert (leader.status()["state"], leader.metric("levbag_recoveries_total")) == ("leading", 1)
    assert leader.stop() == 0
    deadline = time.monotonic() + 30
    while not election.elected():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    election.close()
