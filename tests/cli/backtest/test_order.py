"""`evaluate` by event time: reading times, the order of events and labels, and waits."""

import json
import random
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from tests.support.payment_history import (
    DAY,
    HOUR,
    START,
    TIMES,
    WAITS,
    payments,
    spelled,
    write_config,
    write_csv,
    written,
)


@pytest.mark.parametrize("late_labels", WAITS)
def test_a_shuffled_file_gives_what_the_sorted_one_does(run, tiny_buffers, late_labels):
    rows = payments()
    expected, summary, said = run(rows, *TIMES, late_labels=late_labels)
    assert "sorted" not in said
    assert summary["roc_auc"] > 0.65  # Only the aggregates know the customer.
    random.Random(2).shuffle(rows)
    assert run(rows, *TIMES, late_labels=late_labels)[0] == expected
    tiny_buffers()
    predictions, again, said = run(rows, *TIMES, late_labels=late_labels)
    assert (predictions, again["learned"]) == (expected, summary["learned"])
    assert "the rows were sorted by time" in said


def test_rows_with_one_time_keep_their_order_and_see_no_label_of_that_time(run, tiny_buffers):
    rows = payments(120)
    for number, row in enumerate(rows):
        row["time"] = row["known"] = START + number % 3 * DAY
    tiny_buffers()
    predictions = run(rows, *TIMES)[0]
    assert [one["id"] for one in predictions] == [r["id"] for at in range(3) for r in rows[at::3]]
    assert [one["prediction"] is None for one in predictions] == [True] * 40 + [False] * 80


def test_every_format_gives_the_same_predictions(run):
    rows = payments()
    expected = run(rows, *TIMES)[0]
    assert (
        run(spelled(rows), input={"time": "time"}, late_labels={"time": "known", "max_wait": "9d"})[
            0
        ]
        == expected
    )

    columns = {key: [row[key] for row in rows] for key in rows[0]}
    times = {key: pa.array(columns[key], pa.timestamp("s", "UTC")) for key in ("time", "known")}
    pq.write_table(pa.table(columns | times), "rows.parquet")
    assert run("rows.parquet", *TIMES)[0] == expected

    kinds = [
        "string",
        "date 'dd MM yyyy HH'",
        "string",
        "real",
        "{ok,fraud}",
        "date 'dd MM yyyy HH'",
    ]
    lines = [f"@attribute {name} {kind}" for name, kind in zip(rows[0], kinds, strict=True)]
    data = [",".join(map(repr, row.values())) for row in spelled(rows, "%d %m %Y %H")]
    Path("rows.arff").write_text("\n".join(["@relation r", *lines, "@data", *data]))
    assert run("rows.arff", *TIMES)[0] == expected

    with Path("rows.jsonl").open("w") as file:
        for row in spelled(rows):
            features = {key: row.pop(key) for key in ("customer", "amount")}
            print(
                json.dumps({"review": {"at": row.pop("known")}, "features": features, **row}),
                file=file,
            )
    assert run("rows.jsonl", "--time", "time", "--label-time", "review.at")[0] == expected


def test_a_label_with_only_a_date_comes_at_the_end_of_that_day(run, levbag):
    def with_times(form):
        return [row | {"known": written(row["known"], form)} for row in payments()]

    expected, *_ = run(with_times("%Y-%m-%dT23:59:59.999Z"), *TIMES)
    found, _, said = run(with_times("%Y-%m-%d"), *TIMES)
    assert (found, "each comes at the end of its day" in said) == (expected, True)

    write_csv("days.csv", [row | {"known": written(row["time"], "%Y-%m-%d")} for row in payments()])
    assert levbag("init", "days.csv", *TIMES, "--out", "days.yaml")[0] == 0
    assert yaml.safe_load(Path("days.yaml").read_text())["late_labels"]["max_wait"] == "30h"


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_late_date_settles_whether_days_come_first(run, tiny_buffers, form):
    expected = run(payments(), *TIMES)[0]
    tiny_buffers()
    predictions, summary, said = run(spelled(payments(), form), *TIMES)
    assert (predictions, summary["rejected"]) == (expected, 0)
    assert f"dates are read with the {'day' if form[1] == 'd' else 'month'} first" in said


def test_waits_end_at_their_deadlines_but_not_after_the_history(run):
    rows = [row | {"label": "", "known": ""} for row in payments(100)]
    rows[0] |= {"label": "fraud", "known": START + 10 * HOUR}
    rows[1] |= {"label": "fraud", "known": START + 11 * HOUR + 1}
    waits = {"max_wait": "10h", "default_label": "ok"}
    predictions, summary, said = run(rows, *TIMES, late_labels=waits)
    assert [list(one["probabilities"]) for one in predictions[10:13]] == [
        [],
        ["fraud"],
        ["fraud", "ok"],
    ]
    assert summary["learned"] == 90
    assert "had ended were not learned: 1." in said
    assert "neither learned nor scored: 10." in said


@pytest.mark.parametrize("column", ["time", "known"])
@pytest.mark.parametrize("far", ["2027-03-01T00:00:00Z", "9999-12-31T00:00:00Z"])
def test_a_time_from_the_far_future_ends_no_wait(run, column, far):
    rows, waits = spelled(payments()), {"max_wait": "5d", "default_label": "ok"}
    learned = run(rows, *TIMES, late_labels=waits)[1]["learned"]
    rows[-100][column] = far
    _, summary, said = run(rows, *TIMES, late_labels=waits)
    assert learned - 1 <= summary["learned"] <= learned < 390
    assert f"up to {far}, come last and end no wait" in said


