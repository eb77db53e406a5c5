"""Follows "Recovering from bad labels" in the runbook, on a real service under a real Prometheus.

The commands are read from the page. The rules are the shipped ones, with every duration divided.
"""

import json
import random
import re
import shlex
import threading
import time
from contextlib import ExitStack
from datetime import datetime, timedelta

import yaml
from confluent_kafka import Producer

from tests.observability.prometheus import Prometheus, needs_prometheus
from tests.observability.shipped import ALERTS_FILE, QUERIES, ROOT, as_grafana_sends
from tests.support.forked import ForkedService, run_forked
from tests.support.topics import create_topic, read_committed, send, unique_name

FASTER = 120  # than the rules' own time
MAX_WAIT = 10  # seconds
SECONDS = {"m": 60, "h": 3600, "d": 86_400}
LABELS, PREDICTED = "LevbagLabelShareJumped", "LevbagPredictedShareJumped"


def shortened_rules():
    def shortened(duration):
        parts = re.findall(r"(\d+)([mhd])", duration[0])
        return f"{sum(int(count) * SECONDS[unit] for count, unit in parts) * 1000 // FASTER}ms"

    text = re.sub(r"\b(\d+[mhd])+\b", shortened, ALERTS_FILE.read_text())
    return yaml.safe_load(text)["groups"]


