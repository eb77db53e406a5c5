"""The broker and the data that tests share, and the rule that CI skips nothing."""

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


def pytest_collection_modifyitems(items):
    """The longest files first, so that no worker is left with one at the end."""
    first = (
        "tests/faults/test_campaign.py",
        "tests/faults/test_kafka_defaults.py",
        "tests/security/",
    )
    items.sort(key=lambda item: not item.nodeid.startswith(first))
