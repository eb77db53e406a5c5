"""A one-node Kafka in Docker, through testcontainers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker

from tests.support.broker import ONE_NODE

IMAGE = "confluentinc/cp-kafka:7.9.0"


def docker_answers() -> bool:
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def container_broker() -> Iterator[str]:
    """Run the container and yield its bootstrap address."""
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer(IMAGE).with_kraft()
    # testcontainers leaves the transaction log at three replicas, which one node can't give.
    for key, value in ONE_NODE.items():
        container.with_env(f"KAFKA_{key.upper().replace('.', '_')}", str(value))
    with container:
        yield container.get_bootstrap_server()
