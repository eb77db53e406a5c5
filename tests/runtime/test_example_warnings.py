"""What the service says of the examples that it learns."""

import pytest

SECTIONS = {"topics": {"events": ["events"]}, "late_labels": None, "input": {"weight": "w"}}


def examples(id_of=lambda n: n, weight=1):
    return [{"id": id_of(n), "x": n % 7, "label": n % 2, "w": weight} for n in range(1000)]


@pytest.mark.parametrize(
    ("bad", "warning"),
    [
        (examples(id_of=lambda n: n // 3), "Ids repeat"),
        (examples(weight=0.001), "Check input.weight: the mean weight is 0.001"),
    ],
)
def test_repeated_ids_and_tiny_weights_get_a_warning_until_they_stop(new_leader, bad, warning):
    leader = new_leader("leader", **SECTIONS)
    leader.send(*bad)
    assert [one[: len(warning)] for one in leader.monitor.status()["warnings"]] == [warning]
    leader.send(*examples(id_of=lambda n: n if n % 2 else None))
    assert leader.monitor.status()["warnings"] == []
