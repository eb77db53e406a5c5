"""A small history of payments, and the files and config for a backtest of it."""

import csv
import random
from datetime import UTC, datetime
from pathlib import Path

import yaml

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


WAITS = [None, {"max_wait": "2d"}, {"max_wait": "2d", "default_label": "ok"}]
