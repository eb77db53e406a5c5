"""The payments generator in the commands that replay a source."""

import json


def test_a_backtest_needs_no_flags_and_equals_that_of_the_written_file(levbag, tmp_path):
    def predictions(*source):
        status, out, err = levbag("evaluate", *source, "--predictions", "out.jsonl", "--json")
        assert status == 0, err
        return json.loads(out)["learned"], (tmp_path / "out.jsonl").read_text()

    assert levbag("generate", "PAYMENTS(4)", "--out", "rows.csv")[0] == 0
    expected = predictions("rows.csv", "--time", "time", "--label-time", "label_time")
    assert predictions("PAYMENTS(4)") == expected


def test_its_labels_take_no_other_delay(levbag):
    status, _, err = levbag("evaluate", "PAYMENTS(1)", "--delay", 5)
    assert (status, "has its own labels and their times" in err) == (2, True)


def test_produce_asks_for_a_labels_topic(levbag):
    status, _, err = levbag("produce", "PAYMENTS(1)", "--bootstrap", "127.0.0.1:1", "--topic", "t")
    assert (status, "--labels-topic" in err) == (2, True)
