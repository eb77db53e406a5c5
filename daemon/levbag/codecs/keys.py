"""An event's id from its record's key."""

from typing import Any

from levbag.batch.refusals import BadEvent, Reason
from levbag.codecs.columns import plain_value
from levbag.codecs.embedded_json import embedded_value
from levbag.codecs.envelopes import connect_payload
from levbag.codecs.fields import take
from levbag.codecs.json_format import parse_json

RECORD_KEY = "$key"


class JsonKey(bytes):
    """A key that is known to be JSON, as it was rewritten from a schema registry's format."""


def names_the_key(path: str | None) -> bool:
    """`$key` is the whole key, and `$key.order.id` a field of one that is an object."""
    return path is not None and (path == RECORD_KEY or path.startswith(f"{RECORD_KEY}."))


def id_in_key(key: bytes | None, path: str, is_enveloped: bool) -> Any:
    if not key:
        return None
    field = path[len(RECORD_KEY) + 1 :]
    if not field and type(key) is not JsonKey and not (is_enveloped and key[:1] in b'{"'):
        return _plain(key)
    try:
        document = connect_payload(parse_json(key))
    except BadEvent:
        raise BadEvent(Reason.BAD_ID, "the record's key is not JSON: mend input.id") from None
    if is_enveloped and type(document) is dict:
        document = {name: _key_column(value) for name, value in document.items()}
    if field and type(document) is not dict:
        raise BadEvent(Reason.BAD_ID, "the record's key has no fields: set input.id to $key")
    if field:
        return take(document, field)
    if type(document) is not dict:
        return document
    # A primary key of one column. The caller refuses one of several, which needs a path.
    return next(iter(document.values())) if len(document) == 1 else document


def _key_column(value: Any) -> Any:
    """Oracle's key may be a decimal with its scale, and MongoDB's is Extended JSON in a string."""
    if type(value) is str and type(inner := embedded_value(value)) is not dict:
        return inner
    return plain_value(value)


def _plain(key: bytes) -> str | int:
    try:
        if (text := key.decode()).isprintable():
            return text
    except UnicodeDecodeError:
        pass
    if len(key) in (4, 8):  # Java's IntegerSerializer and LongSerializer
        return int.from_bytes(key, signed=True)
    raise BadEvent(
        Reason.BAD_ID, "the record's key is neither text nor a number: point input.id at a field"
    )
