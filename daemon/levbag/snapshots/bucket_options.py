"""`snapshots.options` as obstore wants them: the store's settings apart from the HTTP client's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import AnyHttpUrl, SecretStr

_CLIENT_DEFAULTS = {
    # It is silence that is bounded, so a large snapshot may take its time but a dead store can't.
    "connect_timeout": "3s",
    "read_timeout": "10s",
    "timeout": "15m",
    "allow_http": "true",  # Plain HTTP is used only where the endpoint is given so.
}
_CERTIFICATES = ("root_certificate", "proxy_ca_certificate")
# obstore panics if it finds one of these among the store's settings.
_CLIENT_KEYS = {
    *_CLIENT_DEFAULTS,
    *_CERTIFICATES,
    "allow_invalid_certificates",
    "default_content_type",
    "disable_system_certificates",
    "http1_only",
    "http2_keep_alive_interval",
    "http2_keep_alive_timeout",
    "http2_keep_alive_while_idle",
    "http2_max_frame_size",
    "http2_only",
    "pool_idle_timeout",
    "pool_max_idle_per_host",
    "proxy_excludes",
    "proxy_url",
    "randomize_addresses",
    "user_agent",
}
_CLOUD_PREFIX = re.compile("^(aws|azure|google)_")
_ENDPOINTS = ("endpoint", "endpoint_url", "storage_endpoint")
_PEM = "-----BEGIN CERTIFICATE-----"


def split_options(options: Mapping[str, SecretStr]) -> tuple[Any, Any]:
    """obstore's `config` and `client_options`. Raises `ValueError`, which quotes no value."""
    store, client = {}, dict(_CLIENT_DEFAULTS)
    for key, secret in options.items():
        name, value = _CLOUD_PREFIX.sub("", key.lower()), secret.get_secret_value().strip()
        if name in _CERTIFICATES:
            client[name] = _certificates(key, value)
        elif name in _CLIENT_KEYS:
            client[name] = value
        elif name in _ENDPOINTS and not _is_url(value):
            raise ValueError(f"{key} should be a URL, such as https://s3.example.com")
        else:
            store[key] = value
    return store, client


def _is_url(text: str) -> bool:
    """obstore takes any endpoint, and panics at the first request."""
    try:
        AnyHttpUrl(text)
    except ValueError:
        return False
    return "://" in text and " " not in text


def _certificates(key: str, text_or_path: str) -> str:
    try:
        text = text_or_path if _PEM in text_or_path else Path(text_or_path).read_text("latin-1")
    except OSError as error:
        raise ValueError(f"cannot read the file that {key} names: {error.strerror}") from None
    if _PEM not in text:
        raise ValueError(f"the file that {key} names holds no certificate in PEM")
    return text