def test_a_label_without_a_time_comes_when_the_history_ends(run):
    rows = payments(100)
    expected = run([rows[0] | {"label": ""}, *rows[1:]], *TIMES)[0]
    predictions, summary, said = run([rows[0] | {"known": ""}, *rows[1:]], *TIMES)
    assert (predictions, summary["learned"]) == (expected, 100)
    assert "labels with no time in 'known' come as late as they can" in said


def test_without_label_times_labels_come_at_once_or_after_a_delay(run):
    events = write_csv("e.csv", payments(60), ["time", "customer", "amount", "label"])
    for flags, unanswered in (((), 1), (("--delay", 5), 6)):
        predictions, _, said = run(events, "--time", "time", *flags)
        assert sum(one["prediction"] is None for one in predictions) == unanswered
        assert "the labels have no times" in said


def test_rows_with_bad_times_are_rejected_by_column(run):
    rows = spelled(payments(60))
    rows[3]["time"], rows[4]["time"], rows[5]["known"] = "2026-02-30", "", "soon"
    _, summary, said = run(rows, *TIMES)
    assert (summary["events"], summary["rejected"]) == (57, 3)
    assert "Rejected 3 of 60 rows" in said
    assert "line 5: the time in 'time' has a date that doesn't exist" in said
    assert "line 6: the time in 'time' is missing" in said
    assert "line 7: the time in 'known' is not a time" in said


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (
            {},
            (),
            "when each event happened, with --time",
        ),
        ({}, ("--time", "tim"), "--time names 'tim', but there is no such column; did you mean"),
        ({}, (*TIMES, "--delay", 3), "--delay is for labels that have no times"),
        ({}, (*TIMES, "--id", "customer"), "aggregates.customer names 'customer', which is the id"),
        ({}, ("--time", "time", "--label-time", "amount"), "names the label's time"),
        ({"customer": None}, TIMES, "aggregates.customer names 'customer', but there is no such"),
        ({"time": "never"}, TIMES, "no valid row:\n  lines 2, 3, 4, 5, 6 and 15 more: the time in"),
        ({"time": "03/04/2026"}, TIMES, "column 'time' has 03/04/2026, and no date shows if day"),
        ({"time": "13/04/2026", "known": "04/14/2026"}, TIMES, "set input.day_first"),
        ({}, (*TIMES, "--score-from", "0.5"), "takes a time, or a share such as 50%"),
        ({}, (*TIMES, "--score-from", "2030-01-01"), "no event from --score-from on"),
        ({}, ("--score-from", "2026-03-01"), "needs the events' times"),
        ({}, (*TIMES, "--budget", "5"), "--budget takes a share below 100%"),
        ({}, (*TIMES, "--features-out", "rows.csv"), "would overwrite the input"),
        ({}, (*TIMES, "--features-out", "f.txt"), "must end in .parquet"),
        ({"known": 46082.5}, TIMES, "column 'known' seems to hold a spreadsheet's day numbers"),
        ({"known": ""}, TIMES, "no label has a time in 'known'"),
        ({"id": None}, (*TIMES, "--labels", "rows.csv"), "name the column of the event's id"),
        ({"id": None, "ref": 1}, (*TIMES, "--labels", "labels.csv"), "--labels are joined by id"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(levbag, change, flags, cause):
    rows = [{k: v for k, v in (row | change).items() if v is not None} for row in payments(20)]
    write_csv("labels.csv", payments(20))
    status, _, err = levbag("evaluate", write_csv("rows.csv", rows), *write_config(), *flags)
    assert status == 2
    assert cause in err


@pytest.mark.parametrize("start", [0, -20 * DAY])
def test_times_at_and_before_1970_wait_like_any_others(run, start):
    waits = {"max_wait": "2d", "default_label": "ok"}
    moved = [
        row | {key: row[key] - START + start for key in ("time", "known")} for row in payments()
    ]
    flags = *TIMES, "--ignore", "time"
    assert run(moved, *flags, late_labels=waits)[0] == run(payments(), *flags, late_labels=waits)[0]


def test_inline_labels_come_at_the_times_of_their_own_rows(run):
    rows, waits = payments(), {"max_wait": "2d"}
    expected = run(rows, *TIMES, late_labels=waits)[0]
    events = [row | {"label": ""} for row in rows]
    labels = [{"id": row["id"], "time": row["known"], "label": row["label"]} for row in rows]
    name = write_csv("inline.csv", labels + events, ["id", "time", "customer", "amount", "label"])
    assert run(name, "--time", "time", late_labels=waits | {"inline": True})[0] == expected


def test_an_id_may_be_used_again_once_it_is_forgotten(run):
    rows, waits = payments(), {"max_wait": "3d"}
    expected = run(rows, *TIMES, late_labels=waits)[1]
    reused = [row | {"id": f"p{at % 150}"} for at, row in enumerate(rows)]
    summary = run(reused, *TIMES, late_labels=waits)[1]
    assert (summary["learned"], summary["log_loss"]) == (400, expected["log_loss"])


def test_a_full_disk_is_an_error_that_names_the_cure(levbag, monkeypatch):
    full = Path("/dev/full")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda prefix: full.open("w+b"))
    status, _, err = levbag("evaluate", write_csv("rows.csv", payments()), *TIMES)
    assert status == 1
    assert "No space left on device. Point TMPDIR" in err
