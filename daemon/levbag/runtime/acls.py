"""The Kafka rights that a model needs. docs/security.md is tested against this list."""

import uuid

from levbag.config.schema import Config
from levbag.kafka.errors import Denied, Right
from levbag.kafka.topics import Topic, Topics
from levbag.runtime.topics import ensure_topics


def needed_rights(config: Config) -> list[Right]:
    return [
        *(Right("Read", "topic", name) for name in config.input_topics),
        Right("Write", "topic", config.predictions_topic),
        Right("Write", "topic", config.dead_letter_topic),
        *(Right(each, "topic", config.journal_topic) for each in ("Read", "Write", "Delete")),
        *(Right(each, "topic", config.control_topic) for each in ("Read", "Write")),
        *(Right(each, "topic", config.handover_topic) for each in ("Read", "Write", "Delete")),
        Right("Read", "group", config.name),
        Right("Read", "group", config.leader_group),
        transaction_right(config),
    ]


def transaction_right(config: Config) -> Right:
    suffix = "-scorer-*" if config.role == "scorer" else ""
    return Right("Write", "transactional id", config.name + suffix)


def new_scorer_id(config: Config) -> str:
    """Kafka fences a scorer by its place in the group, so its id needn't outlive the process."""
    return f"{config.name}-scorer-{uuid.uuid4().hex}"


def ensure_topics_and_rights(config: Config, topics: Topics) -> dict[str, Topic]:
    """For a start, so that a right which is seldom used isn't first missed weeks later."""
    needed = needed_rights(config)
    _require(needed, topics)
    found = ensure_topics(config, topics)
    # The broker tells nothing of a topic until it exists.
    _require([right for right in needed if right.kind == "topic"], topics)
    return found


def _require(rights: list[Right], topics: Topics) -> None:
    if lacking := topics.lacking(rights):
        raise Denied.for_lack_of(*lacking)
