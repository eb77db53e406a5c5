"""Each missing right is named, and no other."""

import re

import pytest

from levbag.config.loading import load_config
from levbag.runtime.acls import needed_acls
from tests.security.tenant import documented_acls
from tests.support.topics import create_topic, read_committed

PRODUCE = ("produce", "SEA(50)", "--limit", "5")


def named_in(message):
    found = re.findall(r"(\w+) on the (topic|group|transactional id) ([\w-]+)", message)
    return {(operation, kind.capitalize(), name) for operation, kind, name in found}


def only_describe(acls):
    return [("Describe", kind, name) for _, kind, name in acls]


@pytest.fixture
def service(tenant, broker):
    return tenant.service(broker.scram(tenant.name, "BARE"))


def test_the_docs_list_the_acls_that_the_service_asks_for(tenant, service):
    needed = needed_acls(load_config(service.config_file))
    assert named_in(" ".join(map(str, needed))) == set(tenant.acls)


@pytest.mark.parametrize("half", [0, 1])
def test_run_and_check_name_just_the_missing_acls(tenant, service, broker, half, capfd):
    tenant.create_topics()
    missing = set(tenant.acls[half::2])
    broker.grant(tenant.name, {*tenant.acls, *only_describe(missing)} - missing)
    assert tenant.command(service, "check") == 1
    assert named_in(capfd.readouterr().err) == missing
    # The service learns of the transactional id only when it leads.
    assert named_in(tenant.failure_of_run(service)) == missing - {tenant.acls[-1]}


def test_a_user_who_may_not_even_describe_is_told_what_to_grant(tenant, service):
    assert named_in(tenant.failure_of_run(service)) == set(tenant.acls[:-1])


def test_run_names_the_transactional_id(tenant, service, broker):
    tenant.create_topics()
    *others, transactional_id = tenant.acls
    broker.grant(tenant.name, others)
    assert named_in(tenant.failure_of_run(service)) == {transactional_id}


def test_a_scorer_needs_the_prefix_of_its_transactional_ids(tenant, service, broker, capfd):
    tenant.create_topics()
    broker.grant(tenant.name, tenant.acls)
    scorer = tenant.service(service.config["kafka"], role="scorer")
    (prefixed,) = documented_acls(tenant.name, "A scorer's ACL")
    assert tenant.command(scorer, "check") == 1
    assert named_in(capfd.readouterr().err) == {prefixed}
    broker.grant(tenant.name, [prefixed], "PREFIXED")
    assert tenant.command(scorer, "check") == 0


def test_without_create_it_prints_the_topics_to_create(tenant, service, broker, capfd):
    create_topic(broker.bootstrap, tenant.events)
    broker.grant(tenant.name, tenant.acls)
    assert tenant.command(service, "check") == 1
    for message in (capfd.readouterr().err, tenant.failure_of_run(service)):
        assert message.count("kafka-topics.sh --create") == 5
        assert re.search(f"--topic {tenant.name}-journal --partitions 1 .*retention.ms=-1", message)

    broker.grant(tenant.name, documented_acls(tenant.name, "Optional ACLs"))
    assert tenant.command(service, "check") == 0


def test_produce_asks_for_write_and_then_for_create(tenant, service, broker, capfd):
    write = ("Write", "Topic", tenant.events)
    assert tenant.command(service, *PRODUCE) == 1
    assert named_in(capfd.readouterr().err) == {write}

    broker.grant(tenant.name, [write])
    assert tenant.command(service, *PRODUCE) == 1
    assert f"--create --topic {tenant.events}" in capfd.readouterr().err

    broker.grant(tenant.name, [("Create", "Topic", tenant.events)])
    assert tenant.command(service, *PRODUCE) == 0
    assert len(read_committed(broker.bootstrap, tenant.events)) == 5


def test_produce_asks_for_write_on_a_topic_that_it_may_read(tenant, service, broker, capfd):
    create_topic(broker.bootstrap, tenant.events)
    broker.grant(tenant.name, [("Read", "Topic", tenant.events)])
    assert tenant.command(service, *PRODUCE) == 1
    assert named_in(capfd.readouterr().err) == {("Write", "Topic", tenant.events)}
