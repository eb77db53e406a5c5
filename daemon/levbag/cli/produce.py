"""`levbag produce`: send a file or a generator to a topic."""

import re
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from levbag.cli import figures
from levbag.cli.options import BacktestOptions
from levbag.cli.source_options import SourceArgument
from levbag.errors import BadUsage

if TYPE_CHECKING:
    from levbag.config.schema import Sections
    from levbag.kafka.connection import Connection
    from levbag.kafka.producer import Producer
    from levbag.offline.sending import LateLabels
    from levbag.offline.source import Source, Timing

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_MOST_AHEAD = 3_600_000  # ms: by default, Kafka 4 refuses a timestamp that is further ahead
_NO_LIMIT = "-1"
_LONGEST_WAIT_DAYS = 3650
_YAML_HEADING = (
    "# The service needs these settings to read the records that are being sent.\n"
    "# If its config already has them, there is nothing to do. Otherwise, copy them into it.\n"
)


class _Target(NamedTuple):
    """The cluster and the topics to send to."""

    kafka: "Connection"
    events: str
    labels: str | None
    is_the_services: bool
    """Whether the lent config reads one of these topics."""


def produce(
    source: SourceArgument,
    *,
    bootstrap: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="The Kafka broker. By default the one in --config."),
    ] = None,
    topic: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The topic for the events. It is created, with one partition, if it doesn't "
            "exist. By default the first events topic in --config.",
        ),
    ] = None,
    labels_topic: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Send the labels to this topic, and the events without them. With --delay "
            "or label times, the default is the first labels topic in --config.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="N", help="Send N events a second. By default as fast as possible."),
    ] = None,
    options: BacktestOptions,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The random seed, if the source is a generator.")
    ] = None,
) -> None:
    """Send rows to Kafka as JSON events, and print the config that matches them."""
    from levbag.cli import progress
    from levbag.config.late_labels import LateLabelsConfig
    from levbag.config.loading import load_sections
    from levbag.offline.delay import LabelSplitter
    from levbag.offline.history.opening import has_times
    from levbag.offline.sending import LateLabels, Outgoing, Sender

    if rate is not None and not rate > 0:
        raise BadUsage("--rate must be above 0.")
    sections = load_sections(options.config, {} if seed is None else {"seed": seed})
    reading = options.reading(sections).for_source(source)
    late_labels = sections.late_labels or LateLabelsConfig()
    why_apart = "--delay needs" if options.delay is not None else None
    if reading.has_label_times and not late_labels.inline:
        why_apart = "A history with label times needs"
    target = _target(options.config, bootstrap, topic, labels_topic, why_apart)
    _check_takes_json(sections.input.format, target)

    with (
        reading.open(
            source, sections.model.seed, progress.with_progress, keeps_records=True
        ) as rows,
        ExitStack() as feeds,
    ):
        progress.say_notes(rows)
        _check_is_past(rows)
        late = None
        if target.labels is not None:
            splitter = LabelSplitter(rows.input, late_labels)
            feed = _open_feed(target.kafka, target.labels, rows.timing, feeds)
            late = LateLabels(
                feed, None if reading.has_label_times else splitter, options.delay or 0
            )
        events = _open_feed(target.kafka, target.events, rows.timing, feeds)
        sender = Sender(events, late, rows.rejections)
        # Before sending, so that the service can be set up while a paced stream runs.
        typer.echo(_matching_yaml(target, rows, sections).encode(), nl=False)
        if has_times(rows.input):
            from levbag.offline.history.replaying import replayed

            outgoing = replayed(rows, sections.late_labels)
        else:
            outgoing = map(Outgoing, rows.records())
        try:
            with closing(progress.with_progress(outgoing, rows, "Sending")) as records:
                sender.send(records, rate)
        except (BadUsage, KeyboardInterrupt):
            sender.flush()
            progress.say(f"Stopped after sending {_sent(events, late)}.")
            raise
    if not events.delivered:
        raise BadUsage(f"{rows.name}: {rows.rejections.explain_no_valid_row()}")
    for warning in _warnings(rows, late_labels.default_label is not None):
        progress.say(f"Warning: {warning}.")
    progress.say_notes(rows)
    progress.say_rejections(rows)
    progress.say(f"Sent {_sent(events, late)}.")