def runbook_steps():
    """By its number, each step's words and its commands."""
    page = (ROOT / "docs/runbook.md").read_text()
    section = page.partition("\n## Recovering from bad labels\n")[2].partition("\n## ")[0]
    steps = re.findall(r"^(\d+)\. (.*?)(?=^\S)", section, re.MULTILINE | re.DOTALL)
    return {
        int(number): (" ".join(text.split()), re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
        for number, text in steps
    }


class Operator:
    """Takes the steps in order, and none that isn't in the runbook."""

    def __init__(self, config_file):
        self.steps = runbook_steps()
        self.fills = {"fraud.yaml": config_file}

    def follow(self, number, expected):
        """Runs the step's commands and returns their output. The test does the rest of it."""
        assert number == min(self.steps)
        text, commands = self.steps.pop(number)
        assert expected in text
        output = ""
        for program, *words in map(shlex.split, commands):
            assert program == "levbag"
            done = run_forked(*(self.fills.get(word, word) for word in words))
            assert done.returncode == 0, done.stderr
            output += done.stdout
        return output


def amount(payment):
    return random.Random(payment).random()


def is_fraud(payment):
    return amount(payment) > 0.98


def is_slandered(payment):
    return amount(payment) < 0.44


class Payments(threading.Thread):
    """400 a second, with a label for each fraud. While `broken`, 44% more are called fraud."""

    def __init__(self, bootstrap, topics):
        super().__init__(daemon=True)
        self._producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
        self._topics = topics
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._broken = False
        self.times = []  # by payment

    def set_broken(self, broken):
        """Returns the first payment that it applies to, once all before it are in Kafka."""
        with self._lock:
            self._broken = broken
            assert self._producer.flush(60) == 0
            return len(self.times)

    def run(self):
        while not self._stopping.wait(0.05):
            with self._lock:
                for n in range(len(self.times), len(self.times) + 20):
                    self._send("events", {"id": n, "amount": amount(n)})
                    if is_fraud(n) or (self._broken and is_slandered(n)):
                        self._send("labels", {"id": n, "label": "fraud"})
                    self.times.append(time.time())
                self._producer.poll(0)

    def stop(self):
        self._stopping.set()
        self.join()
        self._producer.flush(60)

    def _send(self, kind, record):
        self._producer.produce(self._topics[kind][0], json.dumps(record).encode())


def flagged(predictions, among):
    answers = [one["prediction"] == "fraud" for one in predictions if among(one["id"])]
    return sum(answers) / len(answers)


@needs_prometheus
def test_bad_labels_raise_an_alert_and_the_runbook_leaves_the_model_clean(bootstrap, tmp_path):
    name = unique_name()
    topics = {kind: [create_topic(bootstrap, f"{name}-{kind}")] for kind in ("events", "labels")}
    config = {
        "name": name,
        "kafka": {"bootstrap.servers": bootstrap},
        "topics": topics,
        "model": {"members": 3},
        "late_labels": {"max_wait": MAX_WAIT, "default_label": "ok"},
        "snapshots": {"every": "1s", "keep": 300},
    }
    service, payments = ForkedService(config, tmp_path / "service"), Payments(bootstrap, topics)
    prometheus = Prometheus(tmp_path, [service.config["http"]["listen"]], shortened_rules())
    operator = Operator(service.config_file)

    def wait_until_learned(count):
        service.wait_until(lambda: service.metric("levbag_learned_total") >= count, 120, 0.2)

    def predictions():
        return [json.loads(one.value()) for one in read_committed(bootstrap, f"{name}-predictions")]

    def wait_for_alert(alert):
        wanted = {"alertname": alert, "model": name, "class": "fraud"}.items()

        def found():
            return [one for one in prometheus.firing() if wanted <= one["labels"].items()]

        return prometheus.wait_until(found, 120, 0.1)[0]

    def flagged_in_the_panel():
        query = as_grafana_sends(QUERIES["Predictions by class", "{{class}}"], name, "2s")
        return {labels["class"]: share for labels, share in prometheus.now(query)}.get("fraud", 1)

    with ExitStack() as running:
        running.enter_context(prometheus)
        running.enter_context(service).wait_leading()
        payments.start()
        running.callback(payments.stop)

        wait_until_learned(4000)
        assert flagged(predictions()[-1000:], is_slandered) == 0
        ever = (
            f'count_over_time(ALERTS{{alertname=~"{LABELS}|{PREDICTED}", alertstate="firing"}}[1h])'
        )
        assert prometheus.now(ever) == []

        first_bad = payments.set_broken(True)
        alert = wait_for_alert(LABELS)
        assert service.metric("levbag_learned_total") <= first_bad, "it came too late"
        wait_for_alert(PREDICTED)
        service.wait_until(lambda: flagged(predictions()[-200:], is_slandered) > 0.9, 120, 0.5)

        operator.follow(1, f"`{LABELS}` became active, and subtract 10 minutes")
        since = datetime.fromisoformat(alert["activeAt"]) - timedelta(minutes=10) / FASTER
        operator.fills["TIME"] = f"{since:%Y-%m-%dT%H:%M:%SZ}"
        listing = operator.follow(2, "newest snapshot taken before `TIME`")
        rows = [line.split() for line in listing.splitlines()[1:]]
        operator.fills["ID"] = next(row[0] for row in rows if row[1] < operator.fills["TIME"])
        operator.follow(3, "Pin it")
        operator.follow(4, "Stop the bad labels")
        after_the_bad = payments.set_broken(False)
        operator.follow(5, "Roll back")
        operator.follow(6, "Send the correct labels again")
        again = [n for n, at in enumerate(payments.times[:]) if at > since.timestamp() - 1]
        correct = [{"id": n, "label": "fraud"} for n in again if is_fraud(n)]
        send(bootstrap, topics["labels"][0], correct)

        operator.follow(7, '"Predictions by class"** now, and again after `late_labels.max_wait`')
        prometheus.wait_until(lambda: flagged_in_the_panel() < 0.06, MAX_WAIT * 3, 0.2)
        wait_until_learned(max(again[-1], after_the_bad) + 800)  # so max_wait, and 2 seconds more
        prometheus.wait_until(lambda: flagged_in_the_panel() < 0.06, 5, 0.2)
        operator.follow(8, "Unpin")
        assert operator.steps == {}

        restored = [one for one in predictions() if one["model"]["generation"] == 2]
        assert restored[-1]["id"] > after_the_bad + 800
        assert flagged(restored, is_slandered) == 0
        assert flagged(restored[-2000:], is_fraud) > 0.5
        assert service.metric("levbag_join_labels_total", outcome="dropped") > 100
