"""`levbag produce`: send a file or a generator to a topic."""

import re
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from levbag.cli import figures
from levbag.cli.source_options import Id, Ignore, Label, Limit, SourceArgument, Weight
from levbag.errors import BadUsage

if TYPE_CHECKING:
    from levbag.config.schema import InputConfig
    from levbag.kafka.feed import Feed
    from levbag.offline.records import Record
    from levbag.offline.rejections import Rejections

_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_RECORDS_BETWEEN_CHECKS = 256
_MOST_CATCH_UP_SECONDS = 1.0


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
    rate: Annotated[
        float | None,
        typer.Option(metavar="N", help="Events a second. By default as fast as possible."),
    ] = None,
    label: Label = None,
    id_column: Id = None,
    weight: Weight = None,
    ignore: Ignore = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A config that lends its input: and kafka: sections."),
    ] = None,
    limit: Limit = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds a generator.")] = None,
) -> None:
    """Send rows to Kafka as JSON events, and print the input: config that matches them."""
    from levbag.cli import progress
    from levbag.config.loading import load_sections
    from levbag.kafka.feed import Feed
    from levbag.offline.roles import ColumnFlags
    from levbag.offline.source import open_source

    if rate is not None and not rate > 0:
        raise BadUsage("--rate must be above 0.")
    sections = load_sections(config, {} if seed is None else {"seed": seed})
    properties, topic = _destination(config, bootstrap, topic)
    flags = ColumnFlags(label, id_column, weight, ignore or ())

    with (
        open_source(source, sections.input, flags, limit=limit, seed=sections.model.seed) as rows,
        closing(Feed(properties, topic)) as feed,
    ):
        progress.say_notes(rows)
        if feed.create_topic():
            progress.say(f"Created the topic {topic}, with one partition.")
        # Before sending, so that the service can be set up while a paced stream runs.
        typer.echo(_as_yaml(rows.input).encode(), nl=False)
        try:
            with closing(progress.with_progress(rows.records(), rows, "Sending")) as records:
                _send(records, feed, rate, rows.rejections)
        except (BadUsage, KeyboardInterrupt):
            feed.flush()
            progress.say(f"Stopped after sending {figures.events(feed.delivered)} to {topic}.")
            raise
    if not feed.delivered:
        raise BadUsage(f"{rows.name}: {rows.rejections.explain_no_valid_row()}")
    progress.say_rejections(rows)
    progress.say(f"Sent {figures.events(feed.delivered)} to {topic}.")


def _destination(
    config: Path | None, bootstrap: str | None, topic: str | None
) -> tuple[dict[str, str], str]:
    """The flags, over the config's `kafka:` and `topics:` if it has them."""
    import yaml

    from levbag.config.kafka import reveal
    from levbag.config.loading import load_config

    properties: dict[str, str] = {}
    if config is not None and "kafka" in (yaml.load(config.read_bytes(), yaml.BaseLoader) or {}):
        service = load_config(config)
        properties, topic = reveal(service.kafka), topic or service.topics.events[0]
    if bootstrap:
        properties["bootstrap.servers"] = bootstrap
    if not properties or topic is None:
        raise BadUsage("Give --bootstrap HOST:PORT and --topic NAME, or the service's --config.")
    if not _TOPIC_NAME.fullmatch(topic):
        raise BadUsage(f"{topic!r} cannot name a topic: use letters, digits, '.', '_' and '-'.")
    return properties, topic


def _as_yaml(config: "InputConfig") -> str:
    import yaml

    section = {"id": config.id, "label": config.label} | config.model_dump(exclude_defaults=True)
    return yaml.safe_dump({"input": section}, sort_keys=False, allow_unicode=True)


def _send(
    records: Iterable["Record"], feed: "Feed", rate: float | None, rejections: "Rejections"
) -> None:
    from levbag.kafka.feed import TooLarge
    from levbag.offline.readers.table import BadRow

    due = time.monotonic()
    for count, (line, key, value) in enumerate(records):
        if rate is not None:
            while (early := due - time.monotonic()) > 0:
                time.sleep(min(early, 0.1))
                feed.wait(0)
            # A long stall is not made up for by a flood.
            due = max(due, time.monotonic() - _MOST_CATCH_UP_SECONDS) + 1 / rate
        try:
            feed.send(key, value)
        except TooLarge:
            rejections.add(BadRow(line, "too large for Kafka: raise kafka's message.max.bytes"))
        if count % _RECORDS_BETWEEN_CHECKS == 0:
            feed.wait(0)
    feed.flush()
