"""The short form of the fault suite."""

import pytest

from tests.faults import campaign
from tests.support.broker import POM
from tests.support.jars import JavaUnavailable, classpath


@pytest.mark.timeout(1200)
def test_nothing_is_lost_or_doubled_under_each_fault(tmp_path):
    try:
        classpath(POM)
    except JavaUnavailable as error:
        pytest.skip(f"the fault suite needs a broker of its own, and {error}")
    faults = campaign.deal(seed=0, count=len(campaign.FAULTS))
    _, problems = campaign.run(tmp_path, seed=0, names=faults)
    assert problems == []
