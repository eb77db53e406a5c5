"""A recording gives back what its source gave, as often as it is asked."""

import pytest

from levbag.batch.refusals import Reason, Tombstone
from levbag.config.input import InputConfig
from levbag.offline.analysis.recording import Replay, recorded
from levbag.offline.source import open_source


def replayed(path, limits, config=None):
    with open_source(str(path), config) as source, recorded(source, lambda x, *_: x) as recording:
        return [list(Replay(recording, limit).batches()) for limit in limits]


@pytest.mark.parametrize("limit", [1, 3, 4, 5000, 8999, None])
def test_a_replay_has_the_first_lines_whether_they_are_rows_or_refused(limit, tmp_path):
    lines = range(1, 9001)
    labels = ['"a"' if line % 4 else "[1]" for line in lines]
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(f'{{"x": 1, "label": {label}}}\n' for label in labels))
    for batches in replayed(path, [limit, limit]):
        rows = [line for batch in batches for line in batch.sources.tolist()]
        refused = [(line, cause.reason) for batch in batches for line, cause in batch.refusals]
        assert rows == [line for line in lines[:limit] if line % 4]
        assert refused == [(line, Reason.BAD_LABEL) for line in lines[:limit] if not line % 4]


def test_a_deletion_is_still_one_when_replayed(tmp_path):
    path = tmp_path / "changes.jsonl"
    path.write_text(
        '{"op": "c", "after": {"id": 1, "x": 1, "label": "a"}}\n{"op": "d", "after": null}\n'
    )
    [[batch]] = replayed(path, [None], InputConfig(envelope="debezium"))
    assert [type(cause) for _, cause in batch.refusals] == [Tombstone]
