"""From `evaluate --save` to a service that goes on where the history ended, on a real broker."""

import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from levbag.runtime.warm_start import WarmStart
from tests.support.forked import run_forked
from tests.support.topics import create_topic, read_committed, send

EVENTS, IN_HISTORY, STEP = 14_000, 12_000, 10_000  # Over two blocks of the history still wait.
SECTIONS = {
    "input": {"time": "time", "ignore": ["card"]},
    "aggregates": {"card": {"by": "card", "of": "amount", "over": ["1h", "1d"]}},
    "late_labels": {"max_wait": "7d", "time": "known"},
    "model": {"members": 3},
}


def payments(start):
    """Pairs of an event, and its label with the time when that is known."""
    chance = random.Random(1)
    for n in range(EVENTS):
        card, when = chance.randrange(20), start + n * STEP
        label = "fraud" if chance.random() < (0.7 if card < 4 else 0.05) else "ok"
        known = when + chance.randrange(24_000) * STEP + STEP // 2
        yield {"id": n, "time": when, "card": card, "amount": chance.random()}, label, known


def die_after_the_second_block():
    clean_up, calls = WarmStart.clean_up, []

    def counted(self):
        calls.append(self)
        if len(calls) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        clean_up(self)

    WarmStart.clean_up = counted


def test_the_service_answers_as_the_whole_backtest_does_though_it_dies_in_the_import(
    deployment, tmp_path
):
    rows = list(payments(start=round(time.time() * 1000) - 3 * EVENTS * STEP))
    end = rows[IN_HISTORY][0]["time"]
    files = {name: tmp_path / name for name in ("all.jsonl", "past.jsonl", "c.yaml", "p", "model")}
    whole = [event | {"label": label, "known": known} for event, label, known in rows]
    past = [row if row["known"] < end else row | {"label": None, "known": None} for row in whole]
    for name, lines in (("all.jsonl", whole), ("past.jsonl", past[:IN_HISTORY])):
        files[name].write_text("\n".join(map(json.dumps, lines)))
    files["c.yaml"].write_text(yaml.safe_dump(SECTIONS))
    for source, flag, out in (
        ("all.jsonl", "--predictions", "p"),
        ("past.jsonl", "--save", "model"),
    ):
        done = run_forked("evaluate", files[source], "--config", files["c.yaml"], flag, files[out])
        assert done.returncode == 0, done.stderr

    labels = create_topic(deployment.bootstrap, f"{deployment.name}-labels")
    service = deployment.replica(
        topics={"labels": [labels]}, kafka={"session.timeout.ms": 3000}, **SECTIONS
    )
    later = [event for event, _, _ in rows[IN_HISTORY:]]
    deployment.send(later, times=[event["time"] for event in later])
    due = sorted((known, event["id"], label) for event, label, known in rows if known >= end)
    records = [{"id": id, "label": label} for _, id, label in due]
    send(deployment.bootstrap, labels, records, times=[known for known, _, _ in due])

    (config := tmp_path / "service.yaml").write_text(yaml.safe_dump(service.config))
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(run_forked, "snapshot", "import", files["model"], "--config", config)
        read_committed(deployment.bootstrap, f"{deployment.name}-control", 1)
        service.prepare = die_after_the_second_block
        service.start()
        waiting = sum(row["label"] is None for row in past[:IN_HISTORY])
        assert f"Labels are still awaited for {waiting:,} of" in asked.result().stdout
    assert service.wait() == -signal.SIGKILL
    service.prepare = None
    service.start().wait_until(lambda: service.status()["learned"] == EVENTS)

    expected = list(map(json.loads, files["p"].read_text().splitlines()))[IN_HISTORY:]
    served = deployment.predictions(len(later))
    assert [{key: one[key] for key in expected[0]} for one in served] == expected
    assert service.status()["waiting"] == 0
    assert not list(deployment.snapshots.glob("import-*"))
