from contextlib import ExitStack, closing

import pytest

from tests.support.memory_leader import MemoryLeader


@pytest.fixture
def new_leader(tmp_path):
    def new_leader(name, **sections):
        leader = cleanup.enter_context(closing(MemoryLeader(tmp_path / name)))
        leader.start(**sections)
        return leader

    with ExitStack() as cleanup:
        yield new_leader
