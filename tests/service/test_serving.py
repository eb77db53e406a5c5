"""The service as its users meet it, on a real broker."""

import json
import random
import urllib.error
from collections import Counter

import pytest

from tests.support.topics import create_topic, read_committed, send


def test_a_prediction_has_the_published_shape_and_key(deployment):
    service = deployment.replica().start().wait_leading()
    deployment.send(
        [{"id": "a", "features": {"x": 1}, "label": "ok"}, {"id": 17, "x": 2}, {"x": 3}],
        keys=["customer", None, None],
    )
    messages = read_committed(deployment.bootstrap, f"{deployment.name}-predictions", 3)
    assert [message.key() for message in messages] == [b"customer", b"17", None]
    first, second, third = (json.loads(message.value()) for message in messages)
    assert (first["prediction"], first["probabilities"], third["id"]) == (None, {}, None)
    assert second == {
        "id": 17,
        "prediction": "ok",
        "probabilities": {"ok": 1.0},
        "model": {"name": deployment.name, "generation": 1, "learned": 1},
        "source": {"topic": deployment.events, "partition": 0, "offset": 1},
    }
    service.wait_until(lambda: service.metric("levbag_predictions_total") == 3)
    expected = {"learned": 1, "waiting": 0, "features": {"x": "number"}, "classes": ["ok"]}
    assert expected.items() <= service.status().items()
    assert service.get("/healthz") == service.get("/readyz") == "ok\n"
    assert service.metric("levbag_leader") == 1
    assert service.metric("levbag_model_size_bytes", contender="champion") > 0
    assert service.metric("levbag_prediction_latency_seconds_count") == 3
    assert service.stop() == 0
    assert len(list(deployment.snapshots.iterdir())) == 1
    assert all(json.loads(line)["model"] == deployment.name for line in service.log().splitlines())


def test_bad_records_become_dead_letters_between_good_ones(deployment):
    create_topic(deployment.bootstrap, deployment.events, config={"max.message.bytes": 50 << 20})
    huge = b'{"x": "' + b"z" * (20 << 20) + b'"}'
    bad = [b"not json", b"\xff\xfe", b"[1]", b'{"x": "abc", "label": "new"}', huge]
    deployment.send([{"x": 1, "label": "a"}, *bad, None, {"x": 2}], keys=["k"] * 8)
    service = deployment.replica(partitions=0).start().wait_leading()

    assert [p["probabilities"] for p in deployment.predictions(2)] == [{}, {"a": 1.0}]
    letters = deployment.dead_letters(5)
    headers = [{key: value.decode() for key, value in letter.headers()} for letter in letters]
    reasons = ["not_json", "not_utf8", "not_an_object", "wrong_type", "too_large"]
    assert [each["levbag.reason"] for each in headers] == reasons
    assert [each["levbag.offset"] for each in headers] == ["1", "2", "3", "4", "5"]
    assert ["levbag.truncated" in each for each in headers] == [False] * 4 + [True]
    assert [(one.key(), one.value()) for one in letters[:4]] == [(b"k", one) for one in bad[:4]]
    assert huge.startswith(letters[4].value())
    service.wait_until(lambda: service.metric("levbag_dead_letters_total") == 5)
    assert service.metric("levbag_tombstones_total") == 1
    assert "abc" not in service.log()


def test_every_partition_of_every_topic_is_answered_once(deployment):
    other = create_topic(deployment.bootstrap, f"{deployment.name}-other", partitions=2)
    service = deployment.replica(partitions=3, topics={"events": [deployment.events, other]})
    service.start().wait_leading()
    deployment.send(
        ({"id": n, "x": n, "label": n % 2} for n in range(300)), partitions=[0, 1, 2] * 100
    )
    send(deployment.bootstrap, other, ({"id": n} for n in range(300, 500)), partitions=[0, 1] * 100)
    assert sorted(p["id"] for p in deployment.predictions(500)) == list(range(500))
    service.wait_until(lambda: service.status()["lag"] == 0)


def test_start_latest_skips_the_past_only_on_the_first_start(deployment):
    service = deployment.replica(topics={"start": "latest"})
    deployment.send_examples(range(5))
    service.start().wait_leading().kill()
    deployment.send_examples(range(5, 8))
    service.start()
    assert [p["id"] for p in deployment.predictions(3)] == [5, 6, 7]


