"""librdkafka's built-in mock cluster: a broker in this process, for the demo and nothing else.

It keeps 5 MiB a partition, in memory, and only pretends to have transactions.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaException, Producer

from levbag.errors import Failure

PARTITION_BYTES = 5 * 2**20


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Yield the broker's address. Its topics appear when they are first used."""
    # The cluster lives as long as the client that asked for it.
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as owner:
        try:
            (broker,) = owner.list_topics(timeout=10).brokers.values()
        except KafkaException as error:
            raise Failure(f"The built-in broker did not start: {error.args[0].str()}") from error
        yield f"{broker.host}:{broker.port}"
