import pytest

from tests.formats.writers import Writers
from tests.support.registry import StandInRegistry


@pytest.fixture
def registry():
    with StandInRegistry() as registry:
        yield registry


@pytest.fixture
def writers(registry):
    return Writers(registry)