def test_it_waits_for_its_input_topic_and_says_so(deployment):
    service = deployment.replica(partitions=0).start()
    service.wait_until(lambda: "does not exist" in (service.status()["problem"] or ""), 180)
    with pytest.raises(urllib.error.HTTPError, match="503"):
        service.get("/readyz")
    assert service.get("/healthz") == "ok\n"
    create_topic(deployment.bootstrap, deployment.events)
    service.wait_leading()


def test_check_names_what_is_missing_and_creates_nothing(deployment):
    service = deployment.replica(partitions=0)
    assert deployment.command(service, "check", "--offline").returncode == 0
    missing = deployment.command(service, "check")
    assert missing.returncode == 1
    assert f"{deployment.events} does not exist" in missing.stderr
    create_topic(deployment.bootstrap, deployment.events)
    for _ in range(2):
        assert f"will create {deployment.name}-pred" in deployment.command(service, "check").stdout
    service.config["kafka"]["no.such.property"] = "1"
    refused = deployment.command(service, "check", "--offline")
    assert (refused.returncode, "no.such.property" in refused.stderr) == (2, True)


def test_a_journal_that_kafka_could_expire_is_refused(deployment):
    create_topic(deployment.bootstrap, f"{deployment.name}-journal")
    service = deployment.replica().start()
    assert service.wait(180) == 1
    assert "--add-config retention.ms=-1" in service.log()


def test_dead_letters_fit_a_topic_with_a_low_limit(deployment):
    create_topic(
        deployment.bootstrap, f"{deployment.name}-dead-letter", 1, {"max.message.bytes": 100_000}
    )
    service = deployment.replica()
    deployment.send(
        [*(random.Random(n).randbytes(30_000 * n) for n in range(1, 9)), *[{"y": 1}] * 1000]
    )
    service.start()
    assert len(deployment.dead_letters(8)) == 8
    service.wait_until(
        lambda: any("check input.label ('label')" in one for one in service.status()["warnings"])
    )


def test_a_refusal_that_would_come_again_is_a_stop_with_its_cure(deployment):
    create_topic(
        deployment.bootstrap, f"{deployment.name}-predictions", 1, {"cleanup.policy": "compact"}
    )
    service = deployment.replica()
    deployment.send([{"x": 1}] * 20_000)
    assert service.start().wait(180) == 1
    assert "cleanup.policy=delete" in service.log()


def test_a_flood_of_bad_records_raises_a_warning_and_leaves_the_log_readable(deployment):
    service = deployment.replica(input={"envelope": "debezium"})
    good, deleted = {"op": "c", "after": {"x": 1, "label": "a"}}, {"op": "d", "after": None}
    deployment.send([good, deleted, *[b"not json"] * 5000])
    service.start().wait_until(lambda: service.metric("levbag_dead_letters_total") == 5000, 180)
    service.wait_until(lambda: "Most records are refused" in str(service.status()["warnings"]))
    assert (service.status()["learned"], service.metric("levbag_tombstones_total")) == (1, 1)
    assert len(service.log().splitlines()) < 20


def test_renamed_fields_raise_a_warning_until_the_old_names_are_back(deployment):
    def is_warned():
        return "none of the model's features" in str(service.status()["warnings"])

    service = deployment.replica()
    deployment.send([{"x": n % 2, "label": n % 2} for n in range(100)] + [{"X": 1}] * 2000)
    service.start().wait_until(is_warned, 180)
    assert service.log().count("none of the model's features") == 1

    deployment.send([{"x": 1}] * 3000)
    service.wait_until(lambda: not is_warned())


