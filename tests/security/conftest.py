import pytest

from tests.security.broker import SecuredBroker
from tests.security.tenant import Tenant
from tests.support.jars import JavaUnavailable


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    try:
        with SecuredBroker(tmp_path_factory.mktemp("secured")) as broker:
            yield broker
    except JavaUnavailable as error:
        pytest.skip(f"no secured Kafka broker: {error}")


@pytest.fixture
def tenant(broker, tmp_path):
    return Tenant(broker, tmp_path)
