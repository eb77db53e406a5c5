"""Finds out which `security.protocol` a broker's port speaks.

With the wrong one, the client only sees its connection closed, just as when a proxy's broker is
down. So we ask the port itself, with a request that holds no credentials.
"""

import socket
import ssl
import struct
from contextlib import suppress
from typing import NamedTuple

_TIMEOUT = 2.0  # seconds
_DEFAULT_PORT = 9092
_CORRELATION_ID = 0x6C766267
_SASL_HANDSHAKE = 17
_UNSUPPORTED_SASL_MECHANISM = 33  # A port without SASL answers ILLEGAL_SASL_STATE instead.
# Size, API key, version, correlation id, an empty client id and an empty mechanism.
_REQUEST = struct.pack(">ihhihh", 12, _SASL_HANDSHAKE, 1, _CORRELATION_ID, 0, 0)
_ANSWER = struct.Struct(">iih")  # size, correlation id, error code


class Listener(NamedTuple):
    """The security protocol of one of a broker's ports."""

    has_tls: bool
    has_sasl: bool

    @classmethod
    def of(cls, protocol: str) -> "Listener":
        return cls("ssl" in protocol.lower(), "sasl" in protocol.lower())

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.has_sasl else "") + ("SSL" if self.has_tls else "PLAINTEXT")


def probe(address: str, expected: Listener) -> Listener | None:
    """What listens at HOST:PORT; None if nothing does, or it doesn't say."""
    # The expected way first, so that a broker which is merely busy logs no bad handshake.
    for use_tls in (expected.has_tls, not expected.has_tls):
        try:
            connection = socket.create_connection(_split(address), _TIMEOUT)
        except (OSError, ValueError, OverflowError):
            return None
        with connection, suppress(OSError):
            if found := _ask_in_tls(connection, expected) if use_tls else _ask(connection):
                return found
    return None


def _ask(connection: socket.socket) -> Listener | None:
    connection.sendall(_REQUEST)
    with connection.makefile("rb") as stream:
        answer = stream.read(_ANSWER.size)
    if len(answer) < _ANSWER.size:
        return None
    _, correlation_id, error = _ANSWER.unpack(answer)
    if correlation_id != _CORRELATION_ID:
        return None
    return Listener(isinstance(connection, ssl.SSLSocket), error == _UNSUPPORTED_SASL_MECHANISM)


def _ask_in_tls(connection: socket.socket, expected: Listener) -> Listener:
    # Nothing is entrusted to this connection, so it doesn't matter whose certificate it is.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(connection) as secured, suppress(OSError):
        if found := _ask(secured):
            return found
    # It may want a client certificate before it says more.
    return Listener(has_tls=True, has_sasl=expected.has_sasl)


def _split(address: str) -> tuple[str, int]:
    address = address.strip().rpartition("://")[2]
    host, colon, port = address.rpartition(":")
    return (host.strip("[]"), int(port)) if colon else (address, _DEFAULT_PORT)
