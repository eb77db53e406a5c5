"""A blob store in S3, Google Cloud Storage or Azure Blob Storage, through obstore."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import ObjectStore, from_url
from pydantic import SecretStr

from levbag.config.redaction import redact
from levbag.config.storage import storage_secrets
from levbag.errors import BadUsage, TryLater
from levbag.snapshots.bucket_options import split_options

_PART_BYTES = 5 * 1024 * 1024  # the least that S3 takes
_PARTS_AT_ONCE = 2
_RETRY = {"max_retries": 4, "retry_timeout": timedelta(seconds=3)}

_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+@|\?[^\s)]+")
_ERROR_DOCUMENT = re.compile(r"(<\?xml|<Error>).*", re.DOTALL)


class BucketBlobStore:
    """The blobs under one prefix of a bucket."""

    def __init__(self, url: str, options: Mapping[str, SecretStr]) -> None:
        self._url = url
        self._secrets = storage_secrets(options)
        retry: Any = _RETRY
        try:
            config, client = split_options(options)
            self._store: ObjectStore = from_url(
                url, config=config, client_options=client, retry_config=retry
            )
        except (BaseError, ValueError, TypeError) as error:
            cause = self._cause(error).replace("builder error", "a bad proxy_url or certificate")
            raise BadUsage(
                f"Cannot use the snapshot store {url}: {cause}. "
                "Mend snapshots.url or snapshots.options."
            ) from None

    def sizes(self) -> dict[str, int]:
        with self._access("list"):
            return {
                blob["path"]: blob["size"] for blob in self._store.list_with_delimiter()["objects"]
            }

    def write(self, name: str, chunks: Iterable[bytes | memoryview]) -> None:
        with self._access("write to"):
            parts = _at_most(_PART_BYTES, chunks)
            self._store.put(name, parts, chunk_size=_PART_BYTES, max_concurrency=_PARTS_AT_ONCE)

    def read(self, name: str) -> memoryview | None:
        with self._access("read from"), suppress(FileNotFoundError):
            found = self._store.get(name)
            whole, filled = memoryview(bytearray(found.meta["size"])), 0
            for piece in found.stream(_PART_BYTES):
                whole[filled : filled + len(piece)] = piece
                filled += len(piece)
            return whole
        return None

    def stream(self, name: str) -> Iterator[bytes]:
        with self._access("read from"), suppress(FileNotFoundError):
            yield from self._store.get(name).stream(_PART_BYTES)

    def delete(self, name: str) -> None:
        with self._access("delete from"), suppress(FileNotFoundError):
            self._store.delete(name)

    @contextmanager
    def _access(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            cause = self._cause(error)
            if isinstance(error, PermissionDeniedError | UnauthenticatedError) or re.search(
                "401 Unauthorized|403 Forbidden", cause
            ):
                cure = "Check the credentials, and that they may list, read, write and delete there"
            elif "InvalidCertificate" in str(error):
                cure = (
                    "Its certificate is not trusted: set root_certificate in snapshots.options to "
                    "its CA, and use a host name that the certificate lists"
                )
            elif "BadScheme" in str(error):
                cure = "Use an https:// endpoint, or remove allow_http from snapshots.options"
            else:
                cure = "Check that the store is up, the bucket exists and the endpoint is right"
            # Not chained, as the original's text may hold secrets.
            raise TryLater(
                f"Cannot {doing} the snapshot store {self._url}: {cause}. {cure}"
            ) from None

    def _cause(self, error: Exception) -> str:
        """One line. A server's error document may quote the signed request, so it is cut down."""
        text = str(error).partition("\n\nDebug source:")[0]
        said = re.findall(r"<(?:Code|Message)>([^<]*)<", text)
        text = _ERROR_DOCUMENT.sub("", text) + ": ".join(said)
        text = _URL_SECRETS.sub("", redact(text, self._secrets))
        return " ".join("".join(c if c.isprintable() else " " for c in text).split()).rstrip(".")


def _at_most(size: int, chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """obstore copies each piece that it is given, so none may be large."""
    for chunk in chunks:
        view = memoryview(chunk)
        for start in range(0, len(view), size):
            yield bytes(view[start : start + size])
