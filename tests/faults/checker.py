"""Judges a run from its topics and its archive. It treats all faults alike."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults import pauses
from tests.faults.evidence import DeadLetter
from tests.faults.replay import Replay


class Sent(NamedTuple):
    source: tuple[str, int, int]
    time: int
    fields: dict


def problems(evidence):
    """Each broken guarantee, as a line that starts with its kind. Empty if all is well."""
    events, labels, bad = _sort_inputs(evidence)
    expected = [(event.source, key) for key, event in events.items()]
    predicted = [(_source_of(one), one["id"]) for one in evidence.predictions]
    return [
        *_once_each("prediction", expected, predicted),
        *_once_each("dead letter", bad, evidence.dead_letters),
        *_check_learning(evidence, events, labels),
        *Replay(evidence).problems(),
        *pauses.problems(evidence),
    ]


def _sort_inputs(evidence):
    """Events by id, each id's labels in order, and the records that should be refused."""
    events, labels, bad = {}, defaultdict(list), []
    for source, time, value in sorted(evidence.inputs):
        fields, is_label = _fields_of(value), source[0] in evidence.label_topics
        if not isinstance(fields.get("id"), str) or (is_label and "label" not in fields):
            bad.append(DeadLetter(source, value))
            continue
        if not is_label:
            events[fields["id"]] = Sent(source, time, fields)
        if "label" in fields:
            labels[fields["id"]].append(Sent(source, time, fields))
    return events, labels, bad


def _fields_of(value):
    try:
        fields = json.loads(value)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _source_of(prediction):
    source = prediction["source"]
    return source["topic"], source["partition"], source["offset"]


def _once_each(what, expected, found):
    expected, found = Counter(expected), Counter(found)
    for key in expected - found:
        yield f"{what} lost: {key}"
    for key in found - expected:
        yield f"{what} {'doubled' if key in expected else 'unasked for'}: {key}"


def _check_learning(evidence, events, labels):
    learned = [event for fact in evidence.facts("learned") for event in fact["events"]]
    possible = labels.keys() & events.keys()
    # A broker outage can part a label from its event by more than the wait. Then either is right.
    certain = {
        key
        for key in possible
        if abs(labels[key][0].time - events[key].time) <= evidence.sure_wait * 1000
        and not any(start <= labels[key][0].time / 1000 <= end for start, end in evidence.drops)
    }
    ids = [key for key, *_ in learned]
    yield from _once_each("label", certain | possible.intersection(ids), ids)

    published = {
        one["id"]: [one["prediction"], one["probabilities"], one["model"]["learned"]]
        for one in evidence.predictions
    }
    for key, features, label, _, served in learned:
        if key not in possible:
            continue
        if label not in [
            one.fields["label"] for one in labels[key][: 1 if key in certain else None]
        ]:
            yield f"label altered: {key} was learned as {label!r}"
        if features | {"id": key, "label": label} != events[key].fields | {"label": label}:
            yield f"features altered: {key} was learned with {features}"
        if served[:3] != published.get(key):  # The rest is for challengers.
            yield f"served differs from the prediction: {key}, {served}, {published.get(key)}"