@pytest.mark.parametrize("roles", [["all"], ["learner", "scorer"]], ids="+".join)
def test_what_cannot_fit_the_predictions_topic_is_a_dead_letter_and_the_rest_is_counted(
    deployment, roles
):
    bootstrap, name, noise = deployment.bootstrap, deployment.name, random.Random(1)
    create_topic(bootstrap, f"{name}-predictions", 1, {"max.message.bytes": 2000})
    create_topic(bootstrap, f"{name}-dead-letter", 1, {"max.message.bytes": 400})
    labels = create_topic(bootstrap, f"{name}-labels")
    services = []
    for role in roles:
        services.append(deployment.replica(topics={"labels": [labels]}, snapshots={"every": "1s"}))
        services[-1].config["role"] = role
        services[-1].start()
    leader = services[0].wait_leading()

    def total(metric, **matching):
        return sum(service.metric(f"levbag_{metric}", **matching) for service in services)

    deployment.send({"id": n, "x": n, "label": ["ok", "OK", "Fraud"][n % 3]} for n in range(30))
    leader.wait_until(lambda: all(service.status()["learned"] == 30 for service in services))
    long_id = "".join(chr(noise.randrange(0x4E00, 0x9FFF)) for _ in range(1000))
    deployment.send(
        [{"id": "a", "y": 1, "label": "new"}, {"id": "b"}, {"id": long_id}, {"id": "c"}],
        keys=[noise.randbytes(35_000), noise.randbytes(1900), None, noise.randbytes(1400)],
    )
    # A label gets no prediction, so its key may be long.
    send(bootstrap, labels, [{"id": "z", "label": "fraud"}], keys=[noise.randbytes(35_000)])

    predictions = deployment.predictions(31)
    assert [one["id"] for one in predictions[30:]] == ["c"]
    reasons = [dict(letter.headers())["levbag.reason"] for letter in deployment.dead_letters(3)]
    assert reasons == [b"too_large"] * 3
    leader.wait_until(lambda: (total("predictions_total"), total("labels_total")) == (31, 31))
    leader.wait_until(lambda: leader.status()["waiting"] == 1)
    expected = {"learned": 30, "features": {"x": "number"}, "classes": ["ok", "Fraud"]}
    assert expected.items() <= leader.status().items()
    assert total("labels_total", **{"class": "Fraud"}) == 11
    predicted = Counter(one["prediction"] for one in predictions if one["prediction"])
    for one in ("ok", "Fraud"):
        assert total("predicted_total", **{"class": one}) == predicted[one]
    assert total("score_count") == predicted.total() > 0


def test_a_flood_of_classes_leaves_room_to_answer_other_events(deployment):
    predictions = f"{deployment.name}-predictions"
    create_topic(deployment.bootstrap, predictions, 1, {"max.message.bytes": 16_384})
    service = deployment.replica(output={"reasons": 3})
    texts = [random.Random(n).randbytes(200).hex() for n in range(100)]
    deployment.send([*({"x": 1, texts[0]: 2, "label": text} for text in texts), {"id": "last"}])
    service.start().wait_leading()
    outcomes = ["predictions", "dead_letters"]
    service.wait_until(lambda: sum(map(service.status().get, outcomes)) == 101)
    answered = deployment.predictions()
    assert answered[-1]["id"] == "last"
    reasons = [dict(letter.headers())["levbag.reason"] for letter in deployment.dead_letters()]
    assert reasons == [b"too_many_classes"] * (101 - len(answered))


def test_a_window_too_short_for_a_rare_class_is_told_once(deployment):
    service = deployment.replica().start().wait_leading()
    for sent in (1000, 2000, 3000):
        deployment.send(
            {"label": "ok" if n % (sent // 100 + 100) else "fraud"} for n in range(1000)
        )
        service.wait_until(lambda sent=sent: service.status()["learned"] == sent)
    (warning,) = [text for text in service.status()["warnings"] if "metrics.window" in text]
    assert warning.endswith("set metrics.window to 20000")
    assert service.log().count("metrics.window") == 1


def test_keys_of_every_length_are_answered_or_refused_in_batches_that_kafka_takes(deployment):
    for topic in ("predictions", "dead-letter"):
        limit = {"max.message.bytes": 4096}
        create_topic(deployment.bootstrap, f"{deployment.name}-{topic}", 1, limit)
    service, lengths = deployment.replica(), range(0, 5000, 7)
    keys = [random.Random(n).randbytes(n) for n in lengths]
    deployment.send(({"id": n, "x": n, "label": n % 2} for n in lengths), keys=keys)
    service.start().wait_leading()
    outcomes = ["predictions", "dead_letters"]
    service.wait_until(lambda: sum(map(service.status().get, outcomes)) == len(keys))
    answered = [one["id"] for one in deployment.predictions()]
    assert answered == list(lengths[: len(answered)])
    assert answered[-1] > 3600
    assert len(deployment.dead_letters()) == len(keys) - len(answered)
