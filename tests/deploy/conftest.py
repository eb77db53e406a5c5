import pytest

from tests.support.helm import Helm
from tests.support.programs import ProgramUnavailable, program


@pytest.fixture(scope="session")
def need():
    """Returns a program's path, or skips the test."""

    def find(name):
        try:
            return program(name)
        except ProgramUnavailable as error:
            pytest.skip(f"no {name}: {error}")

    return find


@pytest.fixture(scope="module")
def helm(need, tmp_path_factory):
    need("helm")
    return Helm(tmp_path_factory.mktemp("helm"))
