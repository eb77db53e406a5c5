"""The ways in which a record can be refused."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The stable codes of the `levbag.reason` header."""

    TOO_LARGE = "too_large"
    NOT_UTF8 = "not_utf8"
    NOT_JSON = "not_json"
    WRONG_FORMAT = "wrong_format"
    UNKNOWN_SCHEMA = "unknown_schema"
    BAD_SCHEMA = "bad_schema"
    UNDECODABLE = "undecodable"
    NOT_AN_OBJECT = "not_an_object"
    BAD_ENVELOPE = "bad_envelope"
    TOO_DEEP = "too_deep"
    TOO_MANY_FEATURES = "too_many_features"
    TOO_MANY_CLASSES = "too_many_classes"
    MODEL_FULL = "model_full"
    BAD_FIELD_NAME = "bad_field_name"
    BAD_ID = "bad_id"
    BAD_LABEL = "bad_label"
    BAD_WEIGHT = "bad_weight"
    BAD_TIME = "bad_time"
    WRONG_TYPE = "wrong_type"


class BadEvent(Exception):
    """Why a record is refused. `detail` is logged, so it names the field but never its value."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail

    def __reduce__(self) -> tuple[object, ...]:
        """A recording pickles refusals, and an exception's own way would lose the reason."""
        return type(self).__new__, (type(self), self.detail), vars(self)


class Tombstone(BadEvent):
    """The record says that a row is gone. The service skips and counts it, with no dead letter."""

    def __init__(self) -> None:
        super().__init__(Reason.BAD_ENVELOPE, "the change leaves no row, as a deletion does")


class Refusal(NamedTuple):
    """Which record or line was refused, and why."""

    source: int  # as in `EventBatch.sources`
    cause: BadEvent
