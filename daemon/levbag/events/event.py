"""An event, what was served for it, and the ways in which it can be refused."""

from enum import StrEnum

import msgspec

Value = float | int | str | bool | None


class Effect(msgspec.Struct, gc=False):
    """How much less probable the predicted class would be if this feature were missing."""

    feature: str
    effect: float


class Served(msgspec.Struct, array_like=True, gc=False):
    """A prediction as it was published. Part of the journal's format."""

    prediction: str | None
    probabilities: dict[str, float]
    learned: int  # labels learned before it
    shadows: "dict[str, Served] | None" = None  # what the challengers would have served
    reasons: list[Effect] | None = None  # dropped once published, so never journaled
    earlier: int = 0  # as `Learner.earlier` of the model that gave it


class Event(msgspec.Struct, array_like=True, gc=False):
    """An event's own values, named and not yet encoded. Part of the journal's format."""

    id: str | int | None
    features: dict[str, Value]
    label: str | None = None
    weight: float = 1.0
    served: Served | None = None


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
    WRONG_TYPE = "wrong_type"


class BadEvent(Exception):
    """A record is refused whole. `detail` has field, cause and cure; no value, as it is logged."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class Tombstone(BadEvent):
    """The record says that a row is gone. The service skips and counts it, with no dead letter."""

    def __init__(self) -> None:
        super().__init__(Reason.BAD_ENVELOPE, "the change leaves no row, as a deletion does")


def quoted(name: str) -> str:
    """A user's field name, short and on one line, for a message."""
    return repr(name if len(name) <= 80 else name[:77] + "...")
