"""The service gives a history's events the very predictions that its backtest gave them."""

import json
import random
import signal

from levbag.runtime.committer import Committer
from tests.support.topics import read_committed

EVENTS = 30_000
START = 1_700_000_000_000  # milliseconds
MAX_WAIT = 20_000  # milliseconds, of a history that lasts for some 150,000
SECTIONS = {
    "input": {"time": "at", "ignore": ["user"]},
    "aggregates": {
        "user": {"by": "user", "of": "amount", "over": ["5s", "1m"]},
        "shop": {"by": "shop", "over": "10s"},
    },
    "late_labels": {"max_wait": MAX_WAIT / 1000, "time": "known_at"},
    "snapshots": {"every": "300ms"},
    "kafka": {"session.timeout.ms": 1500},
}


def history():
    """Ten events share each time, on average, and labels have those times too.

    A label comes at once, within the wait, long after it, or never.
    """
    chance, at = random.Random(1), START
    for n in range(EVENTS):
        at += 50 * (chance.random() < 0.1)
        shop, amount = chance.randrange(40), round(chance.lognormvariate(3, 1), 2)
        is_fraud = chance.random() < (0.8 if shop % 8 == at // 30_000 % 8 else 0.02)
        delay = chance.choice([0, 50, chance.randrange(0, MAX_WAIT + 1, 50), 3 * MAX_WAIT, None])
        event = {"id": f"p{n}", "at": at, "user": chance.randrange(2000), "shop": f"s{shop}"}
        label = {"label": "fraud" if is_fraud else "ok", "known_at": at + (delay or 0)}
        yield event | {"amount": amount} | ({} if delay is None else label)


def die_in_mid_stream():
    """In the service's process: `kill -9`, with a transaction's work done and not committed."""
    commit = Committer.commit

    def commit_or_die(committer, *arguments):
        if committer.state.models.champion.learned > EVENTS / 4:
            signal.raise_signal(signal.SIGKILL)
        commit(committer, *arguments)

    Committer.commit = commit_or_die


def answers(predictions):
    return [(one["id"], one["prediction"], one["probabilities"]) for one in predictions]


def test_a_replayed_history_gets_the_backtests_predictions_also_across_a_kill(deployment, tmp_path):
    # `produce` creates both topics, with a retention that keeps such old records.
    labels = f"{deployment.name}-labels"
    service = deployment.replica(partitions=0, topics={"labels": [labels]}, **SECTIONS)
    file, predicted = tmp_path / "history.jsonl", tmp_path / "predictions.jsonl"
    file.write_text("".join(f"{json.dumps(row)}\n" for row in history()))
    for command in (["evaluate", file, "--predictions", predicted], ["produce", file]):
        done = deployment.command(service, *command)
        assert done.returncode == 0, done.stderr
    assert len(read_committed(deployment.bootstrap, labels)) > EVENTS / 2

    service.prepare = die_in_mid_stream
    assert service.start().wait(180) == -signal.SIGKILL
    service.prepare = None
    service.start()
    expected = answers(map(json.loads, predicted.read_text().splitlines()))
    found = answers(deployment.predictions(EVENTS))
    assert [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]][:1] == []
