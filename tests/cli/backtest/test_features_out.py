"""`--features-out`, and that nothing leaks into it."""

import csv
import math
import random
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.payment_history import (
    DAY,
    HOUR,
    START,
    TIMES,
    WAITS,
    payments,
    written,
)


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


def test_a_column_of_type_time_gives_its_hour_and_with_an_event_time_its_age(run):
    rows = [row | {"signup": written(START - DAY - HOUR, "%d/%m/%Y %H:%M")} for row in payments(9)]
    sections = {"input": {"types": {"signup": "time"}}, "aggregates": {}}
    for flags, age in ((TIMES, "90000.0"), ((), None)):
        said = run(rows, *flags, "--features-out", "f.csv", **sections)[2]
        served = features_in("f.csv")[0]
        assert (served["signup.hour"], served.get("signup.age")) == ("23.0", age)
        assert ("signup.age are missing" in said) == (age is None)
