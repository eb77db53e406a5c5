"""Reads a history for `init`: every column as it is, and the labels from wherever they are."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from levbag.batch.events import EventBatch
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.history.columns import LABEL_TIME, LABEL_TIME_FIELD, column
from levbag.offline.history.label_file import indexed
from levbag.offline.history.parsing import parsed_labels
from levbag.offline.init.label_file_guesses import with_guesses
from levbag.offline.init.survey import Survey
from levbag.offline.init.time_columns import are_times
from levbag.offline.readers.files import STANDARD_INPUT
from levbag.offline.readers.hints import Hints
from levbag.offline.roles import ColumnFlags
from levbag.offline.source import Follow, Source, open_source
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import quoted


@dataclass(frozen=True)
class LabelsFile:
    """What a separate file of labels calls its columns, and how it writes its dates."""

    name: str
    id: str
    time: str
    day_first: bool | None


@dataclass(frozen=True)
class GivenRoles:
    """What the flags and the file's reader have settled about the columns."""

    label: str
    id: str | None
    weight: str | None
    time: str | None
    label_time: str | None
    ignored: Sequence[str]
    declared: dict[str, str]  # the types that the reader gave, in the file's order
    beside_features: Collection[str]  # the fields of a record that are outside its `features`
    labels_file: LabelsFile | None


def read_history(
    name: str,
    labels_name: str | None,
    flags: ColumnFlags,
    hints: Hints,
    limit: int | None,
    follow: Follow,
    stack: ExitStack,
) -> tuple[Source, Survey, GivenRoles]:
    """The survey's file stays until `stack` closes. The source has the notes and rejections."""
    if name == labels_name == STANDARD_INPUT:
        raise BadUsage("Standard input can be read only once: put the labels in a file.")
    flags, guesses = replace(flags, takes_config=False), list[str]()
    if labels_name is not None:
        flags, guesses = with_guesses(name, labels_name, flags, hints)
    own = replace(flags, keeps_codes=True)
    if labels_name is not None:
        own = replace(own, label_time=None, has_labels_apart=True)
    source = stack.enter_context(open_source(name, None, own, hints, limit=limit))
    source.notes += guesses
    source.kept = dict.fromkeys(source.columns.beside_features, "") | source.kept
    batches = _accepted(source, follow)
    label, label_time, labels_file = source.label, source.label_time, None
    if labels_name is not None:
        of_labels = replace(flags, is_labels_file=True)
        input = InputConfig(id=source.columns.id, time=source.input.time)
        labels = stack.enter_context(open_source(labels_name, input, of_labels, hints))
        rows = parsed_labels(labels, follow(labels.batches(), labels, "Reading labels"))
        index = stack.enter_context(indexed(labels.name, rows))
        batches = map(_with_label_time, map(index.label, batches))
        [event_id], time = labels.input.declared, str(labels.label_time)
        labels_file = LabelsFile(labels_name, event_id, time, labels.input.day_first)
        label, label_time = labels.label, LABEL_TIME_FIELD
        notes = [*labels.notes, *(f"rejected {each}" for each in labels.rejections.describe())]
        source.notes += [f"{labels.name}: {note}" for note in notes]

    survey = stack.enter_context(closing(Survey(source.name, batches)))
    if not survey.rows:
        raise BadUsage(f"{source.name}: {source.rejections.explain_no_valid_row()}")
    if label is None or not survey.labeled:
        if labels_file is not None:
            cause = "no label has the id of an event; check that both files spell ids alike"
            raise BadUsage(f"{labels_file.name}: {cause}")
        where = f" in {quoted(label)}" if label else ""
        raise BadUsage(f"{source.name}: no row has a label{where}; give --label or --labels")
    if flags.label is None and are_times(survey.classes.names):
        raise BadUsage(
            f"{source.name}: {quoted(label)} holds times, so it doesn't pass for a class; name the "
            "label's column with --label"
        )
    given = GivenRoles(
        label,
        source.columns.id,
        source.columns.weight,
        source.input.time,
        label_time,
        [name for name in source.input.ignore if name != source.label_time],
        dict(source.input.declared),
        source.columns.beside_features,
        labels_file,
    )
    return source, survey, given


def _accepted(source: Source, follow: Follow) -> Iterator[EventBatch]:
    for batch in follow(source.batches(), source, "Reading"):
        source.reject(batch.refusals)
        if len(batch):
            yield batch


def _with_label_time(batch: EventBatch) -> EventBatch:
    times = Table.from_columns({LABEL_TIME_FIELD: column(batch, LABEL_TIME)})
    return replace(batch, features=batch.features.with_numbers(times), aggregate_inputs=None)
