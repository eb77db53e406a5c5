"""One odd record, or an earlier model's answer, affects no other event."""

from contextlib import closing

import msgspec
import pytest

from levbag.journal.records import Learned
from tests.support.local_join import LocalJoin, event, label
from tests.support.pipeline import LocalPipeline


@pytest.fixture
def join(tmp_path):
    join = LocalJoin(tmp_path)
    with closing(join.store):
        yield join


def test_a_class_that_only_an_earlier_model_had_is_not_served(join):
    join.commit(1, event(1, "ok"), event(2, "fraud"), event(3, "poison"), event(10))
    join.pipeline = LocalPipeline({"members": 1})
    join.pipeline.send(event(1, "ok"), event(2, "fraud"))
    for waiting in (10, 11):
        join.commit(2, label(waiting, "ok"), event(waiting + 1))
        assert join.results[-1].served.predictions.champion.classes == ("ok", "fraud")


@pytest.mark.parametrize("comes_first", [False, True])
def test_a_long_name_is_not_stored_with_other_events(join, comes_first):
    odd, usual = [{"id": "odd", "k" * 100_000: 1}], [event(n) for n in range(100)]
    join.commit(1, *(odd + usual if comes_first else usual + odd))
    join.commit(2, *(event(n) for n in range(100, 200)))
    assert join.counts.events == 201
    assert len(msgspec.msgpack.encode(join.journal)) < 50_000


@pytest.mark.parametrize("wide_ones", [1, 40])
def test_wide_records_do_not_widen_later_batches(wide_ones):
    pipeline, wide = LocalPipeline({"members": 1}), {f"k{n}": 1 for n in range(1000)}
    pipeline.send(*[event(0) | wide] * wide_ones, *(event(n) for n in range(20)))
    for _ in range(2):
        pipeline.send(*(event(n, "a") for n in range(100)))
    assert {result.learned.features.width for result in pipeline.results} == {1}
    journaled = Learned.of(result.learned for result in pipeline.results)
    assert len(msgspec.msgpack.encode(journaled)) < 10_000


def test_a_label_padded_with_nuls_is_refused_and_its_namesake_is_not():
    pipeline = LocalPipeline({"members": 1})
    pipeline.send(event(0, "a"))
    results = pipeline.send(event(1, "a"), event(2, "a" + "\0" * 100), event(3, "a"))
    assert [getattr(result, "reason", None) for result in results] == [None, "bad_label", None]


def test_a_late_label_without_a_label_is_told_which_field_needs_it(join):
    join.pipeline = LocalPipeline(label="team")
    (refusal,) = join.commit(1, label(1, "ok"))
    assert refusal.reason == "bad_label"
    assert "in the field 'team' (input.label)" in refusal.detail


def test_a_negative_zero_keeps_its_sign_beside_numbers_in_text():
    (batch,) = LocalPipeline().decode([{"x": "1"}, {"x": 2}, {"x": -0.0}])
    assert repr(batch.features.rows()[-1]["x"]) == "-0.0"
