"""Only a config that needs format 2 writes it. See tests/upgrade for the release's own reading."""

from contextlib import closing

import pytest

from levbag_core import archive
from tests.support.memory_leader import MemoryLeader


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({}, 1),
        ({"aggregates_memory": "1MiB", "input": {"time": None, "types": {"x": "number"}}}, 1),
        ({"input": {"time": "at"}}, 2),
        ({"input": {"day_first": False}}, 2),
        ({"input": {"types": {"at": "time"}}}, 2),
        ({"input": {"features": {"at": "time"}}}, 2),
        ({"aggregates": {"x": {"by": "x", "over": "1d"}}}, 2),
    ],
)
def test_the_format_of_snapshots_and_model_files(tmp_path, sections, expected):
    with closing(MemoryLeader(tmp_path)) as leader:
        leader.start(**sections)
        leader.send({"id": 1, "x": 1, "at": 1_767_225_600, "label": "a"})
        assert leader.store.load(leader.snapshot()).header.format == expected
        file = leader.save(tmp_path / "trained.levbag")
    assert archive.unpack(file.read_bytes()).meta["trained"]["format"] == expected
