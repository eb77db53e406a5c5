"""The `kafka:` section: librdkafka's properties, less those that the guarantees rest on."""

import difflib
from typing import Annotated

from pydantic import BeforeValidator, SecretStr

RESERVED = frozenset(
    {
        "acks",
        "allow.auto.create.topics",
        "auto.commit.enable",
        "auto.offset.reset",
        "delivery.report.only.error",
        "enable.auto.commit",
        "enable.auto.offset.store",
        "enable.idempotence",
        "enable.partition.eof",
        "group.id",
        "group.instance.id",
        "group.protocol",
        "isolation.level",
        "partition.assignment.strategy",
        "request.required.acks",
        "transactional.id",
    }
)
_SECRET_WORDS = ("password", "secret", "passphrase", "key.pem", "jaas", "oauthbearer.config")


def _check(section: object) -> object:
    if not isinstance(section, dict):
        return section
    properties = {str(key): _as_text(key, value) for key, value in section.items()}
    if reserved := sorted(RESERVED & properties.keys()):
        raise ValueError(
            f"levbag sets {', '.join(reserved)} itself, as its guarantees rest on it: remove it"
        )
    if not properties.get("bootstrap.servers"):
        others = properties.keys() - {"bootstrap.servers"}
        typos = difflib.get_close_matches("bootstrap.servers", others, n=1, cutoff=0.8)
        hint = f"; is {typos[0]} a misspelling of it?" if typos else ""
        raise ValueError(f"bootstrap.servers is required, such as 127.0.0.1:9092{hint}")
    return properties


def _as_text(key: object, value: object) -> str:
    if value is None or isinstance(value, dict):
        raise ValueError(f"{key} needs a plain value; write names with dots: bootstrap.servers")
    if isinstance(value, list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


KafkaProperties = Annotated[dict[str, SecretStr], BeforeValidator(_check)]


def reveal(properties: dict[str, SecretStr]) -> dict[str, str]:
    return {key: value.get_secret_value() for key, value in properties.items()}


def secrets_in(properties: dict[str, str]) -> list[str]:
    """The values that must never be shown."""
    return [value for name, value in properties.items() if any(w in name for w in _SECRET_WORDS)]
