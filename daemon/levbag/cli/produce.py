"""`levbag produce`: send a file or a generator to a topic."""

import re
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from levbag.cli import figures
from levbag.cli.source_options import (
    DecimalMark,
    Delay,
    Encoding,
    Header,
    Id,
    Ignore,
    Label,
    Limit,
    Separator,
    SourceArgument,
    Weight,
)
from levbag.errors import BadUsage

if TYPE_CHECKING:
    from levbag.config.schema import InputConfig, LateLabelsConfig
    from levbag.kafka.connection import Connection
    from levbag.kafka.producer import Producer
    from levbag.offline.sending import LateLabels

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


class _Target(NamedTuple):
    """The cluster and the topics to send to."""

    kafka: "Connection"
    events: str
    labels: str | None
    is_the_services: bool
    """Whether the lent config reads one of these topics."""


def produce(
    source: SourceArgument,
    bootstrap: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The broker. By default that of --config."),
    ] = None,
    topic: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Created if it is missing. By default the first events topic of --config.",
        ),
    ] = None,
    labels_topic: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Send the labels here, apart from their events."),
    ] = None,
    delay: Delay = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="N", help="Events a second. By default as fast as possible."),
    ] = None,
    label: Label = None,
    id_column: Id = None,
    weight: Weight = None,
    ignore: Ignore = None,
    header: Header = None,
    separator: Separator = None,
    decimal: DecimalMark = None,
    encoding: Encoding = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A config that lends its input: and kafka: sections."),
    ] = None,
    limit: Limit = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds a generator.")] = None,
) -> None:
    """Send rows to Kafka as JSON events, and print the config that matches them."""
    from levbag.cli import progress
    from levbag.config.loading import load_sections
    from levbag.config.schema import LateLabelsConfig
    from levbag.offline.delay import LabelSplitter
    from levbag.offline.readers.hints import checked_hints
    from levbag.offline.roles import ColumnFlags
    from levbag.offline.sending import LateLabels, Sender
    from levbag.offline.source import open_source

    if rate is not None and not rate > 0:
        raise BadUsage("--rate must be above 0.")
    sections = load_sections(config, {} if seed is None else {"seed": seed})
    target = _target(config, bootstrap, topic, labels_topic, is_delayed=delay is not None)
    flags = ColumnFlags(label, id_column, weight, ignore or ())
    hints = checked_hints(header, separator, decimal, encoding)
    _check_takes_json(sections.input.format, target)

    with (
        open_source(
            source, sections.input, flags, hints, limit=limit, seed=sections.model.seed
        ) as rows,
        ExitStack() as feeds,
    ):
        progress.say_notes(rows)
        late = None
        if target.labels is not None:
            splitter = LabelSplitter(rows.input, sections.late_labels or LateLabelsConfig())
            late = LateLabels(_open_feed(target.kafka, target.labels, feeds), splitter, delay or 0)
        events = _open_feed(target.kafka, target.events, feeds)
        sender = Sender(events, late, rows.rejections)
        # Before sending, so that the service can be set up while a paced stream runs.
        typer.echo(_matching_yaml(target, rows.input, sections.late_labels).encode(), nl=False)
        try:
            with closing(progress.with_progress(rows.records(), rows, "Sending")) as records:
                sender.send(records, rate)
        except (BadUsage, KeyboardInterrupt):
            sender.flush()
            progress.say(f"Stopped after sending {_sent(events, late)}.")
            raise
    if not events.delivered:
        raise BadUsage(f"{rows.name}: {rows.rejections.explain_no_valid_row()}")
    progress.say_notes(rows)
    progress.say_rejections(rows)
    progress.say(f"Sent {_sent(events, late)}.")


def _target(
    config: Path | None,
    bootstrap: str | None,
    events: str | None,
    labels: str | None,
    is_delayed: bool,
) -> _Target:
    """The flags, over the config's `kafka:` and `topics:` if it has them."""
    from levbag.config.loading import load_destination
    from levbag.kafka.connection import connection_for

    lent = load_destination(config, bootstrap)
    if lent.topics is not None:
        events = events or lent.topics.events[0]
        if is_delayed and labels is None:
            labels = next(iter(lent.topics.labels), None)
    if lent.kafka is None or events is None:
        raise BadUsage("Give --bootstrap HOST:PORT and --topic NAME, or the service's --config.")
    if is_delayed and labels is None:
        raise BadUsage("--delay needs a topic for the labels: give --labels-topic NAME.")
    if labels == events:
        raise BadUsage("--labels-topic and --topic must name different topics.")
    for topic in (events, labels):
        if topic is not None and not _TOPIC_NAME.fullmatch(topic):
            raise BadUsage(f"{topic!r} cannot name a topic: use letters, digits, '.', '_' and '-'.")
    read = [] if lent.topics is None else [*lent.topics.events, *lent.topics.labels]
    kafka = connection_for(lent.kafka, lent.kafka_auth)
    return _Target(kafka, events, labels, events in read or labels in read)


def _check_takes_json(format: str, target: _Target) -> None:
    from levbag.cli import progress

    if format == "json":
        return
    if target.is_the_services:
        raise BadUsage(
            f"produce sends JSON, but the config reads its topics as {format}: "
            "give another --topic, or set input.format to json."
        )
    progress.say(f"Note: produce sends JSON, not {format}; read it with input.format: json.")


def _open_feed(kafka: "Connection", topic: str, feeds: ExitStack) -> "Producer":
    from levbag.cli import progress
    from levbag.kafka.producer import Producer

    feed = feeds.enter_context(closing(Producer(kafka, topic)))
    if feed.create_topic():
        progress.say(f"Created the topic {topic}, with one partition.")
    return feed


def _matching_yaml(target: _Target, input: "InputConfig", late: "LateLabelsConfig | None") -> str:
    import yaml

    sections: dict[str, Any] = {}
    if target.labels is not None:
        sections["topics"] = {"events": [target.events], "labels": [target.labels]}
    names = {"id": input.id, "label": input.label}
    sections["input"] = names | input.model_dump(exclude_defaults=True)
    if late is not None:
        sections["late_labels"] = late.model_dump(exclude_defaults=True)
    return yaml.safe_dump(sections, sort_keys=False, allow_unicode=True)


def _sent(events: "Producer", late: "LateLabels | None") -> str:
    sent = f"{figures.events(events.delivered)} to {events.topic}"
    if late is None:
        return sent
    return f"{sent} and {late.feed.delivered:,} of their labels to {late.feed.topic}"
