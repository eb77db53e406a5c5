from contextlib import ExitStack

import pytest

from tests.support.cluster import Cluster
from tests.support.jars import JavaUnavailable


@pytest.fixture(scope="module")
def start_cluster(tmp_path_factory):
    """Takes the brokers' properties. They run until the last test of the file."""

    def start(properties):
        try:
            return cleanup.enter_context(Cluster(tmp_path_factory.mktemp("brokers"), properties))
        except JavaUnavailable as error:
            pytest.skip(f"the fault suite needs brokers of its own, and {error}")

    with ExitStack() as cleanup:
        yield start
