"""The short form of the fault suite."""

import pytest

from tests.faults import campaign, checker, split, steps
from tests.faults.rig import Rig
from tests.support.cluster import SHORT_WAITS

pytestmark = pytest.mark.timeout(1200)

# Each of these restarts a broker, which is slow, and others of its kind are run.
LONG_FORM_ONLY = (
    "kill_broker number",
    "kill_broker coordinating the election",
    "kill_broker_and_leader",
    "kill_broker_during a rollback",
    "kill_broker_during an import",
    "truncate_input running",
    "restart_brokers_in_turn",  # in test_kafka_defaults.py
    "kill_broker leading the journal",  # the same
)
WITH_SCORERS = [
    f"kill_scorer_at {steps.UNCOMMITTED}",
    f"freeze_scorer_at {steps.UNBEGUN}",
    "outlast_max_wait_without_scorers",
    "kill_leader",
    "expire_input_unscored",
    "truncate_scorers_input",
]


@pytest.fixture(scope="module")
def cluster(start_cluster):
    return start_cluster(SHORT_WAITS)


def test_nothing_is_lost_doubled_or_long_delayed_under_each_fault(cluster, tmp_path):
    names = [name for name in campaign.FAULTS if not name.startswith(LONG_FORM_ONLY)]
    with Rig(cluster, tmp_path, seed=0) as rig:
        evidence = campaign.inject(rig, campaign.deal(0, len(names), names))
    assert checker.problems(evidence) == []


def test_nothing_is_lost_or_doubled_from_one_role_to_two_and_back(cluster, tmp_path):
    with split.SplitRig(cluster, tmp_path, seed=0) as rig:
        evidence = campaign.inject(rig, WITH_SCORERS, split.FAULTS)
    assert checker.problems(evidence) == []
