"""Finds or registers our own schema under the predictions topic's subject."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.error import SchemaRegistryError

from levbag.errors import Failure, TryLater
from levbag.kafka.registry.connection import (
    LARGEST_ID,
    NOT_A_REGISTRY,
    SCHEMA_TYPES,
    check_offers,
    new_client,
    outages,
)

_READ_ONLY = 42205  # the registry's code for a mode in which nothing may be registered
_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


class Subject:
    """The registry's subject for the values of a topic that we write.

    Its methods try once. They raise `TryLater` for an outage, and `Failure` for a refusal.
    Their `texts` are forms of one schema: any will do, and the first is the one to register.
    """

    def __init__(
        self, properties: Mapping[str, str], setting: str, format: str, topic: str
    ) -> None:
        """`setting` is where the config has the registry's `properties`."""
        self.name = f"{topic}-value"
        self._client = new_client(properties, setting)
        self._setting = setting
        self._format = format

    def schema_id(self, texts: Sequence[str]) -> int:
        """It registers the schema only if the subject lacks it, so reading may be right enough."""
        if (found := self.find(texts)) is not None:
            return found
        with self._asking():
            registered = self._client.register_schema(self.name, self._schema(texts[0]))
        return self._checked(registered)

    def find(self, texts: Sequence[str]) -> int | None:
        """The schema's id, if the subject has it and we may see that."""
        for text in texts:
            with suppress(SchemaRegistryError):
                with self._asking(HTTPStatus.NOT_FOUND, *_REFUSALS):
                    found = self._client.lookup_schema(self.name, self._schema(text))
                return self._checked(found.schema_id)
        return None

    def check_could_register(self, texts: Sequence[str]) -> None:
        """It changes nothing, and so can't try the right to write."""
        with suppress(SchemaRegistryError):
            with self._asking(HTTPStatus.FORBIDDEN):
                types = self._client.get_schema_types()
            check_offers(types, self._format, "output.format")
        with suppress(SchemaRegistryError):
            with self._asking(HTTPStatus.NOT_FOUND):  # The subject is new.
                is_compatible = self._client.test_compatibility(self.name, self._schema(texts[0]))
            if not is_compatible:
                raise self._refusal(HTTPStatus.CONFLICT)

    def _schema(self, text: str) -> Schema:
        return Schema(text, SCHEMA_TYPES[self._format])

    def _checked(self, schema_id: object) -> int:
        if type(schema_id) is not int or not 0 <= schema_id <= LARGEST_ID:
            # The client would otherwise give this answer for ever.
            self._client.clear_caches()  # type: ignore[no-untyped-call]
            raise TryLater(NOT_A_REGISTRY)
        return schema_id

    @contextmanager
    def _asking(self, *expected: int) -> Iterator[None]:
        """An answer with an `expected` status stays a `SchemaRegistryError`."""
        try:
            with outages(HTTPStatus.UNAUTHORIZED, *_REFUSALS, *expected):
                yield
        except SchemaRegistryError as error:
            if error.http_status_code in expected:
                raise
            raise self._refusal(error.http_status_code, error.error_code) from None

    def _refusal(self, status: int, code: int | None = None) -> Failure:
        ours = f"our {self._format} schema for predictions"
        by_hand = "or register the schema's file yourself (see docs/how-to/output.md)"
        if status == HTTPStatus.UNAUTHORIZED:
            cause, cure = "refuses our credentials (HTTP 401)", f"mend {self._setting}"
        elif status == HTTPStatus.FORBIDDEN:
            cause = f"refuses us the subject {self.name} (HTTP 403)"
            cure = f"grant the right to read it, and either the right to write it, {by_hand}"
        elif status == HTTPStatus.CONFLICT:
            cause = f"has a schema under {self.name} that {ours} is not compatible with"
            cure = "set topics.predictions to a new topic, or that subject's compatibility to NONE"
        elif code == _READ_ONLY:
            cause = f"is read-only, and {self.name} lacks {ours}"
            cure = f"change its mode, {by_hand}"
        else:
            cause = f"does not take {ours} under {self.name} (HTTP {status})"
            cure = f"check that it supports {self._format}, or change output.format"
        return Failure(f"The schema registry {cause}. Nothing is lost: {cure}.")
