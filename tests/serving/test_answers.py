"""What a request is answered, and what then reaches the topic and the model."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from levbag.scoring import handover
from levbag.snapshots.snapshot import digest
from tests.support.pipeline import LateLabel

EVERYTHING = {
    "input": {"time": "at", "types": {"note": "text"}},
    "aggregates": {"user": {"by": "user", "of": "amount", "over": "1d"}},
    "output": {"reasons": 2, "include": ["user", "shop.city"]},
    "model": {"members": 2, "experts": "all", "max_memory": "64MiB"},
    "challengers": {"rival": {"members": 1, "max_memory": "4MiB"}},
}


def without_source(prediction):
    return {key: value for key, value in prediction.items() if key != "source"}


def state_of(served):
    models = served.leader.state.models
    return digest(models.champion.export()), digest(models.export_aggregates())


def test_an_event_gets_the_same_answer_as_from_a_topic_and_asking_changes_nothing(served):
    served.start(**EVERYTHING)
    more = {"at": served.leader.kafka.clock.timestamp(), "note": "a gift", "shop": {"city": "Åre"}}
    for number in range(5):
        event, before = served.payment(number) | more, state_of(served)
        reply = served.post(event, "?record=false").body
        assert (reply["source"], state_of(served), served.records()) == (None, before, [])
        served.leader.send(event, LateLabel(id=number, label="fraud"))
        assert without_source(served.published()[-1]) == without_source(reply)
    assert reply["input"] == {"user": event["user"], "shop.city": "Åre"}


def test_the_reply_is_published_and_its_late_label_is_learned_and_scored_once(served):
    served.start(**EVERYTHING)
    replies = [served.post(served.payment(0)).body, *served.post(payments(served, 1, 4)).body]
    assert served.published() == replies
    assert [reply["id"] for reply in replies] == [0, 1, 2, 3]
    assert replies[3]["source"] == {"topic": "m-handover", "partition": 0, "offset": 1, "index": 2}

    retry = served.post(served.payment(0)).body
    served.leader.send(*(LateLabel(id=n, label="ok") for n in (0, 1, 2, 3, 0)))
    assert served.published() == [*replies, retry]
    for contender in ("champion", "rival"):
        assert served.metric("levbag_evaluated_total", contender=contender) == 204
    assert served.metric("levbag_predictions_total") == 205


def payments(served, start, end):
    return [served.payment(number) for number in range(start, end)]


def test_a_labeled_event_is_learned_only_if_it_is_recorded(served):
    served.start(topics={"events": "events"}, late_labels=None)
    served.post(served.payment(0, labeled=True), "?record=False")
    served.post([served.payment(1, labeled=True), served.payment(2)], "?record=true")
    assert [one["id"] for one in served.published()] == [1, 2]
    assert served.leader.state.models.champion.learned == 201


def test_requests_that_wait_share_one_record_and_a_bad_one_spoils_no_other(served):
    served.start()
    bodies = [served.payment(0), [served.payment(1), {"amount": "much"}, 7], served.payment(2)]
    with ThreadPoolExecutor() as pool:
        with served.leader.state.models.lock:
            pending = [pool.submit(served.post, body) for body in bodies]
            # A request counts as in flight before its body has come, so look at the queue.
            served.wait_until(lambda: len(served.server._route.batcher._queue) == 3)
        first, bad, last = (one.result() for one in pending)
    assert (bad.refusal, bad.body["index"]) == ((422, "wrong_type"), 1)
    assert sorted(served.published(), key=lambda one: one["id"]) == [first.body, last.body]
    assert len(served.records()) == 1


def test_a_long_array_takes_several_records_and_an_event_that_fits_none_is_refused(served):
    served.start(largest_record=8192)
    replies = served.post(payments(served, 0, 100)).body
    assert len(served.records()) > 1
    assert max(map(len, served.records())) <= 8192 - handover.FRAMING_BYTES
    wide = {f"field {n}": n for n in range(800)}
    refused = served.post([served.payment(100), wide])
    assert (refused.refusal, refused.body["index"]) == ((413, "too_large"), 1)
    assert served.published() == replies


def test_the_leader_never_has_to_take_a_long_array_at_once(served):
    replies = served.start().post(payments(served, 0, 70)).body
    assert [len(json.loads(record[14:])["events"]) for record in served.records()] == [32, 32, 6]
    assert served.published() == replies


def test_bad_events_get_the_reasons_of_their_dead_letters(served):
    served.start()
    bodies = [
        b"",
        b"{",
        b"\xff",
        b"7",
        b'{"id": {}}',
        b'{"amount": "x"}',
        b'{"a":' * 40 + b"1" + b"}" * 40,
    ]
    refusals = [served.post(body) for body in bodies]
    for body in bodies:
        served.leader.kafka.write(("events", 0), [served.leader.kafka.clock.timestamp()], body)
    assert served.published() == []
    letters = served.leader.kafka.logs["m-dead-letter", 0].entries
    headers = [dict(message.headers()) for message, _ in letters if message is not None]
    assert [(one.status, one.body) for one in refusals] == [
        (422, {"reason": each["levbag.reason"], "detail": each["levbag.detail"]})
        for each in headers
    ]


@pytest.mark.parametrize("body", [b"[" * 100_000, b"[" + b'{"a":' * 100_000])
def test_endless_nesting_is_refused(served, body):
    assert served.start().post(body).refusal == (422, "too_deep")


def test_an_array_may_be_written_as_loosely_as_a_record(served):
    served.start()
    loose = served.post(b'\xef\xbb\xbf\n[{"id": 1, "amount": NaN, "user": "a"}]', "?record=false")
    assert loose.body == [served.post({"id": 1, "user": "a"}, "?record=false").body]
    assert served.post([])[:2] == (200, [])


def test_an_id_that_topics_have_in_the_key_is_given_in_a_field(served):
    served.start(input={"id": "$key"}, output={"headers": ["traceparent"]})
    event = {"$key": "p1", "amount": 0.9}
    assert served.post(event, headers={"Traceparent": "00-ab", "Cookie": "c"}).body["id"] == "p1"
    served.published()
    message, _ = served.leader.kafka.logs["m-predictions", 0].entries[-2]
    assert (message.key(), message.headers()) == (b"p1", [("traceparent", b"00-ab")])


def test_an_inline_label_has_no_prediction_and_is_refused(served):
    served.start(late_labels={"inline": True})
    assert served.post(served.payment(0, labeled=True)).refusal == (422, "bad_label")


def test_a_request_waits_for_a_swap_and_is_answered_by_the_new_model(served):
    leader = served.start().leader
    snapshot = leader.snapshot()
    assert served.post({}, "?record=false").body["model"]["generation"] == 1
    assert leader.command("rollback", snapshot).done
    successor = leader.current.generation
    retired = leader.scorers_models()
    retired.retire()
    leader.current.set(retired, 1)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(served.post, {})
        served.wait_for_requests(1)
        leader.current.generation = successor
        assert pending.result().body["model"] == {"name": "m", "generation": 2, "learned": 200}


def test_requests_beside_the_learning_loop_leave_it_equal_to_its_standby(served):
    def ask():
        """After one slow batch, as on a busy machine, requests are shed. A client tries again."""
        for _ in range(5):
            if (reply := served.post(payments(served, 0, 20), "?record=false")).status != 429:
                break
            time.sleep(int(reply.headers["Retry-After"]))
        return reply

    served.start(**EVERYTHING)
    with ThreadPoolExecutor(2) as pool:
        pending = [pool.submit(ask) for _ in range(40)]
        for start in range(0, 300, 30):  # Each step compares the two.
            served.leader.send(*(served.payment(n, labeled=True) for n in range(start, start + 30)))
        assert {one.result().status for one in pending} == {200}
    assert len(served.published()) == 300


def test_a_record_with_replies_has_a_format_that_the_first_release_refuses(served):
    served.start().post(served.payment(0))
    (record,) = served.records()
    assert (record[:6], len(json.loads(record[14:])["replies"])) == (b"LVBH\0\2", 1)
    assert handover.pack(handover.ScoredBatch(), 1000)[0][0][:6] == b"LVBH\0\1"
