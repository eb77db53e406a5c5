"""Prints what the release's learner answers when nothing interrupts it. It runs in that release.

The argument is a JSON file: the `model` settings, the `labels` in order, and the `questions`. Each
of those has its event's `features`, and `after` how many labels the event was answered.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from levbag.config.schema import InputConfig
from levbag.events.event import Event, Served
from levbag.events.learner import Learner
from levbag_core.settings import Settings

job = json.loads(Path(sys.argv[1]).read_text())
learner = Learner(Settings(**job["model"]), InputConfig())
events = {key: Event(key, question["features"]) for key, question in job["questions"].items()}
due = defaultdict(list)
for key, question in job["questions"].items():
    due[question["after"]].append(events[key])

for count, label in enumerate([None, *job["labels"]]):
    if label:
        # Of the served answer, only its age bears on what is learned.
        served = Served(None, {}, label["after"])
        learner.learn(Event(None, label["features"], label["label"], served=served), score=False)
    for event in due[count]:
        learner.serve(event)
learner.flush()

served = {key: event.served for key, event in events.items() if event.served}
print(json.dumps({key: [one.prediction, one.probabilities] for key, one in served.items()}))
