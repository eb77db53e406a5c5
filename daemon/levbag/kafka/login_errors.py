"""Tells a failed TLS handshake or SASL login from a broker that is down, and names the cure."""

import re
from collections.abc import Iterable

from confluent_kafka import KafkaError

from levbag.kafka.connection import Connection
from levbag.kafka.listener import Listener, probe

_MOST_PROBED = 3
_TIMING = re.compile(r" \(after \d+ms in state .*")
# librdkafka has one code for a refusal and for a connection that broke in mid-handshake.
_BROKEN = re.compile("Disconnected|transport failure|reset by peer|Broken pipe|timed out", re.I)
_REFUSALS = {
    "certificate verify failed": (
        "has a certificate that we don't trust: set ssl.ca.location to its CA, and use a host "
        "name that the certificate lists"
    ),
    "alert (bad certificate|certificate|unknown ca|unsupported certificate)": (
        "wants a client certificate that it trusts: set ssl.certificate.location and "
        "ssl.key.location"
    ),
    "alert handshake failure": (
        "broke off the TLS handshake: it may want a client certificate "
        "(ssl.certificate.location), or other ciphers"
    ),
    "Unsupported SASL mechanism": "doesn't offer our sasl.mechanism",
}
_LOGIN_REFUSED = re.compile("SASL (OAUTHBEARER )?authentication (error|failed)")
_NO_TOKEN = "Failed to acquire SASL OAUTHBEARER token"
# OAuth's own error codes, or an HTTP status. Anything else may be a provider that is away.
_TOKEN_REFUSED = re.compile(r"invalid_[a-z]+|unauthorized_client|access_denied|\b40[013]\b")


def refusal(connection: Connection, errors: Iterable[KafkaError]) -> str | None:
    """Why we are not let in, and the cure; None if the broker may only be away."""
    if mismatch := _wrong_protocol(connection):
        return mismatch
    for error in errors:
        said = _TIMING.sub("", error.str())
        if _NO_TOKEN in said:
            if _TOKEN_REFUSED.search(said):
                return (
                    "The identity provider refuses us a token for Kafka: check the "
                    f"sasl.oauthbearer settings. ({connection.redact(said)})"
                )
            continue
        diagnosis = next((text for sign, text in _REFUSALS.items() if re.search(sign, said)), None)
        if diagnosis is None and _LOGIN_REFUSED.search(said):
            diagnosis = f"refused our credentials: {_cure_for_login(connection)}"
        is_handshake = error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL)
        if diagnosis or (is_handshake and not _BROKEN.search(said)):
            diagnosis = diagnosis or "and this client failed to agree on a secure connection"
            return f"Kafka at {connection.address} {diagnosis}. ({connection.redact(said)})"
    return None


def _cure_for_login(connection: Connection) -> str:
    if connection.iam is not None:
        return (
            "check the region in kafka_auth, and that our AWS identity is allowed "
            "kafka-cluster:Connect"
        )
    if connection.uses_tokens:
        return "check that it accepts the token's issuer, audience and scope"
    return "check sasl.username and sasl.password"


def _wrong_protocol(connection: Connection) -> str | None:
    ours = Listener.of(connection.setting("security.protocol") or "PLAINTEXT")
    for address in connection.address.split(",")[:_MOST_PROBED]:
        if (theirs := probe(address, ours)) is None:
            continue
        if theirs == ours:
            return None
        if theirs.has_tls != ours.has_tls:
            difference = "expects TLS" if theirs.has_tls else "doesn't use TLS"
        else:
            difference = "expects a SASL login" if theirs.has_sasl else "doesn't use SASL"
        return (
            f"Kafka at {address.strip()} {difference}, but security.protocol is {ours.protocol}: "
            f"set it to {theirs.protocol}, or use another of the broker's ports."
        )
    return None
