"""The broker and the data that tests share, their order, and the rule that CI skips nothing."""

import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import LocalBroker
from tests.support.container import container_broker, docker_answers
from tests.support.data import data_folder
from tests.support.deployment import Deployment
from tests.support.jars import JavaUnavailable
from tests.support.local_join import LocalJoin

# No deadlines: an example's first call may compile a kernel.
settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=2000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    """The address of a real Kafka broker. Tests share it, so each names its own topics."""
    with ExitStack() as stack:
        if address := os.environ.get("LEVBAG_TEST_BOOTSTRAP"):
            yield address
        elif docker_answers():
            yield stack.enter_context(container_broker())
        else:
            try:
                broker = stack.enter_context(LocalBroker(tmp_path_factory.mktemp("broker")))
            except JavaUnavailable as error:
                pytest.skip(
                    "no Kafka broker: LEVBAG_TEST_BOOTSTRAP is unset, Docker doesn't answer, "
                    f"and {error}"
                )
            yield broker.bootstrap


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    try:
        return data_folder()
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.fixture
def deployment(bootstrap, tmp_path):
    with ExitStack() as cleanup:
        yield Deployment(bootstrap, tmp_path, cleanup)


@pytest.fixture
def new_join(tmp_path):
    """Makes a `LocalJoin`, and closes its store afterwards."""
    joins = []

    def new_join(pipeline=None, **config):
        joins.append(LocalJoin(tmp_path / str(len(joins)), pipeline, **config))
        return joins[-1]

    yield new_join
    for join in joins:
        join.store.close()


def skips_are_failures():
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if skips_are_failures() and reporter.stats.get("skipped"):
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        verdict = "in CI that fails the run" if skips_are_failures() else "this run is incomplete"
        terminalreporter.section(f"{len(skipped)} SKIPPED: {verdict}", red=True, bold=True)


# These run three brokers each, and measure pauses. Starved of CPU, the brokers time out and
# recover over and over, which fails the tests and takes several times as long.
ON_A_CLUSTER = ("tests/faults/test_campaign.py", "tests/faults/test_kafka_defaults.py")
WITHOUT_A_BROKER = ("tests/core/", "tests/codecs/", "tests/offline/", "tests/pipeline/")
SLOW_ON_ONE_BROKER = (
    "tests/faults/",
    "tests/observability/test_runbook.py",
    "tests/security/",
    "tests/service/",
    "tests/snapshots/",
)
LOW_PRIORITY = 10


def pytest_collection_modifyitems(items):
    """A worker takes a whole file, and one worker takes both clusters, in turn.

    Those go first, beside tests that no delay can fail. The next longest files follow.
    """
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group("clusters" if file in ON_A_CLUSTER else file))
    order = (ON_A_CLUSTER, WITHOUT_A_BROKER, SLOW_ON_ONE_BROKER)
    items.sort(key=lambda item: [not item.nodeid.startswith(first) for first in order])


def pytest_runtest_setup(item):
    """A worker that runs anything else yields the cores to the clusters."""
    if "PYTEST_XDIST_WORKER" in os.environ and not item.nodeid.startswith(ON_A_CLUSTER):
        os.nice(max(LOW_PRIORITY - os.nice(0), 0))
