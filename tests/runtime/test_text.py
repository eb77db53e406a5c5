"""Text and tags with late labels. `MemoryLeader` checks that a standby has the same model."""

from contextlib import closing

from tests.support.memory_leader import MemoryLeader
from tests.support.messages import tickets
from tests.support.pipeline import LateLabel

SECTIONS = {
    "input": {"types": {"topics": "tags"}},
    "model": {"experts": ["trees", "network"], "members": 1},
    "late_labels": {"max_wait": "1h"},
}


def test_waiting_events_keep_their_words_and_the_status_names_the_guess(tmp_path):
    rows = [row | {"id": id} for id, row in enumerate(tickets(150))]
    labels = [LateLabel(id=row["id"], label=row.pop("label")) for row in rows]
    with closing(MemoryLeader(tmp_path)) as leader:
        leader.start(**SECTIONS)
        leader.send(*rows)
        leader.send(*labels[:40])
        leader.snapshot()
        leader.send(*labels[40:])
        leader.start(**SECTIONS)
        leader.send(rows[0] | {"id": 150})
        status = leader.monitor.status()
        champion = leader.state.models.champion
        assert (champion.learned, champion.feature_types["body"]) == (150, "text")
        assert champion.feature_types["topics"] == "tags"
        assert sum("'body' is taken for free text" in one for one in status["warnings"]) == 1
