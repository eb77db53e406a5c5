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


def problems(evidence, longest_pause=pauses.LONGEST):
    """Each broken guarantee, as a line that starts with its kind. Empty if all is well."""
    events, labels, bad = _sort_inputs(evidence)
    expected = [(event.source, key) for key, copies in events.items() for event in copies]
    predicted = [(_source_of(one), one["id"]) for one in evidence.predictions]
    return [
        *_once_each("prediction", expected, predicted),
        *_once_each("dead letter", bad, evidence.dead_letters),
        *_check_learning(evidence, events, labels),
        *Replay(evidence).problems(),
        *pauses.problems(evidence, longest_pause),
    ]


def _sort_inputs(evidence):
    """Each id's events and labels in order, and the records that should be refused.

    An id has several events when the traffic's producer has sent one again after an outage.
    """
    events, labels, bad = defaultdict(list), defaultdict(list), []
    for source, time, value in sorted(evidence.inputs):
        fields, is_label = _fields_of(value), source[0] in evidence.label_topics
        if not isinstance(fields.get("id"), str) or (is_label and "label" not in fields):
            bad.append(DeadLetter(source, value))
            continue
        if not is_label:
            events[fields["id"]].append(Sent(source, time, fields))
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
        if abs(labels[key][0].time - events[key][0].time) <= evidence.sure_wait * 1000
        and not any(start <= labels[key][0].time / 1000 <= end for start, end in evidence.drops)
    }
    ids = Counter(key for key, *_ in learned)
    # A copy that comes once its id is forgotten is a new example, if its label comes again too.
    allowed = {key: min(ids[key], len(events[key]), len(labels[key])) for key in possible}
    yield from _once_each("label", Counter(certain) | Counter(allowed), ids)

    published = defaultdict(list)
    for one in evidence.predictions:
        answer = [one["prediction"], one["probabilities"], one["model"]["learned"]]
        published[one["id"]].append(answer)
    for key, features, label, _, served in learned:
        if key not in possible:
            continue
        if label not in [
            one.fields["label"] for one in labels[key][: 1 if key in certain else None]
        ]:
            yield f"label altered: {key} was learned as {label!r}"
        if features | {"id": key, "label": label} != events[key][0].fields | {"label": label}:
            yield f"features altered: {key} was learned with {features}"
        if served[:3] not in published[key]:  # The rest is for challengers.
            yield f"served differs from the prediction: {key}, {served}, {published[key]}"
