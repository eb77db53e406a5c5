"""`evaluate` by event time."""

import csv
import json
import math
import random
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

from levbag.join.exported import read_block
from levbag.models.artifact import open_trained
from levbag.offline.evaluation import FIGURES
from levbag.offline.history import time_queue
from levbag.offline.readers import table

START, HOUR, DAY = 1_772_323_200, 3600, 86_400  # 1 March 2026
AGGREGATES = {"customer": {"by": "customer", "of": "amount", "over": ["1d", "7d"]}}
TIMES = "--time", "time", "--label-time", "known"


def payments(count=400, seed=1, step=HOUR):
    """Three customers commit most of the fraud. A label takes up to three days."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        customer, time = rng.randrange(12), START + number * step
        rows.append(
            {
                "id": f"p{number}",
                "time": time,
                "customer": f"{customer:03}",
                "amount": round(rng.uniform(1, 99), 2),
                "label": "fraud" if rng.random() < (0.8 if customer < 3 else 0.05) else "ok",
                "known": time + rng.randrange(72) * HOUR,
            }
        )
    return rows


def written(seconds, form="%Y-%m-%dT%H:%M:%SZ"):
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def spelled(rows, form="%Y-%m-%dT%H:%M:%SZ"):
    return [row | {key: written(row[key], form) for key in ("time", "known")} for row in rows]


def write_csv(name, rows, columns=None):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return name


def write_config(input=None, **sections):
    config = {"input": {"ignore": ["customer"], **(input or {})}, "aggregates": AGGREGATES}
    Path("c.yaml").write_text(yaml.safe_dump(config | {"model": {"members": 2}} | sections))
    return "--config", "c.yaml"


@pytest.fixture
def run(levbag):
    """Evaluates rows or a file, and gives the predictions, the summary and what was said."""

    def run(source, *flags, **sections):
        name = source if isinstance(source, str) else write_csv("rows.csv", source)
        outputs = "--predictions", "p.jsonl", "--json"
        status, out, err = levbag("evaluate", name, *write_config(**sections), *outputs, *flags)
        assert status == 0, err
        predictions = list(map(json.loads, Path("p.jsonl").read_text().splitlines()))
        return predictions, json.loads(out), err

    return run


@pytest.fixture
def tiny_buffers(monkeypatch):
    def shrink():
        monkeypatch.setattr(table, "CHUNK_ROWS", 7)
        monkeypatch.setattr(time_queue, "RUNS_MERGED", 3)
        monkeypatch.setattr(time_queue, "BLOCK_ROWS", 5)

    return shrink


WAITS = [None, {"max_wait": "2d"}, {"max_wait": "2d", "default_label": "ok"}]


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


@pytest.mark.parametrize("late_labels", WAITS)
def test_a_labels_file_gives_what_a_column_of_label_times_does(run, late_labels):
    rows = payments()
    rows[5]["known"] = START - DAY
    expected, _, said = run(rows, *TIMES, late_labels=late_labels)
    assert "dated before their events come at their events' times: 1." in said
    labels = [{"id": r["id"], "verdict": r["label"], "label_time": r["known"]} for r in rows]
    labels += [labels[9] | {"verdict": "other", "label_time": START + 9 * DAY}]
    labels += [labels[0] | {"id": "nobody"}]
    random.Random(3).shuffle(labels)
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    events = write_csv("events.csv", rows, ["id", "time", "customer", "amount"])
    for name in (write_csv("labels.csv", labels), "labels.jsonl"):
        predictions, _, said = run(events, *TIMES[:2], "--labels", name, late_labels=late_labels)
        assert predictions == expected
        assert "whose id no event has are left out: 1." in said
        assert "later ones don't: 1." in said


def test_the_labels_columns_are_no_features_if_the_events_file_has_them_too(run):
    rows = payments()
    expected = run(rows, *TIMES)[0]
    assert run("rows.csv", *TIMES, "--labels", "rows.csv")[0] == expected
    for row in rows:
        row["verdict"], row["label_time"] = row.pop("label"), row.pop("known")
    labels = write_csv("labels.csv", rows, ["id", "verdict", "label_time"])
    assert run(rows, "--time", "time", "--labels", labels)[0] == expected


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


def test_a_label_with_only_a_date_comes_at_the_end_of_that_day(run, levbag):
    def with_times(form):
        return [row | {"known": written(row["known"], form)} for row in payments()]

    expected, *_ = run(with_times("%Y-%m-%dT23:59:59.999Z"), *TIMES)
    found, _, said = run(with_times("%Y-%m-%d"), *TIMES)
    assert (found, "each comes at the end of its day" in said) == (expected, True)

    write_csv("days.csv", [row | {"known": written(row["time"], "%Y-%m-%d")} for row in payments()])
    assert levbag("init", "days.csv", *TIMES, "--out", "days.yaml")[0] == 0
    assert yaml.safe_load(Path("days.yaml").read_text())["late_labels"]["max_wait"] == "30h"


def test_a_count_of_rows_is_not_taken_for_the_time_to_score_from(levbag):
    status, _, said = levbag(
        "evaluate", write_csv("a.csv", payments()), *TIMES, "--score-from", 200
    )
    assert (status, "long before the first event" in said) == (2, True)


def test_the_saved_config_is_the_one_that_gives_these_features(run):
    run(spelled(payments(), "%d/%m/%Y %H:%M"), *TIMES, "--save", "m.levbag")
    saved = open_trained(Path("m.levbag").read_bytes())
    assert saved.input.features == {"time": "time", "amount": "number"}
    assert (saved.input.time, saved.input.day_first) == ("time", True)
    assert sorted(saved.input.ignore) == ["customer", "known"]
    assert saved.aggregates is not None
    assert {"time.hour", "customer.rate.fraud.7d"} < saved.restore().feature_types.keys()
    assert not {"time", "known", "customer"} & saved.restore().feature_types.keys()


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


def test_compare_and_tune_score_as_evaluate_does(run, levbag):
    expected = run(payments(), *TIMES)[1]
    given = "rows.csv", "--config", "c.yaml", *TIMES, "--json"
    status, out, _ = levbag("compare", *given, "--learner", "levbag", "--plots", "plots")
    assert status == 0
    assert json.loads(out)["results"][0]["mean"]["log_loss"] == expected["log_loss"]
    status, out, _ = levbag("tune", *given, "--trials", 1)
    assert status == 0
    assert json.loads(out)["untuned"]["all"]["log_loss"] == expected["log_loss"]


def test_a_report_draws_and_explains_the_computed_features(run, levbag):
    rows = payments(600)
    run(rows[:300], *TIMES, "--save", "m.levbag")
    write_csv("later.csv", rows[300:])
    stored = "--snapshot", "m.levbag", "--label-time", "known"
    for arguments, warning in (
        (("rows.csv", "--config", "c.yaml", *TIMES), None),
        (("later.csv", *stored), None),
        (("rows.csv", *stored), "the aggregates were computed from the source alone"),
    ):
        status, _, err = levbag("report", *arguments)
        assert status == 0, err
        assert "lacks" not in err
        assert warning in err if warning else "source alone" not in err
        page = Path("report.html").read_text()
        # Once under its plot, and once in the table.
        assert page.count("Share of fraud in the labels for this customer, over about 7d") == 2
        assert "Missing in 100%" not in page


def features_in(name):
    with Path(name).open(newline="") as file:
        return [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]


@pytest.mark.parametrize("seed", range(6))
def test_nothing_that_happens_later_changes_an_earlier_feature_or_prediction(run, seed):
    rng, rows = random.Random(seed), payments(240, seed)
    for row in rows:
        row["time"] -= row["time"] % (3 * HOUR)  # Ties are where a leak would be.
    now = rows[rng.randrange(100, 200)]["time"]
    changed = [dict(row) for row in rows]
    for row in changed:
        if row["known"] >= now:
            row["label"] = rng.choice(["ok", "fraud", "disputed", ""])
            row["known"] = now + rng.choice([0, 0, HOUR, 9 * DAY])
        if row["time"] > now:
            row["time"] = now + rng.randrange(1, DAY)
            row["customer"], row["amount"] = f"{rng.randrange(20):03}", rng.uniform(1, 900)
    earlier, outputs = sum(row["time"] <= now for row in rows), []
    for history in (rows, changed):
        flags = *TIMES, "--features-out", "f.csv"
        predictions = run(history, *flags, late_labels=WAITS[seed % 3])[0]
        outputs.append(list(zip(predictions, features_in("f.csv"), strict=True)))
    assert outputs[0][:earlier] == outputs[1][:earlier]
    assert outputs[0][earlier:] != outputs[1][earlier:]
    assert any("customer.rate.fraud.1d" in features for _, features in outputs[0][:earlier])


def test_the_features_are_written_as_served_and_keys_are_exact(run):
    keys = ["007", "7", "007", str(2**60), str(2**60 + 1)]
    rows = [
        {"time": START + at * DAY, "customer": key, "amount": 10 * at, "kind": "a,b", "label": "ok"}
        | {"known": START + at * DAY}
        for at, key in enumerate(keys)
    ]
    for ignored in (["customer"], []):
        run(rows, *TIMES, "--features-out", "f.csv", input={"ignore": ignored})
        served = features_in("f.csv")
        assert [float(row["customer.count.1d"]) for row in served] == pytest.approx(
            [0, 0, math.exp(-2), 0, 0]
        )
    assert served[0] == {
        "id": "1",
        "time": "2026-03-01T00:00:00.000Z",
        "amount": "0.0",
        "customer": "7.0",
        "kind": "a,b",
        "time.hour": "0.0",
        "time.weekday": "6.0",
    } | {
        f"customer.{figure}.{span}": "0.0"
        for figure in ("count", "labels")
        for span in ("1d", "7d")
    }
    run(rows, *TIMES, "--features-out", "f.parquet")
    columns = pq.read_table("f.parquet").to_pydict()
    assert columns["time"][1] == datetime(2026, 3, 2, tzinfo=UTC)
    assert columns["customer.rate.ok.7d"] == [None, None, 1, None, None]
    assert (columns["id"], columns["kind"]) == (list("12345"), ["a,b"] * 5)


def test_scoring_starts_at_an_events_place_and_agrees_with_scikit_learn(run):
    rows = payments(1000)
    predictions, summary, _ = run(rows, *TIMES, "--score-from", "60%", "--budget", "10%")
    assert (summary["learned"], summary["scored"], summary["label"]) == (1000, 400, "label")
    is_fraud = np.array([row["label"] == "fraud" for row in rows[600:]])
    scores = np.array([one["probabilities"]["fraud"] for one in predictions[600:]])
    assert summary["average_precision"] == pytest.approx(average_precision_score(is_fraud, scores))
    assert summary["roc_auc"] == pytest.approx(roc_auc_score(is_fraud, scores))

    budget = summary["budget"]
    is_flagged = scores >= budget["threshold"]
    assert budget["flagged"] == is_flagged.sum() <= 40 < (scores >= scores[~is_flagged].max()).sum()
    assert budget["precision"] == pytest.approx(is_fraud[is_flagged].mean())
    assert budget["recall"] == pytest.approx(is_flagged[is_fraud].mean())
    by_time = run(rows, *TIMES, "--score-from", written(rows[600]["time"]), "--budget", "10%")[1]
    assert (by_time["log_loss"], by_time["budget"]) == (summary["log_loss"], budget)


def test_a_share_and_a_budget_need_no_times_and_equal_scores_go_together(levbag):
    def evaluate(*flags):
        return json.loads(levbag("evaluate", "SEA(50)", "--limit", 300, "--json", *flags)[1])

    whole, from_start = evaluate(), evaluate("--score-from", "0%")
    assert [from_start[key] for key in FIGURES] == pytest.approx([whole[key] for key in FIGURES])
    assert evaluate("--score-from", "29%", "--delay", 20)["scored"] == 213

    # Each day's events are served by the same model, and have the same features.
    rows = [{"t": START + at // 50 * DAY, "x": 1, "label": at % 5 == 0} for at in range(100)]
    flags = write_csv("ties.csv", rows), "--time", "t", "--label-time", "t", "--budget"
    assert "no threshold flags so few" in levbag("evaluate", *flags, "49%")[1]
    assert "50 events flagged as True (50.00%)" in levbag("evaluate", *flags, "60%")[1]


def test_the_json_has_the_notes(run):
    _, summary, said = run(payments(20)[::-1], *TIMES)
    assert "sorted by time" in summary["notes"][0]
    assert [f"Note: {note}." for note in summary["notes"]] == said.splitlines()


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


def test_a_column_of_type_time_gives_its_hour_and_with_an_event_time_its_age(run):
    rows = [row | {"signup": written(START - DAY - HOUR, "%d/%m/%Y %H:%M")} for row in payments(9)]
    sections = {"input": {"types": {"signup": "time"}}, "aggregates": {}}
    for flags, age in ((TIMES, "90000.0"), ((), None)):
        said = run(rows, *flags, "--features-out", "f.csv", **sections)[2]
        served = features_in("f.csv")[0]
        assert (served["signup.hour"], served.get("signup.age")) == ("23.0", age)
        assert ("signup.age are missing" in said) == (age is None)


def test_a_full_disk_is_an_error_that_names_the_cure(levbag, monkeypatch):
    full = Path("/dev/full")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda prefix: full.open("w+b"))
    status, _, err = levbag("evaluate", write_csv("rows.csv", payments()), *TIMES)
    assert status == 1
    assert "No space left on device. Point TMPDIR" in err


def test_a_generators_own_times_serve_to_score_from(levbag):
    flags = "--members", 1, "--score-from", "2020-01-03", "--json"
    summary = json.loads(levbag("evaluate", "PAYMENTS(4)", *flags)[1])
    assert 0 < summary["scored"] < summary["learned"] / 2


def chargebacks(columns):
    """Writes events without labels, and a file of only the frauds. Gives the flags for both."""
    rows = payments()
    write_csv("events.csv", rows, ["id", "time", "customer", "amount"])
    write_csv("frauds.csv", [row for row in rows if row["label"] == "fraud"], columns)
    return "events.csv", *TIMES, "--labels", "frauds.csv"


def test_labels_of_one_class_without_a_default_are_warned_of(run):
    flags = chargebacks(["id", "label", "known"])
    assert "late_labels.default_label" in run(*flags)[2]
    said = run(*flags, "--save", "m.levbag", late_labels={"max_wait": "2d"})[2]
    assert "late_labels.default_label" in said
    assert "wait ended with no label" in said
    assert "raise late_labels.max_wait" in said
    assert "are saved with the model" in said
    said = run(*flags, late_labels={"max_wait": "3d", "default_label": "ok"})[2]
    assert "Warning" not in said
    assert "no label" not in said
    assert "saved" not in said


def test_a_label_time_that_the_events_lack_suggests_a_file_of_labels(levbag):
    chargebacks(["id", "known"])
    config = write_config({"time": "time"}, late_labels={"time": "known"})
    status, _, said = levbag("evaluate", "events.csv", *config)
    assert status == 2
    assert "give it with --labels" in said


@pytest.mark.parametrize("name", ["e.csv", "e.jsonl"])
def test_an_event_without_an_id_takes_no_other_events_label(levbag, name):
    rows = [{"id": key, "at": START + n, "x": n} for n, key in enumerate([10, None, 2])]
    write_csv("e.csv", rows)
    Path("e.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("l.csv").write_text(f"id,label,time\n10,a,{START + 9}\n2,b,{START + 9}\n")
    flags = "--time", "at", "--labels", "l.csv", "--json", "--score-from", START + 2
    status, out, said = levbag("evaluate", name, *flags)
    assert status == 0, said
    assert (json.loads(out)["learned"], json.loads(out)["scored"]) == (2, 1)


@pytest.mark.parametrize(("positive", "listed"), [("fraud", "fraud"), (None, "1"), ("ok", "1")])
def test_a_file_of_only_ids_and_times_lists_one_class(run, positive, listed):
    sections = {
        "late_labels": {"max_wait": "3d", "default_label": "ok"},
        "model": {"members": 2, "positive_class": positive},
    }
    named = run(*chargebacks(["id", "label", "known"]), **sections)[1]
    _, bare, said = run(*chargebacks(["id", "known"]), **sections)
    assert bare["recall"] == {listed: named["recall"]["fraud"], "ok": named["recall"]["ok"]}
    assert f"each row is the label '{listed}'" in said


@pytest.mark.parametrize("start", ["75%", written(START + 300 * HOUR)])
def test_compare_scores_from_where_evaluate_does(run, levbag, start):
    alone = run(payments(), *TIMES, "--score-from", start)[1]
    flags = "--config", "c.yaml", "--learner", "levbag", "--score-from", start, "--json"
    [result] = json.loads(levbag("compare", "rows.csv", *TIMES, *flags)[1])["results"]
    assert result["runs"][0]["scored"] == 100
    assert result["mean"]["log_loss"] == alone["log_loss"]
