"""The Kafka ACLs that a model needs. docs/reference/kafka.md is tested against this list."""

import uuid

from levbag.config.schema import Config
from levbag.kafka.errors import Acl, Denied
from levbag.kafka.topics import Topic, Topics
from levbag.runtime.topics import ensure_topics


def needed_acls(config: Config) -> list[Acl]:
    return [
        *(Acl("Read", "topic", name) for name in config.input_topics),
        Acl("Write", "topic", config.predictions_topic),
        Acl("Write", "topic", config.dead_letter_topic),
        *(Acl(each, "topic", config.journal_topic) for each in ("Read", "Write", "Delete")),
        *(Acl(each, "topic", config.control_topic) for each in ("Read", "Write")),
        *(Acl(each, "topic", config.handover_topic) for each in ("Read", "Write", "Delete")),
        Acl("Read", "group", config.name),
        Acl("Read", "group", config.leader_group),
        transaction_acl(config),
    ]


def transaction_acl(config: Config) -> Acl:
    suffix = "-scorer-*" if config.role == "scorer" else ""
    return Acl("Write", "transactional id", config.name + suffix)


def new_scorer_id(config: Config) -> str:
    """Kafka fences a scorer by its membership of the group, so each process can have a new id."""
    return f"{config.name}-scorer-{uuid.uuid4().hex}"


def ensure_topics_and_acls(config: Config, topics: Topics) -> dict[str, Topic]:
    """For a start, so that an ACL which is seldom used isn't first missed weeks later."""
    needed = needed_acls(config)
    _require(needed, topics)
    found = ensure_topics(config, topics)
    # The broker tells nothing of a topic until it exists.
    _require([acl for acl in needed if acl.kind == "topic"], topics)
    return found


def _require(acls: list[Acl], topics: Topics) -> None:
    if missing := topics.missing_acls(acls):
        raise Denied.for_lack_of(*missing)
