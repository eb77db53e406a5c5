"""The settings of `serve`: the HTTP route that answers with predictions."""

import ipaddress
import re
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from levbag.config.section import ConfigSection
from levbag.config.units import Seconds, split_address
from levbag_core.settings import parse_size


class TlsConfig(ConfigSection):
    """The server's certificate. The files are read again when they change."""

    certificate: Path
    """A PEM file with the server's certificate, followed by its chain."""
    key: Path
    """A PEM file with the certificate's private key. The key must not be encrypted."""


class ServeConfig(ConfigSection):
    """Where `POST /v1/predict` listens, who may call it, and its limits."""

    listen: str = "127.0.0.1:8080"
    """The `HOST:PORT` to accept requests on."""
    token: SecretStr | None = None
    """The token that clients must send in the header `Authorization: Bearer`."""
    allow_anonymous: bool = False
    """Allow `listen` to be an address other than loopback when no `token` is set."""
    tls: TlsConfig | None = None
    """The server's certificate. If this is set, the server accepts only HTTPS."""
    max_body: int | str = "1MiB"
    """The maximum size of a request's body, from 1KiB to 16MiB."""
    max_events: int = Field(default=1000, ge=1, le=10_000)
    """The maximum number of events in one request."""
    max_in_flight: int = Field(default=512, ge=1, le=10_000)
    """The maximum number of requests in progress at once. Further requests get status 429."""
    timeout: Seconds = Field(default=5, le=20)
    """How long a client has to send its request. levbag then has the same time to reply."""

    @field_validator("listen")
    @classmethod
    def _check_address(cls, listen: str) -> str:
        split_address(listen, example_port=8080)
        return listen

    @field_validator("token")
    @classmethod
    def _check_token(cls, token: SecretStr | None) -> SecretStr | None:
        """A token that was read from a file often ends with a line break."""
        if token is None:
            return None
        if not re.fullmatch(r"[!-~]{1,4096}", text := token.get_secret_value().strip()):
            raise ValueError("should be 1 to 4,096 ASCII letters, digits or signs, with no spaces")
        if re.fullmatch(r"\$[A-Za-z_]\w*", text):
            raise ValueError("looks like a variable, and would be taken as it is: write ${NAME}")
        return SecretStr(text)

    @field_validator("max_body")
    @classmethod
    def _check_max_body(cls, size: int | str) -> int | str:
        if not 1024 <= parse_size(size) <= 16 * 1024**2:
            raise ValueError("give 1KiB to 16MiB, with a unit, such as 1MiB")
        return size

    @model_validator(mode="after")
    def _check_open_access_is_chosen(self) -> Self:
        host, _ = split_address(self.listen)
        if self.token is None and not self.allow_anonymous and not _is_loopback(host):
            raise ValueError(
                f"anyone who can reach {self.listen} could ask the model and teach it: set token, "
                "or set allow_anonymous to true"
            )
        return self

    @cached_property
    def max_body_bytes(self) -> int:
        return parse_size(self.max_body)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
