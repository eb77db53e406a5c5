import math
from contextlib import ExitStack, closing

import pytest

from tests.support.memory_leader import MemoryLeader


@pytest.fixture
def new_leader(tmp_path, monkeypatch):
    # On a busy machine the reporter would skip some commits, and the status would lag.
    monkeypatch.setattr("levbag.runtime.reporter._CHEAP", math.inf)

    def new_leader(name, **sections):
        leader = cleanup.enter_context(closing(MemoryLeader(tmp_path / name)))
        leader.start(**sections)
        return leader

    with ExitStack() as cleanup:
        yield new_leader
