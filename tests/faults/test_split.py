"""The short form of the fault suite for scorers and a learner."""

import pytest

from tests.faults import campaign, checker, split, steps

FAULTS = [
    f"kill_scorer_at {steps.UNCOMMITTED}",
    f"freeze_scorer_at {steps.UNBEGUN}",
    "outlast_max_wait_without_scorers",
    "kill_leader",
    "expire_input_unscored",
]


@pytest.mark.timeout(600)
def test_nothing_is_lost_or_doubled_from_one_role_to_two_and_back(bootstrap, tmp_path):
    with split.SplitRig(bootstrap, tmp_path, 0) as rig:
        evidence = campaign.inject(rig, [(name, split.FAULTS[name]) for name in FAULTS])
    assert checker.problems(evidence) == []
