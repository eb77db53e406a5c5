"""Small histories of payments with known habits, for the tests of `levbag init`."""

import csv
import json

import numpy as np

START, HOUR, DAY = 1_767_225_600, 3600, 86_400  # 1 January 2026, in seconds


def iso(seconds):
    return [f"{one}Z" for one in np.asarray(seconds).astype(np.int64).astype("M8[s]")]


def payments(rows=6000, days=120, seed=1):
    """Fraud comes from a few shops, and from amounts far above the customer's own.

    The device says nothing. Times are in seconds, and labels take 1 to 3 days.
    """
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 0.7, 450)
    customer = random.choice(450, rows, p=activity / activity.sum())
    shop = random.integers(0, 60, rows)
    is_splurge = random.random(rows) < 0.05
    usual = random.lognormal(3.5, 1.2, 450)[customer] * random.lognormal(0, 0.1, rows)
    time = START + np.sort(random.integers(0, days * DAY, rows))
    return {
        "ref": np.arange(rows) + 5000,
        "at": time,
        "customer": customer,
        "shop": [f"s{one}" for one in shop],
        "device": [f"d{one}" for one in random.integers(0, 80, rows)],
        "amount": np.round(usual * np.where(is_splurge, 5, 1), 2),
        "settled": time + random.integers(DAY, 3 * DAY, rows),
        "fraud": (is_splurge | ((shop < 6) & (random.random(rows) < 0.6))).astype(int),
    }


def write_csv(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*columns.values(), strict=True))
    return path


def write_json(path, columns, inside=()):
    """The columns in `inside` go into a `features` object."""
    with path.open("w") as file:
        for values in zip(*(np.asarray(one).tolist() for one in columns.values()), strict=True):
            row = dict(zip(columns, values, strict=True))
            features = {name: row.pop(name) for name in inside}
            print(json.dumps(row | ({"features": features} if inside else {})), file=file)
