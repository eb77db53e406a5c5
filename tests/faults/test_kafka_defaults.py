"""Three brokers as Kafka ships them, which gives a new topic one replica, and our own timeouts."""

import pytest
import yaml
from confluent_kafka.admin import AdminClient, ConfigResource

from tests.faults import campaign, checker
from tests.faults.pauses import LONGEST_BESIDE_OTHER_TESTS
from tests.faults.rig import Rig
from tests.support.forked import ForkedService, run_forked
from tests.support.topics import create_topic, read_committed, send, unique_name

pytestmark = pytest.mark.timeout(600)

OURS = ("predictions", "dead-letter", "journal", "control", "handover")


@pytest.fixture(scope="module")
def cluster(start_cluster):
    return start_cluster({})


@pytest.fixture
def service(cluster, tmp_path):
    """Not yet started, and its events topic is yet to be created."""
    name = unique_name()
    config = {
        "name": name,
        "kafka": {"bootstrap.servers": cluster.bootstrap},
        "topics": {"events": [f"{name}-events"]},
        "model": {"members": 3},
    }
    service = ForkedService(config, tmp_path)
    yield service
    service.kill()


def command(service, *arguments):
    service.config_file.write_text(yaml.safe_dump(service.config))
    return run_forked(*arguments, "--config", service.config_file)


def replication(cluster, topic):
    """The numbers of replicas that its partitions have, and its min.insync.replicas."""
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    (config,) = admin.describe_configs([ConfigResource("topic", topic)]).values()
    replicas = {len(one.replicas) for one in cluster.partitions(topic).values()}
    return replicas, config.result()["min.insync.replicas"].value


def test_our_topics_are_replicated_and_a_rolling_restart_loses_nothing(cluster, tmp_path):
    with Rig(cluster, tmp_path, seed=0, kafka={}) as rig:
        assert [replication(cluster, f"{rig.name}-{one}") for one in OURS] == [({3}, "2")] * 5
        leader, _ = rig.settle()
        assert 'levbag_topic_at_risk{model="' in leader.get("/metrics")
        assert leader.metric("levbag_topic_at_risk") == 0
        assert "WARNING" not in command(leader, "check").stdout
        evidence = campaign.inject(rig, ["restart_brokers_in_turn"])
    assert checker.problems(evidence, LONGEST_BESIDE_OTHER_TESTS) == []


def test_topics_that_can_lose_records_are_named_by_check_status_log_and_metric(cluster, service):
    name = service.config["name"]
    assert command(service, "produce", "SEA(50)", "--limit", "10").returncode == 0
    assert replication(cluster, f"{name}-events") == ({3}, "2")
    create_topic(cluster.bootstrap, f"{name}-predictions")
    create_topic(cluster.bootstrap, f"{name}-dead-letter", replicas=3)
    unclean = {"min.insync.replicas": 2, "unclean.leader.election.enable": "true"}
    create_topic(cluster.bootstrap, f"{name}-control", config=unclean, replicas=3)

    checked = command(service, "check")
    warnings = [line[9:] for line in checked.stdout.splitlines() if line.startswith("WARNING  ")]
    assert checked.returncode == 0
    assert f"will create {name}-journal, {name}-handover, with 3 replica(s)" in checked.stdout
    single, one_in_sync, behind = warnings
    assert f"a single replica: {name}-predictions. " in single
    assert f": {name}-dead-letter. " in one_in_sync
    assert one_in_sync.endswith("min.insync.replicas=2")
    assert f": {name}-control. " in behind

    service.start().wait_until(lambda: service.status()["warnings"] == warnings)
    assert all(warning in service.log() for warning in warnings)
    at_risk = [service.metric("levbag_topic_at_risk", topic=f"{name}-{one}") for one in OURS]
    assert at_risk == [1, 1, 0, 1, 0]


def test_a_replication_factor_is_followed_or_refused(cluster, service):
    name = service.config["name"]
    create_topic(cluster.bootstrap, f"{name}-events", replicas=3)
    service.config["topics"]["replication_factor"] = 4
    refused = command(service, "check")
    assert refused.returncode == 1
    assert "lower topics.replication_factor" in refused.stderr

    service.config["topics"]["replication_factor"] = 2
    assert "accept a write that only one replica has" in command(service, "check").stdout
    service.start().wait_until(lambda: service.status()["warnings"])
    assert replication(cluster, f"{name}-journal") == ({2}, "1")


def test_an_input_partition_whose_only_broker_is_down_holds_up_no_other(cluster, service):
    """The last test, as it leaves that broker down."""
    name = service.config["name"]
    events = create_topic(cluster.bootstrap, f"{name}-events", partitions=3)
    send(cluster.bootstrap, events, [{"id": n, "x": n} for n in range(3)], partitions=range(3))
    service.start().wait_until(lambda: service.status()["predictions"] == 3)
    assert f"a single replica: {events}. " in str(service.status()["warnings"])
    service.stop()
    cluster.leader_of(events, 0).stop()
    service.start()
    send(cluster.bootstrap, events, [{"id": n, "x": n} for n in (4, 5)], partitions=(1, 2))
    assert len(read_committed(cluster.bootstrap, f"{name}-predictions", 5)) == 5
