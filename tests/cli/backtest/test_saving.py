"""What `evaluate --save` writes after a backtest."""

from pathlib import Path

import pytest

from levbag.join.exported import read_block
from levbag.models.artifact import open_trained
from tests.support.payment_history import HOUR, TIMES, payments, spelled


@pytest.mark.parametrize("sections", [{}, {"late_labels": {"max_wait": "30d"}}])
def test_the_saved_file_has_the_events_that_got_no_label(run, sections):
    rows = payments()
    for row in rows[-3:]:
        row |= {"id": f"{row['id']} b", "label": "", "known": ""}
    run(rows, *TIMES, "--save", "m.levbag", **sections)
    waiting = open_trained(Path("m.levbag").read_bytes()).waiting
    (events,) = read_block(waiting, 0, now=0)
    assert events.ids.tolist() == ["p397 b", "p398 b", "p399 b"]
    assert (events.times - events.times[0]).tolist() == [0, 1000 * HOUR, 2000 * HOUR]


def test_a_default_label_with_no_time_leaves_its_event_open_for_another(run):
    rows = [row if row["label"] == "fraud" else row | {"known": ""} for row in payments()]
    late_labels = {"max_wait": "5d", "default_label": "OK"}
    run(rows, *TIMES, "--save", "m.levbag", late_labels=late_labels)
    batches = read_block(open_trained(Path("m.levbag").read_bytes()).waiting, 0, now=0)
    assert {label for batch in batches for label in batch.labels} == {None, "fraud"}


def test_the_saved_config_is_the_one_that_gives_these_features(run):
    run(spelled(payments(), "%d/%m/%Y %H:%M"), *TIMES, "--save", "m.levbag")
    saved = open_trained(Path("m.levbag").read_bytes())
    assert saved.input.features == {"time": "time", "amount": "number"}
    assert (saved.input.time, saved.input.day_first) == ("time", True)
    assert sorted(saved.input.ignore) == ["customer", "known"]
    assert saved.aggregates is not None
    assert {"time.hour", "customer.rate.fraud.7d"} < saved.restore().feature_types.keys()
    assert not {"time", "known", "customer"} & saved.restore().feature_types.keys()
