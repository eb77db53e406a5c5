import json
import sys
import time

import pytest

from levbag.cli.main import main
from levbag.codecs.decoder import Decoder
from levbag.config.loading import load_sections
from tests.support.topics import create_topic, read_committed, send, unique_name

ROWS = "ref,no,Churn\nr1,1.5,yes\nr2,broken\nr3,,no\n"


@pytest.fixture
def produce(tmp_path, monkeypatch, capsys):
    """Run the command on a file of `rows`; return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(rows, *arguments):
        (tmp_path / "rows.csv").write_text(rows)
        monkeypatch.setattr(sys, "argv", ["levbag", "produce", "rows.csv", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_the_printed_config_reads_what_was_sent(produce, bootstrap, tmp_path):
    topic = unique_name()
    status, out, err = produce(ROWS, "--bootstrap", bootstrap, "--topic", topic, "--id", "ref")
    assert status == 0
    assert "Created the topic" in err
    assert "line 3: expected 3 fields, found 2" in err
    assert "Sent 2 events" in err

    (tmp_path / "input.yaml").write_text(out)
    config = load_sections(tmp_path / "input.yaml", {}).input
    messages = read_committed(bootstrap, topic)
    events = [Decoder(config).decode(message.value()) for message in messages]
    assert config.features == {"no": "number"}
    assert [message.key() for message in messages] == [b"r1", b"r3"]
    assert [(event.id, event.features, event.label) for event in events] == [
        ("r1", {"no": 1.5}, "yes"),
        ("r3", {"no": None}, "no"),
    ]


def test_keys_are_partitioned_as_by_the_java_client(produce, bootstrap):
    ours, java = (create_topic(bootstrap, unique_name(), partitions=5) for _ in range(2))
    produce("x,y\n" + "1,a\n" * 40, "--bootstrap", bootstrap, "--topic", ours)
    send(bootstrap, java, [b""] * 40, keys=map(str, range(1, 41)))
    places = [{m.key(): m.partition() for m in read_committed(bootstrap, t)} for t in (ours, java)]
    assert places[0] == places[1]


def test_the_services_config_gives_broker_topic_and_field_names(produce, bootstrap, tmp_path):
    topic = unique_name()
    config = {
        "name": "churn",
        "kafka": {"bootstrap.servers": bootstrap},
        "topics": {"events": [topic]},
        "input": {"id": "ref", "label": "Churn"},
    }
    (tmp_path / "service.yaml").write_text(json.dumps(config))
    produce(ROWS, "--config", "service.yaml", "--limit", "1")
    (message,) = read_committed(bootstrap, topic)
    assert json.loads(message.value()) == {"ref": "r1", "features": {"no": 1.5}, "Churn": "yes"}


def test_json_is_not_sent_to_a_topic_that_is_read_as_avro(produce, bootstrap, tmp_path):
    config = {"topics": {"events": [unique_name()]}, "input": {"format": "avro"}}
    (tmp_path / "avro.yaml").write_text(json.dumps(config))
    lent = ["--config", "avro.yaml", "--bootstrap", bootstrap]
    status, _, err = produce(ROWS, *lent)
    assert status == 2
    assert "produce sends JSON, but the config reads its topics as avro" in err

    status, out, err = produce(ROWS, *lent, "--topic", unique_name())
    assert (status, "avro" in out) == (0, False)
    assert "produce sends JSON, not avro" in err


def test_a_rate_is_not_exceeded(produce, bootstrap):
    topic = create_topic(bootstrap, unique_name())
    started = time.monotonic()
    produce("x,y\n" + "1,a\n" * 51, "--bootstrap", bootstrap, "--topic", topic, "--rate", "100")
    assert time.monotonic() - started >= 0.5
    assert len(read_committed(bootstrap, topic)) == 51


def test_a_row_too_large_to_send_is_reported_and_the_rest_go(produce, bootstrap):
    rows = json.dumps({"x": "x" * 2**20, "label": "a"}) + '\n{"x": "y", "label": "b"}\n'
    status, _, err = produce(rows, "--bootstrap", bootstrap, "--topic", unique_name())
    assert status == 0
    assert "line 1: too large for Kafka" in err
    assert "Sent 1 event" in err


def test_a_record_that_the_broker_refuses_fails_the_command(produce, bootstrap):
    topic = create_topic(bootstrap, unique_name(), config={"max.message.bytes": 70})
    status, _, err = produce(ROWS, "--bootstrap", bootstrap, "--topic", topic)
    assert status == 1
    assert "too large" in err


def test_a_file_with_no_valid_row_exits_2(produce, bootstrap):
    status, out, err = produce("x,y\n", "--bootstrap", bootstrap, "--topic", unique_name())
    assert (status, out) == (2, "")
    assert "no valid row" in err


def test_without_a_destination_it_says_what_to_give(produce):
    status, _, err = produce(ROWS, "--topic", "events")
    assert status == 2
    assert "--bootstrap" in err


def test_a_config_needs_only_the_sections_that_are_used(produce, bootstrap, tmp_path):
    (tmp_path / "kafka.yaml").write_text(f"kafka: {{bootstrap.servers: '{bootstrap}'}}")
    events, labels = unique_name(), unique_name()
    late = ["--labels-topic", labels, "--delay", "1"]
    status, _, err = produce(ROWS, "--config", "kafka.yaml", "--topic", events, *late)
    assert status == 0
    assert f"Sent 2 events to {events} and 2 of their labels to {labels}." in err
    assert all(b"label" not in message.value() for message in read_committed(bootstrap, events))
    assert [json.loads(message.value()) for message in read_committed(bootstrap, labels)] == [
        {"id": 1, "label": "yes"},
        {"id": 3, "label": "no"},
    ]


@pytest.mark.parametrize("flags", [["--delay", "5"], ["--labels-topic", "events"]])
def test_late_labels_need_a_topic_of_their_own(produce, bootstrap, flags):
    status, _, err = produce(ROWS, "--bootstrap", bootstrap, "--topic", "events", *flags)
    assert status == 2
    assert "--labels-topic" in err


HISTORY = """id,at,customer,amount,label,known
b,2020-01-02,007,2,ok,2020-01-02
a,2020-01-01,7,1,fraud,2020-01-02
c,2020-01-03,007,3,,
d,never,7,4,ok,2020-01-09
"""
LENT = "input: {time: at, ignore: customer}\naggregates: {c: {by: customer, over: 1d}}\n"
NEW_YEAR, DAY = 1_577_836_800_000, 86_400_000


def test_a_history_is_sent_in_the_backtests_order_with_its_own_times(produce, bootstrap, tmp_path):
    events, labels = unique_name(), unique_name()
    (tmp_path / "c.yaml").write_text(LENT)
    flags = "--config", "c.yaml", "--label-time", "known", "--bootstrap", bootstrap
    assert "give --labels-topic" in produce(HISTORY, *flags, "--topic", events)[2]
    status, out, err = produce(HISTORY, *flags, "--topic", events, "--labels-topic", labels)
    assert status == 0
    assert err.count("unlimited retention") == 2
    assert "line 5: the time in 'at' is not a time" in err
    sent = [*read_committed(bootstrap, events), *read_committed(bootstrap, labels)]
    assert [(m.timestamp()[1] - NEW_YEAR, json.loads(m.value())) for m in sent] == [
        (0, {"id": "a", "features": {"at": "2020-01-01", "amount": 1, "customer": "7"}}),
        (DAY, {"id": "b", "features": {"at": "2020-01-02", "amount": 2, "customer": "007"}}),
        (2 * DAY, {"id": "c", "features": {"at": "2020-01-03", "amount": 3, "customer": "007"}}),
        (DAY + 1, {"id": "a", "label": "fraud"}),
        (DAY + 1, {"id": "b", "label": "ok"}),
    ]
    (tmp_path / "printed.yaml").write_text(out)
    printed = load_sections(tmp_path / "printed.yaml", {})
    assert printed.definitions == load_sections(tmp_path / "c.yaml", {}).definitions
    assert printed.input.features == {"at": "time", "amount": "number"}
    assert printed.late_labels.max_wait == 3 * 86_400


def test_times_that_kafka_would_not_keep_are_reported(produce, bootstrap):
    flags = "--time", "at", "--ignore", "known", "--bootstrap", bootstrap, "--topic"
    topic = create_topic(bootstrap, unique_name(), config={"retention.ms": DAY})
    status, _, err = produce(HISTORY.replace("never", "2999-01-01"), *flags, topic)
    assert (status, read_committed(bootstrap, topic)) == (2, [])
    assert "go up to 2999-01-01T00:00:00Z" in err
    assert "set the topic's retention.ms to -1" in produce(HISTORY, *flags, topic)[2]
    strict = create_topic(bootstrap, unique_name(), config={"message.timestamp.before.max.ms": DAY})
    status, _, err = produce(HISTORY, *flags, strict)
    assert status == 1
    assert "raise its message.timestamp.before.max.ms" in err


def test_a_file_of_only_ids_and_times_is_sent_as_the_positive_class(produce, bootstrap, tmp_path):
    (tmp_path / "c.yaml").write_text("model: {positive_class: fraud}\n")
    (tmp_path / "frauds.csv").write_text("id,time\nb,2020-01-03\n")
    flags = "--config", "c.yaml", "--time", "at", "--labels", "frauds.csv", "--bootstrap", bootstrap
    topics = "--topic", unique_name(), "--labels-topic", (labels := unique_name())
    status, _, err = produce("id,at,x\na,2020-01-01,1\nb,2020-01-02,2\n", *flags, *topics)
    assert status == 0, err
    sent = [json.loads(record.value()) for record in read_committed(bootstrap, labels)]
    assert sent == [{"id": "b", "label": "fraud"}]


def test_a_labels_files_corrections_are_sent_in_their_order(produce, bootstrap, tmp_path):
    (tmp_path / "c.yaml").write_text("late_labels: {max_wait: 9d, default_label: ok, keep: last}\n")
    (tmp_path / "l.csv").write_text("id,label,time\na,ok,2020-01-04\na,fraud,2020-01-03\n")
    flags = "--config", "c.yaml", "--time", "at", "--labels", "l.csv", "--bootstrap", bootstrap
    topics = "--topic", unique_name(), "--labels-topic", (labels := unique_name())
    status, out, err = produce("id,at,x\na,2020-01-01,1\nb,2020-01-02,2\n", *flags, *topics)
    assert status == 0, err
    sent = [json.loads(record.value())["label"] for record in read_committed(bootstrap, labels)]
    assert (sent, "keep: last" in out) == (["fraud", "ok"], True)
    assert out.startswith("# The service needs these settings")
    assert "max_wait: 9d" in out


@pytest.mark.parametrize("row", ["{0},{0}.5,{1}\n", '{{"id": {0}, "x": {0}.5, "y": "{1}"}}\n'])
def test_a_guessed_label_sorted_rows_and_repeated_ids_are_reported(produce, bootstrap, row):
    rows = "".join(row.format(n // 2, "ab"[n >= 50]) for n in range(100))
    header = "" if row.startswith("{{") else "id,x,y\n"
    status, _, err = produce(header + rows, "--bootstrap", bootstrap, "--topic", unique_name())
    assert status == 0
    for finding in ("taken to be 'y'", "sorted by class", "ids repeat", "Sent 100 events"):
        assert finding in err
