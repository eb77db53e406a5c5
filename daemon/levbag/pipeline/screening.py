"""Finds the rows to refuse, by the champion's schema as it is now. It changes nothing."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from levbag.batch.events import EventBatch, RowKind, objects
from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.fields import name_too_long
from levbag_core.encoding import limits
from levbag_core.encoding.connector_warnings import DECIMAL_CURE, is_padded_base64
from levbag_core.encoding.table import Mask
from levbag_core.encoding.values import category_key, quoted
from levbag_core.learning.growth import Limit
from levbag_core.learning.learner import Learner

Refused = Iterator[tuple[int, BadEvent]]  # rows, and why
Check = Callable[[EventBatch], Iterable[tuple[int, BadEvent]]]

_NO_ROOM = {
    Limit.CLASSES: BadEvent(
        Reason.TOO_MANY_CLASSES,
        f"the label would take the model past the limit of {limits.CLASSES} classes: "
        "check that input.label names a class and not a quantity",
    ),
    Limit.CLASS_NAME: BadEvent(
        Reason.BAD_LABEL,
        f"the label is over the limit of {limits.NAME_LENGTH} bytes: "
        "check that input.label names a class and not free text",
    ),
    Limit.FEATURES: BadEvent(
        Reason.TOO_MANY_FEATURES,
        f"the event would take the model past the limit of {limits.FEATURES} features: "
        "list those to use in input.features, or leave some out with input.ignore",
    ),
    Limit.MEMORY: BadEvent(
        Reason.MODEL_FULL,
        "the event's new features or class don't fit the model, as each tree, and the list "
        "of features and classes, must fit its own fixed share of memory: raise "
        "model.max_memory, or lower model.members",
    ),
}


def bad_late_labels(batch: EventBatch, has_join: bool, label_field: str) -> Refused:
    """Labels that no event could ever be joined with."""
    if not (is_label := batch.kinds == RowKind.LABEL).any():
        return
    if not has_join:
        detail = "a scorer sent a late label: set late_labels here too"
        yield from _each(is_label, Reason.BAD_LABEL, detail)
    detail = "a late label needs its event's id, and this has none"
    yield from _each(is_label & ~batch.has_id, Reason.BAD_ID, detail)
    detail = (
        f"a record on a labels topic needs a label in the field {quoted(label_field)} "
        "(input.label), or in the field that late_labels.label names if that is set"
    )
    yield from _each(is_label & ~batch.has_label, Reason.BAD_LABEL, detail)


def bad_classes(batch: EventBatch, among: Mask, learner: Learner) -> Refused:
    """Labels that could not become a class."""
    growth = learner.growth()
    for label in set(batch.labels[among].tolist()) - {None, *learner.schema.classes}:
        if learner.encoder.class_of(label) is None and (limit := growth.limit({}, label)):
            for row in (among & (batch.labels == objects([label]))).nonzero()[0].tolist():
                yield row, _NO_ROOM[limit]


def bad_values(batch: EventBatch, among: Mask, learner: Learner, is_strict: bool) -> Refused:
    """Events that can't be predicted. `is_strict` refuses values that don't fit their type."""
    if not learner.takes_negative_weights:
        detail = "the weight is negative: mend it, or set model.negative_weights to ignore or pair"
        yield from _each(among & (batch.weights < 0), Reason.BAD_WEIGHT, detail)
    table = learner.encoder.respelled(batch.features)
    for row, name in learner.encoder.wrong_types(table).items() if is_strict else ():
        if among[row]:
            text = table.texts[table.codes[row, table.text_names.index(name)]]
            detail = f"field {quoted(name)} is a number, but this value {_cause_and_cure(text)}"
            yield row, BadEvent(Reason.WRONG_TYPE, detail)
    for row, name, fault in learner.encoder.bad_tags(batch.features) if is_strict else ():
        if among[row]:
            detail = (
                f"field {quoted(name)} holds tags, but this value has {fault}: send a list of "
                "words or a map of counts, or set input.wrong_type to missing"
            )
            yield row, BadEvent(Reason.WRONG_TYPE, detail)


def _cause_and_cure(text: str) -> str:
    if is_padded_base64(text):
        return f"looks like a decimal in Base64: {DECIMAL_CURE}"
    detail = (
        "is not: declare it as a category in input.types, add the value to input.missing, or set "
        "input.wrong_type to missing"
    )
    if category_key(text) in ("true", "false"):
        detail += ". With an input.envelope, false and true are read as 0 and 1"
    return detail


def bad_examples(batch: EventBatch, among: Mask, learner: Learner) -> Refused:
    """Labeled events that could not be learned whole."""
    if not among.any():
        return
    new, growth = learner.encoder.new_features(batch.features), learner.growth()
    for row in (among & new.rows).nonzero()[0].tolist():
        features, label = new.in_row(row), batch.labels[row]
        labels = [label] if learner.encoder.class_of(label) is None else []
        if len(longest := max(features, key=len)) > limits.NAME_LENGTH:
            yield row, name_too_long(longest)
        elif limit := growth.limit(features, *labels):
            yield row, _NO_ROOM[limit]
    yield from bad_classes(batch, among, learner)


def _each(is_refused: Mask, reason: Reason, detail: str) -> Refused:
    for row in np.flatnonzero(is_refused).tolist():
        yield row, BadEvent(reason, detail)
