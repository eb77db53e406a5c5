"""`levbag check`: what the service will need, tried without changing what it has."""

import tempfile
from collections.abc import Iterator
from contextlib import closing

from levbag.errors import Failure
from levbag.service.context import Context
from levbag.service.topology import all_topics, check_journal, missing_topics


def check_surroundings(context: Context) -> Iterator[str]:
    """Yields a line for each thing that is in order, and raises `Failure` at one that is not."""
    config = context.config
    found = context.topics.describe(all_topics(config))
    yield f"Kafka answers at {context.connection.address}"

    plans = missing_topics(config, found)
    with closing(context.reader()) as reader:
        reader.committed((name, 0) for name in config.input_topics)
    for name in config.input_topics:
        yield f"The topic {name} exists, with {found[name].partitions} partition(s)"
    if plans:
        context.topics.create(plans, dry_run=True)
        yield f"The service will create {', '.join(plan.name for plan in plans)}"
    if journal := found.get(config.journal_topic):
        check_journal(config, context.topics, journal)
        yield f"The journal {config.journal_topic} is in order"

    try:
        config.state_dir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=config.state_dir).close()
    except OSError as error:
        raise Failure(f"Cannot write to state_dir {config.state_dir}: {error.strerror}") from error
    yield f"{config.state_dir} is writable"
    context.snapshots.probe()
    yield f"Snapshots can be stored in {config.snapshots_url}"
