"""`snapshots.url` and `snapshots.options`: where snapshots go, and which values are secret."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, SecretStr

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?=/)")
_BUCKET_URL = re.compile(r"(s3|gs|az)://[\w.-]+(/.*)?")
_CLOUD_VARIABLES = ("AWS_", "GOOGLE_", "AZURE_")
_SECRET_WORDS = ("key", "secret", "token", "password", "sas", "credential", "connection_string")


def _check(url: str) -> str:
    if (scheme := _SCHEME.match(url)) is None:
        return url
    if scheme[1] not in ("s3", "gs", "az", "file"):
        raise ValueError("should be a folder, or start with s3://, gs://, az:// or file://")
    # With no room for a secret in it, the URL can be shown anywhere.
    if re.search(r"[?#]" if scheme[1] == "file" else r"[?#@]", url):
        raise ValueError(
            "takes no credentials or query: put those in snapshots.options or the environment"
        )
    if not (url.startswith("file:///") or _BUCKET_URL.fullmatch(url)):
        raise ValueError("should look like s3://bucket/prefix, or file:///absolute/folder")
    return url


StorageUrl = Annotated[str, AfterValidator(_check)]


def folder_of(url: str) -> Path | None:
    """None if the URL names a bucket."""
    if url.startswith("file:///"):
        return Path(unquote(urlsplit(url).path))
    return None if _BUCKET_URL.fullmatch(url) else Path(url)


def storage_secrets(options: Mapping[str, SecretStr]) -> list[str]:
    """The values that must never be shown, from the options and from the environment."""
    settings = [(key, value.get_secret_value()) for key, value in options.items()]
    settings += [item for item in os.environ.items() if item[0].startswith(_CLOUD_VARIABLES)]
    secrets = [value for key, value in settings if any(w in key.lower() for w in _SECRET_WORDS)]
    secrets += [found for _, value in settings for found in re.findall(r"://(\S+)@", value)]
    flags = {"true", "false"}  # as of sse_bucket_key_enabled
    return sorted(set(secrets) - flags, key=len, reverse=True)  # One may contain another.