def _warnings(rows: "Source", has_default_label: bool) -> list[str]:
    from levbag.offline.checks.labels import one_class_warning

    classes = rows.checks.labels.classes if rows.checks else []
    if len(classes) == 1 and rows.rows_read > 1 and not has_default_label:
        return [*rows.warnings, one_class_warning(classes[0], rows.label)]
    return rows.warnings


def _target(
    config: Path | None,
    bootstrap: str | None,
    events: str | None,
    labels: str | None,
    why_apart: str | None,
) -> _Target:
    """The flags, over the config's `kafka:` and `topics:` if it has them.

    `why_apart` begins the error if the labels must have a topic of their own, and have none.
    """
    from levbag.config.loading import load_destination
    from levbag.kafka.connection import connection_for

    lent = load_destination(config, bootstrap)
    if lent.topics is not None:
        events = events or next(iter(lent.topics.events), None)
        if why_apart and labels is None:
            labels = next(iter(lent.topics.labels), None)
    if lent.kafka is None or events is None:
        raise BadUsage("Give --bootstrap HOST:PORT and --topic NAME, or the service's --config.")
    if why_apart and labels is None:
        raise BadUsage(f"{why_apart} a topic for the labels: give --labels-topic NAME.")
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


def _check_is_past(rows: "Source") -> None:
    """Before anything is sent, as the latest records go last."""
    from levbag_core.features.times import format_time

    if rows.timing and rows.timing.last > time.time() * 1000 + _MOST_AHEAD:
        raise BadUsage(
            f"{rows.name}: its times go up to {format_time(rows.timing.last)}. They become the "
            "records' timestamps, and Kafka refuses those from the future: mend such rows."
        )


def _open_feed(
    kafka: "Connection", topic: str, timing: "Timing | None", feeds: ExitStack
) -> "Producer":
    from levbag.cli import progress
    from levbag.kafka.producer import Producer

    feed = feeds.enter_context(closing(Producer(kafka, topic)))
    for_history = {"retention.ms": _NO_LIMIT, "message.timestamp.type": "CreateTime"}
    if feed.create_topic(for_history if timing else None):
        kept = " and unlimited retention" if timing else ""
        progress.say(f"Created the topic {topic}, with one partition{kept}.")
    elif timing:
        settings = feed.topic_settings()
        retention = settings.get("retention.ms", _NO_LIMIT)
        if settings.get("message.timestamp.type") == "LogAppendTime":
            progress.say(
                f"Warning: {topic} replaces the records' timestamps, so the service won't take "
                "events and labels in the history's order: set its message.timestamp.type to "
                "CreateTime."
            )
        elif retention != _NO_LIMIT and timing.first < time.time() * 1000 - int(retention):
            progress.say(
                f"Warning: the history is older than the retention of {topic}, so Kafka may "
                "delete these records within minutes: set the topic's retention.ms to -1."
            )
    return feed


def _matching_yaml(target: _Target, rows: "Source", lent: "Sections") -> str:
    import yaml

    from levbag.config.units import format_duration

    sections: dict[str, Any] = {}
    if target.labels is not None:
        sections["topics"] = {"events": [target.events], "labels": [target.labels]}
    names = {"id": rows.input.id, "label": rows.input.label}
    sections["input"] = names | rows.input.model_dump(exclude_defaults=True)
    sections |= lent.model_dump(include={"aggregates", "aggregates_memory"}, exclude_defaults=True)
    if lent.late_labels is not None:
        sections["late_labels"] = lent.late_labels.model_dump(exclude_defaults=True)
        if "max_wait" in sections["late_labels"]:
            sections["late_labels"]["max_wait"] = format_duration(lent.late_labels.max_wait)
    elif rows.timing and target.labels is not None:
        from levbag_core.features.times import DAY

        # In a backtest without late_labels, no wait ends.
        days = (rows.timing.end - rows.timing.first) // DAY + 1
        sections["late_labels"] = {"max_wait": f"{min(days, _LONGEST_WAIT_DAYS)}d"}
    return _YAML_HEADING + yaml.safe_dump(sections, sort_keys=False, allow_unicode=True)


def _sent(events: "Producer", late: "LateLabels | None") -> str:
    sent = f"{figures.events(events.delivered)} to {events.topic}"
    if late is None:
        return sent
    return f"{sent} and {late.feed.delivered:,} of their labels to {late.feed.topic}"
